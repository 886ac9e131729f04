"""Keeps the best few of any number of runs, and spreads the final choice over tasks."""

from bisect import insort
from dataclasses import dataclass

from skill_replay.skills.cases.history.themes import Terms, likeness, terms
from skill_replay.skills.cases.model import Case

MAX_CASES = 10
LENGTH = 60
SAME_TASK = 0.75


@dataclass(frozen=True)
class _Entry:
    rank: tuple[float, ...]
    case: Case
    task: Terms


class Shortlist:
    """The best runs so far, worst first. No one task may crowd out the others."""

    def __init__(self) -> None:
        self._entries: list[_Entry] = []

    def admits(self, rank: tuple[float, ...]) -> bool:
        return len(self._entries) < LENGTH or rank > self._entries[0].rank

    def add(self, rank: tuple[float, ...], case: Case) -> None:
        new = _Entry(rank, case, terms(case.prompt))
        insort(self._entries, new, key=lambda entry: entry.rank)
        repeats = [entry for entry in self._entries if entry.case.id == case.id]
        alike = [entry for entry in self._entries if likeness(entry.task, new.task) >= SAME_TASK]
        for group, limit in ((repeats, 1), (alike, MAX_CASES), (self._entries, LENGTH)):
            if len(group) > limit:
                self._entries = [entry for entry in self._entries if entry is not group[0]]
                return

    def best(self, *, spread: bool) -> tuple[Case, ...]:
        """With `spread`, the best run of every task comes before the second best of any."""
        ranked = self._entries[::-1]
        if spread:
            places = [
                sum(likeness(entry.task, better.task) >= SAME_TASK for better in ranked[:index])
                for index, entry in enumerate(ranked)
            ]
            ranked = [ranked[index] for index in sorted(range(len(ranked)), key=places.__getitem__)]
        return tuple(entry.case for entry in ranked[:MAX_CASES])
