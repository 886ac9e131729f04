"""The `objects` interface: a check works with the program's objects through handles.

A handle forwards what fetches something from the program. It never forwards a question whose answer would be
the verdict: equality, order, truth, membership or arithmetic. Those are asked of plain data, out here.
"""

import copy
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NoReturn

from skill_replay.programs.grading.meeting import Call, Expected, Meeting
from skill_replay.programs.grading.task import Task
from skill_replay_sandbox.conversation import Conversation
from skill_replay_sandbox.objects.remote import CannotCrossError, Remote, Result, adapter_source
from skill_replay_sandbox.outcomes import Answer, Failure, Kind
from skill_replay_sandbox.program import Program

# The special methods that a check may call by name. Any other stays here, because libraries look such names
# up and obey them: numpy would read this process's memory at the address in an `__array_interface__`.
_SPECIAL = re.compile(
    r"__(?:eq|ne|lt|le|gt|ge|hash|bool|len|contains|repr|str|format|int|float|round|abs|neg|pos|invert|call"
    r"|(?:get|set|del)item|(?:set|del)attr|a?iter|a?next|reversed|a?enter|a?exit|name|doc"
    r"|[ri]?(?:add|sub|mul|matmul|truediv|floordiv|mod|pow|and|or|xor|lshift|rshift))__"
)


@contextmanager
def meet(task: Task, program: Program, meeting: Meeting) -> Iterator[object]:
    with program.check(tracebacks=meeting.trace is not None, adapter=adapter_source()) as conversation:
        meeting.failure = conversation.ended
        session = _Session(task, conversation, meeting)
        try:
            yield session.entry
        finally:
            session.over = True
            session.remote.restore()


@dataclass
class _About:
    """What is known about one handle. It is kept apart, since every attribute of a handle is the program's."""

    session: "_Session"
    label: str
    sized: bool = False  # It is an instance of the class under test, so its length is one of its answers.
    # The length that it last claimed, and how many items it last yielded, each by the session's `turn`.
    claimed: dict[int, int] = field(default_factory=dict)
    yielded: dict[int, int] = field(default_factory=dict)


class _Session:
    def __init__(self, task: Task, conversation: Conversation, meeting: Meeting) -> None:
        self.meeting = meeting
        self.entry = Handle(_About(self, task.entry_point))
        self.remote = Remote(conversation, lambda name: Handle(_About(self, f"<{name}>")), self.entry)
        # The good control says whether a class is under test, since a program could claim either.
        self.of_class = bool(re.search(rf"\bclass\s+{task.entry_point}\b".encode(), task.good.source))
        self.turn = 0  # Counts the operations that may change an object's length.
        self.over = False

    def perform(self, operation: str, *operands: object) -> Result:
        if self.over:
            self.meeting.refuse("uses a handle from an earlier check")
        self.meeting.calls += 1
        self.turn += operation not in ("length", "iterate", "next")
        try:
            return self.remote.perform(operation, *operands)
        except CannotCrossError as error:
            self.meeting.refuse(f"passes the program {error}, which cannot enter the sandbox")

    def fetch(self, operation: str, *operands: object) -> Sequence[Any]:
        """The operation's one result, or none."""
        result = self.perform(operation, *operands)
        self.note(operation, operands, {}, result)
        return self.meeting.fail(result) if isinstance(result, Failure) else result

    def one(self, operation: str, *operands: object) -> Any:
        return self.only(self.fetch(operation, *operands))

    def only(self, result: Sequence[object]) -> object:
        return (
            result[0] if result else self.meeting.fail(Failure(Kind.BAD_ANSWER, "The answer is malformed."))
        )

    def call(
        self, target: "Handle", arguments: tuple[object, ...], keywords: dict[str, object]
    ) -> Answer | Failure:
        before = (arguments, keywords)
        if self.meeting.trace is not None:
            before = copy.deepcopy(before)
        result = self.perform("call", target, tuple(keywords), *arguments, *keywords.values())
        self.note(_about(target).label, *before, result)
        if isinstance(result, Failure):
            return result
        value = self.only(result)
        if target is self.entry and self.of_class and type(value) is Handle:
            _about(value).sized = True
        return Answer(value)

    def note(
        self, callee: str, arguments: tuple[object, ...], keywords: dict[str, object], result: Result
    ) -> None:
        outcome = (
            result if isinstance(result, Failure) else Answer(result[0] if result else _Label("nothing"))
        )
        self.meeting.note(Call(callee, arguments, keywords, outcome))

    def raises(self, target: "Handle", expected: Expected, /, *arguments: object, **keywords: object) -> bool:
        return self.meeting.raised(expected, self.call(target, arguments, keywords))

    def require_items(self, claimed: int, yielded: int) -> None:
        """An object that claims three items and yields none would pass a comparison by `len` and `zip`."""
        if claimed > yielded:
            self.meeting.fail(Failure(Kind.WRONG_ANSWER, "Its length is more than the number of its items."))


