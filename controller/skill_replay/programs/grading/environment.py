"""Gives a task's programs the packages that its folder names. It is imported only for a task that needs any."""

from dataclasses import dataclass, replace
from pathlib import Path

from skill_replay.core.environments.cache import provide
from skill_replay.core.environments.model import Package, Requirements
from skill_replay.core.errors import ReplayError
from skill_replay.core.files import MIB, read_text
from skill_replay.programs.grading.task import Task
from skill_replay_sandbox.host import Host


@dataclass(frozen=True)
class Equipped:
    host: Host
    packages: tuple[Package, ...]


# Failures are kept too, or a thousand tasks that share one file would each wait for the same installer.
_known: dict[tuple[Requirements, Path], Equipped | ReplayError] = {}


def equipped(host: Host, task: Task) -> Equipped:
    """`host` with the task's environment, which is built on first use."""
    python, node = (
        read_text(path, 16 * MIB, f"the {path.name} of {task.entry.name}") if path else ""
        for path in (task.needs.python, task.needs.node)
    )
    requirements = Requirements(python, node, task.needs.programs)
    key = requirements, host.interpreter.standard_library
    if key not in _known:
        try:
            environment = provide(requirements, host.interpreter)
            _known[key] = Equipped(host.with_packages(environment.folder), environment.packages)
        except ReplayError as error:
            _known[key] = error
    if isinstance(found := _known[key], ReplayError):
        raise ReplayError(found.code, f"The task {task.entry.name} has an environment. {found.message}")
    mounted = found.host
    if (
        mounted.packages
    ):  # Only the mounts are taken from the host that was kept. The limits are the caller's.
        host = replace(host, interpreter=mounted.interpreter, root=None, packages=mounted.packages)
    return Equipped(host, found.packages)
