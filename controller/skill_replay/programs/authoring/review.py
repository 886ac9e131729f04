"""Describes and qualifies tasks for their author, at their own terminal."""

import re
import reprlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from skill_replay.core.errors import ReplayError
from skill_replay.core.text import counted, one_line
from skill_replay.evidence.trust import Trust
from skill_replay.programs import workers
from skill_replay.programs.grading.catalogue import Entry
from skill_replay.programs.grading.checks import open_program, run_check
from skill_replay.programs.grading.grader_code import BrokenGraderError
from skill_replay.programs.grading.meeting import Call
from skill_replay.programs.grading.qualification import qualify, require_isolation
from skill_replay.programs.grading.task import Check, Task, load
from skill_replay_sandbox.host import Host
from skill_replay_sandbox.outcomes import Answer
from skill_replay_sandbox.probe import isolation
from skill_replay_sandbox.program import Lane
from skill_replay_sandbox.staging import staged


@dataclass(frozen=True)
class Verdict:
    qualified: bool
    lines: list[str]


def qualify_all(entries: list[Entry], trust: Trust) -> Iterator[Verdict]:
    """Qualifies tasks on all cores, and gives their verdicts in the order of `entries`."""
    with staged(Host.find(trust.python, trust.limits)) as host:
        require_isolation(isolation(host))
        finished: dict[int, Verdict] = {}
        work, turn = partial(_qualify, host, entries, Lane()), 0
        for index, result in workers.spread(work, range(len(entries)), workers.enough()):
            finished[index] = _failed(entries[index], result) if isinstance(result, ReplayError) else result
            while turn in finished:
                yield finished.pop(turn)
                turn += 1


def _failed(entry: Entry, error: ReplayError) -> Verdict:
    detail = (
        [f"  {one_line(error.detail, 400)}"] if isinstance(error, BrokenGraderError) and error.detail else []
    )
    return Verdict(False, [f"{entry.name}: ERROR", f"  {error.message}", *detail])


def _qualify(host: Host, entries: list[Entry], lane: Lane, index: int) -> Verdict:
    try:
        task = load(entries[index])
        result = qualify(host, task, lane)
    except ReplayError as error:
        return _failed(entries[index], error)
    size = f"{counted(len(task.checks), 'check')}, {counted(len(task.bad), 'bad control')}"
    lines = [f"{task.entry.name}: {'FAIL' if result.problems else 'PASS'} ({size})"]
    lines += [f"  {problem[0].upper()}{problem[1:]}." for problem in result.problems]
    if failed := [name for name, outcome in result.outcomes[task.good.name].items() if outcome.failure]:
        lines.append(f"  In {failed[0]}, {one_line(_last_act(host, task, task.checks[failed[0]]), 600)}")
    lines += [
        f"  No bad control fails {name}, so nothing shows that it can fail. Add one with `# fails: {name}`."
        for name in result.unchallenged
    ]
    if result.swayable:
        lines.append(f"  Swayable, since tests run beside the program: {', '.join(result.swayable)}.")
    return Verdict(not result.problems, lines)


def _last_act(host: Host, task: Task, check: Check) -> str:
    """What the good control did just before the check stopped."""
    trace: list[Call] = []
    with open_program(host, task, task.good.source) as program:
        outcome = run_check(task, check, program, (), trace)
    if not trace:
        return (
            f"the good control did not load: {_last_line(outcome.failure.detail if outcome.failure else '')}"
        )
    call, show = trace[-1], reprlib.Repr()
    show.maxstring = show.maxother = 120
    given = [*map(show.repr, call.arguments), *(f"{k}={show.repr(v)}" for k, v in call.keywords.items())]
    written = f"{call.callee}({', '.join(given)})"
    if isinstance(call.outcome, Answer):
        return f"{written} returned {show.repr(call.outcome.value)}{_message(outcome.error)}"
    return f"{written} failed: {_last_line(call.outcome.detail)}"


def _message(error: BaseException | None) -> str:
    """An assertion's message. Where that is a test runner's output, only its last error."""
    said = re.sub(r"[-=*]{20,}", "", str(error)) if isinstance(error, AssertionError) else ""
    return said and ". The assertion says: " + re.split(r"\n(?=[\w.]*(?:Error|Exception)\b)", said)[-1]


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]
