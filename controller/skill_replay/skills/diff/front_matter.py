"""Find the risks in changed front matter. The description is left out here, because it is compared as prose."""

import json
import re
from collections.abc import Iterator, Sequence

from skill_replay.skills.diff.risks import FRONT_MATTER, Risk, RiskKind
from skill_replay.skills.diff.rules.edit import NEARLY_ALL
from skill_replay.skills.diff.text.lexicon import Role
from skill_replay.skills.diff.text.phrase import parse_phrase
from skill_replay.skills.source.documents import MAIN, Skill
from skill_replay.skills.source.front_matter import ABSENT, INVALID

_TOOLS = "allowed-tools"
_SUBAGENT_TOOLS = "tools"
_DESCRIPTIONS = ("description", "when_to_use")  # An agent is shown these as one text.
# These fields may change without a risk here. They label the skill, and are not settings for the agent.
_LABELS = frozenset(
    {"name", *_DESCRIPTIONS, "version", "metadata", "license", "author", "tags", "argument-hint"}
)
# An agent obeys these fields of a skill, a command or a subagent only at the top level, and not under `metadata`.
_AGENT_SETTINGS = re.compile(
    r"agent|arguments|background|context|disable-model-invocation|disallowed-tools|disallowedTools|effort|hooks"
    r"|isolation|maxTurns|mcpServers|memory|model|paths|permissionMode|shell|skills|user-invocable"
)
# These tools only ask the user a question, or keep the agent's own list of things to do.
_HARMLESS_TOOLS = frozenset(
    {"AskUserQuestion", "TodoRead", "TodoWrite", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate"}
)
# A date or a commit, which records when the skill was written or checked.
_STAMP = re.compile(r"\d{4}-\d\d-\d\d(?:[T ][\d:.+Z-]++)?|[0-9a-f]{40}")
# A tool with its optional pattern, such as `Read` or `Bash(git diff:*)`.
_TOOL = re.compile(r"[^\s,()\[\]\"']++(?:\([^()]*+(?:\([^()]*+\)[^()]*+)*+\))?")
_MAX_PATTERNS = 200


def field_line(skill: Skill, key: str) -> int:
    """Return the line of SKILL.md on which the field `key` starts, or 1 if there is no such field."""
    head = skill.text.removesuffix(skill.body)
    return head.count("\n", 0, head.find(f"\n{key}:") + 1) + 1


def descriptions(skill: Skill) -> list[tuple[int, str]]:
    """Return the line and the text of each field that tells an agent when to use the skill."""
    return [(field_line(skill, key), str(skill.front_matter.get(key) or "")) for key in _DESCRIPTIONS]


def syntax_risk(base: Skill, draft: Skill) -> Risk | None:
    """Return a risk if the front matter parsed and no longer does. An agent may then not load the skill at all."""
    if not base.front_matter:
        return None
    if ABSENT in draft.warnings:
        detail = "it is gone, or is not between two lines of ---"
    elif INVALID in draft.warnings and INVALID not in base.warnings:
        detail = 'it is no longer plain, valid YAML; put quotes round a value that has ": "'
    elif base.text.startswith("---") and not draft.text.startswith("---"):
        detail = "it no longer starts on the first line"
    else:
        return None
    return Risk(
        kind=RiskKind.BROKEN_FRONT_MATTER,
        file=MAIN,
        line=1,
        section=FRONT_MATTER,
        text=_source(base),
        nearest=_source(draft) or None,
        detail=detail,
    )


def _source(skill: Skill) -> str:
    return skill.text.removesuffix(skill.body).strip("-\n ")


def setting_risks(base: Skill, draft: Skill) -> Iterator[Risk]:
    """Yield a risk for each setting, such as `model`, that changed or is gone, and each new limit on loading."""
    for key in sorted(draft.front_matter.keys() - base.front_matter.keys()):
        if detail := _limit_on_loading(key, draft.front_matter[key]):
            yield _field_risk(RiskKind.CHANGED_FRONT_MATTER, base, draft, key, detail)
    for key, old in base.front_matter.items():
        new = draft.front_matter.get(key)
        if key not in _LABELS and key != _tools_key([base]) and not _is_field_kept(key, old, draft):
            detail = f"{key} is gone" if new is None else f"{key} changed"
            yield _field_risk(RiskKind.CHANGED_FRONT_MATTER, base, draft, key, detail)


def _is_field_kept(key: str, old: object, draft: Skill) -> bool:
    """Return whether the draft still has the field's value, or has it in a form that an agent treats the same."""
    new, metadata = draft.front_matter.get(key), draft.front_matter.get("metadata")
    if key == "compatibility" and new is not None:
        return _has_same_requirements(_as_text(old), _as_text(new))
    if _AGENT_SETTINGS.fullmatch(key):
        return _is_kept(old, new)
    if new is None and isinstance(metadata, dict):
        new = metadata.get(key)  # The specification asks authors to keep their own fields there.
        if isinstance(old, list) and isinstance(new, str):  # It allows only text there.
            new = [each.strip() for each in new.split(",")]
    return _STAMP.fullmatch(_as_text(old)) is not None or _is_kept(old, new)


def _has_same_requirements(old: str, new: str) -> bool:
    """Return whether a text that lists requirements kept its version numbers, its negations and most of its words."""
    before, after = parse_phrase(old), parse_phrase(new)
    has_same_numbers = set(before.numbers(include_steps=True)) <= after.terms
    has_same_negations = len(before.with_role(Role.NOT)) == len(after.with_role(Role.NOT))
    return (
        has_same_numbers
        and has_same_negations
        and len(before.terms & after.terms) >= NEARLY_ALL * len(before.terms)
    )


def _limit_on_loading(key: str, value: object) -> str | None:
    """Say how a field keeps the text from an agent that would otherwise get it."""
    if key == "paths" and value:
        patterns = value if isinstance(value, list) else [value]
        is_everything = any(pattern in ("**", "**/*") for pattern in patterns)
        return None if is_everything else "it is now loaded only for files that match paths"
    is_set = key == "disable-model-invocation" and _as_text(value).casefold() == "true"
    return "an agent can no longer load it by itself" if is_set else None


def tool_risks(bases: Sequence[Skill], draft: Skill) -> dict[int, Risk]:
    """Return at most one risk for `allowed-tools`, under the index of the base that the risk quotes.

    A merge may allow whatever any of its bases allowed.
    """
    key = _tools_key(bases)
    granted = {_normalize_tool(tool) for base in bases for tool in _tools(base, key)}
    added = [tool for tool in _not_covered(_tools(draft, key), granted) if tool not in _HARMLESS_TOOLS]
    if added and "*" not in granted:
        detail = f"now also allows {', '.join(added)}"
    elif granted and key not in draft.front_matter:
        detail = "the list of tools is gone"
    else:
        return {}
    index = next((index for index, base in enumerate(bases) if _tools(base, key)), 0)
    return {index: _field_risk(RiskKind.WIDENED_TOOLS, bases[index], draft, key, detail)}


def _tools_key(bases: Sequence[Skill]) -> str:
    """Return the field that lists the allowed tools. A subagent has another name for it than a skill has."""
    keys = {key for base in bases for key in base.front_matter}
    return _SUBAGENT_TOOLS if _SUBAGENT_TOOLS in keys and _TOOLS not in keys else _TOOLS


def _tools(skill: Skill, key: str) -> list[str]:
    value = skill.front_matter.get(key, "")
    return _TOOL.findall(" ".join(map(str, value)) if isinstance(value, list) else str(value))


def _not_covered(tools: Sequence[str], granted: set[str]) -> list[str]:
    """Return the `tools` that no granted tool or pattern allows."""
    prefixes = tuple(sorted(filter(None, map(_covered_prefix, granted)))[:_MAX_PATTERNS])

    def is_covered(tool: str) -> bool:
        return tool in granted or tool.startswith(prefixes)

    return [tool for tool in tools if not is_covered(_normalize_tool(tool))]


def _normalize_tool(tool: str) -> str:
    """Spell a tool so that `Bash(git:*)` equals `Bash(git *)`, and both start with the same text as `Bash(git)`."""
    return tool.replace(":*)", " *)").replace(")", " )")


def _covered_prefix(tool: str) -> str | None:
    """Return the text that every tool allowed by `tool` starts with, or None if `tool` allows only itself."""
    if "(" not in tool:
        return tool.removesuffix("*") if tool.endswith("*") else f"{tool}("
    return tool.removesuffix("* )").removesuffix("*") if tool.endswith("* )") else None


def _is_kept(old: object, new: object) -> bool:
    """Return whether `new` still has all of `old`. A mapping or a list may grow."""
    if isinstance(old, dict) and isinstance(new, dict):
        return all(_is_kept(value, new.get(key)) for key, value in old.items())
    if isinstance(old, list) and isinstance(new, list):
        return set(map(_as_text, old)) <= set(map(_as_text, new))
    return new is not None and _as_text(old).casefold() == _as_text(new).casefold()


def _as_text(value: object) -> str:
    if isinstance(value, str):
        return " ".join(value.split())
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def _field_risk(kind: RiskKind, base: Skill, draft: Skill, key: str, detail: str) -> Risk:
    return Risk(
        kind=kind,
        file=MAIN,
        line=field_line(base, key),
        section=FRONT_MATTER,
        text=f"{key}: {_as_text(base.front_matter.get(key, '(not set)'))}",
        nearest=f"{key}: {_as_text(draft.front_matter[key])}" if key in draft.front_matter else None,
        detail=detail,
    )
