"""Writes a run's results beside it, and never loses earlier ones."""

import itertools
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from skill_replay.core.errors import ReplayError
from skill_replay.core.files import drafting, json_bytes
from skill_replay.guidance import page

EARLIER = "earlier"


def write_report(report: dict[str, Any], markdown: str, folder: Path) -> Path | None:
    views = {"report.md": markdown.encode(), "report.html": page.render(report).encode()}
    return write({"report.json": json_bytes(report)} | views, folder)


def write(files: dict[str, bytes], folder: Path) -> Path | None:
    """The first file is the evidence, and the others are views. Returns where differing evidence was moved to."""
    evidence, data = next(iter(files.items()))
    moved = None
    with drafting(folder, folder / evidence) as draft:  # A full disk fails before anything is moved.
        draft.mkdir()
        for name, content in files.items():
            (draft / name).write_bytes(content)
        if (folder / evidence).exists() and not _holds(folder / evidence, data):
            moved = _move_aside(folder, [f"{evidence}.dsse", *files])
        for name in files:
            (draft / name).replace(folder / name)
    return moved


def _holds(path: Path, data: bytes) -> bool:
    with suppress(OSError):
        return path.stat().st_size == len(data) and path.read_bytes() == data
    return False


def _move_aside(folder: Path, names: Iterable[str]) -> Path:
    places = (folder / EARLIER / str(number) for number in itertools.count(1))
    try:
        if (folder / EARLIER).is_symlink():  # The folder may be a stranger's.
            raise OSError(0, f"{EARLIER} is a link")
        place = next(place for place in places if not place.exists())
        place.mkdir(parents=True)
        for name in names:
            with suppress(FileNotFoundError):
                (folder / name).rename(place / name)
    except OSError as error:
        message = f"Cannot move the earlier results in {folder} aside: {error.strerror}."
        raise ReplayError("unwritable_output", message) from None
    return place
