"""The one model of a comparison: cases, their checks, and how each attempt of each arm came out.

Every stored format is read into a `Comparison`, and guidance, the gate and every view read only that. Two programs
are one case with one attempt in each arm. In a many-pair run, a task is a case and a sample is an attempt.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean
from typing import Generic, Literal, NamedTuple, TypeVar

_Value = TypeVar("_Value")
_Other = TypeVar("_Other")

Arm = Literal["baseline", "candidate"]
ARMS: tuple[Arm, ...] = ("baseline", "candidate")

Change = Literal["improved", "regressed", "still_failing", "unchanged_passing", "uncompared"]
CHANGES: tuple[Change, ...] = ("improved", "regressed", "still_failing", "unchanged_passing", "uncompared")
ScoreChange = Literal["improved", "regressed", "unchanged", "varied", "ungraded"]

ANSWERED = "answered"
UNFINISHED = {
    "no_answer": "No final answer",
    "iteration_limit": "Out of turns",
    "cut_off": "Cut off by the token cap",
    "context_full": "Out of context",
    "workspace_lost": "Workspace lost",
}
SCORE = "score"
"""Stands for a case's whole score among its checks, where that changed and no single check did."""


class Both(NamedTuple, Generic[_Value]):
    """One value for each arm."""

    baseline: _Value
    candidate: _Value

    def map(self, function: Callable[[_Value], _Other]) -> "Both[_Other]":
        return Both(function(self.baseline), function(self.candidate))

    def items(self) -> list[tuple[Arm, _Value]]:
        return [("baseline", self.baseline), ("candidate", self.candidate)]

    def of(self, arm: Arm) -> _Value:
        return self.baseline if arm == "baseline" else self.candidate


def both(make: Callable[[Arm], _Value]) -> Both[_Value]:
    return Both(make("baseline"), make("candidate"))


@dataclass(frozen=True)
class Check:
    name: str
    advice: str = ""
    """What to do if the candidate fails it."""
    basis: str = ""
    """What it rests on, for a reader who wants to judge it."""
    references: tuple[str, ...] = ()
    """Here and below: places in the stored file, as `FILE#POINTER`."""
    judged: bool = False
    """A model decides it, so a replay cannot."""
    words: str = ""
    """What must hold, where `name` is only a stored key."""

    @property
    def title(self) -> str:
        return self.words or self.name


@dataclass(frozen=True)
class Write:
    """The calls of one attempt that meant to change something outside, with one tool and one effect."""

    tool: str
    effect: str
    count: int
    expected: bool
    """Its case asks for it."""

    @property
    def alarming(self) -> bool:
        return self.effect != "write" and not self.expected


@dataclass(frozen=True)
class Ruling:
    """The race's word on a case. Without one, a change counts if it held in every attempt."""

    state: Literal["regressed", "suspect", "doubtful", "unproven", "gained"]
    """`suspect` wants more attempts, and `doubtful` has had them. `gained` holds for the run as a whole."""
    culprits: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Dispute:
    """Something that an attempt's record states, and that its replay contradicts."""

    text: str
    check: str | None = None


@dataclass(frozen=True)
class Attempt:
    """One execution of one case in one arm."""

    number: int
    outcomes: Mapping[str, bool]
    """By the check's name. A check that is not here has no result."""
    failures: Mapping[str, str] = field(default_factory=dict)
    """How each failed check failed, where that is known."""
    score: float | None = None
    """From 0 to 1. None is ungraded, which is not zero."""
    ending: str = ANSWERED
    stopped: str | None = None
    """Why its replay could not reach the end, in words. It then fails every check."""
    calls: Mapping[str, int] = field(default_factory=dict)
    """How many tool calls it made, by their mode."""
    writes: tuple[Write, ...] = ()
    errors: frozenset[str] = frozenset()
    """The line that tells most of each failed call and command."""
    disputes: tuple[Dispute, ...] = ()
    notes: tuple[str, ...] = ()
    reference: str = ""
    triggered: bool | None = None
    """Whether the agent loaded the arm's skill. None where it had no choice."""


