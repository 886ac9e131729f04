"""Bounded reads and atomic writes."""

import errno
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

from skill_replay.core.digests import sha256
from skill_replay.core.errors import ReplayError

MIB = 1024 * 1024
DRAFT_SUFFIX = ".part"
NO_SPACE = (errno.ENOSPC, errno.EDQUOT)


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
    with drafting(path.parent, path) as draft:
        draft.write_bytes(data.encode() if isinstance(data, str) else data)
        try:
            # A link, unlike a rename, fails where the name is taken, even by a concurrent writer.
            (os.replace if replace else os.link)(draft, path)
        except FileExistsError:
            raise _exists(path) from None


@contextmanager
def whole_folder(target: Path) -> Iterator[Path]:
    """An empty folder that becomes `target` when the block ends, and is removed if the block fails.

    If `target` exists already, the entries are moved into it in the order of their names, and none replaces another.
    """
    with drafting(target if target.exists() else target.parent, target) as draft:
        draft.mkdir()
        yield draft
        if not target.exists():
            draft.rename(target)
            return
        entries = sorted(draft.iterdir())
        if taken := [entry.name for entry in entries if os.path.lexists(target / entry.name)]:
            raise _exists(target / taken[0])
        for entry in entries:
            entry.rename(target / entry.name)


@contextmanager
def drafting(folder: Path, target: Path) -> Iterator[Path]:
    """An unused path, hidden in `folder`, at which to prepare `target`. An OSError is reported as `target`'s.

    The hidden folder's name depends only on `target`, so a retry finds and removes what a killed process left.
    """
    hidden = folder / f".{sha256(os.fsencode(target.absolute().name))[:16]}{DRAFT_SUFFIX}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with _claimed(hidden):
            yield hidden / "draft"
    except OSError as error:
        raise unwritable(target, error) from None


@contextmanager
def _claimed(hidden: Path) -> Iterator[None]:
    """Makes the folder and removes it afterwards. If it exists, waits until its maker is done or dead."""
    while True:
        made = False
        with suppress(FileExistsError):
            hidden.mkdir(0o700)
            made = True
        with ExitStack() as held:
            try:
                if find_spec("fcntl"):
                    import fcntl

                    held.callback(os.close, lock := os.open(hidden, os.O_DIRECTORY | os.O_NOFOLLOW))
                    with suppress(OSError):  # NFS cannot lock a folder.
                        fcntl.flock(lock, fcntl.LOCK_EX)
                    if not os.path.samestat(os.fstat(lock), hidden.lstat()):
                        continue
            except FileNotFoundError:  # Its maker has finished, and removed it.
                continue
            held.callback(shutil.rmtree, hidden)
            if made:
                yield
                return


def unwritable(path: Path | str, error: OSError) -> ReplayError:
    cure = " Free some space there, and try again." if error.errno in NO_SPACE else ""
    return ReplayError("unwritable_output", f"Cannot write {path}: {error.strerror or error}.{cure}")


def _exists(path: Path) -> ReplayError:
    return ReplayError("output_exists", f"{path} already exists. Choose another output.")


@contextmanager
def taking_turns(path: Path) -> Iterator[None]:
    """Waits until no other process is in this block for the same file. Windows has no such lock."""
    with path.open("rb") as file:
        if find_spec("fcntl"):
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX)
        yield


def json_bytes(document: object, indent: int | None = 2) -> bytes:
    """JSON as we store it: indented UTF-8 with a final newline. A lone surrogate becomes its escape."""
    text = json.dumps(
        document,
        indent=indent,
        separators=None if indent else (",", ":"),
        ensure_ascii=False,
        allow_nan=False,
    )
    return f"{text}\n".encode(errors="backslashreplace")
