"""Accounts for every path that a change touches.

A changed path belongs to a skill or to another file that an agent gets, or no agent can reach it, or it is named as
not reviewed, or the repository has asked for it to be left out.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from skill_replay.results.arms import Both
from skill_replay.skills.source import arms, documents, hooks, moves, plugins
from skill_replay.skills.source.arms import Contents, Member, PathTest, Role
from skill_replay.skills.source.change import Sides
from skill_replay.skills.source.configured import configured_paths, is_configured
from skill_replay.skills.source.documents import MAIN, Skill
from skill_replay.skills.source.folders import renames
from skill_replay.skills.source.sides import MemorySide, Side, folders_above, inside, is_under, join

Unreviewed = Literal["cases", "settings", "no_part"]
"""Why a changed path is not reviewed: it is part of a suite; it configures an agent in a way that we do not read;
or we cannot give it to an agent, as with a submodule, a skill's hidden file, a skill's link that leads out, or the
`.gitattributes` that decide a checkout's line ends."""

_NO_INSTRUCTIONS = Both[frozenset[str]](frozenset(), frozenset())
_PROJECT_SETTINGS = ".claude/settings.json"
_SETTINGS = re.compile(
    r"(?:.*/)?(?:\.(?:mcp|lsp)\.json|\.cursorrules|(?:GEMINI|CLAUDE\.local)\.md|AGENTS\.override\.md|SKILL\.md"
    r"|\.(?:claude|codex|cursor|gemini|opencode|windsurf)/.*"
    r"|\.github/(?:copilot-instructions\.md|(?:instructions|prompts|agents)/.*))"
)


@dataclass(frozen=True)
class SkillChange:
    """One skill on both sides. It has no `old` if it was added, and no `new` if it was deleted."""

    path: str
    base_path: str
    """This differs from `path` if the skill was renamed."""
    old: Skill | None
    new: Skill | None
    affected_by: tuple[str, ...]
    """The changed files outside the skill that an agent may reach when it uses the skill."""
    stale_mentions: tuple[moves.StaleMention, ...] = ()
    """The texts that still name the skill as it was before it was renamed or deleted."""

    @property
    def is_changed(self) -> bool:
        """Whether the skill's own place, bytes or modes differ."""
        if not (self.old and self.new and self.path == self.base_path):
            return True
        return (self.old.files, self.old.executable) != (self.new.files, self.new.executable)


@dataclass(frozen=True)
class FileChange:
    """A changed file that an agent gets, and that is part of none of the skills under the named path."""

    path: str
    role: Role
    old: Member | None
    new: Member | None
    """None if the file is gone."""
    is_still_used: bool
    """Whether an agent is still led to the path after the change, even if the file is gone."""
    instructions: Both[frozenset[str]] = _NO_INSTRUCTIONS
    """The files that an agent is given unasked, on each side, in the place where it got this file."""
    has_lost_its_folder: bool = False
    """Whether the folder in which these instructions applied went with them."""


@dataclass(frozen=True)
class Accounts:
    """Where each changed path belongs. Every path starts at the top of the tree."""

    skills: tuple[SkillChange, ...]
    """Every skill under the named path, changed or not."""
    files: tuple[FileChange, ...]
    unreachable: tuple[str, ...]
    not_reviewed: Mapping[str, Unreviewed]
    left_out: tuple[str, ...]
    relinked: tuple[str, ...] = ()
    """The paths that became links or stopped being links, and that give an agent the same content as before."""


