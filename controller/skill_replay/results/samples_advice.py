"""The conclusion of a many-pair run, which stays short whatever the number of pairs."""

import re
from collections.abc import Iterator, Sequence

from skill_replay.core.text import counted
from skill_replay.results.comparison import ARMS, CHANGES
from skill_replay.results.conclusion import MORE_EVIDENCE, Conclusion, Observation, Step
from skill_replay.results.samples import Summary, Task

RULES_VERSION = 1
"""Raise it in any release that could give a stored report another disposition, or other changes or kinds of step."""

MOST_NAMED = 5

_TASKS = ("report.json#/tasks",)


def conclude(summary: Summary) -> Conclusion:
    """For a run with at least one task."""
    comparison = summary.comparison
    regressed = sorted((t for t in summary.compared if t.change == "regressed"), key=lambda t: t.difference)
    masked = [task for task in summary.compared if task.change != "regressed" and task.regressed_checks]
    observations = [Observation("this run", summary.changes, _TASKS)]
    if masked:
        checks = [f"{task.name}:{check}" for task in masked for check in task.regressed_checks]
        only: dict[str, list[str]] = {change: checks if change == "regressed" else [] for change in CHANGES}
        observations.append(Observation("single checks of other tasks", only, _TASKS))
    gaps = [gap.text for gap in comparison.gaps] + [
        f"The {arm} has no samples of {counted(len(lacking), 'task')}: {some(lacking)}."
        for arm in ARMS
        if (lacking := summary.lacking(arm))
    ]
    steps = [
        *_mend(summary),
        *_weigh(summary),
        *_question_sampling(summary),
        *_inspect(regressed + masked),
        *_closing(summary),
    ]
    headline, tone = _headline(summary, len(masked)), _tone(summary, bool(gaps or regressed or masked))
    return Conclusion(
        headline, tuple(observations), tuple(steps), tuple(gaps), comparison.limitations, tone=tone
    )


def some(names: Sequence[str]) -> str:
    more = f" and {len(names) - MOST_NAMED:,} more" if len(names) > MOST_NAMED else ""
    return ", ".join(names[:MOST_NAMED]) + more


def _headline(summary: Summary, masked: int) -> str:
    if not (difference := summary.difference):
        return "The evidence is incomplete, so the arms cannot be compared"
    changes = summary.changes
    if summary.comparison.gaps:
        overall = "Inconclusive: some samples could not be replayed"
    elif arm := summary.held_back:
        count = summary.counts.of(arm)
        overall = (
            f"{count.unloaded:,} of the {arm}'s {counted(count.total, 'program')} did not load, which explains "
            f"much of {'the difference' if difference.can_tell else 'a difference that may be chance'}"
        )
    elif difference.can_tell:
        where = "on the tasks that both arms have" if changes["uncompared"] else "overall"
        overall = f"The candidate did {'better' if difference.mean > 0 else 'worse'} {where}"
    else:
        overall = "This sample cannot tell whether the change helped"
    also = f", and checks regressed in {masked:,} more" if masked else ""
    improved, regressed = len(changes["improved"]), len(changes["regressed"])
    return f"{overall}; {counted(improved, 'task')} improved and {regressed:,} regressed{also}"


def _tone(summary: Summary, to_mend: bool) -> str:
    """Follows the headline, which speaks of the whole run. Only a gain that leaves nothing to mend looks like one."""
    if not (difference := summary.difference) or not difference.can_tell or summary.held_back:
        return "unknown"
    return "bad" if difference.mean < 0 else "warn" if to_mend else "good"


def _mend(summary: Summary) -> Iterator[Step]:
    if summary.comparison.gaps:
        action = (
            "Mend the gaps under Missing evidence, and run the report again. Until then the figures cover only "
            "the samples that were replayed."
        )
        yield Step(MORE_EVIDENCE, action, summary.comparison.references)
    if any(summary.lacking(arm) for arm in ARMS):
        action = (
            "Give both arms samples of every task. An arm that skips its hard tasks looks better than it is."
        )
        yield Step(MORE_EVIDENCE, action, _TASKS)


