"""The one place where a failure of ours becomes a status, in words that are safe in a receipt and a public log."""

import os
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from skill_replay.core.errors import Problem, ReplayError
from skill_replay.core.files import NO_SPACE
from skill_replay_sandbox.outcomes import SandboxError


@dataclass
class Caught:
    problem: Problem | None = None


@contextmanager
def caught(*passing: type[BaseException]) -> Iterator[Caught]:
    """Ends its block at any failure but those `passing`, and keeps it for the receipt or report to record."""
    kept = Caught()
    try:
        yield kept
    except passing:
        raise
    except (Exception, KeyboardInterrupt) as error:
        kept.problem = as_failure(error).problem


def as_failure(error: BaseException) -> ReplayError:
    """A plain ReplayError, which can cross between processes and carries no detail of a grader's."""
    if isinstance(error, ReplayError | SandboxError):
        return ReplayError(error.code, error.message)
    if isinstance(error, KeyboardInterrupt):
        return ReplayError("interrupted", "The run was interrupted. Start it again.")
    if isinstance(error, OSError) and error.errno in NO_SPACE:
        message = f"Cannot write {_place(error)}: {os.strerror(error.errno)}. Free some space, and try again."
        return ReplayError("no_space", message)
    # An exception's own text may quote the evidence, so only its type and place are given.
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return ReplayError(
        "internal_error",
        f"The controller failed with {type(error).__name__} in {Path(frame.filename).name}, line {frame.lineno}. "
        "Check that the host has free memory and disk; if it happens again, report it as a bug.",
    )


def _place(error: OSError) -> str:
    """Names the file system by its mount point, since a file's own name may come from the evidence."""
    if not isinstance(name := error.filename2 or error.filename, str | Path):
        return "the output or a temporary file"
    path = Path(name).resolve()
    return f"to the disk at {next(filter(os.path.ismount, (path, *path.parents)))}"