def account(sides: Sides, is_left_out: PathTest = lambda _: False) -> Accounts:
    """Account for each changed path under the named one, and for each other that reaches a skill there."""
    folders = [folder for folder in sides.skill_folders if not is_left_out(join(folder, MAIN))]
    homes = dict.fromkeys([*folders, *_other_homes(sides)])
    stop_at = frozenset(folders)
    pairs = {home: _both_arms(sides, home, is_left_out, stop_at) for home in homes}
    reached = {home: changed_and_reached(sides, *pair) for home, pair in pairs.items()}
    drafts = [pair.candidate for pair in pairs.values()]
    skills = _with_renames(sides, [_skill_change(folder, pairs, reached) for folder in folders])
    skills = _with_stale_mentions(sides, skills, drafts)

    own = {join(folder, path) for folder in folders for path in _own_paths(folder, *pairs[folder])}
    files, covered = _reviewed_files(sides, pairs, reached, own)
    run_by_hooks = _run_by_project_hooks(sides)
    for path in run_by_hooks:
        if not (sides.after.find(path) or is_left_out(path)):
            files[path] = FileChange(path, "shared", arms.member_at(sides.before, path), None, True)
            covered.add(path)
    reviewed = Accounts(skills, tuple(files[path] for path in sorted(files)), (), {}, ())
    every_arm = [contents for pair in pairs.values() for contents in pair]
    return _with_the_rest(reviewed, sides, every_arm, folders, covered, run_by_hooks, is_left_out)


def _reviewed_files(
    sides: Sides, pairs: Mapping[str, Both[Contents]], reached: Mapping[str, list[str]], own: set[str]
) -> tuple[dict[str, FileChange], set[str]]:
    """Return the changed files that are no skill's `own`, and the real paths behind those and behind the skills."""
    files: dict[str, FileChange] = {}
    covered: set[str] = set()
    for home, (old, new) in pairs.items():
        for path in reached[home]:
            # A SKILL.md in a folder above takes in every file there. That must not hide what else a file is.
            role = (new.members.get(path) or old.members[path]).role
            is_own = path in own and (role == "skill" or (role == "shared" and is_under(path, home)))
            if not (is_own or path in files or _is_alias(path, old, new)):
                files[path] = file_change(path, Both(sides.before, sides.after), Both(old, new))
        for contents in (old, new):
            for source, paths in arms.by_source(contents.members).items():
                if any(path in own or path in files or _is_alias(path, old, new) for path in paths):
                    covered.add(source)
    return files, covered


def _with_the_rest(
    reviewed: Accounts,
    sides: Sides,
    every_arm: list[Contents],
    folders: list[str],
    covered: set[str],
    run_by_hooks: list[str],
    is_left_out: PathTest,
) -> Accounts:
    """Add each changed path that is not `covered` by a review to the list where it belongs."""
    around = {source for contents in every_arm for source in arms.by_source(contents.members)}
    links = {link for contents in every_arm for link in _links_followed(contents)}
    in_plugins = [contents.plugin for contents in every_arm if contents.plugin]
    roots = {plugin.root for plugin in in_plugins}
    beside = {join(folder, name) for folder in (*roots, "") for name in (".mcp.json", _PROJECT_SETTINGS)}
    configured = configured_paths(sides.after, {each.root: each for each in in_plugins}.values())
    unreachable, left_out, relinked = [], [], []
    not_reviewed: dict[str, Unreviewed] = {}
    for path in filter(sides.differs, sorted({*sides.paths, *around, *beside, *run_by_hooks} - covered)):
        if is_left_out(path):
            left_out.append(path)
        elif why := _why_not_reviewed(sides, path, folders, roots):
            not_reviewed[path] = why
        elif path in run_by_hooks or is_configured(path, configured):
            not_reviewed[path] = "settings"
        elif path in links:
            relinked.append(path)
        else:
            unreachable.append(path)
    return Accounts(
        reviewed.skills, reviewed.files, tuple(unreachable), not_reviewed, tuple(left_out), tuple(relinked)
    )


def _links_followed(contents: Contents) -> Iterator[str]:
    return (link for path in contents.reached for link in contents.members[path].found.links)


