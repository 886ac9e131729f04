"""Grades a finished attempt by a case's `checks`, with no model. Only a `command` enters a sandbox."""

import json
import marshal
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence

from skill_replay.core.errors import ReplayError
from skill_replay.core.files import MIB
from skill_replay.core.text import one_line
from skill_replay.skills.attempts.bench import as_entries, shell_answer
from skill_replay.skills.attempts.records import Call, CheckResult
from skill_replay.skills.cases.checks import (
    Check,
    Command,
    FileMatches,
    OutputMatches,
    ToolCalled,
    ToolNotCalled,
)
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
    for number, check in enumerate(checks, 1):
        try:
            fault = _fault(host, check, calls, answer, tree)
        except _TooSlow:
            fault = f"The pattern took more than {PATTERN_SECONDS} s of CPU time, or too much memory."
        yield CheckResult(check_name(number, check), not fault, fault, isinstance(check, Command))


def check_name(number: int, check: Check) -> str:
    """Such as `2. file_matches draft.md /^# /`."""
    given = {key: value for key, value in vars(check).items() if isinstance(value, str)}
    words = (f"/{value}/" if key == "pattern" else value for key, value in given.items())
    return one_line(" ".join([f"{number}.", check.type, *words]), 160)


def _fault(host: WorkspaceHost, check: Check, calls: Sequence[Call], answer: str, tree: Tree) -> str:
    """Why the check fails, or "" if it passes."""
    match check:
        case FileMatches(path, pattern):
            if not (entry := tree.entries.get(path)) or not entry.is_file:
                return "There is no such file."
            return "" if _search(pattern, [entry.data]) else "The file does not match."
        case OutputMatches(pattern):
            return "" if _search(pattern, [answer]) else "The final answer does not match."
        case ToolCalled(tool, pattern):
            if not (uses := list(_uses(tool, [call for call in calls if call.arguments is not None]))):
                return "The tool was not called."
            return "" if _search(pattern, uses) else "No call's arguments match."
        case ToolNotCalled(tool, pattern):
            return "The tool was called." if _search(pattern, list(_uses(tool, calls))) else ""
        case Command():
            return _command_fault(host, check, tree)


def _uses(tool: str, calls: Sequence[Call]) -> Iterator[str]:
    """The arguments of each attempt, whatever its mode. An intercepted program, such as `gh`, is a tool too."""
    for call in calls:
        if call.goes_by(tool):
            yield json.dumps(call.arguments, ensure_ascii=False)
        yield from (f"{each.command}\n{each.input}" for each in call.intercepted if each.argv[0] == tool)


def _search(pattern: str | None, texts: list[str] | list[bytes]) -> bool:
    if not (pattern and texts):
        return bool(texts)
    searched = subprocess.run(
        [sys.executable, "-I", "-S", "-c", _SEARCH],
        input=marshal.dumps((PATTERN_SECONDS, PATTERN_BYTES, pattern, texts)),
        capture_output=True,
        start_new_session=True,  # Ctrl-C must not become a check's result.
    )
    if searched.returncode == -signal.SIGPROF:
        raise _TooSlow
    if searched.returncode:
        raise ReplayError(
            "check_failed", "A pattern could not be matched. Check that the host has free memory."
        )
    return searched.stdout.strip() == b"True"


def _command_fault(host: WorkspaceHost, check: Command, tree: Tree) -> str:
    # The agent's files go in after the start, so that nothing about them can be the sandbox's failure.
    with open_workspace(host, {}) as workspace:
        for path, entry in sorted(tree.overlaid(as_entries(check.files)).items()):
            if failure := workspace.put(path, entry):
                return f"The final workspace cannot be restored: {failure.reason}."
        answer = shell_answer(workspace.run(check.run, 500), host.limits)
    return answer.text if answer.failed else ""
