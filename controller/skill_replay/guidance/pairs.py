"""Guidance for a many-pair report: a pure function of its pairs, and short whatever their number."""

import re
from collections import defaultdict
from collections.abc import Sequence

from skill_replay.core.text import counted
from skill_replay.guidance import advice
from skill_replay.guidance.advice import CHANGES, Guidance, Observation, Step
from skill_replay.guidance.pairs_summary import ARMS, Summary, TaskCounts, listed, summarise
from skill_replay.guidance.records import member

SCHEMA_VERSION = "pairs-report-v1"
LIMITATIONS = (
    "The report does not prove that the producer was isolated, that the arms were sampled alike and no sample or "
    "task was left out, or that the result holds for tasks unlike these.",
    "A program can be fitted to checks that its author has seen, or be rewritten until the drawn inputs suit it.",
    "It is no acceptance: it approves no pull request and starts no run.",
    "The interval and the test hold for one comparison that was planned in advance. Sampling again until they "
    "agree with you voids them.",
)

_MOST_NAMED = 5


def advise(report: object, summary: Summary | None = None) -> Guidance:
    """What to do next, given a report as parsed JSON. Its own summary and guidance are ignored."""
    summary = summary or summarise(report)
    if not summary.tasks:
        return _no_evidence(report)
    changes = summary.changes
    observations = [Observation(case="this run", changes=changes, evidence_refs=["report.json#/tasks"])]
    regressed = [task for task in summary.compared if task.change == "regressed"]
    masked = [task for task in summary.compared if task.change != "regressed" and task.regressed_checks]
    if masked:
        checks = [f"{task.name}:{check}" for task in masked for check in task.regressed_checks]
        only = {change: checks if change == "regressed" else [] for change in CHANGES}
        observations.append(
            Observation(
                case="single checks of other tasks", changes=only, evidence_refs=["report.json#/tasks"]
            )
        )
    gaps = _gaps(report, summary)
    steps = [
        *_mend(report, summary),
        *_weigh(summary),
        *_question_sampling(summary),
        *_inspect(report, sorted(regressed, key=lambda task: task.difference) + masked),
        *_closing_steps(report, summary),
    ]
    limitations = [*LIMITATIONS, *_taken_on_trust(report), *_renamed(report)]
    return advice.assemble(_headline(report, summary, masked), observations, steps, gaps, limitations)


def _no_evidence(report: object) -> Guidance:
    message = member(report, "error", "message")
    action = message if isinstance(message, str) else "Find out why, mend that, and run `report` again."
    step = _step("obtain_valid_evidence", action, *(["error"] if isinstance(message, str) else []))
    gap = "The run was not replayed, so there are no checks to compare."
    return advice.assemble(
        "Inconclusive: there is no valid evidence about either arm", [], [step], [gap], LIMITATIONS
    )


def _incomplete(report: object, summary: Summary) -> bool:
    return member(report, "verdict") != "PASS" or bool(summary.ungraded)


def _headline(report: object, summary: Summary, masked: list[TaskCounts]) -> str:
    if not (difference := summary.difference):
        return "The evidence is incomplete, so the arms cannot be compared"
    changes = summary.changes
    if _incomplete(report, summary):
        overall = "Inconclusive: some samples could not be replayed"
    elif difference.can_tell:
        where = "on the tasks that both arms have" if changes["uncompared"] else "overall"
        overall = f"The candidate did {'better' if difference.mean > 0 else 'worse'} {where}"
    else:
        overall = "This sample cannot tell whether the change helped"
    also = f", and checks regressed in {len(masked):,} more" if masked else ""
    improved, regressed = len(changes["improved"]), len(changes["regressed"])
    return f"{overall}; {counted(improved, 'task')} improved and {regressed:,} regressed{also}"


def _gaps(report: object, summary: Summary) -> list[str]:
    places: dict[str, list[str]] = defaultdict(list)  # By cause: one mistake often fails every task alike.
    for gap in listed(report, "gaps"):
        task, bundles, message = member(gap, "task_id"), listed(gap, "bundles"), member(gap, "message")
        if isinstance(task, str) and isinstance(message, str):
            places[message] += [f"{bundle} ({task})" for bundle in bundles if isinstance(bundle, str)]
    gaps = [f"Not replayed: {_some(names)}. {message}" for message, names in places.items()]
    if len(gaps) > _MOST_NAMED:
        gaps[_MOST_NAMED:] = [f"`gaps` in report.json has {counted(len(gaps) - _MOST_NAMED, 'more cause')}."]
    if not gaps and _incomplete(report, summary):
        gaps.append("The report is not marked as delivered, or some of its samples have no valid result.")
    for arm in ARMS:
        if lacking := summary.lacking(arm):
            gaps.append(f"The {arm} has no samples of {counted(len(lacking), 'task')}: {_some(lacking)}.")
    return gaps


def _mend(report: object, summary: Summary) -> list[Step]:
    steps = []
    if _incomplete(report, summary):
        action = (
            "Mend the gaps under Missing evidence, and run the report again. Until then the figures cover only "
            "the samples that were replayed."
        )
        steps.append(_step("obtain_valid_evidence", action, *(["gaps"] if listed(report, "gaps") else [])))
    if any(summary.lacking(arm) for arm in ARMS):
        action = (
            "Give both arms samples of every task. An arm that skips its hard tasks looks better than it is."
        )
        steps.append(_step("obtain_valid_evidence", action, "tasks"))
    return steps