@dataclass(frozen=True)
class Case:
    id: str
    checks: tuple[Check, ...]
    attempts: Both[tuple[Attempt, ...]]
    planned: int = 1
    """How many attempts each arm should have."""
    references: tuple[str, ...] = ()
    source_run: bool = False
    """The draft was written from this case, so it is no independent evidence."""
    unjudged: bool = False
    """It needed a judge's word on some attempt, and did not get it."""
    rests_on_surrogate: bool = False
    blocked_tools: tuple[str, ...] = ()
    """The tools that it depends on, and that an arm never got through to."""
    left_out: tuple[str, ...] = ()
    """What its author asked for, and could not be honoured. With any, it is only partly graded."""
    needs_judge: bool = False
    passed_idly: bool = False
    """An agent that does nothing passes all its checks."""
    ruling: Ruling | None = None
    should_trigger: bool | None = None

    @property
    def complete(self) -> bool:
        return len(self.attempts.baseline) == len(self.attempts.candidate) == self.planned

    def outcomes(self, check: str) -> Both[list[bool]]:
        return self._outcomes.get(check) or Both([], [])

    @cached_property
    def _outcomes(self) -> dict[str, Both[list[bool]]]:
        found: dict[str, Both[list[bool]]] = defaultdict(lambda: Both([], []))
        for arm, attempts in self.attempts.items():
            for check, held in (item for attempt in attempts for item in attempt.outcomes.items()):
                found[check].of(arm).append(held)
        return found

    def check_change(self, check: str) -> Change:
        """Leaving an attempt out hides no failure and earns no pass."""
        (before, after), ruling = self.outcomes(check).map(set), self.ruling
        if (before == {True} and after == {False}) or (ruling and check in ruling.culprits):
            return "regressed"
        if not self.complete:
            return "uncompared"
        if False in before and False in after:
            return "still_failing"
        if after != {True} or len(before) != 1:
            return "uncompared"
        if before == after:
            return "unchanged_passing"
        return "improved" if not ruling or ruling.state == "gained" else "uncompared"

    def drift(self, check: str) -> Literal["fell", "rose"] | None:
        """Which way the share of passes went, where that counts as neither a regression nor a gain."""
        before, after = self.outcomes(check)
        if not (self.complete and before and after) or self.check_change(check) in ("regressed", "improved"):
            return None
        return None if fmean(before) == fmean(after) else "fell" if fmean(after) < fmean(before) else "rose"

    @cached_property
    def changes(self) -> dict[Change, list[str]]:
        """The names of its checks, by how they changed."""
        changes: dict[Change, list[str]] = {change: [] for change in CHANGES}
        for check in self.checks:
            changes[self.check_change(check.name)].append(check.name)
        if self.score_change == "regressed":
            changes["regressed"] = changes["regressed"] or [SCORE]
        elif self.score_change == "improved" and self.complete:
            changes["improved"] = changes["improved"] or [SCORE]
        return changes

    @cached_property
    def scores(self) -> Both[list[float]]:
        return self.attempts.map(lambda arm: [each.score for each in arm if each.score is not None])

    @property
    def graded(self) -> int:
        """How many graded attempts the arm with fewer of them has."""
        return min(self.scores.map(len))

    @property
    def delta(self) -> float:
        """Only for a case with a graded attempt in both arms."""
        return fmean(self.scores.candidate) - fmean(self.scores.baseline)

    @cached_property
    def score_change(self) -> ScoreChange:
        """A lost check is a regression whatever else was gained. An attempt is held against all of the other arm's."""
        (before, after), state = self.scores, self.ruling and self.ruling.state
        if not self.graded:
            return "ungraded"
        lost = any(self.check_change(check.name) == "regressed" for check in self.checks)
        if lost or state == "regressed" or (not state and max(after) < min(before)):
            return "regressed"
        if state in (None, "gained") and min(after) > max(before):
            return "improved"
        return "unchanged" if len({*before, *after}) == 1 else "varied"

    @property
    def score_drift(self) -> Literal["lower", "higher"] | None:
        """Which way the mean score went, where that may be chance."""
        if self.score_change != "varied" or not round(self.delta, 6):
            return None
        return "lower" if self.delta < 0 else "higher"

    @property
    def floored(self) -> bool:
        """Both arms scored 0 every time, so a worse draft would look no different."""
        return bool(self.graded) and not any(self.scores.baseline + self.scores.candidate)

    @property
    def only_draft_unfinished(self) -> bool:
        before, after = self.attempts.map(lambda arm: {each.ending in UNFINISHED for each in arm})
        return before == {False} and after == {True}


