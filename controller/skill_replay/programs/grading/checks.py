"""Runs one check against one program. The grader stays outside, and sees the program through its interface."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

from skill_replay.programs.grading import function
from skill_replay.programs.grading.draw import Draw
from skill_replay.programs.grading.grader_code import (
    GRADER_ERRORS,
    BrokenGraderError,
    line_of,
    raised,
    running_grader,
)
from skill_replay.programs.grading.meeting import Call, Meeting, ProgramFailed
from skill_replay.programs.grading.task import Check, Task
from skill_replay_sandbox.host import Host
from skill_replay_sandbox.outcomes import Failure, Kind
from skill_replay_sandbox.program import Lane, Program
from skill_replay_sandbox.wire import decoding_seconds


@dataclass(frozen=True)
class Outcome:
    failure: Failure | None
    loaded: bool = True
    line: int | None = None  # Where in the grader the check stopped.
    error: BaseException | None = None  # What the grader raised there, on seeing a wrong answer.
    swayable: bool = False

    @property
    def kind(self) -> Kind | None:
        return self.failure.kind if self.failure else None


def host_for(host: Host, task: Task) -> tuple[Host, tuple[str, ...]]:
    """`host` with the task's environment and limits, and the name and version of each package that it then has."""
    packages: tuple[str, ...] = ()
    if task.needs:
        from skill_replay.programs.grading.environment import equipped

        host, packages = equipped(host, task)
    if task.settings.limits:
        host = replace(host, limits=replace(host.limits, **task.settings.limits))
    return host, packages


def open_program(host: Host, task: Task, source: bytes, lane: Lane | None = None) -> Program:
    """Nothing starts before its first check."""
    return Program(host_for(host, task)[0], source, task.entry_point, lane)


def run_check(
    task: Task, check: Check, program: Program, sources: tuple[str, ...], trace: list[Call] | None = None
) -> Outcome:
    """`sources` are the digests that seed the draws: both arms', or none for a control."""
    seed = (task.entry.grader_sha256, *sources, check.name)
    meeting = Meeting(trace)
    # Decoding counts as the grader's time, so a task that allows more values gives its grader more.
    more_seconds = decoding_seconds(program.host.limits.check_answer_values) - decoding_seconds(0)
    with _meet(task, program, meeting) as first:
        if meeting.failure:
            return Outcome(meeting.failure, loaded=False)
        returned: object = None
        error: BaseException | None = None
        try:
            with running_grader(Draw(*seed, "random").integer(0, 2**64 - 1), more_seconds):
                returned = check.function(first, Draw(*seed)) if check.takes_draw else check.function(first)
        except ProgramFailed as unwound:
            error = unwound
        except GRADER_ERRORS as raised_there:
            error = raised_there

    line = (error and line_of(error, task.entry)) or check.line
    if meeting.failure:
        return Outcome(meeting.failure, line=line)
    if reason := _grader_fault(task, meeting, returned, error):
        raise BrokenGraderError(task.entry, line, f"check_{check.name} {reason}", error)
    if error:
        return Outcome(Failure(_kind_of_wrong(task, program)), line=line, error=error.with_traceback(None))
    return Outcome(None, swayable=meeting.swayable)


def _kind_of_wrong(task: Task, program: Program) -> Kind:
    """In a workspace only the grader's commands load the program, so its syntax error looks like a wrong answer."""
    if task.settings.interface == "workspace" and task.settings.program_file.endswith(".py"):
        from skill_replay.programs.syntax import compiles

        return Kind.WRONG_ANSWER if compiles(program.source) else Kind.DID_NOT_LOAD
    return Kind.WRONG_ANSWER


def _meet(task: Task, program: Program, meeting: Meeting) -> AbstractContextManager[object]:
    """Gives the check's first argument. An interface is imported only for a grader that uses it."""
    match task.settings.interface:
        case "function":
            return function.meet(task, program, meeting)
        case "objects":
            from skill_replay.programs.grading import objects

            return objects.meet(task, program, meeting)
        case "workspace":
            from skill_replay.programs.grading import workspace

            return workspace.meet(task, program, meeting)


def _grader_fault(task: Task, meeting: Meeting, returned: object, error: BaseException | None) -> str | None:
    """A fault that no answer could have caused. Any other error may be the result of a wrong answer."""
    if meeting.misuse:
        return meeting.misuse
    if error and (not meeting.calls or type(error) is NameError or isinstance(error, ImportError)):
        return raised(error, task.entry)
    if not meeting.calls:
        return "never calls the program, so it would pass anything"
    if returned is not None:
        return "returns a value, which nothing reads. Use assert"
    return None
