"""The evidence of a receipt on the page: one row for each check."""

from collections import defaultdict
from typing import NamedTuple

from skill_replay.results.advice import how_it_failed, place
from skill_replay.results.comparison import Arm, Attempt, Case, Check, Comparison
from skill_replay.views.page import charts
from skill_replay.views.page.parts import STATES, Cell, Layout, Row, grouped, tally

_TRUST = "It shows what the recorded calls do, and cannot prove that a model made them."


class _Attempt(NamedTuple):
    anchor: str
    place: str
    findings: list[Cell]
    notes: tuple[str, ...]


def layout(comparison: Comparison) -> Layout:
    rows: list[Row] = []
    anchors = {"replay.json#/preservation": "preservation"}
    for case in comparison.cases:
        disputed = defaultdict(list)
        for arm, attempts in case.attempts.items():
            for attempt, dispute in ((each, dispute) for each in attempts for dispute in each.disputes):
                disputed[dispute.check].append(f"The record says otherwise in {place(case, arm, attempt)}.")
        for check in case.checks:
            anchor = f"check-{len(rows)}"
            rows.append(
                _repeated(anchor, case, check, disputed[check.name])
                if comparison.of_skills
                else _single(anchor, case, check)
            )
            anchors[check.references[0] if comparison.of_skills else check.name] = anchor
    if not comparison.of_skills:
        counts: dict[str, int] = {
            state: count for state in STATES for change, count in comparison.counts.items() if change == state
        }
        return Layout(
            "checks.html",
            {"checks": grouped(rows), "attempts": []},
            anchors,
            bar=charts.bar("Checks", counts),
        )
    shown = {attempt.reference: _attempt(case, arm, attempt) for case, arm, attempt in comparison.attempts()}
    return Layout(
        "checks.html",
        {"checks": grouped(rows), "attempts": list(shown.values())},
        anchors | {reference: each.anchor for reference, each in shown.items()},
        replaces=["checks"],
        trust=[_TRUST],
        bar=charts.bar("Tool calls", comparison.calls, "No model was called, and nothing was sent."),
    )


def _single(anchor: str, case: Case, check: Check) -> Row:
    outcomes = case.outcomes(check.name)
    cells = (Cell(*STATES["passed" if arm[0] else "failed"]) if arm else tally(arm) for arm in outcomes)
    found = "; ".join(
        f"the {arm} {'passed' if held[0] else how_it_failed(case.attempts.of(arm)[0].failures.get(check.name))}"
        for arm, held in outcomes.items()
        if held
    )
    detail = [f"On {check.name} {found}.", check.advice if False in outcomes.candidate else "", check.basis]
    return Row(anchor, check.name, case.check_change(check.name), next(cells), next(cells), detail)


def _repeated(anchor: str, case: Case, check: Check, disputed: list[str]) -> Row:
    def cell(outcomes: list[bool]) -> Cell:
        if outcomes and (left_out := case.planned - len(outcomes)) > 0:
            return Cell(tally(outcomes, f" passed, {left_out} left out").text, "unknown")
        return tally(outcomes, " passed")

    before, after = case.outcomes(check.name).map(cell)
    name = f"Case {case.id} · {check.title}"
    return Row(anchor, name, case.check_change(check.name), before, after, [check.basis, *disputed])


def _attempt(case: Case, arm: Arm, attempt: Attempt) -> _Attempt:
    faults = [f"Not reproduced: {each.check or each.text}" for each in attempt.disputes]
    faults += [f"Stopped: {attempt.stopped}."] if attempt.stopped else []
    sound = Cell("Reproduced", "good") if case.checks else Cell("No checks", "unknown")
    anchor = f"attempt-{attempt.reference.rpartition('/')[2]}"
    findings = [Cell(fault, "bad") for fault in faults] or [sound]
    return _Attempt(anchor, f"C{place(case, arm, attempt)[1:]}", findings, attempt.notes)
