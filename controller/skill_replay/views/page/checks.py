"""The evidence of a receipt on the page: one row for each check."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from skill_replay.core.text import counted
from skill_replay.results import triggering
from skill_replay.results.advice import how_it_failed
from skill_replay.results.comparison import Attempt, Both, Case, Check, Comparison
from skill_replay.views.page import charts
from skill_replay.views.page.parts import RECOMPUTED, STATES, Cell, Layout, Row, grouped, marks

_TRUST = "It shows what the recorded calls do, and cannot prove that a model made them."


class _Replayed(NamedTuple):
    """One attempt against its record."""

    anchor: str
    findings: list[Cell]
    notes: tuple[str, ...]


def layout(comparison: Comparison) -> Layout:
    rows: list[Row] = []
    anchors: dict[str, str] = {}
    for case in comparison.cases:
        first = len(rows)
        for check in case.checks:
            anchor = f"check-{len(rows)}"
            rows.append((_repeated if comparison.of_skills else _single)(anchor, case, check))
            anchors[check.references[0] if comparison.of_skills else check.name] = anchor
        if case.references and rows[first:]:
            worst = min(rows[first:], key=lambda row: list(STATES).index(row.state))
            anchors[case.references[0]] = worst.anchor
    if not comparison.of_skills:
        counts = Counter(row.state for row in rows)
        return Layout(
            "checks.html",
            {"checks": grouped(rows), "attempts": []},
            anchors,
            main="checks" * bool(rows),
            basis=RECOMPUTED if rows else "",
            bar=charts.bar("Checks", {state: counts[state] for state in STATES}),
        )
    every = (attempt for *_, attempt in comparison.attempts())
    return Layout(
        "checks.html",
        {"checks": grouped(rows), "attempts": [(case.id, list(_pairs(case))) for case in comparison.cases]},
        anchors | {attempt.reference: _anchor(attempt) for attempt in every},
        main="checks" * bool(rows),
        replaces=["checks"],
        basis=RECOMPUTED if rows else "",
        trust=[_TRUST],
        sentences=list(triggering.figures(comparison)),
        bar=charts.bar("Tool calls", comparison.calls, "No model was called, and nothing was sent."),
    )


def _single(anchor: str, case: Case, check: Check) -> Row:
    outcomes = case.outcomes(check.name)
    cells = (Cell(*STATES["passed" if arm[0] else "failed"]) if arm else marks(arm) for arm in outcomes)
    found = "; ".join(
        f"the {arm} {'passed' if held[0] else how_it_failed(case.attempts.of(arm)[0].failures.get(check.name))}"
        for arm, held in outcomes.items()
        if held
    )
    detail = [f"On {check.name} {found}.", check.advice if False in outcomes.candidate else "", check.basis]
    return Row(anchor, check.name, case.check_change(check.name), next(cells), next(cells), detail)


def _repeated(anchor: str, case: Case, check: Check) -> Row:
    def cell(outcomes: list[bool]) -> Cell:
        if outcomes and (left_out := case.planned - len(outcomes)) > 0:
            return marks(outcomes)._replace(tone="unknown", note=f"{left_out:,} left out")
        return marks(outcomes)

    before, after = case.outcomes(check.name).map(cell)
    state = case.drift(check.name) or case.check_change(check.name)
    return Row(
        anchor, check.title, state, before, after, [*_failures(case, check), check.basis], f"Case {case.id}"
    )


def _failures(case: Case, check: Check) -> Iterator[str]:
    for arm, attempts in case.attempts.items():
        failed = [each.number for each in attempts if each.outcomes.get(check.name) is False]
        disputed = [each.number for each in attempts if any(d.check == check.name for d in each.disputes)]
        for numbers, what in ((failed, "fails it"), (disputed, "was recorded otherwise")):
            if numbers:
                yield f"The {arm} {what} in attempt{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}."


def _pairs(case: Case) -> Iterator[tuple[int, Both[list[_Replayed]]]]:
    """By their number. Only a forged receipt gives one arm two attempts with the same."""
    by_number: dict[int, Both[list[_Replayed]]] = {}
    for arm, attempts in case.attempts.items():
        for attempt in attempts:
            by_number.setdefault(attempt.number, Both([], [])).of(arm).append(_replayed(case, attempt))
    yield from sorted(by_number.items())


def _replayed(case: Case, attempt: Attempt) -> _Replayed:
    faults = [f"Not reproduced: {each.text}" for each in attempt.disputes]
    faults += [f"Stopped: {attempt.stopped}."] if attempt.stopped else []
    held = attempt.outcomes.values()
    sound = Cell(f"As recorded: {sum(held)} of {counted(len(held), 'check')} passed", "plain")
    findings = [Cell(fault, "bad") for fault in faults] or [sound if held else Cell("No checks", "unknown")]
    return _Replayed(_anchor(attempt), findings, attempt.notes)


def _anchor(attempt: Attempt) -> str:
    return f"attempt-{attempt.reference.rpartition('/')[2]}"
