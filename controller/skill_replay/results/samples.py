"""The statistics of a many-pair run. Samples are not repeats, so a task is compared by its pass rates."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from skill_replay.core.text import counted
from skill_replay.results.comparison import ARMS, CHANGES, Arm, Attempt, Both, Case, Change, Comparison
from skill_replay.results.statistics import FEWEST_THAT_CAN_TELL, Paired, Tally, paired_rates, pass_at_k

USUAL_KS = (1, 5, 10, 100)


@dataclass(frozen=True, kw_only=True)
class Sample(Attempt):
    """Its number is its pair's place in the report. It scores 1 or 0, or None if it was lost in a gap."""

    bundle: str
    refused: str | None
    """Why it could not be run at all, which counts as failing."""
    disputed: bool
    """The producer's own verdict is not ours."""


@dataclass(frozen=True)
class Count:
    """One arm's samples, of one task or of all."""

    passed: int
    total: int
    ungraded: int
    """Lost in a gap: neither passes nor failures."""
    refused: int
    disputed: int

    @classmethod
    def of(cls, samples: Sequence[Sample]) -> "Count":
        graded = [each for each in samples if each.score is not None]
        passed, refused = sum(each.score == 1 for each in graded), sum(bool(each.refused) for each in graded)
        return cls(
            passed, len(graded), len(samples) - len(graded), refused, sum(each.disputed for each in graded)
        )

    @property
    def tally(self) -> Tally:
        return Tally(self.passed, self.total)


@dataclass(frozen=True)
class Task:
    case: Case

    @property
    def name(self) -> str:
        return self.case.id

    @cached_property
    def samples(self) -> Both[list[Sample]]:
        return self.case.attempts.map(lambda arm: [each for each in arm if isinstance(each, Sample)])

    @cached_property
    def counts(self) -> Both[Count]:
        return self.samples.map(Count.of)

    @cached_property
    def change(self) -> Change:
        if not self.case.graded:
            return "uncompared"
        if self.difference:
            return "improved" if self.difference > 0 else "regressed"
        return "unchanged_passing" if all(self.case.scores.candidate) else "still_failing"

    @property
    def difference(self) -> float:
        before, after = self.counts
        return after.passed / after.total - before.passed / before.total

    @cached_property
    def regressed_checks(self) -> list[str]:
        """The checks that a larger share of the candidate's samples fail, whatever the task's own change."""
        before, after = self.samples.map(lambda arm: Counter(name for each in arm for name in each.failures))
        sizes = self.case.scores.map(len)
        return [
            name for name in sorted(after) if after[name] * sizes.baseline > before[name] * sizes.candidate
        ]

    @property
    def telling_failure(self) -> Sample | None:
        """A failing sample of the candidate: if possible one that ran, and whose partner passed."""
        passed = {each.number for each in self.samples.baseline if each.score}
        failing = (each for each in self.samples.candidate if each.score == 0)
        return max(failing, key=lambda each: (not each.refused, each.number in passed), default=None)


class Summary:
    def __init__(self, comparison: Comparison, ks: Sequence[int] = ()) -> None:
        """With no `ks`, pass@k is given for each usual k that every compared task has enough samples for."""
        self.comparison = comparison
        self.tasks = [Task(case) for case in comparison.cases]
        self.compared = [task for task in self.tasks if task.change != "uncompared"]
        self.counts = Both(
            *(Count.of([s for task in self.tasks for s in task.samples.of(arm)]) for arm in ARMS)
        )
        fewest = min((task.case.graded for task in self.compared), default=1)
        self.ks = sorted({1, *ks}) if ks else [k for k in USUAL_KS if k <= fewest]
        tallies = [task.counts.map(lambda count: count.tally) for task in self.compared]
        self.difference = paired_rates(tallies) if tallies else None  # In pass@1, candidate less baseline.

    @cached_property
    def changes(self) -> dict[str, list[str]]:
        return {change: [task.name for task in self.tasks if task.change == change] for change in CHANGES}

    @property
    def ungraded(self) -> int:
        return sum(count.ungraded for count in self.counts)

    def lacking(self, arm: Arm) -> list[str]:
        """The tasks of which `arm` has no sample."""
        return [task.name for task in self.tasks if not task.samples.of(arm)]

    def pass_at(self, k: int, arm: Arm) -> float | None:
        """Over the compared tasks, so that an arm gains nothing by leaving the hard ones out."""
        tallies = [task.counts.of(arm).tally for task in self.compared]
        if not tallies or any(tally.total < k for tally in tallies):
            return None
        return round(sum(pass_at_k(tally, k) for tally in tallies) / len(tallies), 9)

    @property
    def finding(self) -> str:
        """It may be quoted alone, so it says what it leaves out."""
        if not (difference := self.difference):
            return (
                "No task has graded samples in both arms, so this run cannot tell whether the change helped."
            )
        lacking = sum(len(self.lacking(arm)) for arm in ARMS)
        left_out = [
            *([f"{counted(self.ungraded, 'sample')} that could not be replayed"] if self.ungraded else []),
            *([f"{counted(lacking, 'task')} that one arm lacks"] if lacking else []),
        ]
        caveat = (
            f" This leaves out {' and '.join(left_out)}, which could change the result." if left_out else ""
        )
        return _finding(difference) + caveat


def _finding(difference: Paired) -> str:
    low, high = map(points, difference.interval)
    figures = (
        f"the pass rate changed by {points(difference.mean)} points over {counted(difference.count, 'task')} "
        f"(95% interval {low} to {high}; exact {p_value(difference)})"
    )
    if difference.can_tell:
        return f"The candidate did {'better' if difference.mean > 0 else 'worse'} than chance explains: {figures}."
    sentence = f"This sample cannot tell whether the change helped: {figures}."
    if difference.differing >= FEWEST_THAT_CAN_TELL:
        return sentence
    differing = counted(difference.differing, "task")
    return f"{sentence} The arms differ on {differing}, and it takes at least {FEWEST_THAT_CAN_TELL} to tell."


def points(share: float) -> str:
    """A share as percentage points. One that is not zero never looks it."""
    return f"{100 * share:+.1f}" if abs(share) >= 0.001 else f"{100 * share:+.1g}" if share else "0.0"


def p_value(difference: Paired) -> str:
    if difference.p_value < 0.001:
        return "p < 0.001"
    shown = f"{difference.p_value:.2g}"
    return "p < 0.05" if shown == "0.05" and difference.can_tell else f"p = {shown}"
