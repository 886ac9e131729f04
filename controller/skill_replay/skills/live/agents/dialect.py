"""What differs between agents' programs. Each program has one module that fits `Dialect`."""

import re
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from skill_replay.core.records import Json

MADE_UP_KEY = "made-up"
WAIT_SECONDS = 3600  # A program must wait longer than the relay and the bench do, so that they decide.


@dataclass(frozen=True)
class Launch:
    """What a program is started with."""

    executable: str
    port: int
    """The relay's, on the sandbox's loopback."""
    model: str
    effort: str | None
    servers: Sequence[str]
    """The names of the MCP servers that the relay plays."""

    @property
    def relay(self) -> str:
        return f"http://127.0.0.1:{self.port}"


@dataclass(frozen=True)
class Run:
    """The program is about to run a shell command."""

    command: str
    folder: str


@dataclass(frozen=True)
class Open:
    """The program is about to use files with a tool of its own."""

    paths: Sequence[str]
    to_change: bool


class Dialect(Protocol):
    TITLE: str
    COMMAND: str
    API: str
    SETTINGS: tuple[str, ...]
    """How the paths of a project's own settings begin. The program is not shown those."""
    LOADED: re.Pattern[str]
    """Finds, in a request, the folder's name of each skill that the program has put into the prompt."""
    SUBAGENT_HEADER: str
    RUNS_INLINE_COMMANDS: bool
    """Whether it runs a skill's !`command` on loading the skill."""

    def binaries(self, found: Path) -> Iterable[Path]:
        """Where the native program may be, if `found` is a package's launcher."""

    def package(self, binary: Path) -> Path:
        """The file or folder that the program needs."""

    def files(self, launch: Launch) -> Mapping[str, str]:
        """Its settings, by their paths in its sandbox."""

    def command(self, launch: Launch, *, again: bool) -> str:
        """A shell command that answers the message on its input, `again` in the same conversation."""

    def action(self, event: Json) -> Run | Open | None:
        """What a `PreToolUse` event announces. None for a tool that touches no file, such as a subagent."""

    def early_files(self, call: Json) -> Sequence[str]:
        """The files of a call in a model's reply that the program looks at before any hook runs."""

    def escaped(self, request: Json, output: str, hooked: Set[str]) -> bool:
        """Whether a request or the program's output shows a call that no hook saw.

        `hooked` has the id of each call that a hook saw, and each command that we had the program run.
        """

    def scripted_call(self, request: Json, command: str) -> Json:
        """A call of the shell tool that `request` offers, as its API writes it in a reply."""
