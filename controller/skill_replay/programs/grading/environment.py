"""Gives a task's programs the packages that its folder names. It is imported only for a task that needs any."""

from dataclasses import replace
from pathlib import Path

from skill_replay.core.environments.cache import provide
from skill_replay.core.environments.model import Requirements
from skill_replay.core.errors import ReplayError
from skill_replay.core.files import MIB, read_text
from skill_replay.programs.grading.qualification import require_isolation
from skill_replay.programs.grading.task import Task
from skill_replay_sandbox.host import Host
from skill_replay_sandbox.probe import isolation

Equipped = tuple[Host, tuple[str, ...]]  # With each package's name and version.

# Failures are kept too, or a thousand tasks that share one file would each wait for the same installer.
_known: dict[tuple[Requirements, Path], Equipped | ReplayError] = {}


def equipped(host: Host, task: Task) -> Equipped:
    """`host` with the task's environment, which is built on first use."""
    python, node = (
        read_text(path, 16 * MIB, f"the {path.name} of {task.entry.name}") if path else ""
        for path in (task.needs.python, task.needs.node)
    )
    requirements = Requirements(python, node, task.needs.programs)
    if (key := (requirements, host.interpreter.standard_library)) not in _known:
        try:
            _known[key] = _equip(host, requirements)
        except ReplayError as error:
            _known[key] = error
    if isinstance(found := _known[key], ReplayError):
        raise ReplayError(found.code, f"{task.entry.name}: {found.message}")
    kept, packages = found
    if kept.packages:  # Only the mounts are taken from the host that was kept. The rest is the caller's.
        host = replace(host, interpreter=kept.interpreter, root=None, packages=kept.packages)
    return host, packages


def _equip(host: Host, requirements: Requirements) -> Equipped:
    environment = provide(requirements, host.interpreter)
    host = host.with_packages(environment.folder)
    require_isolation(isolation(host))
    return host, tuple(
        f"{each.name} {each.version}".strip() + " (not pinned)" * (each.kind != "program" and not each.pinned)
        for each in environment.packages
    )
