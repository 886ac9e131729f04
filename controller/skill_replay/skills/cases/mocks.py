"""A case's mocks: fixed answers to reads of the outside. The first that matches a call answers it.

Patterns are Python regular expressions, searched for anywhere in the text. Every one compiles.
"""

import re
from collections.abc import Mapping

import msgspec

from skill_replay.skills.cases.checks.calls import argument_at, as_text


class _Mock(msgspec.Struct, frozen=True, omit_defaults=True, tag_field="type"):
    pass


class CommandMock(_Mock, frozen=True, tag="command"):
    command: str
    """A pattern for the command line of an intercepted program, such as `^gh pr list`."""
    stdout: str = ""
    stderr: str = ""
    status: int = 0


class ToolMock(_Mock, frozen=True, tag="tool"):
    tool: str
    pattern: str = ""
    """For the call's arguments, as JSON text."""
    result: str = ""
    error: bool = False
    arguments: Mapping[str, str] = {}
    """A pattern for each of these arguments."""
    exactly: Mapping[str, object] | None = None
    """The call must have these arguments and no others."""
    template: bool = False
    """`{{input.NAME}}` in the result stands for that argument."""

    def answer(self, arguments: Mapping[str, object]) -> str:
        def filled(found: re.Match[str]) -> str:
            return "" if (value := argument_at(arguments, found[1])) is None else as_text(value)

        return re.sub(r"\{\{ *input\.([\w.-]+) *\}\}", filled, self.result) if self.template else self.result


class UrlMock(_Mock, frozen=True, tag="url"):
    url: str
    """A pattern for the address that `web_fetch` or `curl` is given."""
    result: str = ""


Mock = CommandMock | ToolMock | UrlMock
