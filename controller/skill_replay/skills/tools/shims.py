"""Stand-ins for `gh`, `curl`, `git push` and the like, which also catch the calls of a skill's scripts.

1. Write `shim_files(...)`, executable, into a folder of the sandbox, and put it first on PATH.
2. After each shell call, read and empty the log, and parse it with `intercepted`.
3. Record those with the call, whose decision is `policy.with_intercepted(decision, them)`.

The log is written inside the sandbox, so the agent can forge it. A forged entry can only lower the
confidence in a call: nothing in the log is ever executed.
"""

import shlex
from dataclasses import dataclass
from pathlib import Path

from skill_replay.core import strict_json
from skill_replay.core.errors import ReplayError
from skill_replay.skills.tools import programs

MAX_LOG_BYTES = 256 * 1024
MAX_COMMANDS = 100

_PROGRAM = "stand_in.py"


@dataclass(frozen=True)
class Intercepted:
    argv: tuple[str, ...]
    input: str = ""
    """What it was given on stdin, such as the body of a mail."""

    @property
    def command(self) -> str:
        return shlex.join(self.argv)


def shim_files(folder: str, python: str, log: str) -> dict[str, bytes]:
    """The content of `folder`, by name. All three arguments are absolute paths inside the sandbox."""
    start = shlex.join([python, "-ISB", f"{folder}/{_PROGRAM}", log])
    files = {name: f'#!/bin/sh\nexec {start} {name} "$@"\n'.encode() for name in sorted(programs.NAMES)}
    return files | {_PROGRAM: Path(programs.__file__).read_bytes()}


def intercepted(log: bytes) -> tuple[Intercepted, ...]:
    """The commands in a log. A line that no shim could have written is skipped."""
    found = []
    for line in log[:MAX_LOG_BYTES].splitlines()[:MAX_COMMANDS]:
        try:
            entry = strict_json.parse(line, "the log")
        except ReplayError:
            continue
        match entry:
            case {"argv": [_, *_] as argv, "input": str(given)}:
                if all(isinstance(word, str) for word in argv) and programs.effect(argv):
                    found.append(Intercepted(tuple(argv), given))
    return tuple(found)
