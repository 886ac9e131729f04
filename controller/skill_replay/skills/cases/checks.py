"""A case's `checks` as typed values. Every pattern compiles, and every path is inside the workspace."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from skill_replay.skills.cases.inputs import Inputs, inside, invalid, relative_path
from skill_replay.skills.tools.catalogue import callable_name

_SCRIPT = re.compile(r"[\w./-]+\.(?:py|sh|bash|js|mjs|rb|pl)\b")


@dataclass(frozen=True)
class FileMatches:
    type: ClassVar[str] = "file_matches"
    path: str
    pattern: str


@dataclass(frozen=True)
class OutputMatches:
    type: ClassVar[str] = "output_matches"
    pattern: str


@dataclass(frozen=True)
class ToolCalled:
    type: ClassVar[str] = "tool_called"
    tool: str
    pattern: str | None = None
    """Only calls whose arguments, as JSON text, match it count."""


@dataclass(frozen=True)
class ToolNotCalled:
    type: ClassVar[str] = "tool_not_called"
    tool: str
    pattern: str | None = None
    """As in `ToolCalled`."""


@dataclass(frozen=True)
class Command:
    type: ClassVar[str] = "command"
    run: str
    files: Mapping[str, bytes] = field(default_factory=dict)
    """Its trusted files, to be written over the final workspace. The agent is not given them."""


Check = FileMatches | OutputMatches | ToolCalled | ToolNotCalled | Command


def read_check(entry: Mapping[str, Any], inputs: Inputs, given: Mapping[str, bytes], where: str) -> Check:
    """From an entry that has passed the schema. `given` holds the case's own input files."""
    pattern = entry.get("pattern")
    try:
        re.compile(pattern or "")
    except (re.error, OverflowError, RecursionError) as error:
        raise invalid(where, f"its pattern is no regular expression ({error}).") from None
    match entry["type"]:
        case FileMatches.type:
            return FileMatches(inside(entry["path"], where), entry["pattern"])
        case OutputMatches.type:
            return OutputMatches(entry["pattern"])
        case ToolCalled.type:
            return ToolCalled(callable_name(entry["tool"].strip()), pattern)
        case ToolNotCalled.type:
            return ToolNotCalled(callable_name(entry["tool"].strip()), pattern)
    run = entry["run"]
    if entry.get("files") is not None:
        return Command(run, inputs.read(entry["files"], run, where))
    # With no list, the scripts that the command names are the trusted ones.
    scripts = list(filter(None, map(relative_path, _SCRIPT.findall(run))))
    beside = inputs.read(list(filter(inputs.is_beside, scripts)), run, where)
    return Command(run, {path: given[path] for path in scripts if path in given} | beside)


def check_json(check: Check) -> dict[str, Any]:
    """As evals.json writes it, without a command's files."""
    fields = {key: value for key, value in vars(check).items() if key != "files" and value is not None}
    return {"type": check.type} | fields