def _weigh(summary: Summary) -> Iterator[Step]:
    if not (difference := summary.difference):
        return
    if not difference.can_tell:
        kind = "justify_discriminating_task"
        action = (
            "A claim of benefit needs more tasks, or tasks that tell the arms apart, not a rerun of these."
        )
    elif difference.mean > 0:
        kind, action = "review_improvement", "Check that both arms had the same model, settings and requests."
    else:
        kind, action = "review_decline", "Find out why before you adopt the change."
    if summary.held_back:
        action = (
            "Before you conclude anything, look at a few of them: the cause is often the file's form or a missing "
            "import, and not the change."
        )
    yield Step(kind, f"{summary.finding} {action}", _TASKS)


def _question_sampling(summary: Summary) -> Iterator[Step]:
    """The two traces that thinning out one arm, or spoiling the other, leaves in a run."""
    if uneven := [task for task in summary.compared if len({*task.samples.map(len)}) > 1]:
        action = (
            f"The arms have different numbers of samples on {counted(len(uneven), 'task')}: "
            f"{some([task.name for task in uneven])}. Find out why, since dropping failed samples flatters an arm."
        )
        yield Step("review_sampling", action, uneven[0].case.references)
    if refused := [
        f"{count.refused:,} of the {arm}'s" for arm, count in summary.counts.items() if count.refused
    ]:
        action = (
            f"Empty, oversized or unreadable samples count as failing: {' and '.join(refused)}. Find out "
            "whether the model wrote them so, since a fault in collecting them flatters the other arm."
        )
        first = next(task for task in summary.tasks if any(count.refused for count in task.counts))
        yield Step("review_refused_samples", action, first.case.references)


def _inspect(worst_first: list[Task]) -> Iterator[Step]:
    for task in worst_first[:MOST_NAMED]:
        masked = f" The candidate fails {some(task.regressed_checks)} more often."
        yield _inspect_task(task, "" if task.change == "regressed" else masked)
    if (more := len(worst_first) - MOST_NAMED) > 0:
        action = (
            f"Inspect the regressions in {counted(more, 'more task')}. Sampling alone can move a single task."
        )
        yield Step("inspect_other_regressions", action, _TASKS)


def _inspect_task(task: Task, remark: str) -> Step:
    before, after = task.counts
    action = (
        f"Inspect {task.name}: the candidate passes {after.passed:,} of {counted(after.total, 'sample')}, and the "
        f"baseline {before.passed:,} of {before.total:,}."
    )
    if after.refused:
        action += (
            f" Of the candidate's, {after.refused:,} could not be run, being empty, oversized or not text."
        )
    action += remark
    if not (sample := task.telling_failure):
        return Step("inspect_failed_check", action, task.case.references)
    check = next(
        (name for name in task.regressed_checks if name in sample.failures), next(iter(sample.failures))
    )
    # Only what is known to be inert goes into a command that somebody may paste.
    inert = re.fullmatch(r"bundles/\d{6}\.json \w+", words := f"{sample.bundle} {check}", re.ASCII)
    command = f"skill-replay explain RUN/{words} --tasks DIR" if inert and not sample.refused else None
    return Step("inspect_failed_check", action, (*task.case.references, sample.reference), check, command)


def _closing(summary: Summary) -> Iterator[Step]:
    if failing := [task for task in summary.compared if task.change == "still_failing"]:
        others = f" The arms fail equally often on {counted(len(failing) - 1, 'more task')}."
        yield _inspect_task(failing[0], others if failing[1:] else "")
    if disputed := sum(count.disputed for count in summary.counts):
        tasks = [task for task in summary.tasks if any(count.disputed for count in task.counts)]
        names = [task.name for task in tasks]
        action = (
            f"The producer's own verdict differs from ours on {counted(disputed, 'sample')}, in {some(names)}. "
            "Only ours is counted; find out why they differ."
        )
        yield Step("reconcile_producer_verdicts", action, tasks[0].case.references)
    if len(summary.changes["unchanged_passing"]) == len(summary.tasks):
        action = "Every graded sample passes in both arms. Review the claims that these tasks do not cover."
        yield Step("review_uncovered_claims", action, _TASKS)
