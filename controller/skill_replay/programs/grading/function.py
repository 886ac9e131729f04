"""The default interface: a check's first argument is a function of plain data."""

from collections.abc import Iterator
from contextlib import contextmanager

from skill_replay.programs.grading.meeting import Call, Expected, Meeting
from skill_replay.programs.grading.task import Task
from skill_replay_sandbox.conversation import Conversation
from skill_replay_sandbox.outcomes import Answer, Failure, Kind
from skill_replay_sandbox.program import Program


@contextmanager
def meet(task: Task, program: Program, meeting: Meeting) -> Iterator[object]:
    with program.check(tracebacks=meeting.trace is not None, adapter=task.adapter) as conversation:
        meeting.failure = conversation.ended
        yield Proxy(task, conversation, meeting)


class Proxy:
    """Stands in for the program's function."""

    def __init__(self, task: Task, conversation: Conversation, meeting: Meeting) -> None:
        self._task, self._conversation, self._meeting = task, conversation, meeting

    def __call__(self, /, *arguments: object, **keywords: object) -> object:
        outcome = self._call(arguments, keywords)
        return outcome.value if isinstance(outcome, Answer) else self._meeting.fail(outcome)

    def raises(self, expected: Expected, /, *arguments: object, **keywords: object) -> bool:
        return self._meeting.raised(expected, self._call(arguments, keywords))

    def _call(self, arguments: tuple[object, ...], keywords: dict[str, object]) -> Answer | Failure:
        self._meeting.calls += 1
        try:
            outcome = self._conversation.call(arguments, keywords)
        except ValueError:
            self._meeting.refuse("passes the program something that is not plain data")
        if self._task.adapter and isinstance(outcome, Failure) and "TimeLimit" in outcome.exception_types:
            outcome = Failure(Kind.TIME_LIMIT, outcome.detail)
        self._meeting.note(Call(self._task.entry_point, arguments, keywords, outcome))
        return outcome
