"""Reads JSON Lines files as harnesses write them, plain or gzipped, one bounded line at a time."""

import gzip
import json
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from skill_replay.core.errors import ReplayError
from skill_replay.core.files import MIB

MAX_FILE_BYTES = 1024 * MIB  # Once unpacked.
MAX_LINE_BYTES = 4 * MIB


@dataclass(frozen=True)
class Line:
    path: Path
    number: int
    fields: dict[str, object]

    def error(self, reason: str, code: str = "invalid_line") -> ReplayError:
        return _error(self.path, self.number, code, reason)

    @property
    def task_id(self) -> str:
        """The task's name, in which a slash becomes a hyphen: `HumanEval/0` gives `HumanEval-0`."""
        if type(written := self.fields.get("task_id")) not in (str, int):
            raise self.error("It needs a `task_id`.")
        return str(written).strip().replace("/", "-")


def read(path: Path) -> Iterator[Line]:
    for number, data in _lines(path):
        try:
            if text := data.decode("utf-8-sig").strip():
                yield Line(path, number, _object(text))
        except UnicodeDecodeError:
            raise _error(path, number, "not_utf8", "It is not UTF-8. Save the file as UTF-8.") from None
        except (ValueError, RecursionError) as error:
            reason = f"It is not one JSON object ({getattr(error, 'msg', error)}). Write one on each line."
            raise _error(path, number, "invalid_json", reason) from None


def _object(text: str) -> dict[str, object]:
    # Python's harnesses write NaN, which is no JSON, under keys that we may never read.
    if isinstance(value := json.loads(text, object_pairs_hook=_unique, parse_constant=str), dict):
        return value
    raise ValueError("it is another kind of value")


def _unique(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(members := dict(pairs)) != len(pairs):
        raise ValueError("it repeats a key")
    return members


def _lines(path: Path) -> Iterator[tuple[int, bytes]]:
    too_large = f"Cannot read {path}: it is larger than the limit of {MAX_FILE_BYTES:,} bytes."
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ReplayError("too_large", too_large)
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            size = 0
            for number, data in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES + 1), b""), 1):
                if len(data) > MAX_LINE_BYTES:
                    reason = f"It is longer than the limit of {MAX_LINE_BYTES:,} bytes."
                    raise _error(path, number, "too_large", reason)
                if (size := size + len(data)) > MAX_FILE_BYTES:
                    raise ReplayError("too_large", too_large)
                yield number, data
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise ReplayError("unreadable_file", f"Cannot read {path}: it is not a whole gzip file.") from None
    except OSError as error:
        message = f"Cannot read {path}: {error.strerror}. Check its path."
        raise ReplayError("unreadable_file", message) from None


def _error(path: Path, number: int, code: str, reason: str) -> ReplayError:
    return ReplayError(code, f"{path}, line {number}: {reason}")
