"""The record of one check's meeting with one program, which every interface keeps in the same way."""

import copy
from dataclasses import dataclass
from typing import NoReturn

from skill_replay_sandbox.outcomes import Answer, Failure

Expected = type[BaseException] | str


@dataclass(frozen=True)
class Call:
    callee: str
    arguments: tuple[object, ...]
    keywords: dict[str, object]
    outcome: Answer | Failure


class ProgramFailed(BaseException):
    """Unwinds a check. It does not derive from Exception, so a grader's `except Exception` lets it through."""


@dataclass
class Meeting:
    trace: list[Call] | None = None  # Kept only for a person who asked to see the calls.
    calls: int = 0
    failure: Failure | None = None  # Kept here, in case the grader catches ProgramFailed.
    misuse: str | None = None  # What the grader did that the interface does not allow.
    swayable: bool = False  # The verdict was reached in the sandbox, beside the program.

    def note(self, call: Call) -> None:
        if self.trace is not None:
            self.trace.append(copy.deepcopy(call))

    def fail(self, failure: Failure) -> NoReturn:
        self.failure = self.failure or failure
        raise ProgramFailed

    def refuse(self, misuse: str) -> NoReturn:
        self.misuse = misuse
        raise TypeError(f"the check {misuse}")

    def raised(self, expected: Expected, outcome: Answer | Failure) -> bool:
        """Whether a call raised `expected` or a subclass, and did not return. Any other failure ends the check."""
        if isinstance(outcome, Answer):
            return False
        name = expected.rpartition(".")[2] if isinstance(expected, str) else expected.__name__
        return name in outcome.exception_types or self.fail(outcome)
