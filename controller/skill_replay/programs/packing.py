"""Makes a bundle from two program files."""

import hashlib
import re
from pathlib import Path

from skill_replay.core.digests import sha256
from skill_replay.core.errors import ReplayError
from skill_replay.core.files import read_bounded, write_atomic
from skill_replay.programs import bundle
from skill_replay.programs.bundle import Bundle, Provenance
from skill_replay.programs.grading.task import Task

TASK_ID = re.compile(r"[A-Za-z0-9_.-]{1,128}")
REMINDER = (
    "Before you publish this: be sure that you are authorised to, and check it for private data. "
    "Whoever can read the commit can read all of it."
)


def pack(
    files: tuple[Path, Path], task: Task, task_id: str | None, inputs: Path | None, protocol: Path | None
) -> bytes:
    """Sources are kept byte for byte, a BOM and CRLF included, so their digests are the files' own."""
    label = task.entry.name if task_id is None else task_id
    if not TASK_ID.fullmatch(label):
        message = "A task id is 1 to 128 ASCII letters, digits, `_`, `.` or `-`. Give one with --task-id."
        raise ReplayError("invalid_task_id", message)
    digests = file_digest(inputs, "--inputs"), file_digest(protocol, "--protocol")
    provenance = Provenance(label, task.request_sha256, task.entry.grader_sha256, *digests)
    return bundle.dump(Bundle(provenance, *map(_source, files)))


def write(data: bytes, output: Path, *, force: bool) -> str:
    """Writes a bundle of either format. Returns what to tell the operator, which ends with its digest."""
    if output.exists() and not force:
        raise ReplayError("output_exists", f"{output} already exists. Add --force to replace it.")
    write_atomic(output, data, replace=force)
    return f"{REMINDER}\n{sha256(data)}"


def file_digest(path: Path | None, what: str) -> str:
    if path is None:
        return bundle.NOTHING_SHA256
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise ReplayError("unreadable_file", f"Cannot read the {what} file: {error.strerror}.") from None


def _source(path: Path) -> bytes:
    source = read_bounded(path, bundle.MAX_SOURCE_BYTES, str(path))
    bundle.require_source(source, str(path))
    try:
        source.decode()
    except UnicodeDecodeError:
        raise ReplayError("not_utf8", f"{path} is not UTF-8. Save it as UTF-8.") from None
    return source
