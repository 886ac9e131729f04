"""What the reader of a stored format hands to the views. All text in it is plain and untrusted."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from skill_replay.core.records import Json
from skill_replay.results.comparison import Comparison
from skill_replay.results.conclusion import Conclusion

if TYPE_CHECKING:
    from skill_replay.views.page.parts import Layout


class Code(str):
    """Text that is shown as code."""


Line = Sequence[str]
"""The pieces of one sentence, some of which may be `Code`."""


@dataclass(frozen=True)
class Section:
    """Something that only one format has. Every view shows it, unless it is empty."""

    anchor: str
    title: str
    lines: Sequence[Line] = ()
    table: Sequence[Sequence[str]] = ()
    """It follows the lines. The first row is the heading."""
    note: str = ""
    """A few words beside the title, on the page."""
    leads: bool = False
    """The page shows it unfolded, above the rest of the evidence."""

    def __bool__(self) -> bool:
        return bool(self.lines or self.table[1:])


def outside_writes(comparison: Comparison) -> Section:
    rows = (
        [Code(tool[:200]), effect, *map(str, counts)] for (tool, effect), counts in comparison.writes.items()
    )
    return Section(
        "writes",
        "Outside writes, none of which was sent",
        table=[["Tool", "Effect", "Baseline", "Candidate"], *rows],
    )


def each_attempt(comparison: Comparison) -> Section:
    """Every check of a skill in every attempt, the worst first."""
    order = ("regressed", "fell", "still_failing", "uncompared", "rose", "improved", "unchanged_passing")
    rows = sorted(
        (
            (case.drift(check.name) or case.check_change(check.name), case, check)
            for case in comparison.cases
            for check in case.checks
        ),
        key=lambda row: order.index(row[0]),
    )
    table = (
        [case.id, Code(check.title), *case.outcomes(check.name).map(_signs), change.replace("_", " ")]
        for change, case, check in rows
    )
    heading = ["Case", "Check", "Baseline", "Candidate", "Change"]
    return Section("checks", "Each check in each attempt", table=[heading, *table])


def _signs(outcomes: Sequence[bool]) -> str:
    return " ".join("✓" if held else "✕" for held in outcomes) or "no result"


@dataclass(frozen=True)
class Review:
    kind: str
    """Such as `Replay receipt`."""
    document: Json
    """The stored file, which is only ever written or shown whole."""
    comparison: Comparison
    conclusion: Conclusion
    delivered: bool
    """False where our own failure, or a gap, left the evidence incomplete."""
    subject: str = ""
    sections: Sequence[Section] = ()
    facts: Mapping[str, object] = field(default_factory=dict)
    """What identifies the run. Empty values are left out."""
    details: Mapping[str, object] = field(default_factory=dict)
    """Further facts, for which only the page has room."""
    controls: Mapping[str, str] = field(default_factory=dict)
    """How the grader or the judge did on each of its controls."""
    isolation: Mapping[str, bool] = field(default_factory=dict)
    worked_out: Json = field(default_factory=dict)
    """Stored fields that follow from the others, as the guidance does."""
    layout: "Callable[[], Layout] | None" = None
    """How the page shows the evidence, if not check by check. Only a page calls it."""

    @property
    def derived(self) -> Json:
        return self.worked_out | {"guidance": self.conclusion.to_json()}
