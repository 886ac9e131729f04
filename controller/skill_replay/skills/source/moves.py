"""Finds what moving or deleting a skill breaks: an agent may no longer load it, and other texts may still name it."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from skill_replay.skills.source import mentions, plugins
from skill_replay.skills.source.arms import Contents
from skill_replay.skills.source.change import Sides
from skill_replay.skills.source.documents import MAIN
from skill_replay.skills.source.reach import is_prose, led_to
from skill_replay.skills.source.sides import Side, folders_above, inside, is_under, join

_AGENTS_OWN_FOLDER = re.compile(r"(?:.*/)?\.[\w-]+/skills")  # Such as .claude/skills or .agents/skills.


@dataclass(frozen=True)
class StaleMention:
    """A line that still names a skill by a path or a name that the change took away."""

    path: str
    line: int
    text: str
    written: str
    """The path or the name."""


def is_put_away(sides: Sides, old: str, new: str) -> bool:
    """Return whether a skill moved from a folder where an agent loads it to one where none does."""

    def is_loaded(side: Side, folder: str) -> bool:
        return bool(
            plugins.plugin_of(side, folder) or _AGENTS_OWN_FOLDER.fullmatch(posixpath.dirname(folder))
        )

    if not is_loaded(sides.before, old):
        return False
    if is_loaded(sides.after, new):
        return False
    names = []
    for link in (path for path in sides.paths if sides.after.kind(path) == "link"):
        if (found := sides.after.find(link)) and is_under(new, found.path):
            names.append(join(link, inside(new, found.path)))
    # Installers take skills from the top of a repository, and from its `skills` folder.
    is_published = not new or posixpath.dirname(new) == "skills"
    return not (is_published or any(is_loaded(sides.after, name) for name in names))


def stale_mentions(sides: Sides, folder: str, arms: Sequence[Contents]) -> Iterator[StaleMention]:
    """Yield the first line of each text in `arms` that still names the skill which the base had in `folder`."""
    yield from _stale_entries(sides, folder)
    old_name = _pattern_of_lost_names(sides, folder)
    texts = {path: arm for arm in arms for path in arm.reached if _instructs(arm, path)}
    for path, arm in sorted(texts.items()):
        starts = [posixpath.dirname(path), arm.home, arm.plugin.root if arm.plugin else "", ""]
        for number, line in enumerate(sides.after.text(arm.members[path].found.path).split("\n"), 1):
            match = old_name.search(line) if old_name else None
            if written := match[0] if match else _lost_path(sides, folder, line, starts):
                if _is_led_to(arm, path):
                    yield StaleMention(path, number, line.strip(), written)
                break


def _stale_entries(sides: Sides, folder: str) -> Iterator[StaleMention]:
    """Yield the line of a plugin's manifest that still lists a folder which no longer holds a skill."""
    old = plugins.plugin_of(sides.before, folder)
    if not (old and folder in old.named("skills")) or sides.after.holds_skill(folder):
        return
    entry = re.compile(rf'"(?:\./)?{re.escape(inside(folder, old.root))}/?"')
    manifest = sides.after.file(old.manifest)
    for number, line in enumerate(sides.after.text(manifest.path).split("\n") if manifest else (), 1):
        if (match := entry.search(line)) and "/" in match[0]:
            yield StaleMention(old.manifest, number, line.strip(), match[0].strip('"'))
            return


def _instructs(arm: Contents, path: str) -> bool:
    """A shared document or a changelog may tell of the past, so only the other prose counts."""
    return arm.members[path].role != "shared" and is_prose(path) and not mentions.is_about_the_project(path)


def _is_led_to(arm: Contents, path: str) -> bool:
    folder = next((each for each in folders_above(path) if each in arm.skills), None)
    if folder is None or arm.members[path].role != "skill":
        return True
    return inside(path, folder) in led_to(arm.skills[folder])


def _pattern_of_lost_names(sides: Sides, folder: str) -> re.Pattern[str] | None:
    """Match `plugin:name` and "`name` skill", for each name of the old skill that nothing has taken over."""
    old, plugin = sides.before.skill(folder), plugins.plugin_of(sides.before, folder)
    assert old
    names = {old.name, posixpath.basename(folder)} - {""}
    for each in sides.skill_folders:
        own = {skill.name, posixpath.basename(each)} if (skill := sides.after.skill(each)) else set()
        # A skill that was put away has no name that an agent could call.
        if names & own and not is_put_away(sides, folder, each):
            names -= own
    if kept := plugin and plugins.plugin_of(sides.after, plugin.root):
        callable_files = (*kept.documents(sides.after, "commands"), *kept.documents(sides.after, "agents"))
        names -= {posixpath.basename(path).removesuffix(".md") for path in callable_files}
    if not names:
        return None
    name = f"(?:{'|'.join(map(re.escape, sorted(names)))})"
    namespaced = rf"|(?<![\w-]){re.escape(plugin.name)}:{name}(?![\w-])" if plugin else ""
    # A name with a hyphen is no ordinary word, so it needs no quotes.
    return re.compile(rf"(?:`{name}`|(?<![\w:-])(?=\w++-){name})(?= skill\b){namespaced}")


def _lost_path(sides: Sides, folder: str, line: str, starts: Sequence[str]) -> str | None:
    """Return a path in the line that led into the old skill's folder, and now leads nowhere."""
    if f"{posixpath.basename(folder)}/" not in line or sides.after.file(join(folder, MAIN)):
        return None
    for word in sorted(word.lstrip("/") for word in mentions.words_of(line, in_code=False) if "/" in word):
        paths = [posixpath.normpath(join(start, word)) for start in starts]
        led_there = any(is_under(path, folder) and sides.before.file(path) for path in paths)
        if led_there and not any(map(sides.after.find, paths)):
            return word
    return None
