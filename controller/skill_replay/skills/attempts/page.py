"""The evidence of a skill run on the page: by case and side by side, with like attempts shown once."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Generic, NamedTuple, TypeVar

from skill_replay.core.text import counted
from skill_replay.results import gate, gate_advice
from skill_replay.results.comparison import Both, Case, Comparison, both, mean
from skill_replay.results.gate import Confidence, Gate
from skill_replay.skills.attempts.records import Artifact, Call
from skill_replay.skills.attempts.report_records import AttemptReport, CaseReport, Report
from skill_replay.skills.attempts.tokens import Tokens
from skill_replay.views.page import charts
from skill_replay.views.page.parts import STATES, Cell, Figure, Layout, Row, grouped, tally

_Shown = TypeVar("_Shown")
_Ran = Both[list[AttemptReport]]

_BASIS = "The gate and the scores are the file's own word. The advice was worked out again from them."
_TRUST = {
    "high": "The scores are well founded, for this model and these cases.",
    "medium": "Take this result as a sign, not as proof.",
    "low": "Do not rely on these scores.",
}


class Alike(NamedTuple, Generic[_Shown]):
    """A thing that came out the same in one or more attempts."""

    numbers: str
    value: _Shown


class Sides(NamedTuple, Generic[_Shown]):
    """Something of one case, as each arm left it."""

    case: Row
    name: str
    arms: Both[list[Alike[_Shown]]]


def layout(report: Report, found: Comparison, decided: Gate, trust: Confidence) -> Layout:
    by_case: dict[str, _Ran] = defaultdict(lambda: both(lambda _: []))
    for attempt in report.case_reports:
        by_case[attempt.case_id].of(attempt.arm).append(attempt)
    ran = [by_case.pop(case.id, Both([], [])) for case in report.cases if report.case_reports]
    rows = [_row(index, found.cases[index], report.cases[index], each) for index, each in enumerate(ran)]
    worst_first = sorted(zip(rows, ran, strict=True), key=lambda each: list(STATES).index(each[0].state))
    uses = defaultdict(list)
    for (mode, tool, reason), counts in report.uses.items():
        uses[mode].append({"tool": tool, "reason": reason, **counts._asdict()})
    difference = gate_advice.difference(found)
    reasons = (
        () if "low_confidence" in decided.codes else trust.reasons
    )  # Otherwise the gate's reasons say them.
    caption = "A surrogate call was recorded and answered, never sent." if found.calls["surrogate"] else ""
    return Layout(
        "skill.html",
        {
            "cases": grouped(rows),
            "calls": {mode: uses[mode] for mode in found.calls},
            "files": [sides for row, each in worst_first for sides in _files(row, each)],
            "journal": [sides for row, each in worst_first for sides in _journal(row, each)],
            "preservation": report.preservation if report.bases else None,
        },
        {f"report.json#/cases/{index}": row.anchor for index, row in enumerate(rows)}
        | {"report.json#/preservation/risks": "preservation"},
        replaces=("cases", "calls", "preservation"),
        basis=_BASIS,
        trust=[_TRUST[trust.level], *reasons] if difference else [],
        figures=_figures(found, trust) if rows else [],
        interval=charts.interval(
            "Difference in score", difference, "{:+g}".format, gate_advice.mean_score(found, difference)
        )
        if difference
        else None,
        bar=charts.bar("Tool calls", found.calls, caption),
    )


def _figures(found: Comparison, trust: Confidence) -> list[Figure]:
    delta = Figure("Score delta", "Ungraded")
    if (change := gate.delta(found)) is not None:
        # A change that is not zero never looks it.
        signed = f"{change:+.2f}" if abs(change) >= 0.005 else f"{change:+.1g}" if change else "0.00"
        delta = Figure(delta.label, signed, "mean {:.2f} → {:.2f}".format(*found.means))
    executed = Figure("Execution coverage", "No calls")
    if total := found.calls.total():
        share = f"{(ran := found.calls['executed']) / total:.0%}"
        if 0 < ran < total:  # Nearly all must not read as all.
            share = {"0%": "<1%", "100%": ">99%"}.get(share, share)
        executed = Figure(executed.label, share, f"{ran:,} of {counted(total, 'call')} really ran")
    graded = f"{counted(len(found.graded), 'case')} graded" if found.graded else ""
    return [delta, executed, Figure("Confidence", trust.level.capitalize(), graded)]


def _row(index: int, case: Case, record: CaseReport, ran: _Ran) -> Row:
    def score(scores: list[float], attempts: Sequence[AttemptReport]) -> Cell:
        return (
            Cell(f"{mean(scores):.2f}") if scores else Cell("Ungraded" if attempts else "Not run", "unknown")
        )

    def shown(attempt: AttemptReport) -> list[AttemptReport]:
        """Without what differs between attempts that a reader would call the same."""
        judged = attempt.judgement and replace(attempt.judgement, tokens=Tokens())
        return [
            replace(
                attempt,
                id="",
                repeat=0,
                seconds=None,
                ended=None,
                tokens=Tokens(),
                artifacts=(),
                judgement=judged,
            )
        ]

    criteria = [
        {"name": check.name, "note": check.basis, **case.outcomes(check.name).map(tally)._asdict()}
        for check in case.checks
    ]
    name = f"{record.id} · {record.name}" if record.name not in ("", record.id) else record.id
    before, after = map(score, case.scores, ran)
    detail = {"case": record, "criteria": criteria, "attempts": _alike(ran, shown)}
    return Row(f"case-{index}", name, case.score_change, before, after, detail)


def _files(row: Row, ran: _Ran) -> Iterator[Sides[Artifact]]:
    """Each path that an attempt changed."""
    by_attempt = {id(each): {file.path: [file] for file in each.artifacts} for arm in ran for each in arm}
    for path in sorted({path for files in by_attempt.values() for path in files}):
        yield Sides(row, path, _alike(ran, lambda each: by_attempt[id(each)].get(path, [])))  # noqa: B023


def _journal(row: Row, ran: _Ran) -> Iterator[Sides[list[tuple[int, Call]]]]:
    """What the arms meant to change outside, if anything."""
    if tools := {call.tool for arm in ran for each in arm for _, call in each.side_effects}:
        yield Sides(
            row,
            ", ".join(sorted(tools)),
            _alike(ran, lambda each: [each.side_effects] * bool(each.side_effects)),
        )


def _alike(ran: _Ran, shown: Callable[[AttemptReport], Iterable[_Shown]]) -> Both[list[Alike[_Shown]]]:
    def merged(attempts: list[AttemptReport]) -> list[Alike[_Shown]]:
        same: dict[str, tuple[list[str], _Shown]] = {}
        for attempt in attempts:
            for value in shown(attempt):
                same.setdefault(repr(value), ([], value))[0].append(str(attempt.repeat))
        return [Alike(f"Attempt{'s' * (len(at) > 1)} {', '.join(at)}", value) for at, value in same.values()]

    return ran.map(merged)
