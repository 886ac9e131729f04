"""What the same change did around a skill. It explains some edits that would otherwise look like losses.

A sentence that now calls a renamed skill by its new name has lost nothing. Neither has a skill whose text moved to a
sibling that it sends the agent to.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from skill_replay.skills.diff.text.instructions import Instruction
from skill_replay.skills.diff.text.sentences import sentence_keys
from skill_replay.skills.source.accounting import Accounts, SkillChange
from skill_replay.skills.source.documents import MAIN, Skill, text_of
from skill_replay.skills.source.reach import is_prose, led_to
from skill_replay.skills.source.sides import join

NAME = re.compile(r"\w++(?:[.-]\w++)*+")
"""A word, or a name such as `pdf-tools` or `setup.md`."""

# The limits on the text outside a skill in which its lost instructions are sought.
_MAX_BORROWED_BYTES = 512 * 1024
_MAX_HOPS = 3


class Names(NamedTuple):
    """The names of skills, folders and files that a change took away, and those that exist after it."""

    gone: frozenset[str] = frozenset()
    present: frozenset[str] = frozenset()


class FileVersions(NamedTuple):
    old: bytes
    new: bytes


@dataclass(frozen=True, kw_only=True)
class Neighbours:
    """The files and the other skills that changed beside the one skill that is being compared."""

    files: Mapping[str, bytes] = field(default_factory=dict)
    """The changed files that are no part of the draft, by their paths from its folder.

    Text that moved to one of them is kept, if the draft names that file. Their own losses are left to their own
    comparison.
    """
    given: Collection[str] = ()
    """The paths of the files that an agent always gets, such as CLAUDE.md. The draft need not name such a file."""
    skill_names: Names = field(default_factory=Names)
    siblings: Mapping[str, Sequence[FileVersions]] = field(default_factory=dict)
    """The changed prose of each other skill, by that skill's name."""

    def names_with(self, base: Skill, draft: Skill) -> Names:
        """Return the names of the skills, together with those of one skill's own folders and files."""
        old, new = _own_names(base), _own_names(draft)
        present = self.skill_names.present | new
        return Names(gone=(self.skill_names.gone | old) - present, present=present)

    def sentences_gained(self, naming: Iterable[Instruction]) -> dict[str, str]:
        """Map the key of each sentence that a sibling gained to its name, for each sibling that `naming` names."""
        if not self.siblings:
            return {}
        named = {name for instruction in naming for name in NAME.findall(instruction.text)}
        gained: dict[str, str] = {}
        for name in sorted(named.intersection(self.siblings)):
            for old, new in self.siblings[name]:
                keys = sentence_keys(text_of(new) or "") - sentence_keys(text_of(old) or "")
                gained = dict.fromkeys(keys - {""}, name) | gained
        return gained


NO_NEIGHBOURS = Neighbours()


def with_named_files(draft: Skill, neighbours: Neighbours) -> Skill:
    """Return `draft` with those of its neighbours' files that it names, or that an agent is given with it.

    In a large change, one mention can lead on to every changed file. So the nearest files come first, and those past a
    limit are there without their text.
    """
    if not neighbours.files:
        return draft
    empty = dict.fromkeys(neighbours.files, b"")
    files, room = empty | dict(draft.files), _MAX_BORROWED_BYTES
    reached = set(draft.files)
    for _ in range(_MAX_HOPS):
        named = sorted(led_to(replace(draft, files=files), through_folders=False) - reached)
        further = [path for path in dict.fromkeys((*neighbours.given, *named)) if path not in reached]
        if not further:
            break
        reached.update(further)
        for path in further:
            if len(neighbours.files[path]) <= room:
                files[path] = neighbours.files[path]
                room -= len(files[path])
    return replace(draft, files={path: data for path, data in files.items() if path in reached})


class WholeChange:
    """What one change did to the files that an agent gets. It is worked out once, and asked about each skill."""

    def __init__(self, accounts: Accounts) -> None:
        self.accounts = accounts
        self.files = {change.path: change.new.data for change in accounts.files if change.new}
        """The new content of each changed file, by its path from the top."""
        self._skill_names = _skill_names(accounts)
        self._prose: dict[str, list[FileVersions]] = defaultdict(list)
        for folder, path, versions in _changed_skill_files(accounts):
            self.files[join(folder, path)] = versions.new
            if is_prose(path):
                self._prose[posixpath.basename(folder)].append(versions)

    def neighbours_of(self, skill: SkillChange) -> Neighbours:
        """Return what the change did around `skill`."""
        reached = {path: self.files[path] for path in skill.affected_by if path in self.files}
        # A file that is left out is there without its text, so that a new link to it does not look broken.
        files = seen_from(skill.path, reached | dict.fromkeys(self.accounts.left_out, b""))
        siblings = {
            name: each for name, each in self._prose.items() if name != posixpath.basename(skill.path)
        }
        return Neighbours(files=files, skill_names=self._skill_names, siblings=siblings)


def _skill_names(accounts: Accounts) -> Names:
    """Return the names of the skills, commands and subagents that the change took away, and of those that it leaves."""
    mains = [file for file in accounts.files if posixpath.basename(file.path) == MAIN]
    before = [skill.base_path for skill in accounts.skills if skill.old]
    before += (posixpath.dirname(file.path) for file in mains if file.old)
    after = [skill.path for skill in accounts.skills if skill.new]
    after += (posixpath.dirname(file.path) for file in mains if file.new)
    callable_files = [file for file in accounts.files if file.role in ("agent", "command")]
    before += (file.path.removesuffix(".md") for file in callable_files if file.old)
    after += (file.path.removesuffix(".md") for file in callable_files if file.new)
    old, new = (frozenset(map(posixpath.basename, paths)) for paths in (before, after))
    return Names(gone=old - new, present=new)


def seen_from(folder: str, contents: Mapping[str, bytes]) -> dict[str, bytes]:
    return {posixpath.relpath(f"/{path}", f"/{folder}"): data for path, data in contents.items()}


def _changed_skill_files(accounts: Accounts) -> Iterator[tuple[str, str, FileVersions]]:
    """Yield the skill's folder, the path in it and both versions of each file that a skill gained or changed."""
    for skill in accounts.skills:
        old = skill.old.files if skill.old else {}
        for path, data in skill.new.files.items() if skill.new else ():
            if old.get(path) != data:
                yield skill.path, path, FileVersions(old.get(path, b""), data)
    # If the user named one skill, the others are accounted for file by file.
    for file in accounts.files:
        if file.new and posixpath.basename(file.path) == MAIN:
            old_text = file.old.data if file.old else b""
            yield posixpath.dirname(file.path), MAIN, FileVersions(old_text, file.new.data)


def _own_names(skill: Skill) -> frozenset[str]:
    """Return the skill's name, and those names of its folders and files that cannot be taken for ordinary words."""
    parts = {part for path in skill.files for part in path.split("/")}
    parts |= {posixpath.splitext(part)[0] for part in parts}
    return frozenset({skill.name, *(part for part in parts if not part.isalnum())})
