"""The trusted side of a replay: the cases that a bundle's digest chooses."""

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from skill_replay.core import git
from skill_replay.core.errors import ReplayError
from skill_replay.core.files import read_bounded
from skill_replay.core.text import counted
from skill_replay.skills.cases.formats import attempt_reading, evals, joined
from skill_replay.skills.cases.formats.documents import MAX_BYTES
from skill_replay.skills.cases.formats.places import has_usual_name, suite_files
from skill_replay.skills.cases.inputs import Inputs
from skill_replay.skills.cases.model import CaseSet
from skill_replay.skills.source.documents import Skill, load_skill

SEARCH_SECONDS = 60

_NOT_SEARCHED = frozenset({".git", "node_modules", "__pycache__"})
_SUFFIXES = (".json", ".jsonl", ".yaml", ".yml", "prompt.md")
_MARKS = re.compile(rb'\b(?:prompt|question|query|stimuli|tasks|tasks_from)"? *:')


@dataclass(frozen=True)
class TrustedCases:
    case_set: CaseSet
    file: Path
    """A file of cases, or a folder of suites."""
    shown: str
    """Its path from where the search began."""

    @property
    def folder(self) -> Path:
        return Inputs(self.file / evals.DEFAULT_PATH.name if self.file.is_dir() else self.file).root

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
    deadline, broken = time.monotonic() + SEARCH_SECONDS, 0
    sound: set[Path] = set()
    read = cache(attempt_reading)
    for candidate in _candidates(place, deadline) if place.is_dir() else [place]:
        _require_time(deadline)
        for case_set in _readings(candidate, read):
            if case_set is None:
                broken += candidate.is_file() and (candidate == place or has_usual_name(candidate))
            elif case_set.digest == digest:
                shown = candidate.name if candidate == place else candidate.relative_to(place).as_posix()
                return TrustedCases(case_set, candidate, shown)
            elif candidate.is_file():
                sound.add(candidate)
    seen = (
        f"{counted(len(sound), 'file')} of other cases"
        + f", and {broken:,} that could not be read" * bool(broken)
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


def _readings(place: Path, read: Callable[[Path], CaseSet | ReplayError]) -> Iterator[CaseSet | None]:
    """The cases as eval reads them, or None if it cannot; and then as the first release read them."""
    try:
        yield joined(place, {file: read(file) for file in suite_files(place)})
    except (ReplayError, OSError):
        yield None
    if place.is_file():
        with suppress(ReplayError, OSError):
            yield evals.read_as_released(place)


def _candidates(root: Path, deadline: float) -> Iterator[Path]:
    """Each suite with a usual name, then each folder above one, then any other file that may hold cases."""
    folders: dict[Path, None] = {}
    others = []
    for file in _data_files(root, deadline):
        if has_usual_name(file):
            yield file
            folders |= dict.fromkeys(folder for folder in file.parents if folder.is_relative_to(root))
        elif file.suffix.lower() != ".md":
            others.append(file)
    yield from (folder for folder in folders if _are_several_within(root, suite_files(folder)))
    for file in others:
        _require_time(deadline)
        with suppress(ReplayError):
            if _MARKS.search(read_bounded(file, MAX_BYTES, "a file")):
                yield file


def _are_several_within(root: Path, files: list[Path]) -> bool:
    return len(files) > 1 and all(file.resolve().is_relative_to(root.resolve()) for file in files)


def _data_files(root: Path, deadline: float) -> Iterator[Path]:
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
            if entry.name.lower().endswith(_SUFFIXES) and entry.is_file(follow_symlinks=False):
                yield Path(entry)


def _require_time(deadline: float) -> None:
    if time.monotonic() > deadline:
        message = f"The cases were not found in {SEARCH_SECONDS} s. Name their file or folder with --cases."
        raise ReplayError("unknown_cases", message)
