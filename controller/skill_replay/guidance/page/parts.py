"""What every page is made of. Text in these is plain and untrusted; a `state` is always a key of STATES."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from skill_replay.guidance.advice import Guidance, Step
from skill_replay.guidance.page.charts import Bar, Interval
from skill_replay.guidance.records import member


class State(NamedTuple):
    label: str
    tone: str  # A class of page.css, which gives each its own colour, sign and texture.


STATES = {
    # How the arms compare, in the order of a comparison: the worst first.
    "regressed": State("Regressed", "bad down"),
    "regressed_checks": State("Regressed on single checks", "bad down"),
    "still_failing": State("Still failing", "warn"),
    "varied": State("Varied between repeats", "warn"),
    "uncompared": State("Uncompared", "unknown"),
    "ungraded": State("Ungraded", "unknown"),
    "improved": State("Improved", "good up"),
    "unchanged": State("Unchanged", "plain"),
    "unchanged_passing": State("Unchanged passing", "plain"),
    # One result.
    "passed": State("Passed", "good"),
    "failed": State("Failed", "bad"),
    # A tool call.
    "executed": State("Executed", "good"),
    "retained": State("Retained, not re-verified", "unknown"),
    "surrogate": State("Surrogate", "warn"),
    "blocked": State("Blocked", "bad"),
    "not_replayed": State("Not replayed", "plain"),
}

DISPOSITION_TONES = {
    "address_regression": "bad",
    "address_remaining_failure": "warn",
    "obtain_valid_evidence": "unknown",
    "review_observed_improvement": "good",
    "no_observed_check_change": "plain",
}

_MOST_UNFOLDED = 30  # Rows of a group other than the first, so that a long one hides nothing below it.
_ORIGIN = {
    "Error": ("error", "code"),
    "Repository": ("repository",),
    "Evidence commit": ("evidence_commit",),
    "Task": ("provenance", "task_id"),
    "Bundle SHA-256": ("bundle_sha256",),
    "Manifest SHA-256": ("manifest_sha256",),
    "Results SHA-256": ("results_sha256",),
    "Request SHA-256": ("provenance", "request_sha256"),
    "Grader SHA-256": ("provenance", "grader_sha256"),
    "Inputs SHA-256": ("provenance", "inputs_sha256"),
    "Protocol SHA-256": ("provenance", "protocol_sha256"),
    "Trusted repository": ("trusted_source", "repository"),
    "Trusted revision": ("trusted_source", "revision"),
    "Controller revision": ("controller_revision",),
}


class Cell(NamedTuple):
    """One arm's side of a row."""

    text: str
    tone: str = ""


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
    detail: Any = None
    note: str = ""


@dataclass(frozen=True)
class Group:
    state: str
    rows: Sequence[Row]
    unfolded: bool


@dataclass(frozen=True)
class Page:
    template: str
    kind: str
    subject: str
    tone: str
    guidance: Guidance
    basis: str
    """What was worked out again for the page, and what is only the file's word."""
    reasons: Sequence[str] = ()
    trust: Sequence[str] = ()
    """How far to trust the result, in one sentence, and then why no further."""
    figures: Sequence[Figure] = ()
    interval: Interval | None = None
    bar: Bar | None = None
    facts: Mapping[str, str] = field(default_factory=dict)
    anchors: Mapping[str, str] = field(default_factory=dict)
    """The place on the page for a JSON pointer, or for the name of a check."""
    evidence: Mapping[str, object] = field(default_factory=dict)
    """The variables of `template`."""

    def anchor(self, step: Step) -> str | None:
        keys = [*(reference.partition("#")[2] for reference in step["evidence_refs"]), step["check"]]
        return next((self.anchors[key] for key in keys if key is not None and key in self.anchors), None)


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


def origin(document: object) -> dict[str, str]:
    """What identifies a replay, as far as the document states it."""
    facts = {"Verdict": member(document, "verdict")}
    if facts["Verdict"] == "PASS":
        facts["Verdict"] = "PASS (delivered; this is no judgement of either arm)"
    facts |= {label: member(document, *keys) for label, keys in _ORIGIN.items()}
    if facts["Evidence commit"]:
        facts["Commit is on the repository's own branches or tags"] = member(
            document, "evidence_commit_reachable"
        )
    return texts(facts)


def texts(facts: Mapping[str, object]) -> dict[str, str]:
    return {label: value for label, value in facts.items() if isinstance(value, str) and value}


def mapping(document: object, *keys: str) -> dict[str, Any]:
    return value if isinstance(value := member(document, *keys), dict) else {}
