"""The `workspace` interface: a check runs shell commands beside the program's file, in any language."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib import resources
from pathlib import Path, PurePosixPath
from typing import NoReturn

from skill_replay.programs.grading.meeting import Call, Meeting
from skill_replay.programs.grading.qualification import require_isolation
from skill_replay.programs.grading.task import Task
from skill_replay_sandbox import packages, seccomp
from skill_replay_sandbox.host import ZONES, Host
from skill_replay_sandbox.outcomes import Answer, Failure, Kind
from skill_replay_sandbox.program import Program
from skill_replay_sandbox.workspace import probe
from skill_replay_sandbox.workspace.limits import WorkspaceLimits
from skill_replay_sandbox.workspace.profile import RUNTIME, WorkspaceHost
from skill_replay_sandbox.workspace.session import Failed, Workspace, open_workspace
from skill_replay_sandbox.workspace.syscalls import WORKSPACE
from skill_replay_sandbox.workspace.tree import Entry

_STDIN, _STDOUT, _STDERR = (f"{RUNTIME}/{name}" for name in ("stdin", "stdout", "stderr"))
_FINISHED = f"{RUNTIME}/tests-finished"  # As `witness` names it.
_WITNESS_HOME = f"{RUNTIME}/witness"

_RUNNER_COMMAND = re.compile(
    r"-m\s*(?:unittest|pytest)\b|(?:^|[;&|(\n])\s*(?:\w+=\S*\s+|env |exec |timeout \S+ )*(?:\S*/)?py\.?test(?![\w.])"
)
_RUNNER_FILE = re.compile(
    r"(?:unittest|pytest)\.main\(|TextTestRunner|TestLoader|\bclass \w+\([\w.]*TestCase\b"
)
_KINDS = {
    "cpu_seconds": Kind.TIME_LIMIT,
    "wall_seconds": Kind.TIME_LIMIT,
    "memory_bytes": Kind.MEMORY_LIMIT,
    "files": Kind.MEMORY_LIMIT,
}
_probed: set[tuple[str, str, Path | None, Path]] = set()


@contextmanager
def meet(task: Task, program: Program, meeting: Meeting) -> Iterator[object]:
    host = _workspace_host(program.host, task.entry.path.parent.parent)
    with open_workspace(host, {task.settings.program_file: Entry("executable", program.source)}) as workspace:
        workspace.deadline = time.monotonic() + host.limits.wall_seconds  # Starting it was our own time.
        shell = Shell(host, workspace, program.host, meeting)
        yield shell
        # A check that brings files and reads nothing but a status has left the comparing to those files.
        meeting.swayable |= bool(shell.given) and not shell.output_read


def _workspace_host(host: Host, tasks: Path) -> WorkspaceHost:
    """The workspace with a task's limits. Before its first use in this process, it is shown to isolate."""
    usual = WorkspaceHost(host.bubblewrap, host.interpreter, WorkspaceLimits(), seccomp.compiled(WORKSPACE))
    usual = replace(usual.with_packages(host.packages), more_variables={"PYTHONTZPATH": ZONES})
    if (setting := (host.bubblewrap, host.interpreter.version, host.packages, tasks)) not in _probed:
        require_isolation(probe.isolation(usual, [tasks]))
        _probed.add(setting)
    limits = WorkspaceLimits(
        cpu_seconds=host.limits.cpu_seconds,
        wall_seconds=host.limits.wall_seconds,
        memory_bytes=host.limits.memory_bytes,
        folder_bytes=host.limits.scratch_bytes,
    )
    return replace(usual, limits=limits)


@dataclass(frozen=True)
class Output:
    status: int
    stdout: str
    stderr: str


class Finished:
    """What a command left. It notes whether the check reads the output."""

    def __init__(self, shell: "Shell", output: Output) -> None:
        self._shell, self._output, self.status = shell, output, output.status

    @property
    def stdout(self) -> str:
        self._shell.output_read = True
        return self._output.stdout

    @property
    def stderr(self) -> str:
        return self._output.stderr

    def __bool__(self) -> NoReturn:
        raise TypeError("a command's result has no truth value. Compare its status or its output")

    def __repr__(self) -> str:
        return repr(self._output)


