"""Which skills a run used, and whether in the version that is now the base."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Literal

from skill_replay.skills.cases.history.calls import Call
from skill_replay.skills.cases.history.events import Activated
from skill_replay.skills.source.documents import Skill

Version = Literal["same", "unknown", "other"]

_SKILL_FILE = re.compile(r"(?:^|[/\\])([^/\\]+)[/\\]SKILL\.md\Z", re.IGNORECASE)
_FRONT_MATTER = re.compile(r"\A[\ufeff\s]*+---[ \t\r]*+\n(.*?)\n---", re.DOTALL)
_NAME = re.compile(r"^name:[ \t]*[\"']?([^\s\"']+)", re.MULTILINE)
# What Claude Code fills in as it loads a skill.
_FILLED_IN = r"```+![^\n]*\n(?s:.*?)(?:```+|\Z)|!`[^`]*`|\\?\$(?:ARGUMENTS(?:\[\d+\])?|\d+|\{CLAUDE_\w+\}%s)"


def activated_by(call: Call) -> Activated | None:
    """The skill that a finished call activates, by naming it or by reading its SKILL.md."""
    if call.tool == "Skill" and not call.failed and (name := call.text("skill", "command")):
        return Activated(name)
    read = call.read() if "skill.md" in (call.path or call.command or "").lower() else None
    if read and (found := _SKILL_FILE.search(read.path)):
        declared = (front := _FRONT_MATTER.match(read.text)) and _NAME.search(front[1])
        return Activated(declared[1] if declared else found[1], read.text, partial=not read.whole)
    return None


def opened_by(call: Call) -> Activated | None:
    """The skill whose SKILL.md a call reads, where its result is not known."""
    found = activated_by(replace(call, result=""))
    return found and Activated(found.name)


def edits_skill(calls: Iterable[Call], names: Collection[str]) -> bool:
    """Whether the calls change a named skill's SKILL.md. Reading a skill to edit it is not using it."""
    paths = (path for call in calls for path in call.changed_paths())
    return any((found := _SKILL_FILE.search(path)) and plain_name(found[1]) in names for path in paths)


def plain_name(name: str) -> str:
    """The name without a leading slash or the prefix of a plugin."""
    return name.rpartition(":")[2].strip().lstrip("/").lower()


def version_used(skill: Skill, active: Iterable[Activated]) -> Version | None:
    """None if `skill` was not active. A skill is known by its name, or by its whole text."""
    found: Version | None = None
    for use in active:
        body = _squeezed(skill.body)
        if not use.name:  # A system prompt, which may hold any skill among other things.
            if body and body in _squeezed(use.text or ""):
                return "same"
            continue
        version = _version(skill, body, use)
        if version == "same" and use.text and body:
            return version
        if plain_name(use.name) == plain_name(skill.name):
            found = version
    return found


def _squeezed(text: str) -> str:
    """The text without white space, which editors, git and transcripts each change."""
    return "".join(text.split())


def _version(skill: Skill, body: str, use: Activated) -> Version:
    if use.version:
        known = {name.lower().removeprefix("v") for name in (skill.version, skill.digest) if name}
        if use.version.strip().lower().removeprefix("v") in known:
            return "same"
        return "other" if skill.version or len(use.version) == len(skill.digest) else "unknown"
    if use.text is None:
        return "unknown"
    seen = _squeezed(_FRONT_MATTER.sub("", use.text))
    if _fits(seen, _pieces(skill)):
        return "same"
    return "unknown" if use.partial and seen[:200] in body else "other"


def _pieces(skill: Skill) -> list[str]:
    """The parts of the body that reach the model as they are. `arguments` names more things to fill in."""
    names = re.findall(r"[\w-]+", str(skill.front_matter.get("arguments", "")))[:100]
    named = "".join(rf"|{re.escape(name)}\b" for name in names)
    return [_squeezed(piece) for piece in re.split(_FILLED_IN % named, skill.body)]


def _fits(text: str, pieces: list[str]) -> bool:
    """Whether `text` is `pieces` with anything between them."""
    if len(pieces) == 1:
        return text == pieces[0]
    at = len(pieces[0])
    for piece in pieces[1:-1]:
        if (at := text.find(piece, at)) < 0:
            return False
        at += len(piece)
    return text.startswith(pieces[0]) and text.endswith(pieces[-1], at)
