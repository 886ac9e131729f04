"""Counts a many-pair report again from its pairs. The report may hold anything at all."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from skill_replay.core.text import counted
from skill_replay.guidance.advice import CHANGES, Changes
from skill_replay.guidance.records import member
from skill_replay.results.statistics import FEWEST_THAT_CAN_TELL, Paired, Tally, paired_rates, pass_at_k

ARMS = ("baseline", "candidate")
USUAL_KS = (1, 5, 10, 100)

# Each view of a report counts it again, and this is the slow part.
_compare = lru_cache(maxsize=1)(paired_rates)


@dataclass
class Count:
    """One arm's samples of one task."""

    passed: int = 0
    total: int = 0
    ungraded: int = 0  # Lost in a gap: neither passes nor failures.
    refused: int = 0
    disputed: int = 0  # The producer's `passed` is not ours.
    failed_checks: Counter[str] = field(default_factory=Counter)

    @property
    def tally(self) -> Tally:
        return Tally(self.passed, self.total)

    @property
    def submitted(self) -> int:
        return self.total + self.ungraded

    def add(self, sample: object, qualified: bool) -> None:
        passed, failures = member(sample, "passed"), member(sample, "failures")
        if not qualified or not isinstance(failures, dict) or passed is not (not failures):
            self.ungraded += 1
            return
        self.total += 1
        self.passed += passed
        self.refused += bool(member(sample, "refused"))
        self.disputed += member(sample, "producer", "passed") is (not passed)
        self.failed_checks.update(failures.keys())


@dataclass
class TaskCounts:
    name: str
    index: int  # Its place in the report's `tasks`.
    qualified: bool
    baseline: Count = field(default_factory=Count)
    candidate: Count = field(default_factory=Count)
    failing_pair: int | None = None  # The most telling of those in which the candidate fails.
    _telling: tuple[bool, ...] = ()

    def add(self, index: int, pair: object) -> None:
        for arm, count in self.arms.items():
            if (sample := member(pair, arm)) is not None:
                count.add(sample, self.qualified)
        if member(pair, "candidate", "passed") is False:
            telling = not member(pair, "candidate", "refused"), member(pair, "baseline", "passed") is True
            if telling > self._telling:
                self.failing_pair, self._telling = index, telling

    @property
    def arms(self) -> dict[str, Count]:
        return {"baseline": self.baseline, "candidate": self.candidate}

    @property
    def difference(self) -> float:
        return self.candidate.passed / self.candidate.total - self.baseline.passed / self.baseline.total

    @property
    def change(self) -> str:
        if not self.baseline.total or not self.candidate.total:
            return "uncompared"
        if self.difference:
            return "improved" if self.difference > 0 else "regressed"
        return "unchanged_passing" if self.candidate.passed == self.candidate.total else "still_failing"

    @property
    def regressed_checks(self) -> list[str]:
        """The checks that a larger share of the candidate's samples fail, whatever the task's own change."""
        before, after = self.baseline, self.candidate
        failed = sorted(after.failed_checks.items())
        return [
            name for name, count in failed if count * before.total > before.failed_checks[name] * after.total
        ]

    def to_json(self) -> dict[str, Any]:
        tallies = {arm: count.tally._asdict() for arm, count in self.arms.items()}
        return {**tallies, "change": self.change, "regressed_checks": self.regressed_checks}


