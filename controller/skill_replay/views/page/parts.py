"""What every page is made of. Text in these is plain and untrusted; a `state` is always a key of STATES."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from skill_replay.views.page.charts import Bar, Interval


class State(NamedTuple):
    label: str
    tone: str  # A class of page.css, which gives each its own colour, sign and texture.


STATES = {
    # How the arms compare, in the order of a comparison: the worst first.
    "destructive": State("Only the draft makes a destructive call", "bad"),
    "regressed": State("Regressed", "bad down"),
    "regressed_checks": State("Regressed on single checks", "bad down"),
    "fell": State("Passes less often", "warn falling"),
    "lower": State("Lower, which may be chance", "warn falling"),
    "still_failing": State("Still failing", "warn"),
    "varied": State("Varied between attempts", "warn"),
    "uncompared": State("Uncompared", "unknown"),
    "ungraded": State("Ungraded", "unknown"),
    "rose": State("Passes more often, with no proven gain", "unknown rising"),
    "higher": State("Higher, which may be chance", "unknown rising"),
    "improved": State("Improved", "good up"),
    "unchanged": State("Unchanged", "plain"),
    "unchanged_passing": State("Unchanged passing", "plain"),
    # One result.
    "passed": State("Passed", "good"),
    "failed": State("Failed", "bad"),
    # A tool call.
    "executed": State("Executed", "good"),
    "retained": State("Retained, not re-verified", "unknown"),
    "mocked": State("Mocked", "unknown"),
    "surrogate": State("Surrogate", "warn"),
    "blocked": State("Blocked", "bad"),
    "not_replayed": State("Not replayed", "plain"),
}

_MOST_UNFOLDED = 30  # Rows of a group other than the first, so that a long one hides nothing below it.
RECOMPUTED = (
    "The conclusion was worked out again from the file's results, which were taken as they stand. To check "
    "them, run skill-replay verify."
)


class Cell(NamedTuple):
    """One arm's side of a row."""

    text: str
    tone: str = ""
    note: str = ""
    outcomes: Sequence[bool] = ()
    """One for each attempt, in order."""


class Figure(NamedTuple):
    label: str
    value: str
    note: str = ""


@dataclass(frozen=True)
class Row:
    """A check, task or case, which unfolds to its `detail`. Without one it is a single line."""

    anchor: str
    name: str
    state: str
    baseline: Cell
    candidate: Cell
    detail: object = None
    note: str = ""


@dataclass(frozen=True)
class Group:
    state: str
    rows: Sequence[Row]
    unfolded: bool


@dataclass(frozen=True)
class Layout:
    template: str = "page.html"
    evidence: Mapping[str, object] = field(default_factory=dict)
    """The variables of `template`."""
    anchors: Mapping[str, str] = field(default_factory=dict)
    """The place on the page for a step's reference, or for the name of a check."""
    main: str = ""
    """The anchor of all the results, for a step that names no place among them."""
    replaces: Sequence[str] = ()
    """The anchors of the review's sections that `template` shows more fully."""
    basis: str = ""
    """What was worked out again for the page, and what is only the file's word. Empty with no results."""
    trust: Sequence[str] = ()
    """How far to trust the result, in one sentence, and then why no further."""
    figures: Sequence[Figure] = ()
    sentences: Sequence[str] = ()
    """Those of the conclusion's figures that nothing here draws."""
    interval: Interval | None = None
    bar: Bar | None = None


def grouped(rows: Iterable[Row]) -> list[Group]:
    """The worst first. Rows in which nothing happened stay folded, unless there are no others."""
    by_state: dict[str, list[Row]] = {state: [] for state in STATES}
    for row in rows:
        by_state[row.state].append(row)
    present = [(state, members) for state, members in by_state.items() if members]
    return [
        Group(state, members, not at or (len(members) <= _MOST_UNFOLDED and STATES[state].tone != "plain"))
        for at, (state, members) in enumerate(present)
    ]


def tally(passed: int, total: int) -> Cell:
    tone = "good" if passed == total else "warn" if passed else "bad"
    return Cell(f"{passed:,} of {total:,}", tone) if total else Cell("No result", "unknown")


def marks(outcomes: Sequence[bool]) -> Cell:
    """One arm's attempts at one check."""
    return tally(sum(outcomes), len(outcomes))._replace(outcomes=outcomes)
