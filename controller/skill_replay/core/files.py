"""Bounded reads and atomic writes."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from skill_replay.core.errors import ReplayError

MIB = 1024 * 1024


def read_bounded(path: Path, limit: int, what: str) -> bytes:
    """The bytes of `path`, refused after `limit` + 1 of them. `what` names the file in messages."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise ReplayError(
            "unreadable_file", f"Cannot read {what}: {error.strerror}. Check its path."
        ) from None
    if len(data) > limit:
        raise ReplayError("too_large", f"Cannot read {what}: it is larger than the limit of {limit:,} bytes.")
    return data


def read_text(path: Path, limit: int, what: str) -> str:
    """A UTF-8 file that a person saved, without its BOM."""
    try:
        return read_bounded(path, limit, what).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ReplayError("not_utf8", f"Cannot read {what}: it is not UTF-8. Save it as UTF-8.") from None


def write_atomic(path: Path, data: bytes | str, *, replace: bool = False) -> None:
    """Writes all of `data` or nothing. An existing file is an error unless `replace` is set."""
    draft = path.parent / f".{os.urandom(8).hex()}.part"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(data.encode() if isinstance(data, str) else data)
            # A link, unlike a rename, fails where the name is taken, even by a concurrent writer.
            (os.replace if replace else os.link)(draft, path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        if isinstance(error, FileExistsError) and path.parent.is_dir():
            raise ReplayError("output_exists", f"{path} already exists. Choose another output.") from None
        raise ReplayError("unwritable_output", f"Cannot write {path}: {error.strerror}.") from None


@contextmanager
def taking_turns(path: Path) -> Iterator[None]:
    """Waits until no other process is in this block for the same file. Windows has no such lock."""
    with path.open("rb") as file:
        if sys.platform != "win32":
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX)
        yield


def json_bytes(document: object) -> bytes:
    """JSON as we store it: indented UTF-8 with a final newline. A lone surrogate becomes its escape."""
    text = json.dumps(document, indent=2, ensure_ascii=False, allow_nan=False)
    return f"{text}\n".encode(errors="backslashreplace")
