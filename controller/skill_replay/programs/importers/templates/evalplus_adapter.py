"""Runs in the sandbox, and calls the program on many inputs in one request. It sees no expected value."""

import _signal  # type: ignore[import-not-found]
import marshal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class TimeLimit(BaseException):
    pass


def out_of_time(*_: object) -> None:
    raise TimeLimit


class Adapter:
    def __init__(self, function: "Any") -> None:
        self.function = function
        _signal.signal(_signal.SIGPROF, out_of_time)

    def __call__(
        self, inputs: "list[Any]", digested: list[bool], oracle: str, seconds: float
    ) -> list[object]:
        answers = (self.answer(arguments, oracle, seconds) for arguments in inputs)
        return [
            digest(each) if large else copied(each) for each, large in zip(answers, digested, strict=True)
        ]

    def answer(self, arguments: "list[Any]", oracle: str, seconds: float) -> object:
        _signal.setitimer(_signal.ITIMER_PROF, seconds)
        try:
            value = self.function(*arguments)
            if not _signal.setitimer(_signal.ITIMER_PROF, 0)[0]:  # The program caught its TimeLimit.
                raise TimeLimit
        except BaseException as error:
            _signal.setitimer(_signal.ITIMER_PROF, 0)
            error.add_note(f"The input was {repr(arguments)[:1000]}")
            raise
        if oracle == "not_none" and not isinstance(value, bool):
            return value is not None
        return set(value) if oracle == "set" and hasattr(value, "__iter__") else value


def copied(value: "Any") -> object:
    """A later call may change what an earlier one returned."""
    try:
        return marshal.loads(marshal.dumps(value)) if type(value) in (list, tuple, dict, set) else value
    except ValueError:
        return value


def digest(value: object) -> str:
    """Stands for an answer that is too large to send. Values that are equal, as 1 and 1.0 are, share it."""
    from array import array
    from hashlib import blake2b

    def feed(value: "Any", write: "Any") -> None:
        if isinstance(value, str):
            write(b"s%d:" % len(value))
            write(value.encode("utf-8", "surrogatepass"))
        elif isinstance(value, list | tuple):
            write(b"%c%d:" % (b"l" if isinstance(value, list) else b"t", len(value)))
            if (flat := packed(value)) is not None:
                write(flat)
            else:
                for item in value:
                    feed(item, write)
        elif isinstance(value, dict | set | frozenset):
            members = value.items() if isinstance(value, dict) else value
            write(b"d" if isinstance(value, dict) else b"e")
            feed(sorted(map(digest, members)), write)
        elif isinstance(value, int | float | complex):
            for part in (value.real, value.imag):
                write(f"n{hex(int(part)) if part % 1 == 0 else part};".encode())
        else:
            write(repr(value).encode() if value is None or type(value) is bytes else b"?")

    def packed(items: "Any") -> bytes | None:
        """A run of strings or of numbers in one piece, which is many times faster than one by one."""
        try:
            if items and isinstance(items[0], str):
                text = "\0".join(items)
                return b"S%d:%b" % (len(text), text.encode()) if text.count("\0") < len(items) else None
            numbers = array("d", items)
            if numbers.tolist() != (items if type(items) is list else list(items)):
                return None
        except TypeError:
            real = all(isinstance(item, int | float | complex) and not item.imag for item in items)
            return packed([item.real for item in items]) if real else None
        except (ValueError, OverflowError):
            return None
        if array("d", [-0.0]).tobytes() in (data := numbers.tobytes()):
            data = array("d", [number + 0.0 for number in numbers]).tobytes()
        return b"N" + data

    state = blake2b(digest_size=32)
    feed(value, state.update)
    return state.hexdigest()
