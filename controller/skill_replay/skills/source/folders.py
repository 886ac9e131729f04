"""Finds the skills in a tree of files, and which of them are others under a new name."""

import posixpath
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from skill_replay.core import git
from skill_replay.core.errors import ReplayError
from skill_replay.skills.source import documents
from skill_replay.skills.source.documents import Skill

# Other hidden folders are searched, since skills live in .claude/skills and the like.
NOT_SEARCHED = frozenset({".git", ".venv", "venv", "node_modules", "__pycache__"})
_RENAMED = 0.5


def skill_folders(files: Iterable[str]) -> list[str]:
    """The folders that hold a SKILL.md. One inside another is part of the outer skill."""
    found = {
        posixpath.dirname(path)
        for path in files
        if documents.is_main(posixpath.basename(path)) and NOT_SEARCHED.isdisjoint(path.split("/"))
    }
    if "" in found:
        return [""]
    return sorted(path for path in found if found.isdisjoint(each.as_posix() for each in Path(path).parents))


def path_in_repository(skill: Path) -> str:
    """Its main file, from the top of its repository. With no repository, just that file's name."""
    if folder := documents.skill_folder(skill):
        skill = min(path for path in folder.iterdir() if documents.is_main(path.name))
    with suppress(ReplayError):  # With no git there is no repository.
        return (git.output(skill.parent, "rev-parse", "--show-prefix") or "") + skill.name
    return skill.name


def renames(removed: Mapping[str, Skill], added: Mapping[str, Skill]) -> list[tuple[str, str]]:
    """Old and new paths whose skills share a name, or half of the old body's word pairs. Best first."""
    before, after = ({path: _shingles(skill) for path, skill in side.items()} for side in (removed, added))
    scores = sorted(
        (-(len(ours & theirs) / (len(ours) or 1) + (removed[source].name == added[path].name)), source, path)
        for source, ours in before.items()
        for path, theirs in after.items()
    )
    pairs = []
    for score, source, path in scores:
        if -score >= _RENAMED and source in before and path in after:
            pairs.append((source, path))
            del before[source], after[path]
    return pairs


def _shingles(skill: Skill) -> set[tuple[str, str]]:
    return set(pairwise(skill.body.split()))
