"""Which tools exist: the built-in ones, and third parties' from tool lists, servers and history."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from skill_replay.core import strict_json
from skill_replay.core.digests import sha256
from skill_replay.core.errors import ReplayError
from skill_replay.core.files import MIB, read_bounded
from skill_replay.core.records import Json
from skill_replay.evidence import schema
from skill_replay.skills.tools.decision import Arguments

Origin = Literal["builtin", "server", "list", "history"]

MAX_LIST_BYTES = 4 * MIB
_MAX_NAME = 64  # What chat endpoints accept.


@dataclass(frozen=True)
class Tool:
    name: str
    description: str = ""
    input_schema: Json = field(default_factory=lambda: {"type": "object"})
    origin: Origin = "list"
    read_only: bool | None = None
    """MCP's hints, None where absent. They are claims: only a chosen server's can get a call executed."""
    destructive: bool | None = None
    server: str | None = None
    listed_as: str | None = None
    """Its own name, where the catalogue had to give it another."""

    @property
    def own_name(self) -> str:
        return self.listed_as or self.name

    def missing(self, arguments: Arguments) -> list[str]:
        """The required arguments that a call leaves out."""
        return [name for name in self.input_schema.get("required", ()) if arguments.get(name) is None]

    def as_listed(self) -> Json:
        """The tool as an entry of an MCP tool list."""
        hints = _present({"readOnlyHint": self.read_only, "destructiveHint": self.destructive})
        entry = {"name": self.name, "description": self.description, "inputSchema": dict(self.input_schema)}
        return entry | ({"annotations": hints} if hints else {})

    def to_json(self) -> Json:
        """All that the policy needs, as `tool.schema.json` describes it."""
        ours = {"origin": self.origin, "server": self.server, "listed_as": self.listed_as}
        return self.as_listed() | _present(ours)

    @classmethod
    def from_listed(cls, entry: Json, origin: Origin, server: str | None = None) -> "Tool":
        """Reads a valid entry of a tool list. The origin comes from the caller, since an entry could lie."""
        hints = entry.get("annotations") or {}
        return cls(
            entry["name"],
            entry.get("description") or "",
            entry.get("inputSchema") or {"type": "object"},
            origin,
            hints.get("readOnlyHint"),
            hints.get("destructiveHint"),
            server,
        )

    @classmethod
    def from_json(cls, record: Json) -> "Tool":
        """The inverse of `to_json`, for a record that has passed `tool.schema.json`."""
        tool = cls.from_listed(record, record.get("origin", "list"), record.get("server"))
        return replace(tool, listed_as=record.get("listed_as"))


def _present(values: Json) -> Json:
    return {key: value for key, value in values.items() if value is not None}


def _builtin(name: str, description: str, *parameters: str) -> Tool:
    properties = {parameter: {"type": "string"} for parameter in parameters}
    return Tool(
        name, description, {"type": "object", "properties": properties, "required": [*parameters]}, "builtin"
    )


BUILTINS = {
    tool.name: tool
    for tool in (
        _builtin("read_file", "Read a text file. A relative path starts at the workspace.", "path"),
        _builtin("write_file", "Create or replace a text file in the workspace.", "path", "content"),
        _builtin("list_files", 'List the files in a folder. "." is the workspace.', "path"),
        _builtin("shell", "Run a shell command in the workspace.", "command"),
        _builtin("web_fetch", "Get a public web page.", "url"),
    )
}


def catalogue(tools: Sequence[Tool] = ()) -> dict[str, Tool]:
    """The built-in tools and `tools`, by the name that the model calls.

    Of several descriptions of one tool, a server's wins over a list's, and that over the history's.
    A tool whose name is taken gets its server's as a prefix, so nothing can replace a built-in one.
    """
    found = dict(BUILTINS)
    known: set[str] = set()
    for origin in ("server", "list", "history"):
        for tool in [tool for tool in tools if tool.origin == origin]:
            bare = tool.own_name.rpartition("__")[2]
            if origin != "server" and (tool.own_name in known or bare in known):
                continue
            known.add(tool.own_name)
            name = callable_name(tool.name)
            while name in found:
                name = callable_name(f"{tool.server or 'external'}__{name}")
            found[name] = tool if name == tool.name else replace(tool, name=name, listed_as=tool.own_name)
    return found


def callable_name(name: str) -> str:
    """The name in a form that chat endpoints accept. Calls are recorded under this name."""
    name = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    return name if len(name) <= _MAX_NAME else f"{name[: _MAX_NAME - 9]}_{sha256(name.encode())[:8]}"


def same_tool(called: str, written: str) -> bool:
    """Whether a case that says `written` means the tool that was called. A server's prefix does not count."""
    bare = [name.rpartition("__")[2] for name in (called, written)]
    return called == written or (("__" in called) != ("__" in written) and bare[0] == bare[1])


def read_tool_list(path: Path) -> list[Tool]:
    """The tools in a saved `tools/list` reply: its result, the whole message, or the bare list."""
    what = f"the tool list {path}"
    return listed_tools(strict_json.parse(read_bounded(path, MAX_LIST_BYTES, what), what), path)


def listed_tools(document: object, path: Path) -> list[Tool]:
    what = f"the tool list {path}"
    if isinstance(document, dict):
        document = document.get("result", document)
    entries = document.get("tools") if isinstance(document, dict) else document
    if not isinstance(entries, list):
        raise ReplayError(
            "invalid_tools", f'Cannot read {what}: it has no "tools". Save a server\'s reply to tools/list.'
        )
    for number, entry in enumerate(entries, 1):
        schema.validate(entry, "tool", f"tool {number} in {path}", "invalid_tools")
    return [Tool.from_listed(entry, "list") for entry in entries]
