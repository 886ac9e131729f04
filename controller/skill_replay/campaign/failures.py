"""Words any failure of ours so that it is safe in a report and a public log."""

from skill_replay.errors import ReplayError
from skill_replay.replay import _without_its_text
from skill_replay_sandbox.outcomes import SandboxError


def as_failure(error: Exception) -> ReplayError:
    """A plain ReplayError, which can cross between processes and carries no detail of a grader's."""
    if isinstance(error, ReplayError | SandboxError):
        return ReplayError(error.code, error.message)
    return ReplayError("internal_error", _without_its_text(error))