def _run_by_project_hooks(sides: Sides) -> list[str]:
    """Return the base's files that the hooks in a project's settings run after the change."""
    settings = {_PROJECT_SETTINGS, *(path for path in sides.paths if path.endswith(f"/{_PROJECT_SETTINGS}"))}
    paths = {path for each in settings for path in hooks.paths_in_project_hooks(sides.after, each)}
    return sorted(
        path
        for path in paths
        if documents.may_be_shown(path) and sides.before.file(path) and not sides.before.is_local(path)
    )


def changed_and_reached(sides: Sides, old: Contents, new: Contents) -> list[str]:
    """Return the files that an agent reaches on either side, and that differ between the sides."""
    paths = sorted(old.reached | new.reached)
    return [path for path in paths if _version(sides.before, old, path) != _version(sides.after, new, path)]


def _version(side: Side, contents: Contents, path: str) -> object:
    """Return all that matters of a file. In a manifest, the version and the description do not."""
    member = contents.members.get(path) or arms.member_at(side, path)
    if member and member.role == "manifest" and contents.plugin:
        return contents.plugin.settings
    return member and (member.data, member.is_executable)


def _own_paths(folder: str, *sides: Contents) -> set[str]:
    return {path for contents in sides if folder in contents.skills for path in contents.skills[folder].files}


def _is_alias(path: str, *sides: Contents) -> bool:
    """Return whether a file is only a link to another file of the arm, as AGENTS.md often is to CLAUDE.md."""
    members = [contents.members.get(path) for contents in sides]
    targets = {member.found.path if member else path for member in members}
    return len(targets) == 1 and path not in targets and all(targets <= each.reached for each in sides)


def _other_homes(sides: Sides) -> Iterator[str]:
    """Yield the places under the named path where an agent gets something with no skill: plugins and instructions."""
    for path in sides.paths:
        if documents.is_generated(path) or documents.is_of_a_suite(path):
            continue
        folder, name = posixpath.split(path)
        if project := arms.project_folder(folder):
            yield project
        elif name in arms.INSTRUCTIONS and not any(map(sides.after.holds_skill, folders_above(path)[:-1])):
            yield folder
        elif path.endswith((plugins.MANIFEST, plugins.MARKETPLACE)):
            for side in (sides.before, sides.after):
                yield from (
                    plugin.root for plugin in plugins.plugins_declared_in(side, posixpath.dirname(folder))
                )
    for folder in (sides.under, *folders_above(sides.under)):  # The named path may be a part of a plugin.
        if not sides.skill_folders and any(
            plugins.plugin_of(side, folder) for side in (sides.before, sides.after)
        ):
            yield folder


def _both_arms(sides: Sides, home: str, is_left_out: PathTest, stop_at: frozenset[str]) -> Both[Contents]:
    """Collect what lies near a skill on each side. Most skills reach no change, and a rough look shows that."""

    def collect(*, roughly: bool) -> Both[Contents]:
        trees = Both[Side](sides.before, sides.after)
        return trees.map(lambda side: arms.collect_nearby(side, home, is_left_out, stop_at, roughly=roughly))

    old, new = rough = collect(roughly=True)
    roles = {
        (new.members.get(path) or old.members[path]).role for path in changed_and_reached(sides, old, new)
    }
    return rough if roles.isdisjoint({"skill", "shared"}) else collect(roughly=False)


def _skill_change(
    folder: str, pairs: Mapping[str, Both[Contents]], reached: Mapping[str, list[str]]
) -> SkillChange:
    """Describe one skill. It is affected by whatever the skills that it leads to reach."""
    used, unread = {folder}, [folder]
    while unread:
        further = {each for contents in pairs[unread.pop()] for each in contents.leads_to} - used
        used |= further
        unread += further
    old, new = pairs[folder]
    own = {join(folder, path) for path in _own_paths(folder, old, new)}
    affected_by = sorted({path for each in used for path in reached[each]} - own)
    return SkillChange(folder, folder, old.skills.get(folder), new.skills.get(folder), tuple(affected_by))


