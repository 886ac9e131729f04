"""Finds suites where their authors keep them."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from skill_replay.core import strict_json
from skill_replay.core.errors import ReplayError
from skill_replay.core.files import MIB, read_bounded
from skill_replay.skills.cases.formats import claude
from skill_replay.skills.cases.formats.evals import DEFAULT_PATH
from skill_replay.skills.cases.inputs import relative_path

# The usual names of suites, with those of formats that are refused by name.
_SUITE = re.compile(
    r"evals\.(?:jsonl?|ya?ml)|(?:.*\.)?eval\.ya?ml|trigger[_-]tests\.ya?ml|trigger[_-]evals?\.json|eval[_-]set\.json"
    r"|promptfooconfig\..*|criteria\.json|shared-benchmark\.json"
)
_NOT_SUITES = frozenset({"files", "fixtures", "results", "mocks", "graders", "node_modules", "environment"})
_MAX_DEPTH = 4
_MAX_ANCESTORS = 6


def has_usual_name(file: Path) -> bool:
    return bool(_SUITE.fullmatch(file.name.lower())) or _starts_claude_case(file)


def suite_files(place: Path) -> list[Path]:
    """The file itself, or the suites in a folder. A folder with an `evals` folder stands for that one."""
    if not place.is_dir():
        return [place]
    return [*_walk(place / "evals", 0)] or [*_walk(place, 0)]


def find_suite(skill: Path) -> Path | None:
    """The cases of the skill in a folder: its evals.json, or else the first usual place that holds a suite."""
    if (skill / DEFAULT_PATH).exists():
        return skill / DEFAULT_PATH
    return next((place for place in _places(skill) if any(_walk(place, 0))), None)


def _places(skill: Path) -> Iterator[Path]:
    yield skill / "evals"
    real = skill.resolve()
    for top in (real, *real.parents)[:_MAX_ANCESTORS]:
        for name in ("evals", "tests"):
            yield top / name / real.name
            yield from (top / name / group / real.name for group in real.relative_to(top).parts[:-1])
        if (top / claude.MANIFEST).is_file() or real.parent == top / "skills":
            # Beside a plugin's skills, other formats would be some other skill's.
            suite = top / _stated_folder(top / claude.MANIFEST)
            if any(map(_starts_claude_case, _walk(suite, 0))):
                yield suite
        if (top / ".git").exists():
            break
    yield skill


def _stated_folder(manifest: Path) -> str:
    with suppress(ReplayError):
        match strict_json.parse(read_bounded(manifest, MIB, "it"), "it"):
            case {"experimental": {"evals": str(written)}} if path := relative_path(written):
                return path
    return "evals"


def _starts_claude_case(file: Path) -> bool:
    prompt, case = (file.with_name(name) for name in claude.FILES)
    return file == case or (file == prompt and not case.exists() and file.with_name("graders").is_dir())


def _walk(folder: Path, depth: int) -> Iterator[Path]:
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError:
        return
    files = [Path(entry) for entry in entries if entry.is_file() and has_usual_name(Path(entry))]
    # One set of cases may be kept in several syntaxes, and then JSON comes first.
    yield from (file for file in files if file.suffix == ".json" or file.with_suffix(".json") not in files)
    if depth < _MAX_DEPTH and not any(map(_starts_claude_case, files)):
        for entry in entries:
            own = entry.name not in _NOT_SUITES and not entry.name.startswith(".")
            if own and entry.is_dir(follow_symlinks=False) and not Path(entry, "SKILL.md").exists():
                yield from _walk(Path(entry), depth + 1)
