"""Grades one program on a task, and decides whose fault each failure is."""

from collections.abc import Iterable, Mapping

from skill_replay.core.errors import ReplayError
from skill_replay.evidence.receipt import Result
from skill_replay.programs.grading.checks import Outcome, open_program, run_check
from skill_replay.programs.grading.grader_code import BrokenGraderError
from skill_replay.programs.grading.task import Check, Task
from skill_replay_sandbox.host import Host
from skill_replay_sandbox.outcomes import Kind
from skill_replay_sandbox.program import Lane

STARVED = ReplayError(
    "host_starved",
    "A trusted control ran out of time, so this host is too busy to tell a slow program from a fast one. "
    "Try again when it is less loaded.",
)


def result(kinds: Mapping[str, Kind | None]) -> Result:
    """`kinds` has, for each check that ran, how it failed, or None."""
    return Result.of({name: kind and kind.value for name, kind in kinds.items()})


def grade(
    host: Host, task: Task, source: bytes, sources: tuple[str, ...], lane: Lane | None = None
) -> Result:
    """Runs every check on an untrusted program. `sources` are the digests that seed the draws.

    A `lane` must serve the programs of one arm alone.
    """
    kinds: dict[str, Kind | None] = {}
    ever_loaded = False
    with open_program(host, task, source, lane) as program:
        for check in task.checks.values():
            outcome = run_check(task, check, program, sources)
            _rule_out_our_faults(host, task, check, sources, outcome)
            kinds[check.name] = outcome.kind
            ever_loaded |= outcome.loaded
            if not ever_loaded and kinds[check.name] is Kind.TIME_LIMIT:
                return result(dict.fromkeys(task.checks, Kind.TIME_LIMIT) | kinds)
    return result(kinds)


def run_control(
    host: Host,
    task: Task,
    source: bytes,
    checks: Iterable[Check],
    sources: tuple[str, ...] = (),
    lane: Lane | None = None,
) -> dict[str, Outcome]:
    with open_program(host, task, source, lane) as program:
        return {check.name: run_check(task, check, program, sources) for check in checks}


def raise_if_grader_choked(task: Task, check: Check, good: Outcome) -> None:
    """The grader is broken if the good control's answers make it raise anything but AssertionError."""
    if good.error and not isinstance(good.error, AssertionError):
        reason = f"check_{check.name} raised {type(good.error).__name__} on the good control's answers"
        raise BrokenGraderError(task.entry, good.line or check.line, reason, good.error)


def _rule_out_our_faults(
    host: Host, task: Task, check: Check, sources: tuple[str, ...], arm: Outcome
) -> None:
    """Raises if the good control meets the same trouble. The program is dead by now, so it cannot sway that."""
    if arm.failure and arm.failure.stalled:
        if run_control(host, task, task.good.source, [check])[check.name].failure:
            raise STARVED
    elif arm.error and not isinstance(arm.error, AssertionError) and check.takes_draw:
        # Qualification saw other draws. These may be the ones that the grader cannot handle.
        good = run_control(host, task, task.good.source, [check], sources)[check.name]
        raise_if_grader_choked(task, check, good)
