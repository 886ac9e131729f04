"""Checks on tool calls. A call counts whether it was executed, stood in for or blocked."""

import json
import posixpath
from collections.abc import Mapping

import msgspec

from skill_replay.core.text import counted
from skill_replay.skills.cases.checks.base import BaseCheck, Finished, Regex, Use
from skill_replay.skills.tools.catalogue import BUILTINS

_KINDS = {"string": (str,), "number": (int, float), "boolean": (bool,), "array": (list,), "object": (dict,)}


class ToolCalled(BaseCheck, frozen=True, tag="tool_called"):
    tool: str
    pattern: str | None = None
    """Only calls whose arguments, as JSON text, match it count."""

    def miss(self, attempt: Finished) -> str:
        if not (uses := attempt.uses(self.tool, malformed=self.negate)):
            return "The tool was not called."
        return "" if any(attempt.count(self.pattern or "", uses)) else "No call's arguments match."

    def words(self, negated: bool) -> str:
        return _called(self.tool, self.pattern, negated)

    @property
    def tools(self) -> tuple[str, ...]:
        return (self.tool,)


class ToolNotCalled(BaseCheck, frozen=True, tag="tool_not_called"):
    tool: str
    pattern: str | None = None

    def miss(self, attempt: Finished) -> str:
        uses = attempt.uses(self.tool, malformed=not self.negate)
        return "The tool was called." if any(attempt.count(self.pattern or "", uses)) else ""

    def words(self, negated: bool) -> str:
        return _called(self.tool, self.pattern, not negated)

    @property
    def forbids(self) -> bool:
        return not self.negate

    @property
    def tools(self) -> tuple[str, ...]:
        return (self.tool,)


def _called(tool: str, pattern: str | None, negated: bool) -> str:
    return f"{tool} is {'not ' * negated}called" + (f" with /{pattern}/" if pattern else "")


class Calls(msgspec.Struct, frozen=True, omit_defaults=True):
    """Chooses some of an attempt's calls, in the way that other evaluators do."""

    label: str = "any tool"
    """The tool, as the author named it."""
    tools: tuple[str, ...] = ()
    """With none of these and no `name`, every tool is chosen."""
    name: Regex | None = None
    """For the names of third-party tools."""
    others: bool = False
    """It chooses the tools that are not named."""
    input: Regex | None = None
    """For all the arguments, as compact JSON."""
    arguments: Mapping[str, Regex] = {}
    as_claude: bool = False
    """Our file tools' `path` is shown as Claude Code's `file_path`, which is absolute."""
    succeeded: bool = False
    brief: bool = False
    """The label says it all, so the patterns are not shown."""

    def __str__(self) -> str:
        wanted = [str(self.input)] if self.input else []
        wanted += [f"{key} {regex}" for key, regex in self.arguments.items()]
        return self.label + (f" with {' and '.join(wanted)}" if wanted and not self.brief else "")

    def chosen(self, attempt: Finished) -> list[int]:
        """Their places among the attempt's calls."""
        named = {tool for tool in {use.tool for use in attempt.calls} if self._names(tool, attempt)}
        calls = {
            at: self._spelled(use)
            for at, use in enumerate(attempt.calls)
            if (use.tool in named) != self.others and (use.succeeded or not self.succeeded)
        }
        if self.input:
            texts = {
                at: json.dumps(each, ensure_ascii=False, separators=(",", ":")) for at, each in calls.items()
            }
            calls = {at: calls[at] for at in _matched(attempt, self.input, texts)}
        for key, regex in self.arguments.items():
            texts = {at: text for at, each in calls.items() if isinstance(text := each.get(key), str)}
            calls = {at: calls[at] for at in _matched(attempt, regex, texts)}
        return list(calls)

    def _names(self, tool: str, attempt: Finished) -> bool:
        if not (self.tools or self.name) or any(is_tool(name, tool) for name in self.tools):
            return True
        spellings = [tool, tool.removeprefix("mcp__").replace("__", "-")]
        return bool(self.name and tool not in BUILTINS and any(attempt.count(self.name, spellings)))

    def _spelled(self, use: Use) -> Mapping[str, object]:
        if self.as_claude and use.tool in ("read_file", "write_file"):
            rest = dict(use.arguments)
            path = posixpath.normpath(posixpath.join("/workspace", str(rest.pop("path", ""))))
            return {"file_path": path, **rest}
        return use.arguments