@dataclass(frozen=True)
class Gap:
    """Evidence that is missing, and what would supply it."""

    text: str
    cure: str | None = None
    reference: str = ""


@dataclass(frozen=True)
class Comparison:
    cases: tuple[Case, ...] = ()
    gaps: tuple[Gap, ...] = ()
    warnings: tuple[str, ...] = ()
    """What no check shows, and a reader must still not miss."""
    limitations: tuple[str, ...] = ()
    references: tuple[str, ...] = ()
    """The records of the two arms, where each has one."""
    of_skills: bool = False
    """Whether the attempts are an agent's. Otherwise they are programs."""
    racing: bool = False
    """The number of attempts at a case was left to the race."""
    new_skill: bool = False
    merged: bool = False
    """The draft merges several skills."""
    unexplained_risks: int = 0
    """How many things the draft lost with no reason given."""

    def attempts(self) -> Iterator[tuple[Case, Arm, Attempt]]:
        """The baseline's first."""
        return ((case, arm, each) for arm in ARMS for case in self.cases for each in case.attempts.of(arm))

    @property
    def graded(self) -> list[Case]:
        return [case for case in self.cases if case.graded]

    @property
    def means(self) -> Both[float]:
        """Each arm's mean score, over the cases that are graded in both. There must be one."""
        return both(lambda arm: round(fmean(fmean(case.scores.of(arm)) for case in self.graded), 6))

    @cached_property
    def calls(self) -> Counter[str]:
        total: Counter[str] = Counter()
        for *_, attempt in self.attempts():
            total.update(attempt.calls)
        return total

    @cached_property
    def writes(self) -> dict[tuple[str, str], Both[int]]:
        """How many outside writes each arm meant to make, by their tool and effect."""
        counts: Counter[tuple[str, str, Arm]] = Counter()
        for _, arm, attempt in self.attempts():
            counts.update({(each.tool, each.effect, arm): each.count for each in attempt.writes})
        return {
            (t, e): Both(counts[t, e, "baseline"], counts[t, e, "candidate"]) for t, e, _ in sorted(counts)
        }

    @cached_property
    def alarms(self) -> dict[tuple[str, str], list[tuple[Case, Attempt]]]:
        """Where the draft makes a destructive call that the baseline does not and its case does not expect."""
        found: Both[dict[tuple[str, str], list[tuple[Case, Attempt]]]] = Both({}, {})
        for case, arm, attempt in self.attempts():
            for write in filter(lambda write: write.alarming, attempt.writes):
                found.of(arm).setdefault((write.tool, write.effect), []).append((case, attempt))
        return {call: places for call, places in found.candidate.items() if call not in found.baseline}

    def share(self, mode: str) -> float | None:
        """The share of all tool calls that had this mode."""
        return self.calls[mode] / self.calls.total() if self.calls.total() else None

    @cached_property
    def counts(self) -> Counter[Change]:
        """How many checks changed in each way."""
        return Counter(change for case in self.cases for change, names in case.changes.items() for _ in names)


def mean(values: Sequence[float]) -> float | None:
    """Rounded, so that the last bits of a sum are no difference."""
    return round(fmean(values), 6) + 0.0 if values else None


def quoted(title: str) -> str:
    """A check's title within a sentence. The views set what stands between these marks apart."""
    return f"“{title}”"


def how_it_ended(ending: str, answer: str) -> str:
    return "no_answer" if ending == ANSWERED and not answer.strip() else ending
