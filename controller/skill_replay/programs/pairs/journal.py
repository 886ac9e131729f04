"""Notes each graded pair as it finishes, so that a killed run can resume. It is a cache, and no evidence."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from skill_replay.core import strict_json
from skill_replay.core.errors import ReplayError
from skill_replay.core.files import MIB, unwritable
from skill_replay.core.records import Json
from skill_replay.evidence import schema

SCHEMA_VERSION = "pairs-journal-v1"

Failures = dict[str, dict[str, str]]  # By arm, then by failed check: how it failed.

_MAX_LINE_BYTES = 4 * MIB


class StaleJournalError(ReplayError):
    """The journal's results were graded under other conditions."""


class Journal:
    """The first line holds the conditions under which the others were graded."""

    def __init__(self, file: IO[bytes], resume: bool) -> None:
        self._file, self._resume = file, resume

    def begin(self, conditions: Json) -> dict[int, Failures]:
        """What an earlier run graded, by pair, if we are resuming. Otherwise that is thrown away."""
        header = {"schema_version": SCHEMA_VERSION, **conditions}
        lines = self._lines() if self._resume else iter(())
        if (first := next(lines, None)) is None:
            self._file.truncate(0)
            self._append(header)
            return {}
        if changed := [name for name in header | first if first.get(name) != header.get(name)]:
            message = f"Cannot resume: the journal has another {', '.join(changed)}. Run without --resume."
            raise StaleJournalError("stale_journal", message)
        stored = {line["pair"]: line["failures"] for line in lines if "pair" in line}
        self._file.write(b"\n")  # A kill may have cut the last line short.
        return stored

    def note(self, pair: int, failures: Failures) -> None:
        self._append({"pair": pair, "failures": failures})

    def _append(self, line: Json) -> None:
        try:
            self._file.write(f"{json.dumps(line)}\n".encode())
            self._file.flush()
        except OSError as error:
            with suppress(OSError):  # Closing tries the failed write again, so it must not happen later.
                self._file.close()
            raise unwritable("the run's journal", error) from None

    def _lines(self) -> Iterator[Json]:
        """A damaged line is passed over, so its pair is graded again."""
        self._file.seek(0)
        while data := self._file.readline(_MAX_LINE_BYTES):
            with suppress(ReplayError):
                if schema.validator("pairs-journal").is_valid(line := strict_json.parse(data, "the journal")):
                    yield line


@contextmanager
def opened(path: Path, *, resume: bool) -> Iterator[Journal]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # The folder may be a stranger's, whose link would have us empty some other file.
        file = os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND | os.O_NOFOLLOW, 0o666), "a+b")
    except OSError as error:
        raise unwritable(path, error) from None
    with file:
        try:
            # Unlike flock's, this lock is not the workers' too.
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            message = f"Another `report` is at work in {path.parent}. Wait for it to end."
            raise ReplayError("run_busy", message) from None
        yield Journal(file, resume)
