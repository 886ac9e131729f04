"""Grades a finished attempt by a case's `checks`, with no model. Only a `command` enters a sandbox."""

import json
import marshal
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from skill_replay.core.errors import ReplayError
from skill_replay.core.files import MIB
from skill_replay.core.text import one_line
from skill_replay.skills.attempts.bench import as_entries, shell_answer
from skill_replay.skills.attempts.records import Call, CheckResult
from skill_replay.skills.cases.checks import Check, Command, check_json
from skill_replay_sandbox.workspace.profile import WorkspaceHost
from skill_replay_sandbox.workspace.session import open_workspace
from skill_replay_sandbox.workspace.tree import Tree

PATTERN_SECONDS = 5
PATTERN_BYTES = 1024 * MIB

# An agent's text can make a pattern backtrack for ever, and only a process can be stopped.
# A file is decoded there too, since as text it may take four times its size.
_SEARCH = r"""
import marshal, re, resource, signal, sys
seconds, memory, pattern, texts = marshal.loads(sys.stdin.buffer.read())
signal.setitimer(signal.ITIMER_PROF, seconds)
if (ceiling := resource.getrlimit(resource.RLIMIT_DATA)[1]) < 0 or ceiling > memory:
    resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
def read(data):
    return re.sub(r"\r\n?", r"\n", data.decode("utf-8-sig", "replace")) if type(data) is bytes else data
try:
    print(any(re.search(pattern, read(text), re.MULTILINE) for text in texts))
except MemoryError:
    signal.raise_signal(signal.SIGPROF)
"""


class _TooSlow(Exception):
    pass


def grade_checks(
    host: WorkspaceHost, checks: Sequence[Check], calls: Sequence[Call], answer: str, tree: Tree
) -> Iterator[CheckResult]:
    """One result for each check, in order. Raises only where a fresh sandbox cannot be had."""
    finished = _Finished(host, calls, answer, tree)
    for number, check in enumerate(checks, 1):
        try:
            fault = check.fault(finished)
        except _TooSlow:
            fault = f"The pattern took more than {PATTERN_SECONDS} s of CPU time, or too much memory."
        yield CheckResult(check_name(number, check), not fault, fault, isinstance(check, Command))


def check_name(number: int, check: Check) -> str:
    """Such as `2. file_matches draft.md /^# /`."""
    words = (f"/{value}/" if key == "pattern" else value for key, value in check_json(check).items())
    return one_line(" ".join([f"{number}.", *words]), 160)


@dataclass(frozen=True)
class _Finished:
    """Answers the checks' questions, which `cases.checks.Finished` describes."""

    host: WorkspaceHost
    calls: Sequence[Call]
    answer: str
    tree: Tree

    def file(self, path: str) -> bytes | None:
        return entry.data if (entry := self.tree.entries.get(path)) and entry.is_file else None

    def uses(self, tool: str, *, malformed: bool) -> list[str]:
        """A call counts even if it was blocked. An intercepted program, such as `gh`, is a tool too."""
        found = []
        for call in self.calls:
            if call.goes_by(tool) and (malformed or call.arguments is not None):
                found.append(json.dumps(call.arguments, ensure_ascii=False))
            found += [f"{each.command}\n{each.input}" for each in call.intercepted if each.argv[0] == tool]
        return found

    def search(self, pattern: str | None, texts: Sequence[str | bytes]) -> bool:
        if not (pattern and texts):
            return bool(texts)
        searched = subprocess.run(
            [sys.executable, "-I", "-S", "-c", _SEARCH],
            input=marshal.dumps((PATTERN_SECONDS, PATTERN_BYTES, pattern, list(texts))),
            capture_output=True,
            start_new_session=True,  # Ctrl-C must not become a check's result.
        )
        if searched.returncode == -signal.SIGPROF:
            raise _TooSlow
        if searched.returncode:
            message = "A pattern could not be matched. Check that the host has free memory."
            raise ReplayError("check_failed", message)
        return searched.stdout.strip() == b"True"

    def run(self, command: str, trusted: Mapping[str, bytes]) -> str:
        # The agent's files go in after the start, so that a bad one fails the check and not the sandbox.
        with open_workspace(self.host, {}) as workspace:
            for path, entry in sorted(self.tree.overlaid(as_entries(trusted)).items()):
                if failure := workspace.put(path, entry):
                    return f"The final workspace cannot be restored: {failure.reason}."
            answer = shell_answer(workspace.run(command, 500), self.host.limits)
        return answer.text if answer.failed else ""
