"""Reads the files that cases name: from the skill's folder only, and within limits."""

import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from skill_replay.core.errors import ReplayError
from skill_replay.core.files import MIB, read_bounded
from skill_replay.core.text import one_line
from skill_replay.skills.source.documents import is_main

MAX_FILES = 2000
MAX_BYTES = 32 * MIB

_NOT_INPUT = frozenset({".git", "__pycache__", ".DS_Store"})


def relative_path(written: str) -> str | None:
    """`written` in its plain POSIX form, or None unless it stays inside the folder that it starts in."""
    path = posixpath.normpath(written.strip().replace("\\", "/"))
    outside = path.split("/")[0] in ("", ".", "..", "~") or re.match("[A-Za-z]:/", path)
    return None if outside or re.search("[\0-\x1f\ud800-\udfff]", path) else path


def invalid(where: str, problem: str) -> ReplayError:
    return ReplayError("invalid_cases", f"Cannot read {where}: {problem}")


def inside(written: str, where: str) -> str:
    if (path := relative_path(written)) is None:
        raise invalid(where, f'the path "{one_line(written)}" must be relative, and stay inside its folder.')
    return path


def require_pattern(pattern: str, where: str) -> None:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise invalid(where, f"its pattern is no regular expression ({error}).") from None


def project_of(suite: Path) -> Path:
    """The top of the project that holds a suite. Some formats' paths lead anywhere in it."""
    marks = (".git", ".vally.yaml", ".waza.yaml")
    tops = (folder for folder in suite.resolve().parents if any((folder / mark).exists() for mark in marks))
    return next(tops, Inputs(suite).root)


class Inputs:
    """The files around one file of cases. Paths are relative to it, so every checkout finds the same ones."""

    def __init__(self, cases_file: Path, root: Path | None = None) -> None:
        """Nothing outside `root` is read. By default it is the skill's folder, or else that of the file."""
        self._folder = cases_file.parent.resolve()
        self.root = root or (self._folder.parent if self._folder.name.lower() == "evals" else self._folder)
        self._wide = root is not None
        self._cases_file = cases_file.resolve()
        self._read: dict[Path, bytes] = {}
        self._size = 0
        self.repositories: set[Path] = set()
        """The input folders whose `.git` was left out. No checkout could hold it, so no digest may cover it."""

    def is_beside(self, path: str) -> bool:
        return os.path.isfile(self._folder / path)  # noqa: PTH113 (`Path.is_file` raises on a long name)

    def beside(self, path: str, where: str) -> bytes:
        """The content of one file, which is looked for beside the cases first."""
        if (source := self._folder / path if self.is_beside(path) else self.find(path)) is None:
            raise invalid(where, f'"{one_line(path)}" is not in {self._folder}.')
        return self._bytes(source, f'"{one_line(path)}"', where)

    def content(self, file: Path, where: str) -> bytes:
        """One of the suite's own files, which the agent is not given."""
        return self._bytes(file, f'"{one_line(file.name)}"', where, given=False)

    def tree(self, source: Path, where: str) -> dict[str, bytes]:
        """The files in a folder, by their paths in it. A lone file has the path `.`."""
        shown = f'"{one_line(source.name)}"'
        self._require_inside(Path(os.path.realpath(source)), shown, where)
        return {
            file.relative_to(source).as_posix(): self._bytes(file, shown, where)
            for file in self._walk(source)
        }

    def read(self, written: list[str], spoken_of: str, where: str) -> dict[str, bytes]:
        """Files and folders by their place in the workspace.

        `evals/files/a.txt` lands at `a.txt`, unless the text `spoken_of` spells the longer path.
        """
        files: dict[str, bytes] = {}
        for path in (inside(each, where) for each in written):
            if (source := self.find(path)) is None:
                raise invalid(where, f'"{one_line(path)}" is not in {self.root}.')
            for file in self._walk(source):
                place = posixpath.normpath(f"{path}/{file.relative_to(source).as_posix()}")
                if path not in spoken_of:
                    place = place.removeprefix("evals/").removeprefix("files/")
                data = self._bytes(file, f'"{one_line(path)}"', where)
                if files.setdefault(place, data) != data:
                    raise invalid(where, f'two files would both be "{one_line(place)}". Rename one.')
        return files

    def find(self, path: str) -> Path | None:
        return next(filter(os.path.lexists, (self.root / path, self._folder / path)), None)

    def _require_inside(self, real: Path, shown: str, where: str) -> None:
        if not (real.is_relative_to(self.root) and (real.is_file() or real.is_dir())):
            raise invalid(where, f"{shown} must be plain files inside {self.root}, or links to them.")
        if real.is_relative_to(self.root / ".git"):  # A checkout may keep its credentials there.
            raise invalid(where, f"{shown} is part of the checkout's own .git. Leave it out.")

    def _bytes(self, file: Path, shown: str, where: str, *, given: bool = True) -> bytes:
        real = Path(os.path.realpath(file))
        self._require_inside(real, shown, where)
        # The skill under test lies above its suite, or else has the name of the suite's folder.
        tested = real.parent == self.root or (
            self._wide and (self._folder.is_relative_to(real.parent) or real.parent.name == self._folder.name)
        )
        if given and (real == self._cases_file or (is_main(real.name) and tested)):
            raise invalid(where, f"{shown} would show the cases or the draft to both arms. Leave it out.")
        if real not in self._read:
            self._read[real] = read_bounded(real, MAX_BYTES, f"{shown} of {where}")
            self._size += len(self._read[real])
            if len(self._read) > MAX_FILES or self._size > MAX_BYTES:
                limit = f"{MAX_FILES:,} files and {MAX_BYTES // MIB} MiB"
                raise ReplayError("too_large", f"Cannot read {where}: the inputs pass the limit of {limit}.")
        return self._read[real]

    def _walk(self, source: Path) -> Iterator[Path]:
        if source.is_symlink() or not source.is_dir():
            yield source
            return
        for folder, folders, names in os.walk(source):
            if ".git" in (*folders, *names):
                self.repositories.add(Path(folder))
            folders[:] = sorted(set(folders) - _NOT_INPUT)
            yield from (Path(folder, name) for name in sorted(set(names) - _NOT_INPUT))
