"""The evidence of a many-pair run on the page: one row for each task, which unfolds to its pairs."""

from collections import defaultdict
from typing import NamedTuple

from skill_replay.core.text import counted
from skill_replay.results.advice import how_it_failed
from skill_replay.results.samples import Count, Sample, Summary, Task, p_value, points
from skill_replay.results.statistics import Paired
from skill_replay.views.page import charts
from skill_replay.views.page.parts import RECOMPUTED, STATES, Cell, Figure, Layout, Row, grouped, tally


class _Pair(NamedTuple):
    bundle: str
    baseline: Cell
    candidate: Cell


def layout(summary: Summary) -> Layout:
    rows = [_row(f"task-{index}", task) for index, task in enumerate(summary.tasks)]
    every = list(zip(summary.tasks, rows, strict=True))
    worst_first = sorted(every, key=lambda each: 0 if each[0].change == "uncompared" else each[0].difference)
    changes, difference = summary.changes, summary.difference
    return Layout(
        "samples.html",
        {"tasks": grouped(row for _, row in worst_first)},
        {task.case.references[0]: row.anchor for task, row in every},
        main="tasks" * bool(rows),
        basis=RECOMPUTED if summary.compared and not summary.comparison.gaps else "",
        figures=_figures(summary, difference) if difference else [],
        interval=_interval(difference) if difference else None,
        bar=charts.bar("Tasks", {state: len(changes[state]) for state in STATES if state in changes}),
    )


def _figures(summary: Summary, difference: Paired) -> list[Figure]:
    return [
        *(
            Figure(
                f"{arm.capitalize()} pass@1",
                f"{summary.pass_at(1, arm):.1%}",
                f"{count.passed:,} of {counted(count.total, 'sample')} in all",
            )
            for arm, count in summary.counts.items()
        ),
        Figure("Difference", points(difference.mean), f"points, over {counted(difference.count, 'task')}"),
    ]


def _interval(difference: Paired) -> charts.Interval:
    low, high = map(points, difference.interval)
    caption = f"95% interval {low} to {high} points; exact {p_value(difference)}."
    return charts.interval("Difference in pass@1", difference, lambda share: f"{100 * share:+.0f}", caption)


def _row(anchor: str, task: Task) -> Row:
    checks = task.regressed_checks
    state = "regressed_checks" if checks and task.change != "regressed" else task.change
    before, after = task.samples.map(lambda arm: {sample.number: sample for sample in arm})
    pairs = [
        _Pair(
            (before.get(number) or after[number]).bundle or "Unnamed",
            _cell(before.get(number)),
            _cell(after.get(number)),
        )
        for number in sorted(before | after)
    ]
    if len(pairs) == 1:  # It says all there is to say, and a line costs a browser far less than a fold.
        return Row(anchor, task.name, state, pairs[0].baseline, pairs[0].candidate, note=pairs[0].bundle)
    pairs.sort(key=lambda pair: (pair.candidate.tone != "bad", pair.baseline.tone != "good"))
    return Row(
        anchor, task.name, state, *task.counts.map(_tally), {"pairs": pairs, "regressed_checks": checks}
    )


def _tally(count: Count) -> Cell:
    if not count.total:
        return Cell("Not replayed" if count.ungraded else "No samples", "unknown")
    return tally(count.passed, count.total)


def _cell(sample: Sample | None) -> Cell:
    if sample is None or sample.score is None:
        return Cell("Not replayed" if sample else "No sample", "unknown")
    disputed = " (the producer said otherwise)" if sample.disputed else ""
    if sample.score:
        return Cell(f"Passed{disputed}", "good")
    if sample.refused:
        return Cell(f"Failed: could not be run ({sample.refused.replace('_', ' ')}){disputed}", "bad")
    ways = defaultdict(list)
    for check, kind in sample.failures.items():
        ways[how_it_failed(kind)].append(check)
    failures = "; ".join(f"{how} on {', '.join(checks)}" for how, checks in ways.items())
    return Cell(f"Failed: {failures}{disputed}", "bad")
