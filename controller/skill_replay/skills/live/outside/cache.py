"""Keeps the first answer to each outside read, so that every arm, repeat and resumed run gets the same."""

from collections.abc import Callable
from pathlib import Path
from threading import Lock

from skill_replay.core import strict_json
from skill_replay.core.digests import canonical_sha256
from skill_replay.core.files import MIB, json_bytes, read_bounded, write_atomic
from skill_replay.core.records import plain, typed
from skill_replay.evidence import schema
from skill_replay.skills.tools.decision import Answer, Arguments

_MAX_ENTRY_BYTES = 16 * MIB


class ReadCache:
    """One file for each distinct read. A failure is kept too: it must not hit one arm alone."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._locks: dict[str, Lock] = {}

    def answer(self, tool: str, arguments: Arguments, read: Callable[[], Answer]) -> Answer:
        """Calls `read` at most once for this call, however many threads ask."""
        key = canonical_sha256([tool, dict(arguments)])
        path = self._folder / f"{key}.json"
        with self._locks.setdefault(key, Lock()):
            if not path.exists():
                answer = read()
                write_atomic(path, json_bytes({"tool": tool, "arguments": arguments, **plain(answer)}))
                return answer
        what = f"the cached read {path}"
        kept = strict_json.parse(read_bounded(path, _MAX_ENTRY_BYTES, what), what)
        schema.validate(kept, "cached-read", what, "invalid_cache")
        return typed(kept, Answer, what, "invalid_cache")