def _weigh(summary: Summary) -> list[Step]:
    if not (difference := summary.difference):
        return []
    if not difference.can_tell:
        kind = "justify_discriminating_task"
        action = (
            "A claim of benefit needs more tasks, or tasks that tell the arms apart, not a rerun of these."
        )
    elif difference.mean > 0:
        kind = "review_improvement"
        action = "Check that both arms had the same model, settings and requests."
    else:
        kind, action = "review_decline", "Find out why before you adopt the change."
    return [_step(kind, f"{summary.conclusion} {action}", "tasks")]


def _question_sampling(summary: Summary) -> list[Step]:
    """The two traces that thinning out one arm, or spoiling the other, leaves in a run."""
    steps = []
    if uneven := [
        task.name for task in summary.compared if task.baseline.submitted != task.candidate.submitted
    ]:
        action = (
            f"The arms have different numbers of samples on {counted(len(uneven), 'task')}: {_some(uneven)}. "
            "Find out why, since dropping failed samples flatters an arm."
        )
        steps.append(_step("review_sampling", action, "tasks"))
    if refused := [f"{count:,} of the {arm}'s" for arm in ARMS if (count := summary.arm(arm)["refused"])]:
        action = (
            f"Empty, oversized or unreadable samples count as failing: {' and '.join(refused)}. Find out "
            "whether the model wrote them so, since a fault in collecting them flatters the other arm."
        )
        steps.append(_step("review_refused_samples", action, "pairs"))
    return steps


def _inspect(report: object, worst_first: list[TaskCounts]) -> list[Step]:
    steps = [_inspect_task(report, task, "regressed") for task in worst_first[:_MOST_NAMED]]
    if (more := len(worst_first) - _MOST_NAMED) > 0:
        action = (
            f"Inspect the regressions in {counted(more, 'more task')}. Sampling alone can move a single task."
        )
        steps.append(_step("inspect_other_regressions", action, "tasks"))
    return steps


def _inspect_task(report: object, task: TaskCounts, change: str) -> Step:
    before, after = task.baseline, task.candidate
    action = (
        f"Inspect {task.name}: the candidate passes {after.passed:,} of {counted(after.total, 'sample')}, and the "
        f"baseline {before.passed:,} of {before.total:,}."
    )
    if task.change != change:
        action += f" The candidate fails {_some(task.regressed_checks)} more often."
    if after.refused:
        action += (
            f" {after.refused:,} of the candidate's could not be run, being empty, oversized or not text."
        )
    step = _step("inspect_failed_check", action, f"tasks/{task.index}")
    if task.failing_pair is None:
        return step
    pair = listed(report, "pairs")[task.failing_pair]
    failures = member(pair, "candidate", "failures")
    failed = list(failures) if isinstance(failures, dict) else []
    step["check"] = next(
        (name for name in task.regressed_checks if name in failed), failed[0] if failed else None
    )
    step["evidence_refs"].append(f"report.json#/pairs/{task.failing_pair}")
    if member(pair, "candidate", "refused"):
        return step
    # Only what is known to be inert goes into a command that somebody may paste.
    if re.fullmatch(
        r"bundles/\d{6}\.json \w+", words := f"{member(pair, 'bundle')} {step['check']}", re.ASCII
    ):
        step["command"] = f"skill-replay explain RUN/{words} --tasks DIR"
    return step


def _closing_steps(report: object, summary: Summary) -> list[Step]:
    steps, changes = [], summary.changes
    if failing := changes["still_failing"]:
        steps.append(_inspect_task(report, summary.tasks[failing[0]], "still_failing"))
        if len(failing) > 1:
            steps[-1]["action"] += (
                f" The arms fail equally often on {counted(len(failing) - 1, 'more task')}."
            )
    if disputed := sum(summary.arm(arm)["disputed"] for arm in ARMS):
        names = [
            name for name, task in summary.tasks.items() if task.baseline.disputed or task.candidate.disputed
        ]
        action = (
            f"The producer's own verdict differs from ours on {counted(disputed, 'sample')}, in {_some(names)}. "
            "Only ours is counted; find out why they differ."
        )
        steps.append(_step("reconcile_producer_verdicts", action, "pairs"))
    if len(changes["unchanged_passing"]) == len(summary.tasks):
        action = "Every graded sample passes in both arms. Review the claims that these tasks do not cover."
        steps.append(_step("review_uncovered_claims", action, "tasks"))
    return steps


def _taken_on_trust(report: object) -> list[str]:
    notes = []
    if type(resumed := member(report, "resumed_pairs")) is int and resumed:
        notes.append(
            f"The results of {counted(resumed, 'pair')} were resumed from a journal, not regenerated."
        )
    if (shards := len(listed(report, "runners"))) > 1:
        notes.append(f"It was merged from {shards} shards, whose results were taken as they stood.")
    return notes


def _renamed(report: object) -> list[str]:
    """A digest chooses the grader, so a run's author is free to give a task another's name."""
    renamed = []
    for task in listed(report, "tasks"):
        name, criteria = member(task, "task_id"), member(task, "criteria")
        file = member(next(iter(criteria.values()), None), "file") if isinstance(criteria, dict) else None
        if isinstance(name, str) and isinstance(file, str) and not file.startswith(f"{name}/"):
            renamed.append(f"{name} was graded by {file}")
    return [f"Some names are the run's own, and not the trusted tasks': {_some(renamed)}."] if renamed else []


def _step(kind: str, action: str, *pointers: str) -> Step:
    return Step(kind=kind, check=None, action=action, evidence_refs=[f"report.json#/{p}" for p in pointers])


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
