"""Reads the files of a retained run, from a folder or from a commit's git objects."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from skill_replay.core import git
from skill_replay.core.errors import ReplayError
from skill_replay.core.files import read_bounded
from skill_replay.evidence import ingress
from skill_replay.programs.bundle import Bundle
from skill_replay.programs.pairs import manifest as manifests
from skill_replay.programs.pairs.manifest import Manifest, Pair

RUN_PATH = "artifacts/skill-eval-cloud/run"

_Read = Callable[[str, int, str], bytes | None]  # A file's name, its limit, and what to call it.


@dataclass(frozen=True)
class Place:
    """Where the user said that the run is. With a commit, `folder` is a clone."""

    folder: Path
    commit: str | None = None
    sha256: str | None = None


@dataclass(frozen=True)
class Run:
    manifest: Manifest
    commit: str | None
    _read: _Read

    def bundle(self, pair: Pair) -> Bundle:
        if (data := self._read(pair.file, ingress.MAX_BYTES, "the bundle")) is None:
            raise ReplayError(
                "bundle_not_found", "The bundle is missing. Restore it, or pack the samples again."
            )
        return manifests.admit(self.manifest, pair, data)


def require_run(folder: Path) -> None:
    if not (folder / manifests.FILE).is_file():
        raise ReplayError("not_a_run", f"{folder} has no {manifests.FILE}. `pack --samples` makes a run.")


@contextmanager
def opened(place: Place) -> Iterator[Run]:
    expected = None if place.sha256 is None else ingress.digest(place.sha256)
    if place.commit is None:
        require_run(place.folder)
        yield _run(partial(_from_folder, place.folder), None, expected)
        return
    commit = ingress.commit_id(place.commit)
    ingress.require_commit(place.folder, commit)
    with git.blobs(place.folder) as blobs:
        yield _run(_Tree(place.folder, commit, blobs).read, commit, expected)


def _run(read: _Read, commit: str | None, expected: str | None) -> Run:
    if (data := read(manifests.FILE, manifests.MAX_BYTES, "the manifest")) is None:
        message = f"The evidence commit has no {RUN_PATH}/{manifests.FILE}. Commit the run there, and use that commit."
        raise ReplayError("manifest_not_found", message)
    if expected:
        ingress.require_digest(data, expected, "manifest")
    return Run(manifests.read(data), commit, read)


def _from_folder(folder: Path, name: str, limit: int, what: str) -> bytes | None:
    # Opening a pipe or a device could wait for ever.
    return read_bounded(folder / name, limit, what) if (folder / name).is_file() else None


class _Tree:
    """Lists the bundles once. Asking git for each by its path would read the whole listing every time."""

    def __init__(self, clone: Path, commit: str, blobs: git.Blobs) -> None:
        self._blobs, self._root = blobs, f"{commit}:{RUN_PATH}"
        listing = git.output(clone, "ls-tree", "--full-tree", "-z", f"{self._root}/{manifests.BUNDLES}") or ""
        entries = (entry.split(maxsplit=3) for entry in listing.split("\0"))
        self._objects = {f"{manifests.BUNDLES}/{each[3]}": each[2] for each in entries if len(each) == 4}

    def read(self, name: str, limit: int, what: str) -> bytes | None:
        return self._blobs.read(self._objects.get(name, f"{self._root}/{name}"), limit, what)
