"""What the replaying side supplies. Nothing in a bundle can change it."""

from dataclasses import dataclass, field
from pathlib import Path

from skill_replay_sandbox.interpreter import DEFAULT_PYTHON
from skill_replay_sandbox.limits import Limits


@dataclass(frozen=True)
class Trust:
    tasks: tuple[Path, ...] = ()
    python: Path = DEFAULT_PYTHON
    limits: Limits = field(default_factory=Limits)
    cases: Path | None = None
    """Where a skill's cases are; by default, the current checkout."""
