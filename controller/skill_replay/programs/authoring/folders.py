"""Writes task folders. A task that exists is never changed, since bundles may name its grader's digest."""

import re
import tempfile
from pathlib import Path

from skill_replay.core.errors import ReplayError
from skill_replay.core.text import one_line
from skill_replay.programs.grading.catalogue import BUILT_IN_TASKS

Files = dict[str, str]  # By path inside the task's folder.

GRADER = "grader.py"
NAME_RULE = "1 to 128 ASCII letters, digits, `_`, `.` or `-`, starting with a letter or digit"

_ATTRIBUTES = "# A grader is named by its digest, so git must never convert its line ends.\n* -text\n"


def is_name(name: str) -> bool:
    # A folder that holds one named `controls` would be taken for a task itself.
    return bool(re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,127}", name)) and name.lower() != "controls"


def write(root: Path, tasks: dict[str, Files]) -> list[str]:
    """Writes the tasks that are not there yet, and returns their names. One that differs stops them all."""
    try:
        taken = {path.name.casefold(): path for path in root.glob("*")} | BUILT_IN_TASKS
        for name, files in tasks.items():
            if (existing := taken.get(name.casefold())) and not _holds(existing, files):
                raise ReplayError(
                    "task_exists",
                    f"A task named {one_line(name)} already exists, and is never overwritten. Choose "
                    "another name or another folder.",
                )
        new = [name for name in tasks if name.casefold() not in taken]
        root.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=root, prefix=".", suffix=".part") as drafts:
            for name in new:
                (draft := Path(drafts, name, "controls")).mkdir(parents=True)
                for file, text in {**tasks[name], ".gitattributes": _ATTRIBUTES}.items():
                    (draft.parent / file).write_bytes(text.encode())
                draft.parent.rename(root / name)
    except OSError as error:
        raise ReplayError("unwritable_output", f"Cannot write in {root}: {error.strerror}.") from None
    return new


def _holds(folder: Path, files: Files) -> bool:
    return all(
        (folder / f).is_file() and (folder / f).read_bytes() == text.encode() for f, text in files.items()
    )
