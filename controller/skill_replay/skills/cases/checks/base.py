"""What every check has, and what it may ask about a finished attempt."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import msgspec


class Regex(msgspec.Struct, frozen=True, omit_defaults=True):
    """A JavaScript pattern that compiles. A pattern that is a plain `str` is Python's."""

    source: str
    flags: str = ""

    def __str__(self) -> str:
        return f"/{self.source}/{self.flags}"


@dataclass(frozen=True)
class Use:
    """One call of a tool, whether it was executed, stood in for or blocked."""

    tool: str
    arguments: Mapping[str, object]
    succeeded: bool


@dataclass(frozen=True)
class Exit:
    """How a check's command ended."""

    status: int
    shown: str
    """The ends of its output, with its status."""
    stdout: str = ""
    stderr: str = ""


class Undecided(Exception):
    """The check could not be worked out. It fails with this message, even if it is negated."""


class Finished(Protocol):
    """A finished attempt. Any method may raise `Undecided`."""

    @property
    def answer(self) -> str: ...

    @property
    def triggered(self) -> bool:
        """Whether the agent loaded the arm's skill."""

    @property
    def start(self) -> Mapping[str, bytes]:
        """The files that the workspace started with."""

    @property
    def files(self) -> Mapping[str, bytes | None]:
        """The final workspace. A folder or a link has None for its content."""

    @property
    def calls(self) -> Sequence[Use]: ...

    def uses(self, tool: str, *, malformed: bool) -> list[str]:
        """The arguments of each call of `tool`. With `malformed`, also of calls that had no JSON object."""

    def count(self, pattern: str | Regex, texts: Sequence[str | bytes], most: int = 1) -> list[int]:
        """How often the pattern is found in each text, counting no further than `most`."""

    def diff(self) -> str:
        """How the text files changed, as a unified diff."""

    def fits(self, schema: str) -> bool:
        """Whether the answer is JSON that satisfies a JSON Schema."""

    def run(self, command: str, trusted: Mapping[str, bytes], stdin: str | None = None) -> Exit:
        """Runs a shell command over the final workspace. With `stdin`, its two outputs are kept apart."""

    def run_alone(self, command: str, stdin: str) -> Exit:
        """Runs a shell command in an empty workspace."""


class BaseCheck(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True, tag_field="type"):
    """A type states a claim: `miss` tests it, and `words` says it."""

    negate: bool = False
    """The check passes where the claim is false."""

    def miss(self, attempt: Finished) -> str:
        """Why the claim is false, or "" if it is true."""
        raise NotImplementedError

    def words(self, negated: bool) -> str:
        raise NotImplementedError

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def description(self) -> str:
        """What must hold, such as `notes.md matches /^# /`. It quotes the case, so escape it where it is shown."""
        return self.words(self.negate)

    @property
    def forbids(self) -> bool:
        """Whether it only rules something out, so that doing nothing rightly passes it."""
        return self.negate

    @property
    def tools(self) -> tuple[str, ...]:
        """The tools that it names."""
        return ()

    def fault(self, attempt: Finished) -> str:
        """Why the check fails, or "" if it passes."""
        try:
            miss = self.miss(attempt)
        except Undecided as undecided:
            return str(undecided)
        if self.negate:
            return "" if miss else f"In fact, {self.words(False)}."
        return miss