@dataclass(frozen=True)
class Summary:
    tasks: dict[str, TaskCounts]
    compared: list[TaskCounts]
    difference: Paired | None  # In pass@1, candidate less baseline.
    ks: tuple[int, ...]

    @property
    def changes(self) -> Changes:
        return {
            change: [task.name for task in self.tasks.values() if task.change == change] for change in CHANGES
        }

    @property
    def ungraded(self) -> int:
        return sum(task.baseline.ungraded + task.candidate.ungraded for task in self.tasks.values())

    def lacking(self, arm: str) -> list[str]:
        """The tasks of which `arm` has no sample."""
        return [name for name, task in self.tasks.items() if not task.arms[arm].submitted]

    def arm(self, arm: str) -> dict[str, Any]:
        counts = [task.arms[arm] for task in self.tasks.values()]
        names = ("passed", "total", "ungraded", "refused", "disputed")
        totals = {name: sum(getattr(count, name) for count in counts) for name in names}
        return totals | {"pass_at_k": {str(k): self._pass_at(k, arm) for k in self.ks}}

    def _pass_at(self, k: int, arm: str) -> float | None:
        """Over the compared tasks, so that an arm gains nothing by leaving the hard ones out."""
        tallies = [task.arms[arm].tally for task in self.compared]
        if not tallies or any(tally.total < k for tally in tallies):
            return None
        return round(sum(pass_at_k(tally, k) for tally in tallies) / len(tallies), 9)

    @property
    def conclusion(self) -> str:
        """It may be quoted alone, so it says what it leaves out."""
        lacking = sum(len(self.lacking(arm)) for arm in ARMS)
        left_out = [
            *([f"{counted(self.ungraded, 'sample')} that could not be replayed"] if self.ungraded else []),
            *([f"{counted(lacking, 'task')} that one arm lacks"] if lacking else []),
        ]
        if not left_out or not self.difference:
            return self._finding
        return f"{self._finding} This leaves out {' and '.join(left_out)}, which could change the result."

    @property
    def _finding(self) -> str:
        if not (difference := self.difference):
            return (
                "No task has graded samples in both arms, so this run cannot tell whether the change helped."
            )
        low, high = map(points, difference.interval)
        figures = (
            f"the pass rate changed by {points(difference.mean)} points over {counted(difference.count, 'task')} "
            f"(95% interval {low} to {high}; exact {p_value(difference)})"
        )
        if difference.can_tell:
            way = "better" if difference.mean > 0 else "worse"
            return f"The candidate did {way} than chance explains: {figures}."
        sentence = f"This sample cannot tell whether the change helped: {figures}."
        if difference.differing >= FEWEST_THAT_CAN_TELL:
            return sentence
        differing = counted(difference.differing, "task")
        return f"{sentence} The arms differ on {differing}, and it takes at least {FEWEST_THAT_CAN_TELL} to tell."

    def to_json(self) -> dict[str, Any]:
        return {
            "conclusion": self.conclusion,
            **{arm: self.arm(arm) for arm in ARMS},
            "difference": self.difference.to_json() if self.difference else None,
            "regressions": self.changes["regressed"],
        }


def points(share: float) -> str:
    """A share as percentage points. One that is not zero never looks it."""
    return f"{100 * share:+.1f}" if abs(share) >= 0.001 else f"{100 * share:+.1g}" if share else "0.0"


def p_value(difference: Paired) -> str:
    if difference.p_value < 0.001:
        return "p < 0.001"
    shown = f"{difference.p_value:.2g}"
    return "p < 0.05" if shown == "0.05" and difference.can_tell else f"p = {shown}"


def listed(report: object, name: str) -> list[Any]:
    return value if isinstance(value := member(report, name), list) else []


def summarise(report: object, ks: Sequence[int] = ()) -> Summary:
    """With no `ks`, those of the usual ones that every compared task has enough samples for."""
    tasks = {
        name: TaskCounts(name, index, member(task, "qualification") == "PASS")
        for index, task in enumerate(listed(report, "tasks"))
        if isinstance(name := member(task, "task_id"), str)
    }
    for index, pair in enumerate(listed(report, "pairs")):
        if isinstance(name := member(pair, "task_id"), str) and name in tasks:
            tasks[name].add(index, pair)
    compared = [task for task in tasks.values() if task.change != "uncompared"]
    tallies = [(task.baseline.tally, task.candidate.tally) for task in compared]
    fewest = min((tally.total for both in tallies for tally in both), default=1)
    chosen = sorted({1, *ks}) if ks else [k for k in USUAL_KS if k <= fewest]
    return Summary(tasks, compared, _compare(tuple(tallies)) if tallies else None, tuple(chosen))


def stated_ks(report: object) -> list[int]:
    """The values of k that a report was asked for."""
    stated = member(report, "summary", "baseline", "pass_at_k")
    names = list(stated)[:20] if isinstance(stated, dict) else []
    return [int(name) for name in names if name.isdecimal() and len(name) < 7 and int(name)]
