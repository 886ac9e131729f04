"""The page for a many-pair report, counted again from its pairs. The report may hold anything at all."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

from skill_replay.core.text import counted
from skill_replay.guidance.advice import Guidance
from skill_replay.guidance.page import charts
from skill_replay.guidance.page.parts import STATES, Cell, Figure, Page, Row, grouped, origin
from skill_replay.guidance.page.receipt import BASIS, how_it_failed
from skill_replay.guidance.pairs import advise
from skill_replay.guidance.pairs_summary import (
    ARMS,
    Count,
    Summary,
    TaskCounts,
    listed,
    p_value,
    points,
    stated_ks,
    summarise,
)
from skill_replay.guidance.records import member


class Pair(NamedTuple):
    bundle: str
    baseline: Cell
    candidate: Cell


def build(report: Mapping[str, Any]) -> Page:
    summary = summarise(report, stated_ks(report))
    guidance = advise(report, summary)
    pairs = _pairs(report, summary)
    worst_first = sorted(
        summary.tasks.values(), key=lambda task: 0 if task.change == "uncompared" else task.difference
    )
    rows = [_row(task, pairs[task.name]) for task in worst_first]
    changes = summary.changes
    size = f"{counted(len(rows), 'task')}, {counted(sum(map(len, pairs.values())), 'pair')}" if rows else ""
    return Page(
        "pairs.html",
        kind="Many-pair report",
        subject=size,
        tone=_tone(summary, guidance),
        guidance=guidance,
        basis=BASIS,
        figures=_figures(summary),
        interval=_interval(summary),
        bar=charts.bar("Tasks", {state: len(changes[state]) for state in STATES if state in changes}),
        facts=origin(report),
        anchors={f"/tasks/{task.index}": row.anchor for task, row in zip(worst_first, rows, strict=True)},
        evidence={"tasks": grouped(rows), "arms": [summary.arm(arm) for arm in ARMS]},
    )


def _tone(summary: Summary, guidance: Guidance) -> str:
    """Follows the headline, which speaks of the whole run. Only a gain that leaves nothing to mend looks like one."""
    if not (difference := summary.difference) or not difference.can_tell:
        return "unknown"
    if difference.mean < 0:
        return "bad"
    return (
        "warn" if guidance["missing_evidence"] or guidance["disposition"] == "address_regression" else "good"
    )


def _figures(summary: Summary) -> list[Figure]:
    if not (difference := summary.difference):
        return []
    arms = {arm: summary.arm(arm) for arm in ARMS}
    return [
        *(
            Figure(
                f"{name.capitalize()} pass@1",
                f"{arm['pass_at_k']['1']:.1%}",
                f"{arm['passed']:,} of {counted(arm['total'], 'sample')} in all",
            )
            for name, arm in arms.items()
        ),
        Figure("Difference", points(difference.mean), f"points, over {counted(difference.count, 'task')}"),
    ]


def _interval(summary: Summary) -> charts.Interval | None:
    if not (difference := summary.difference):
        return None
    low, high = map(points, difference.interval)
    return charts.interval(
        "Difference in pass@1",
        difference.mean,
        difference.interval,
        can_tell=difference.can_tell,
        label=lambda share: f"{100 * share:+.0f}",
        caption=f"95% interval {low} to {high} points; exact {p_value(difference)}.",
    )


def _row(task: TaskCounts, pairs: list[Pair]) -> Row:
    checks = [] if task.change == "uncompared" else task.regressed_checks
    state = "regressed_checks" if checks and task.change != "regressed" else task.change
    anchor = f"task-{task.index}"
    if len(pairs) == 1:  # It says all there is to say, and a line costs a browser far less than a fold.
        return Row(anchor, task.name, state, pairs[0].baseline, pairs[0].candidate, note=pairs[0].bundle)
    worst_first = sorted(pairs, key=lambda pair: (pair.candidate.tone != "bad", pair.baseline.tone != "good"))
    detail = {"pairs": worst_first, "regressed_checks": checks}
    return Row(anchor, task.name, state, _tally(task.baseline), _tally(task.candidate), detail)


def _tally(count: Count) -> Cell:
    if not count.total:
        return Cell("Not replayed" if count.ungraded else "No samples", "unknown")
    return Cell(f"{count.passed:,} of {count.total:,}")


def _pairs(report: object, summary: Summary) -> dict[str, list[Pair]]:
    by_task = defaultdict(list)
    for pair in listed(report, "pairs"):
        if isinstance(name := member(pair, "task_id"), str) and (task := summary.tasks.get(name)):
            bundle = member(pair, "bundle")
            cells = (_sample(member(pair, arm), task.qualified) for arm in ARMS)
            by_task[name].append(Pair(bundle if isinstance(bundle, str) else "Unnamed", *cells))
    return by_task


def _sample(sample: Any, qualified: bool) -> Cell:
    if sample is None:
        return Cell("No sample", "unknown")
    count = Count()
    count.add(sample, qualified)  # So that a row never shows a result that the figures leave out.
    if count.ungraded:
        return Cell("Not replayed", "unknown")
    disputed = " (the producer said otherwise)" if count.disputed else ""
    if count.passed:
        return Cell(f"Passed{disputed}", "good")
    if count.refused:
        return Cell(f"Could not be run: {str(sample['refused']).replace('_', ' ')}{disputed}", "bad")
    ways = defaultdict(list)
    for check, kind in sample["failures"].items():
        ways[how_it_failed(kind)].append(check)
    failures = "; ".join(f"{how} on {', '.join(checks)}" for how, checks in ways.items())
    return Cell(f"{failures[0].upper()}{failures[1:]}{disputed}", "bad")