def _with_renames(sides: Sides, skills: list[SkillChange]) -> tuple[SkillChange, ...]:
    """Join each deleted skill with the added one that takes its place, unless no agent loads that one."""
    by_path = {skill.path: skill for skill in skills if skill.old or skill.new}
    removed = {path: skill.old for path, skill in by_path.items() if skill.old and not skill.new}
    added = {path: skill.new for path, skill in by_path.items() if skill.new and not skill.old}
    for old_path, path in renames(removed, added):
        if not moves.is_put_away(sides, old_path, path):
            by_path[path] = replace(by_path[path], base_path=old_path, old=by_path.pop(old_path).old)
    return tuple(by_path.values())


def _with_stale_mentions(
    sides: Sides, skills: Sequence[SkillChange], drafts: list[Contents]
) -> tuple[SkillChange, ...]:
    """Give each stale mention to the skill that it means. Of several skills with one name, that is the nearest."""
    meant: dict[moves.StaleMention, list[str]] = defaultdict(list)
    for skill in skills:
        if skill.old and skill.base_path and not (skill.new and skill.path == skill.base_path):
            for mention in moves.stale_mentions(sides, skill.base_path, drafts):
                meant[mention].append(skill.base_path)
    by_folder = defaultdict(list)
    for mention, folders in meant.items():
        nearest = max(folders, key=lambda folder: len(posixpath.commonpath([folder, mention.path])))
        by_folder[nearest].append(mention)
    return tuple(
        replace(skill, stale_mentions=tuple(by_folder[skill.base_path])) if skill.old else skill
        for skill in skills
    )


def file_change(path: str, sides: Both[Side], contents: Both[Contents]) -> FileChange:
    """Describe the change to a file that at least one of two arms holds."""
    old, new = contents
    before = old.members.get(path) or arms.member_at(sides.baseline, path)
    after = new.members.get(path) or arms.member_at(sides.candidate, path)
    is_still_used = path in new.reached
    if before and not after:  # With the file put back, the arm shows whether anything still leads to it.
        files = {each: member.data for each, member in new.members.items()} | {path: before.data}
        is_still_used = path in arms.collect(MemorySide(files), new.home, lambda _: False).reached
    role = (new.members.get(path) or old.members[path]).role
    scope = _scope_of(path)
    instructions = contents.map(lambda each: _applying_in(scope, each.instructions))
    has_lost_its_folder = bool(scope and not after and not sides.candidate.walk(scope))
    return FileChange(path, role, before, after, is_still_used, instructions, has_lost_its_folder)


def _scope_of(path: str) -> str | None:
    """Return the folder in which a file of instructions applies, or None if the file needs an import."""
    if project := arms.project_folder(path):
        return posixpath.dirname(project)
    return posixpath.dirname(path) if posixpath.basename(path) in arms.INSTRUCTIONS else None


def _applying_in(folder: str | None, instructions: frozenset[str]) -> frozenset[str]:
    """Leave out the instructions that apply only in a part of `folder`."""
    return frozenset(
        each for each in instructions if folder is None or is_under(folder, _scope_of(each) or "")
    )


def _why_not_reviewed(sides: Sides, path: str, folders: list[str], roots: set[str]) -> Unreviewed | None:
    """Return why a changed path that is in no arm may still matter, or None if no agent can reach it."""
    if documents.is_of_a_suite(path):
        return "cases"
    in_plugin = any(is_under(path, join(root, name)) for root in roots for name in plugins.UNUSED_PARTS)
    skill = next((folder for folder in folders_above(path) if folder in folders), None)
    if in_plugin or _SETTINGS.fullmatch(inside(path, skill or "")):
        return "settings"
    is_for_git = sides.before.kind(path) == "submodule" or posixpath.basename(path) == ".gitattributes"
    return "no_part" if skill is not None or is_for_git else None
