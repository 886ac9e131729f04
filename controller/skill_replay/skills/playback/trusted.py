"""The trusted side of a replay: the cases that a bundle's digest chooses."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from skill_replay.core import git
from skill_replay.core.errors import ReplayError
from skill_replay.core.files import read_bounded
from skill_replay.core.text import counted
from skill_replay.skills.cases.formats import evals, read_cases
from skill_replay.skills.cases.inputs import Inputs
from skill_replay.skills.cases.model import CaseSet
from skill_replay.skills.source.documents import Skill, load_skill

SEARCH_SECONDS = 60

_NOT_SEARCHED = frozenset({".git", "node_modules", "__pycache__"})


@dataclass(frozen=True)
class TrustedCases:
    case_set: CaseSet
    file: Path
    shown: str
    """Its path from where the search began."""

    @property
    def folder(self) -> Path:
        return Inputs(self.file).root

    def skill_beside(self) -> Skill | None:
        try:
            return load_skill(self.folder)
        except (ReplayError, OSError):
            return None


def find_cases(place: Path | None, digest: str) -> TrustedCases:
    """`place` is a file or a folder; by default, the current checkout."""
    place = place or _checkout()
    if not place.exists():
        raise ReplayError("unreadable_file", "--cases names no file or folder. Check its path.")
    deadline, sound, broken = time.monotonic() + SEARCH_SECONDS, 0, 0
    for file in _candidates(place, deadline) if place.is_dir() else [place]:
        try:
            case_set = read_cases(file)
        except (ReplayError, OSError):
            broken += file == place or _has_usual_name(file)
            continue
        if case_set.digest == digest:
            return TrustedCases(
                case_set, file, file.name if file == place else file.relative_to(place).as_posix()
            )
        sound += 1
    seen = f"{counted(sound, 'file')} of other cases" + f", and {broken:,} that could not be read" * bool(
        broken
    )
    raise ReplayError(
        "unknown_cases",
        f"No trusted cases have the bundle's digest (found {seen}). New or changed cases, with their input files, "
        "must reach the trusted branch first. If they are elsewhere, name them with --cases; if they have changed "
        "since, check out the revision that had them.",
    )


def _checkout() -> Path:
    with suppress(ReplayError):  # Without git, there is still the current folder.
        return Path(git.output(Path(), "rev-parse", "--show-toplevel") or ".")
    return Path()


def _has_usual_name(file: Path) -> bool:
    return file.name.lower() == evals.DEFAULT_PATH.name


def _candidates(root: Path, deadline: float) -> Iterator[Path]:
    """Each evals.json, and then any other JSON file with a prompt in it."""
    others = []
    for file in _json_files(root, deadline):
        if _has_usual_name(file):
            yield file
        else:
            others.append(file)
    for file in others:
        _require_time(deadline)
        with suppress(ReplayError):
            if b'"prompt"' in read_bounded(file, evals.MAX_BYTES, "a file"):
                yield file


def _json_files(root: Path, deadline: float) -> Iterator[Path]:
    """Plain files only: a link could lead out of what is trusted, and a pipe would keep us waiting."""
    pending = [root]
    while pending:
        _require_time(deadline)
        try:
            entries = sorted(os.scandir(pending.pop()), key=lambda entry: entry.name)
        except OSError:
            continue
        if any(entry.name == "pyvenv.cfg" for entry in entries):
            continue
        folders = (e for e in entries if e.is_dir(follow_symlinks=False) and e.name not in _NOT_SEARCHED)
        pending += reversed([*map(Path, folders)])
        for entry in entries:
            if entry.name.lower().endswith(".json") and entry.is_file(follow_symlinks=False):
                yield Path(entry)


def _require_time(deadline: float) -> None:
    if time.monotonic() > deadline:
        message = f"The cases were not found in {SEARCH_SECONDS} s. Name their file or folder with --cases."
        raise ReplayError("unknown_cases", message)
