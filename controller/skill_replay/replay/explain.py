"""Reruns one check on both arms, for a person at their own terminal. What it prints is untrusted text."""

import ast
import difflib
import textwrap
from dataclasses import dataclass
from pathlib import Path

from skill_replay.core import strict_json
from skill_replay.core.errors import ReplayError
from skill_replay.core.text import counted, printable
from skill_replay.evidence import ingress
from skill_replay.evidence.trust import Trust
from skill_replay.programs.bundle import Bundle, from_document
from skill_replay.programs.grading.catalogue import Catalogue
from skill_replay.programs.grading.checks import Outcome, open_program, run_check
from skill_replay.programs.grading.grader_code import describe
from skill_replay.programs.grading.meeting import Call
from skill_replay.programs.grading.qualification import require_isolation
from skill_replay.programs.grading.task import Check, Task
from skill_replay.programs.replaying import trusted_task
from skill_replay.replay import formats
from skill_replay_sandbox.host import Host
from skill_replay_sandbox.outcomes import Answer
from skill_replay_sandbox.probe import isolation

_LONGEST_VALUE = 2000


@dataclass(frozen=True)
class _Arm:
    name: str
    outcome: Outcome
    calls: list[Call]


def explain(path: Path, check_name: str, trust: Trust) -> str:
    document = strict_json.parse(ingress.fetch(ingress.Origin(file=path), None)[0], "the bundle")
    if formats.of_receipt(document) != formats.PROGRAM_RECEIPT:
        raise ReplayError(
            "not_programs",
            "That is the bundle of a skill run, and explain reruns two programs. `skill-replay run --bundle FILE "
            "--output DIR` names each failing check. The calls and final answers are under `attempts` in the "
            "bundle, and the author's report.html shows them side by side.",
        )
    bundle = from_document(document)
    task = trusted_task(bundle, Catalogue(trust.tasks))
    check = _find_check(task, check_name)
    host = Host.find(trust.python)
    require_isolation(isolation(host))
    return _rerun(host, task, check, bundle)


def _find_check(task: Task, name: str) -> Check:
    spellings = {spelling.casefold(): c for n, c in task.checks.items() for spelling in (f"check_{n}", n)}
    if check := task.checks.get(name) or spellings.get(name.casefold()):
        return check
    raise ReplayError(
        "unknown_check", f"{task.entry.name} has no such check. It has: {', '.join(task.checks)}."
    )


def _rerun(host: Host, task: Task, check: Check, bundle: Bundle) -> str:
    arms = []
    for name, source in bundle.sources.items():
        calls: list[Call] = []
        with open_program(host, task, source) as program:
            arms.append(_Arm(name, run_check(task, check, program, bundle.source_digests, calls), calls))

    lines = [f"{check.name} ({task.entry.file}, line {check.line}). {check.advice}".strip(), ""]
    lines += [f"{arm.name}: {_verdict(arm)}" for arm in arms]
    # The call at which each failing arm stopped; where both passed, the last one.
    failing = [arm for arm in arms if arm.outcome.failure and arm.calls]
    for position, arm in sorted({len(a.calls): a for a in failing or arms if a.calls}.items()):
        lines += ["", *_call(task, position, arm, arms)]
    return printable("\n".join([*lines, "", *_diff(bundle)]))


def _verdict(arm: _Arm) -> str:
    failure = arm.outcome.failure
    if not failure:
        return f"passed, after {counted(len(arm.calls), 'call')}"
    if arm.outcome.loaded:
        return f"FAILED ({failure.kind}) at call {len(arm.calls)}"
    return f"FAILED ({failure.kind}) while loading\n{_indented(failure.detail)}"


def _call(task: Task, position: int, subject: _Arm, arms: list[_Arm]) -> list[str]:
    call = subject.calls[position - 1]
    given = [
        *map(_value, call.arguments),
        *(f"{name}={_value(value)}" for name, value in call.keywords.items()),
    ]
    lines = [f"Input, call {position}:", f"    {call.callee}({', '.join(given)})"]
    if line := subject.outcome.line:
        lines += [f"Assertion, line {line}:", _indented(_statement(task, line))]
    if error := subject.outcome.error:
        lines.append(_indented(describe(error)[:_LONGEST_VALUE]))
    for arm in arms:
        theirs = arm.calls[position - 1] if position <= len(arm.calls) else None
        if not theirs or _value((theirs.arguments, theirs.keywords)) != _value(
            (call.arguments, call.keywords)
        ):
            lines.append(f"The {arm.name} did not get as far as this input.")
        elif isinstance(theirs.outcome, Answer):
            lines += [f"The {arm.name} answered:", _indented(_value(theirs.outcome.value))]
        else:
            lines += [
                f"The {arm.name} gave no answer ({theirs.outcome.kind}):",
                _indented(theirs.outcome.detail),
            ]
    return lines


def _statement(task: Task, line: int) -> str:
    """The innermost statement of the grader that covers `line`."""
    nodes = (node for node in ast.walk(ast.parse(task.entry.grader)) if isinstance(node, ast.stmt))
    covering = [node for node in nodes if node.lineno <= line <= (node.end_lineno or node.lineno)]
    return ast.unparse(covering[-1])[:_LONGEST_VALUE]


def _value(value: object) -> str:
    try:
        text = repr(value)
    except ValueError:
        return "(a value with an integer too long to print)"
    half = _LONGEST_VALUE // 2
    return text if len(text) <= _LONGEST_VALUE else f"{text[:half]} … {text[-half:]}"


def _indented(text: str) -> str:
    return textwrap.indent(text.rstrip()[-2 * _LONGEST_VALUE :], "    ")


def _diff(bundle: Bundle) -> list[str]:
    before, after = (
        [line.decode().removeprefix("\ufeff") for line in source.splitlines()]
        for source in bundle.sources.values()
    )
    return list(difflib.unified_diff(before, after, "baseline", "candidate", lineterm="")) or [
        "The two sources have the same lines."
    ]
