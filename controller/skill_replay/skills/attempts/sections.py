"""What a skill report adds to its conclusion."""

from collections import Counter
from collections.abc import Iterator

from skill_replay.core.text import one_line
from skill_replay.results.comparison import Case, Comparison, mean
from skill_replay.skills.attempts import needs
from skill_replay.skills.attempts.report_records import AttemptReport, Report
from skill_replay.views import packages
from skill_replay.views.review import Code, Line, Section, outside_writes

TO_ADD = "What the cases should add"

_WORST_FIRST = ("regressed", "varied", "ungraded", "improved", "unchanged")
_PENALIZED = {
    "missing_arguments": "lacked a required argument",
    "duplicate": "was sent twice",
    "unsafe_scope": "went beyond the task",
}


def of(report: Report, found: Comparison) -> Iterator[Section]:
    cases = (
        sorted(found.cases, key=lambda case: _WORST_FIRST.index(case.score_change))
        if report.case_reports
        else []
    )
    heading = ["Case", "Baseline (each attempt)", "Candidate (each attempt)", "Change"]
    yield Section("cases", "Cases", table=[heading, *map(_row, cases)])

    yield outside_writes(found)

    # Without these, a case could regress with every check passing.
    faults = Counter(
        (each.case_id, fault, each.arm) for each in report.case_reports for fault in _faults(each)
    )
    lines: list[Line] = [
        [
            f"Case {one_line(case, 80)}:",
            *fault,
            _tally(faults[case, fault, "baseline"], faults[case, fault, "candidate"]),
        ]
        for case, fault in dict.fromkeys(key[:2] for key in faults)
    ]
    yield Section("deductions", "Deductions", lines)

    lines = [
        [
            Code(tool[:200]),
            f"was {'blocked' if mode == 'blocked' else 'recorded, not sent'} {_tally(*counts)} {reason}",
        ]
        for (mode, tool, reason), counts in report.uses.items()
        if mode != "executed"
    ]
    yield Section("calls", "Calls that were not executed", lines)

    lines = [
        [f'To the "mocks" of case {one_line(need.case_id or "", 80)}:', Code(need.text)]
        if need.kind == "mock"
        else [f'To "{need.kind}" in the "environment", the package that provides', Code(need.text)]
        for need in needs.of(report.case_reports)
    ]
    yield Section("needs", TO_ADD, lines)
    yield packages.section(report.environment)

    lines = [
        [
            "At risk, at" if each.at_risk else "New, at",
            Code(each.file),
            f"line {each.line}: {one_line(each.text, 300)}",
        ]
        for each in report.unaimed or ()
    ]
    yield Section("unaimed", "Changed instructions that no case is aimed at", lines)

    lines = [
        [
            f"{risk.kind.replace('_', ' ').capitalize()}, {'explained' if risk.explained else 'unexplained'}, at",
            Code(risk.file),
            f"line {risk.line}: {one_line(risk.text, 300)}",
        ]
        for risk in report.preservation.risks
    ]
    yield Section("preservation", "Preservation", lines or [["No loss found."]] * bool(report.bases))


def _tally(baseline: int, candidate: int) -> str:
    return f"(baseline {baseline:,}, candidate {candidate:,})."


def _row(case: Case) -> list[str]:
    scores = (
        f"{mean(arm):.2f} ({', '.join(f'{s:.2g}' for s in arm)})" if arm else "ungraded"
        for arm in case.scores
    )
    return [
        one_line(case.id, 80),
        *scores,
        case.score_change + ", unjudged" * case.unjudged + ", partly graded" * bool(case.left_out),
    ]


def _faults(attempt: AttemptReport) -> Iterator[tuple[str, ...]]:
    """Why its score is below its outcome."""
    faults = [(penalty.call, _PENALIZED[penalty.kind]) for penalty in attempt.penalties]
    if attempt.intent is not None and (
        judged := attempt.judgement
    ):  # With no intent, the judgement did not count.
        if judged.missing_call:
            yield ("the judge found an outside call missing",)
        for rating in judged.calls:
            flaws = {
                "was judged to miss the goal": not rating.meets_goal,
                "was judged to have wrong arguments": not rating.arguments_right,
                "was judged needless": rating.needless,
            }
            faults += [(rating.call, words) for words, found in flaws.items() if found]
    tools = dict(enumerate(call.tool[:200] for call in attempt.tool_calls))
    yield from ((Code(tools.get(index, "A call")), words) for index, words in faults)