class _Label(str):
    """What a handle leaves in a trace."""

    def __repr__(self) -> str:
        return str(self)


def _about(handle: "Handle") -> _About:
    about: _About = object.__getattribute__(handle, "about")
    return about


class Handle:
    """Stands for one object in the sandbox. Python looks operators up on the class, and so finds those below."""

    def __init__(self, about: _About) -> None:
        object.__setattr__(self, "about", about)

    def __getattribute__(self, name: str) -> object:
        about = _about(self)
        if name == "raises":
            return partial(about.session.raises, self)
        if name.startswith("__") and not _SPECIAL.fullmatch(name):
            return object.__getattribute__(self, name)
        if not (found := about.session.fetch("attribute", self, name)):
            raise AttributeError(f"{about.label} has no attribute {name!r}")
        if type(found[0]) is Handle and re.fullmatch(r"<.*method.*>", _about(found[0]).label):
            _about(found[0]).label = f"{about.label}.{name}"
        return found[0]

    def __setattr__(self, name: str, value: object) -> None:
        _about(self).session.fetch("set_attribute", self, name, value)

    def __call__(self, /, *arguments: object, **keywords: object) -> object:
        session = _about(self).session
        outcome = session.call(self, arguments, keywords)
        return outcome.value if isinstance(outcome, Answer) else session.meeting.fail(outcome)

    def __getitem__(self, key: object) -> object:
        parts = (key.start, key.stop, key.step) if isinstance(key, slice) else (key,)
        return _about(self).session.one("item", self, *parts)

    # Written with its name, a special method is the program's: see __getattribute__.
    def __setitem__(self, key: object, value: object) -> None:
        self.__setitem__(key, value)

    def __delitem__(self, key: object) -> None:
        self.__delitem__(key)

    def __enter__(self) -> object:
        return self.__enter__()

    def __exit__(self, *exception: object) -> None:
        self.__exit__(None, None, None)  # The program can neither see nor swallow a failed assertion.

    def __iter__(self) -> Iterator[object]:
        about = _about(self)
        iterator, count, turn = about.session.one("iterate", self), 0, about.session.turn
        claimed = about.claimed.pop(turn, 0)  # Iterating may use items up, so a claim serves once.
        while found := about.session.fetch("next", iterator):
            count += 1
            yield found[0]
        if turn == about.session.turn:
            about.yielded = {turn: count}
            about.session.require_items(claimed, count)

    def __next__(self) -> object:
        _about(self).session.turn += 1
        if found := _about(self).session.fetch("next", self):
            return found[0]
        raise StopIteration

    def __len__(self) -> int:
        about = _about(self)
        match about.sized and about.session.fetch("length", self):
            case (int(length),):
                about.claimed = {about.session.turn: length}
                about.session.require_items(length, about.yielded.get(about.session.turn, length))
                return length
        raise TypeError(f"{about.label} is a handle, which has no length. Count its items: len(list(handle))")

    def __bool__(self) -> NoReturn:
        raise TypeError(f"{_about(self).label} is a handle, which has no truth value. Compare plain data")

    def __eq__(self, other: object) -> bool:
        return False

    __hash__ = object.__hash__

    def __str__(self) -> str:
        about = _about(self)
        return about.label if about.session.over else about.session.one("text", self)

    def __repr__(self) -> str:
        about = _about(self)
        return about.label if about.session.over else self.__repr__()

    def __deepcopy__(self, memo: object) -> _Label:
        return _Label(_about(self).label)
