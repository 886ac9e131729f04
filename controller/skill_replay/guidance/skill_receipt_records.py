"""Reads what counts as evidence out of a skill run's receipt, which may hold anything at all."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from skill_replay.core.text import one_line
from skill_replay.guidance import advice
from skill_replay.guidance.records import FILE, Record, member

ARMS = ("baseline", "candidate")
CALL_KINDS = ("executed", "retained", "surrogate", "blocked", "not_replayed")

_ASSERTION = re.compile(r"case([1-9]\d{0,8})\.check([1-9]\d{0,8})\.repeat[1-9]\d{0,8}", re.ASCII)


def assertion_name(case: int, check: int, repeat: int) -> str:
    return f"case{case}.check{check}.repeat{repeat}"


@dataclass(frozen=True)
class Criterion:
    """One check of one case, with its outcome in each repeat that the bundle has."""

    case: int
    number: int
    name: str
    type: str
    baseline: list[bool]
    candidate: list[bool]
    repeats: int

    @property
    def reference(self) -> str:
        return f"{FILE}#/cases/{self.case - 1}/checks/{self.number - 1}"

    @property
    def complete(self) -> bool:
        return len(self.baseline) == len(self.candidate) == self.repeats

    @property
    def change(self) -> str:
        """As in a report, it must hold in every repeat. Leaving a repeat out hides no failure and earns no pass."""
        changes = advice.compare_repeats({self.name: self.baseline}, {self.name: self.candidate})
        change = next((change for change, found in changes.items() if found), "uncompared")
        return change if self.complete or change == "regressed" else "uncompared"


@dataclass(frozen=True)
class Attempt:
    index: int
    record: object

    @property
    def reference(self) -> str:
        return f"{FILE}#/attempts/{self.index}"

    def __getitem__(self, key: str) -> Any:
        return member(self.record, key)


def listed(value: object, *keys: str) -> list[Any]:
    found = member(value, *keys)
    return found if isinstance(found, list) else []


def count(value: object, *keys: str) -> int:
    found = member(value, *keys)
    return found if type(found) is int and 0 <= found < 10**9 else 0


def word(value: object, *keys: str) -> str:
    found = member(value, *keys)
    return one_line(found) if isinstance(found, str) else "?"


def numbered(items: list[Any], number: object) -> Any:
    return items[number - 1] if type(number) is int and 1 <= number <= len(items) else None


def criteria(receipt: object, baseline: Record, candidate: Record) -> Iterator[Criterion]:
    before, after = _outcomes(baseline), _outcomes(candidate)
    repeats = count(receipt, "provenance", "repeats")
    for case, entry in enumerate(listed(receipt, "cases"), 1):
        for number, check in enumerate(listed(entry, "checks"), 1):
            name, kind, key = word(check, "name"), word(check, "type"), (case, number)
            yield Criterion(case, number, name, kind, before[key], after[key], repeats)


def _outcomes(arm: Record) -> defaultdict[tuple[int, int], list[bool]]:
    outcomes = defaultdict(list)
    for name, held in arm.assertions.items():
        if found := _ASSERTION.fullmatch(name):
            outcomes[int(found[1]), int(found[2])].append(held)
    return outcomes


def attempts(receipt: object) -> list[Attempt]:
    return [Attempt(index, record) for index, record in enumerate(listed(receipt, "attempts"))]


def case_of(receipt: object, attempt: Attempt) -> Any:
    return numbered(listed(receipt, "cases"), attempt["case"])


def place(receipt: object, attempt: Attempt) -> str:
    """Such as `case todo, candidate, repeat 2`."""
    case, arm = word(case_of(receipt, attempt), "id"), word(attempt.record, "arm")
    return f"case {case}, {arm}, repeat {count(attempt.record, 'repeat')}"


def reclassification(call: object) -> str:
    return f"call {count(call, 'call') + 1} was recorded as {word(call, 'recorded')}, and is {word(call, 'mode')} here."


def calls(receipt: object) -> Counter[str]:
    found = attempts(receipt)
    return Counter({kind: sum(count(each["calls"], kind) for each in found) for kind in CALL_KINDS})
