"""A case's mocks: fixed answers to reads of the outside. The first that matches a call answers it.

Patterns are Python regular expressions, searched for anywhere in the text. Every one compiles.
"""

import msgspec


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


class UrlMock(_Mock, frozen=True, tag="url"):
    url: str
    """A pattern for the address that `web_fetch` or `curl` is given."""
    result: str = ""


Mock = CommandMock | ToolMock | UrlMock