def is_tool(name: str, ours: str) -> bool:
    """Whether another agent's `name` means our tool. It may put the server first: `mcp__server__` or `server-`."""
    if ours in BUILTINS or name == ours:
        return name == ours
    server, _, tool = ours.removeprefix("mcp__").rpartition("__")
    prefixes = [name.removesuffix(mark + tool) for mark in ("__", "-") if name.endswith(mark + tool)]
    return name == tool or any(prefix.endswith(server) for prefix in prefixes)


def _matched(attempt: Finished, regex: Regex, texts: Mapping[int, str]) -> list[int]:
    return [at for at, found in zip(texts, attempt.count(regex, [*texts.values()]), strict=True) if found]


def _third_party(*chosen: Calls) -> tuple[str, ...]:
    return tuple(tool for calls in chosen if not calls.others for tool in calls.tools if tool not in BUILTINS)


class CallCount(BaseCheck, frozen=True, tag="call_count"):
    calls: Calls
    least: int = 1
    most: int | None = None

    def miss(self, attempt: Finished) -> str:
        found = len(self.calls.chosen(attempt))
        within = self.least <= found and (self.most is None or found <= self.most)
        return "" if within else f"It made {counted(found, 'such call')}."

    def words(self, negated: bool) -> str:
        if self.most == 0:
            return f"{self.calls} is {'not ' * (not negated)}called"
        limits = [f" at least {counted(self.least, 'time')}"] * (self.least > 1)
        limits += [] if self.most is None else [f" at most {counted(self.most, 'time')}"]
        return f"{self.calls} is {'not ' * negated}called{' and'.join(limits)}" + (
            ", and succeeds" * self.calls.succeeded
        )

    @property
    def forbids(self) -> bool:
        return (self.least == 0) != self.negate

    @property
    def tools(self) -> tuple[str, ...]:
        return _third_party(self.calls)


class CallOrder(BaseCheck, frozen=True, tag="call_order"):
    steps: tuple[Calls, ...]
    """Each is called after the one before. Other calls may come between."""
    firsts: bool = False
    """Only the first call of each step counts."""

    def miss(self, attempt: Finished) -> str:
        reached = -1
        for number, step in enumerate(self.steps, 1):
            later = [at for at in step.chosen(attempt)[: 1 if self.firsts else None] if at > reached]
            if not later:
                return f"Step {number} was not called in its turn."
            reached = later[0]
        return ""

    def words(self, negated: bool) -> str:
        return f"{', then '.join(map(str, self.steps))} are {'not ' * negated}called in that order"

    @property
    def tools(self) -> tuple[str, ...]:
        return _third_party(*self.steps)


class CallsFit(BaseCheck, frozen=True, tag="calls_fit"):
    """Every call of a tool has such an argument. It must be of `kind`, match `regex`, or be in `one_of`."""

    tool: str
    argument: str
    """A dotted path, such as `ids.0`."""
    kind: str = ""
    regex: Regex | None = None
    one_of: tuple[str, ...] = ()

    def miss(self, attempt: Finished) -> str:
        values = [argument_at(use.arguments, self.argument) for use in attempt.calls if use.tool == self.tool]
        texts = [as_text(value) for value in values]
        if self.kind:
            held = all(type(value) in _KINDS[self.kind] for value in values)
        elif self.regex:
            held = None not in values and all(attempt.count(self.regex, texts))
        else:
            held = all(text in self.one_of for text in texts)
        return "" if held else f"A call had another {self.argument}."

    def words(self, negated: bool) -> str:
        wanted = self.kind or self.regex or " or ".join(self.one_of)
        return f"{'not ' * negated}every call of {self.tool} has {self.argument}: {wanted}"

    @property
    def forbids(self) -> bool:
        return not self.negate


def is_kind(name: object) -> bool:
    return isinstance(name, str) and name in _KINDS


def argument_at(arguments: object, dotted: str) -> object:
    """The value at a path such as `ids.0`, or None."""
    for step in dotted.split("."):
        if isinstance(arguments, list):
            arguments = {str(at): item for at, item in enumerate(arguments)}
        arguments = arguments.get(step) if isinstance(arguments, Mapping) else None
    return arguments


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


class SkillLoaded(BaseCheck, frozen=True, tag="skill_loaded"):
    """A case gets this check from its `should_trigger`."""

    def miss(self, attempt: Finished) -> str:
        return "" if attempt.triggered else "The agent did not load the skill."

    def words(self, negated: bool) -> str:
        return "the skill is not loaded" if negated else "the skill is loaded"
