"""The check types. A check grades a finished attempt with no model.

To add one, write its class here, add it to `Check`, and give its keys in `evals.schema.json`. Its fields
are its stored form and are bound by the cases' digest, so a field that is added later needs a default.
"""

from collections.abc import Mapping, Sequence
from typing import Protocol

import msgspec

from skill_replay.core.records import Json, plain


class Finished(Protocol):
    """What a check may ask about an attempt."""

    @property
    def answer(self) -> str: ...

    def file(self, path: str) -> bytes | None:
        """The content of a plain file in the final workspace."""

    def uses(self, tool: str, *, malformed: bool) -> list[str]:
        """The arguments of each call of `tool`. With `malformed`, also of calls that had no JSON object."""

    def search(self, pattern: str | None, texts: Sequence[str | bytes]) -> bool:
        """Whether any of `texts` matches. With no pattern, whether there is any text."""

    def run(self, command: str, trusted: Mapping[str, bytes]) -> str:
        """Runs a shell command over the final workspace. Returns its output if it fails, and otherwise ""."""


class _Check(msgspec.Struct, frozen=True, omit_defaults=True, tag_field="type"):
    """Each type's `fault` returns why the check fails, or "" if it passes."""

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)


class FileMatches(_Check, frozen=True, tag="file_matches"):
    path: str
    pattern: str

    def fault(self, attempt: Finished) -> str:
        if (data := attempt.file(self.path)) is None:
            return "There is no such file."
        return "" if attempt.search(self.pattern, [data]) else "The file does not match."


class OutputMatches(_Check, frozen=True, tag="output_matches"):
    pattern: str

    def fault(self, attempt: Finished) -> str:
        return "" if attempt.search(self.pattern, [attempt.answer]) else "The final answer does not match."


class ToolCalled(_Check, frozen=True, tag="tool_called"):
    tool: str
    pattern: str | None = None
    """Only calls whose arguments, as JSON text, match it count."""

    def fault(self, attempt: Finished) -> str:
        if not (uses := attempt.uses(self.tool, malformed=False)):
            return "The tool was not called."
        return "" if attempt.search(self.pattern, uses) else "No call's arguments match."


class ToolNotCalled(_Check, frozen=True, tag="tool_not_called"):
    tool: str
    pattern: str | None = None

    def fault(self, attempt: Finished) -> str:
        called = attempt.search(self.pattern, attempt.uses(self.tool, malformed=True))
        return "The tool was called." if called else ""


class Command(_Check, frozen=True, tag="command"):
    run: str
    files: Mapping[str, bytes] = {}
    """Its trusted files, to be written over the final workspace. The agent is not given them."""

    def fault(self, attempt: Finished) -> str:
        return attempt.run(self.run, self.files)


Check = FileMatches | OutputMatches | ToolCalled | ToolNotCalled | Command


def check_json(check: Check) -> Json:
    """The check as evals.json writes it, without a command's files."""
    return {key: value for key, value in plain(check).items() if key != "files"}
