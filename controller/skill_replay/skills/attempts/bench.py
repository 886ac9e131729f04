"""Performs one attempt's tool calls. A live agent and a replay of recorded calls take the same path.

with open_bench(host, case, skills, tools, toolbox.answer) as bench:
    call = bench.perform("write_file", {"path": "a.md", "content": "# A"})
    tree = bench.tree()
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from skill_replay.core.digests import sha256
from skill_replay.core.files import MIB
from skill_replay.skills.attempts.records import Artifact, Call
from skill_replay.skills.cases.model import Case
from skill_replay.skills.source.documents import Skill, decode
from skill_replay.skills.tools import policy, shell, shims
from skill_replay.skills.tools.catalogue import Tool
from skill_replay.skills.tools.decision import Answer, Arguments
from skill_replay.skills.tools.shims import Intercepted
from skill_replay.skills.tools.surrogate import stand_in
from skill_replay_sandbox.workspace.limits import WorkspaceLimits
from skill_replay_sandbox.workspace.profile import PROGRAMS, PYTHON, ROOT, RUNTIME, SKILLS, WorkspaceHost
from skill_replay_sandbox.workspace.session import Failed, Ran, Workspace, open_workspace
from skill_replay_sandbox.workspace.tree import Entry, Tree

Outside = Callable[[Tool, Arguments], Answer]
"""Answers a read that the policy executes outside the workspace: `Toolbox.answer`, or a recording."""

MAX_RESULT = 32_000  # Of what the agent is told after one call: bytes from the workspace, else characters.
MAX_EXCERPT = 8_000
MAX_EXCERPTS = 50

_LOG = f"{RUNTIME}/intercepted"


@dataclass(frozen=True)
class Bench:
    _workspace: Workspace
    _limits: WorkspaceLimits
    _tools: Mapping[str, Tool]
    _outside: Outside

    @property
    def lost(self) -> bool:
        return self._workspace.lost is not None

    def perform(self, name: str, arguments: Arguments | None, said: str = "") -> Call:
        tool = self._tools.get(name)
        decision = policy.classify(tool, arguments)
        commands: tuple[Intercepted, ...] = ()
        if tool is None or arguments is None:
            answer = stand_in(tool, arguments, decision)
        elif decision.in_workspace and name == "shell":
            answer = shell_answer(self._workspace.run(arguments["command"], MAX_RESULT // 2), self._limits)
            log = self._workspace.read(_LOG, shims.MAX_LOG_BYTES, remove=True)
            commands = () if isinstance(log, Failed) else shims.intercepted(log)
            decision = policy.with_intercepted(decision, commands)
        elif decision.in_workspace:
            answer = self._file_call(name, arguments)
        elif decision.mode == "executed":
            answer = _shortened(self._outside(tool, arguments))
        else:
            answer = stand_in(tool, arguments, decision)
            if name == "shell" and decision.mode == "surrogate":
                commands = tuple(Intercepted(tuple(a)) for a in shell.command_lines(arguments["command"]))
        return Call(
            name,
            arguments,
            **vars(decision),
            result=answer.text,
            failed=answer.failed,
            intercepted=commands,
            said=said,
        )

    def tree(self) -> Tree:
        return self._workspace.tree()

    def _file_call(self, name: str, arguments: Arguments) -> Answer:
        path = arguments.get("path", ".") or "."
        if name == "write_file":
            data = arguments["content"].encode(errors="replace")
            outcome = self._workspace.put(path, Entry("file", data)) or f"Wrote {len(data):,} bytes.".encode()
        else:
            look = self._workspace.read if name == "read_file" else self._workspace.names
            outcome = look(path, MAX_RESULT + 1)
        if isinstance(outcome, Failed):
            return Answer(f"{outcome.reason}. The workspace is {ROOT}; relative paths start there.", True)
        if b"\0" in outcome:
            return Answer("It is not a text file. Use the shell to inspect it.", True)
        note = f"\n[Cut after {MAX_RESULT:,} bytes. Use the shell for the rest.]" * (
            len(outcome) > MAX_RESULT
        )
        return Answer(outcome[:MAX_RESULT].decode(errors="replace") + note or "[Empty.]")


def shell_answer(ran: Ran | Failed, limits: WorkspaceLimits) -> Answer:
    if isinstance(ran, Failed):
        return Answer(f"{ran.reason}.", True)
    gap = f"\n[{ran.skipped:,} bytes are left out.]\n" if ran.skipped > 0 else ""
    output = (ran.head + gap.encode() + ran.tail).decode(errors="replace")
    if ran.status == 0:
        return Answer(output or "[No output.]")
    stopped = {
        "cpu_seconds": f"{limits.cpu_seconds:g} s of CPU time",
        "wall_seconds": f"{limits.wall_seconds:g} s",
        "memory_bytes": f"{limits.memory_bytes // MIB:,} MiB of memory",
        "output_bytes": f"{limits.output_bytes // MIB:,} MiB of output",
    }.get(ran.limit or "", "the workspace")
    ending = f"Stopped at the limit of {stopped}" if ran.limit else f"Exit status {ran.status}"
    return Answer(f"{output.rstrip()}\n[{ending}.]".lstrip("\n"), True)


def _shortened(answer: Answer) -> Answer:
    if len(answer.text) <= MAX_RESULT:
        return answer
    return Answer(f"{answer.text[:MAX_RESULT]}\n[Cut after {MAX_RESULT:,} characters.]", answer.failed)


@contextmanager
def open_bench(
    host: WorkspaceHost, case: Case, skills: Sequence[Skill], tools: Mapping[str, Tool], outside: Outside
) -> Iterator[Bench]:
    """A fresh workspace with the case's inputs, this arm's skills and the shims: no check and no other skill."""
    files = as_entries(case.files)
    for folder, skill in skill_folders(skills).items():
        files |= {f"{folder}/{path}": e for path, e in as_entries(skill.files, skill.executable).items()}
    for name, data in shims.shim_files(PROGRAMS, PYTHON, _LOG).items():
        files[f"{PROGRAMS}/{name}"] = Entry("executable", data)
    with open_workspace(host, files) as workspace:
        yield Bench(workspace, host.limits, tools, outside)


def as_entries(files: Mapping[str, bytes], executable: frozenset[str] = frozenset()) -> dict[str, Entry]:
    """A script can be run even where the checkout lost its mode."""
    return {
        path: Entry("executable" if path in executable or data.startswith(b"#!") else "file", data)
        for path, data in files.items()
    }


def skill_folders(skills: Sequence[Skill]) -> dict[str, Skill]:
    """By their place in the sandbox, which says nothing of the arm."""
    folders: dict[str, Skill] = {}
    for skill in skills:
        folder = f"{SKILLS}/{re.sub('[^A-Za-z0-9_-]+', '-', skill.name).strip('-')[:64] or 'skill'}"
        folders[f"{folder}.{len(folders)}" if folder in folders else folder] = skill
    return folders


def artifacts(case: Case, tree: Tree, excerpts: int = MAX_EXCERPTS) -> tuple[Artifact, ...]:
    """How the final workspace differs from the starting one. git's own files are no product."""
    final = {p: e for p, e in tree.entries.items() if e.kind != "folder" and ".git" not in p.split("/")}
    found: list[Artifact] = []
    for path, entry in final.items():
        if not (entry.is_file and case.files.get(path) == entry.data):
            text = decode(entry.data) if len(found) < excerpts else None
            excerpt, cut = text and text[:MAX_EXCERPT], len(text or "") > MAX_EXCERPT
            change: Literal["added", "modified"] = "modified" if path in case.files else "added"
            found.append(
                Artifact(path, change, entry.kind, len(entry.data), sha256(entry.data), excerpt, cut)
            )
    gone = sorted(case.files.keys() - final.keys())
    return (*found, *(Artifact(path, "deleted", "file", 0, None, None, False) for path in gone))