class Shell:
    """Runs one check's commands, in one workspace."""

    def __init__(self, host: WorkspaceHost, workspace: Workspace, graded: Host, meeting: Meeting) -> None:
        self._host, self._workspace, self._meeting = host, workspace, meeting
        self._answer_bytes, self._bytes_left = graded.limits.answer_bytes, graded.limits.check_answer_bytes
        self.given: dict[str, bytes] = {}
        self.output_read = False

    def __call__(
        self, command: str, stdin: str | bytes = "", files: Mapping[str, str | bytes] | None = None
    ) -> Finished:
        self._meeting.calls += 1
        contents = {name: _as_bytes(data) for name, data in (files or {}).items()}
        self.given |= contents
        outcome = self._run(command, {**contents, _STDIN: _as_bytes(stdin)})
        shown = outcome if isinstance(outcome, Failure) else Answer(outcome)
        keywords: dict[str, object] = {"stdin": stdin} if stdin else {}
        self._meeting.note(Call("shell", (command,), keywords, shown))
        return self._meeting.fail(outcome) if isinstance(outcome, Failure) else Finished(self, outcome)

    def _run(self, command: str, files: dict[str, bytes]) -> Output | Failure:
        start = f"exec <{_STDIN} >{_STDOUT} 2>{_STDERR}"
        if testing := self._runs_tests(command):
            self._meeting.swayable = True
            files |= self._witness()
            start += f"; export PYTHONUSERBASE={_WITNESS_HOME}"
        for path, data in files.items():
            if failed := self._workspace.put(path, Entry("executable", data)):
                return self._lost(failed)
        ran = self._workspace.run(f"{start}; {command}", 2000)
        if isinstance(ran, Failed):
            return self._lost(ran)
        if ran.status is None:
            kind = _KINDS.get(ran.limit or "", Kind.BAD_ANSWER)
            return Failure(kind, f"It passed the limit on {ran.limit}.", stalled=ran.limit == "wall_seconds")
        streams = []
        for path in (_STDOUT, _STDERR):
            written = self._workspace.read(path, self._answer_bytes + 1, remove=True)
            if isinstance(written, Failed):
                # The shell refuses a first line with a syntax error before it redirects anything.
                return self._lost(Failed(ran.head.decode(errors="replace") or written.reason))
            self._bytes_left -= len(written)
            if len(written) > self._answer_bytes or self._bytes_left < 0:
                return Failure(Kind.BAD_ANSWER, "Its output is too large.")
            streams.append(written.decode(errors="replace"))
        unfinished = testing and isinstance(self._workspace.read(_FINISHED, 1, remove=True), Failed)
        if unfinished and ran.status == 0:
            detail = (
                "The command ended with status 0, but unittest or pytest did not run any test to its end."
            )
            return Failure(Kind.WRONG_ANSWER, f"{streams[1][-2000:]}\n{detail}")
        return Output(ran.status, *streams)

    def _runs_tests(self, command: str) -> bool:
        """Whether the command starts unittest or pytest, by itself or through a file that the check gave."""
        for name, data in self.given.items():
            stem = re.escape(PurePosixPath(name).stem)
            if re.search(
                rf"(?:\bpython[\d.]* [^;&|\n]*|\b(?:ba)?sh \S*|(?:^|[;&|] *)\./\S*)\b{stem}\b", command
            ):
                text = data.decode(errors="replace")
                if _RUNNER_FILE.search(text) or _RUNNER_COMMAND.search(text):
                    return True
        return bool(_RUNNER_COMMAND.search(command))

    def _witness(self) -> dict[str, bytes]:
        """A folder of the user's own packages, which Python reads at start. It leads on to the environment's."""
        site = packages.site(self._host.interpreter)
        source = resources.files("skill_replay_sandbox.workspace").joinpath("witness.py").read_bytes()
        onward = f"import site; site.addsitedir('{packages.PLACE}/{site}')\n".encode()
        return {
            f"{_WITNESS_HOME}/{site}/usercustomize.py": source,
            f"{_WITNESS_HOME}/{site}/onward.pth": onward,
        }

    def _lost(self, failed: Failed) -> Failure:
        if time.monotonic() >= self._workspace.deadline:
            detail = f"The check's commands took more than {self._host.limits.wall_seconds:g} s."
            return Failure(Kind.TIME_LIMIT, detail, stalled=True)
        return Failure(Kind.CRASHED, failed.reason)


def _as_bytes(data: str | bytes) -> bytes:
    return data if isinstance(data, bytes) else data.encode()
