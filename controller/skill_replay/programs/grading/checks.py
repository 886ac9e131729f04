"""Runs one check against one program. The grader stays outside, and sees the program through a proxy."""

import copy
from dataclasses import dataclass
from typing import NoReturn

from skill_replay.programs.grading.draw import Draw
from skill_replay.programs.grading.grader_code import (
    GRADER_ERRORS,
    BrokenGraderError,
    line_of,
    running_grader,
)
from skill_replay.programs.grading.task import Check, Task
from skill_replay_sandbox.conversation import Conversation
from skill_replay_sandbox.outcomes import Answer, Failure, Kind
from skill_replay_sandbox.program import Program


@dataclass(frozen=True)
class Call:
    arguments: tuple[object, ...]
    keywords: dict[str, object]
    outcome: Answer | Failure


@dataclass(frozen=True)
class Outcome:
    failure: Failure | None
    loaded: bool = True
    line: int | None = None  # Where in the grader the check stopped.
    error: BaseException | None = None  # What the grader raised there, on seeing a wrong answer.

    @property
    def kind(self) -> Kind | None:
        return self.failure.kind if self.failure else None


class _ProgramFailed(BaseException):
    """Unwinds a check. It does not derive from Exception, so a grader's `except Exception` lets it through."""


class Proxy:
    """Stands in for the program's function."""

    def __init__(self, conversation: Conversation, trace: list[Call] | None) -> None:
        self._conversation, self._trace = conversation, trace
        self._calls = 0
        self._failure: Failure | None = None  # Kept here, in case the grader catches _ProgramFailed.
        self._misused = False

    def __call__(self, /, *arguments: object, **keywords: object) -> object:
        outcome = self._call(arguments, keywords)
        return outcome.value if isinstance(outcome, Answer) else self._fail(outcome)

    def raises(self, expected: type[BaseException], /, *arguments: object, **keywords: object) -> bool:
        """Whether the call raises `expected`, or a subclass of it, rather than returning."""
        outcome = self._call(arguments, keywords)
        if isinstance(outcome, Failure) and expected.__name__ not in outcome.exception_types:
            self._fail(outcome)
        return isinstance(outcome, Failure)

    def _call(self, arguments: tuple[object, ...], keywords: dict[str, object]) -> Answer | Failure:
        self._calls += 1
        try:
            outcome = self._conversation.call(arguments, keywords)
        except ValueError:
            self._misused = True
            raise TypeError("only plain data can be passed to the program") from None
        if self._trace is not None:
            self._trace.append(copy.deepcopy(Call(arguments, keywords, outcome)))
        return outcome

    def _fail(self, failure: Failure) -> NoReturn:
        self._failure = self._failure or failure
        raise _ProgramFailed


def run_check(
    task: Task, check: Check, program: Program, sources: tuple[str, ...], trace: list[Call] | None = None
) -> Outcome:
    """`sources` are the digests that seed the draws: both arms', or none for a control."""
    seed = (task.entry.grader_sha256, *sources, check.name)
    with program.check(tracebacks=trace is not None) as conversation:
        if conversation.ended:
            return Outcome(conversation.ended, loaded=False)
        proxy = Proxy(conversation, trace)
        returned: object = None
        error: BaseException | None = None
        try:
            with running_grader(Draw(*seed, "random").integer(0, 2**64 - 1)):
                returned = check.function(proxy, Draw(*seed)) if check.takes_draw else check.function(proxy)
        except _ProgramFailed as unwound:
            error = unwound
        except GRADER_ERRORS as raised:
            error = raised

    line = (error and line_of(error, task.entry)) or check.line
    if proxy._failure:
        return Outcome(proxy._failure, line=line)
    if reason := _grader_fault(proxy, returned, error):
        raise BrokenGraderError(task.entry, line, f"check_{check.name} {reason}", error)
    if error:
        return Outcome(Failure(Kind.WRONG_ANSWER), line=line, error=error.with_traceback(None))
    return Outcome(None)


def _grader_fault(proxy: Proxy, returned: object, error: BaseException | None) -> str | None:
    """A fault that no answer could have caused. Any other error may be the result of a wrong answer."""
    if proxy._misused:
        return "passes the program something that is not plain data"
    if error and (not proxy._calls or type(error) is NameError or isinstance(error, ImportError)):
        return f"raised {type(error).__name__}"
    if not proxy._calls:
        return "never calls the program, so it would pass anything"
    if returned is not None:
        return "returns a value, which nothing reads. Use assert"
    return None
