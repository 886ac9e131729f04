"""Reads JSON Lines or a JSON array as harnesses write them, plain or gzipped, one bounded object at a time."""

import codecs
import gzip
import json
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from skill_replay.core.errors import ReplayError
from skill_replay.core.files import MIB

MAX_FILE_BYTES = 1024 * MIB  # Once unpacked.
MAX_LINE_BYTES = 4 * MIB

_SPACE = re.compile(r"[ \t\r\n]*")


@dataclass(frozen=True)
class Line:
    """One object of a file."""

    path: Path
    place: str  # Such as "line 3", or "item 3" in an array.
    fields: dict[str, object]

    def error(self, reason: str, code: str = "invalid_line") -> ReplayError:
        return _error(self.path, self.place, code, reason)

    @property
    def task_id(self) -> str:
        """The task's name, in which a slash becomes a hyphen: `HumanEval/0` gives `HumanEval-0`."""
        if type(written := self.fields.get("task_id")) not in (str, int):
            raise self.error("It needs a `task_id`.")
        return str(written).strip().replace("/", "-")


def _unique(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(members := dict(pairs)) != len(pairs):
        raise ValueError("it repeats a key")
    return members


# Python's harnesses write NaN, which is no JSON, under keys that we may never read.
_SAMPLES = json.JSONDecoder(object_pairs_hook=_unique, parse_constant=str)
_PROBLEMS = json.JSONDecoder(object_pairs_hook=_unique)


def read(path: Path, *, keep_nan: bool = False) -> Iterator[Line]:
    """`NaN` and `Infinity` become text, unless `keep_nan` is set."""
    decoder, pieces, first = _PROBLEMS if keep_nan else _SAMPLES, _pieces(path), True
    for number, data in enumerate(pieces, 1):
        place = f"line {number}"
        if first and data.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"["):
            yield from _items(path, chain([data], pieces), decoder)
            return
        if len(data) > MAX_LINE_BYTES:
            raise _too_long(path, place)
        try:
            if text := data.decode("utf-8-sig").strip():
                first = False
                yield Line(path, place, _object(decoder.decode(text)))
        except (ValueError, RecursionError) as error:
            raise _unreadable(path, place, error, "Write one on each line, or all in one array.") from None


def _items(path: Path, pieces: Iterator[bytes], decoder: json.JSONDecoder) -> Iterator[Line]:
    """The objects of an array. `text` always holds the whole of the next one, if that is within the limit."""
    texts, text, at, number = codecs.iterdecode(pieces, "utf-8-sig"), "", 0, 1

    def skip_space() -> str:
        """Returns the next character, or "" at the end of the file."""
        nonlocal text, at
        while True:
            if len(text) - at <= MAX_LINE_BYTES and (more := next(texts, None)):
                parts, size = [text[at:], more], len(text) - at + len(more)
                while size <= 2 * MAX_LINE_BYTES and (more := next(texts, None)):
                    parts.append(more)
                    size += len(more)
                text, at = "".join(parts), 0
            space = _SPACE.match(text, at)
            if not space or space.end() == at:
                return text[at : at + 1]
            at = space.end()

    try:
        separator = skip_space()
        while separator != "]":
            at += 1
            if skip_space() == "]" and number == 1:
                break
            try:
                value, end = decoder.raw_decode(text, at)
            except json.JSONDecodeError as error:
                cut_short = error.msg.startswith("Unterminated") or error.pos - at > MAX_LINE_BYTES - 16
                if not cut_short or len(text) - at <= MAX_LINE_BYTES:
                    raise
                raise _too_long(path, f"item {number}") from None
            if end - at > MAX_LINE_BYTES:
                raise _too_long(path, f"item {number}")
            yield Line(path, f"item {number}", _object(value))
            at, number = end, number + 1
            if (separator := skip_space()) not in (",", "]"):
                raise ValueError("a comma or the array's end is missing before it")
        at += 1
        if skip_space():
            raise ValueError("it comes after the array's end")
    except (ValueError, RecursionError) as error:
        raise _unreadable(path, f"item {number}", error, "An array holds only objects.") from None


def _object(value: object) -> dict[str, object]:
    if not isinstance(value, dict):
        raise ValueError("it is another kind of value")
    return value


def _pieces(path: Path) -> Iterator[bytes]:
    """The file's lines. One that is past the limit comes in several pieces."""
    too_large = f"Cannot read {path}: it is larger than the limit of {MAX_FILE_BYTES:,} bytes."
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ReplayError("too_large", too_large)
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            size = 0
            while data := file.readline(MAX_LINE_BYTES + 1):
                if (size := size + len(data)) > MAX_FILE_BYTES:
                    raise ReplayError("too_large", too_large)
                yield data
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise ReplayError("unreadable_file", f"Cannot read {path}: it is not a whole gzip file.") from None
    except OSError as error:
        message = f"Cannot read {path}: {error.strerror}. Check its path."
        raise ReplayError("unreadable_file", message) from None


def _unreadable(path: Path, place: str, error: Exception, cure: str) -> ReplayError:
    if isinstance(error, UnicodeDecodeError):
        return _error(path, place, "not_utf8", "It is not UTF-8. Save the file as UTF-8.")
    return _error(
        path, place, "invalid_json", f"It is not one JSON object ({getattr(error, 'msg', error)}). {cure}"
    )


def _too_long(path: Path, place: str) -> ReplayError:
    return _error(path, place, "too_large", f"It is longer than the limit of {MAX_LINE_BYTES:,} bytes.")


def _error(path: Path, place: str, code: str, reason: str) -> ReplayError:
    return ReplayError(code, f"{path}, {place}: {reason}")
