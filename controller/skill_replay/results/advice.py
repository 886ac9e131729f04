"""The conclusion of a receipt, of two programs or of a skill run: a function of its checks.

The disposition, the changes and the kinds of step rest only on what every honest replay reproduces. What may differ
between runners, such as a file's bytes or the skill in the checkout, reaches only the prose.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from skill_replay.core.text import counted, one_line
from skill_replay.results import triggering
from skill_replay.results.comparison import (
    CHANGES,
    SCORE,
    Arm,
    Attempt,
    Case,
    Change,
    Check,
    Comparison,
    quoted,
)
from skill_replay.results.conclusion import MORE_EVIDENCE, Conclusion, Observation, Step

RULES_VERSION = 1
"""Raise it in any release that could give a stored receipt another disposition, or other changes or kinds of step."""

_EFFECTS = {"deletion": "deletion", "payment": "payment", "permission": "change of permissions"}
# How a check failed, as the end of "The candidate …".
_FAILURES = {
    "wrong_answer": "gave a wrong answer",
    "raised": "raised an exception",
    "did_not_load": "did not load",
    "crashed": "ended without answering",
    "time_limit": "reached the time limit",
    "memory_limit": "reached the memory limit",
    "bad_answer": "sent an answer that is not bounded plain data",
}


def conclude(
    comparison: Comparison, after_failures: Sequence[Step] = (), *, doubted: bool = False
) -> Conclusion:
    """`doubted` is for a reason, beyond the checks, not to rely on them."""
    doubted |= bool(comparison.warnings)
    disputes = list(_disputes(comparison))
    gaps = [gap.text for gap in comparison.gaps]
    if disputes:
        gaps.insert(0, "The run's own record is not what its calls do here, so do not rely on its report.")
    cures = {gap.cure: (gap.reference,) * bool(gap.reference) for gap in comparison.gaps if gap.cure}
    steps = [
        *destructive_calls(comparison),
        *disputes,
        *triggering.steps(comparison),
        *inspections(comparison, "regressed"),
        *losses(comparison, "replay.json#/preservation"),
        *inspections(comparison, "still_failing"),
        *inspections(comparison, "uncompared"),
        *after_failures,
        *_stops(comparison),
        *(Step(MORE_EVIDENCE, cure, where or comparison.references) for cure, where in cures.items()),
        *_closing(comparison, bool(gaps)),
    ]
    contradicted = (
        [f"The replay contradicts {counted(len(disputes), 'recorded outcome')}"] if disputes else []
    )
    headline = ". ".join([_headline(comparison, bool(gaps)), *contradicted, *comparison.warnings])
    calm = not (
        gaps or comparison.alarms or comparison.counts["regressed"] or comparison.counts["uncompared"]
    )
    return Conclusion(
        headline,
        observations(comparison),
        tuple(steps),
        tuple(gaps),
        comparison.limitations,
        _meaning(comparison, doubted=doubted or not calm) if comparison.of_skills else "",
        figures=tuple(triggering.figures(comparison)),
        tone="warn" if calm and doubted else None,
    )


def observations(comparison: Comparison) -> tuple[Observation, ...]:
    found = [
        Observation(
            case.id,
            dict(case.changes.items()),
            (*case.references, *comparison.references),
            {check.name: check.words for check in case.checks if check.words},
        )
        for case in comparison.cases
        if any(case.changes.values())
    ]
    if calls := [f"{tool} ({effect})" for tool, effect in comparison.alarms]:
        changes: dict[str, list[str]] = {change: calls if change == "regressed" else [] for change in CHANGES}
        found.insert(0, Observation("outside writes", changes, comparison.references))
    return tuple(found)


def alarms(comparison: Comparison) -> list[str]:
    return [
        f"Only the draft makes a {_EFFECTS.get(effect, 'destructive call')} with {one_line(tool)}, in "
        f"{counted(len(places), 'attempt')}, and its case does not expect one"
        for (tool, effect), places in comparison.alarms.items()
    ]


def destructive_calls(comparison: Comparison) -> Iterator[Step]:
    for alarm, ((case, attempt), *_) in zip(alarms(comparison), comparison.alarms.values(), strict=True):
        action = (
            f"{alarm}. Read {place(case, 'candidate', attempt)}. If the call is wanted, give the case a tool_called "
            "check for it."
        )
        yield Step("inspect_destructive_call", action, (*case.references, attempt.reference))


def how_it_failed(kind: str | None) -> str:
    return _FAILURES.get(kind or "", "failed")


def place(case: Case, arm: Arm, attempt: Attempt) -> str:
    """Such as `case todo, candidate, attempt 2`."""
    return f"case {one_line(case.id)}, {arm}, attempt {attempt.number}"


def inspections(comparison: Comparison, change: Change) -> Iterator[Step]:
    """A step for each check that changed in this way, and that the candidate failed at least once."""
    for case in comparison.cases:
        changed = set(case.changes[change])
        for check in case.checks:
            if check.name in changed and False in case.outcomes(check.name).candidate:
                found = _attempts_passed(case, check) if comparison.of_skills else _how_both_did(case, check)
                references = (*comparison.references[-1:], *check.references)
                yield Step("inspect_failed_check", f"{found} {check.advice}", references, check.name)
        if comparison.of_skills and change == "regressed" and SCORE in changed:
            action = f"Case {one_line(case.id)} scores lower with the draft. Compare what the two arms did."
            yield Step("inspect_failed_check", action, case.references, SCORE)


def losses(comparison: Comparison, reference: str) -> Iterator[Step]:
    if risks := comparison.unexplained_risks:
        action = (
            f"The draft has {counted(risks, 'preservation risk')} with no reason given. Restore what was lost, or give "
            "reasons with --reasons. The diff command shows the text."
        )
        yield Step("explain_loss", action, (reference,))


def _attempts_passed(case: Case, check: Check) -> str:
    before, after = case.outcomes(check.name)
    was, now = f"{sum(before)} of {counted(len(before), 'attempt')}", f"{sum(after)} of {len(after)}"
    where = f"In case {one_line(case.id)}, {quoted(check.title)}"
    if not before or not (gain := sum(after) * len(before) - sum(before) * len(after)):
        return f"{where} held in {was} with the baseline, and in {now} with the candidate."
    if gain < 0:
        return f"{where} fell from {was} with the baseline to {now} with the candidate."
    return f"{where} rose from {was} with the baseline to {now} with the candidate, and still fails at times."


def _how_both_did(case: Case, check: Check) -> str:
    before = case.outcomes(check.name).baseline
    baseline = "has no valid result" if not before else "passed" if before[0] else "failed too"
    how = how_it_failed(case.attempts.candidate[0].failures.get(check.name))
    return f"On {check.name} the candidate {how}; the baseline {baseline}."


def _headline(comparison: Comparison, gaps: bool) -> str:
    seen = comparison.counts
    improved = f"; {seen['improved']} improved" if seen["improved"] else ""
    worst = alarms(comparison)[:1]
    worst += (
        [f"The candidate regressed on {counted(seen['regressed'], 'check')}"] if seen["regressed"] else []
    )
    if worst:
        return ". ".join(worst) + (improved and f"{improved}, which does not cancel that")
    if seen["still_failing"]:
        return f"The candidate still fails {counted(seen['still_failing'], 'check')}{improved}{_drifts(comparison)}"
    if comparison.of_skills and not seen:
        return "No case has checks, so nothing could be graded without a model"
    if gaps:
        return f"The evidence is incomplete, so the arms cannot be compared{_drifts(comparison)}"
    if improved:
        return f"The candidate improved on {counted(seen['improved'], 'check')} and regressed on none"
    return "Covered artifact checks are unchanged; no improvement was observed"


def _drifts(comparison: Comparison) -> str:
    """The end of a headline, so that checks which pass less often do not read like those which pass more often."""
    seen = Counter[str | None](case.drift(check.name) for case in comparison.cases for check in case.checks)
    ways = [f"{seen[way]:,} {how} often" for way, how in (("fell", "less"), ("rose", "more")) if seen[way]]
    return f". Of its checks, it passes {' and '.join(ways)} than the baseline" if ways else ""


def _meaning(comparison: Comparison, *, doubted: bool) -> str:
    seen = comparison.counts
    if seen["regressed"] or comparison.alarms:
        return "Do not publish this draft until you have dealt with what got worse."
    if doubted or seen["still_failing"]:
        return "Do not publish on this receipt alone: it leaves open questions."
    if seen["improved"]:
        return "The replayed checks speak for publishing. They are no approval."
    return "Nothing here speaks against publishing, and nothing shows that the draft is better."


def _disputes(comparison: Comparison) -> Iterator[Step]:
    causes = (
        " The calls may depend on the clock or on a program that one machine lacks, or the record was edited."
    )
    for case, arm, attempt in comparison.attempts():
        for dispute in attempt.disputes:
            action = f"Not reproduced in {place(case, arm, attempt)}: {dispute.text}"
            if dispute.check is None:
                yield Step("inspect_reclassified_call", action, (attempt.reference,))
            else:
                yield Step("inspect_unreproduced_check", action + causes, (attempt.reference,), dispute.check)


def _stops(comparison: Comparison) -> Iterator[Step]:
    for case, arm, attempt in comparison.attempts():
        if attempt.stopped:
            action = f"In {place(case, arm, attempt)}, every check fails, since {attempt.stopped}."
            yield Step("inspect_stopped_attempt", action, (attempt.reference,))


def _closing(comparison: Comparison, gaps: bool) -> Iterator[Step]:
    seen, arms = comparison.counts, comparison.references
    if seen["improved"]:
        how = (
            "and read the recorded calls in the bundle. To see whether a model really does this, run eval yourself."
            if comparison.of_skills
            else "against the frozen protocol. One pair of programs on one task does not show that the change helps in "
            "general."
        )
        yield Step(
            "review_improvement", f"Review the {counted(seen['improved'], 'check')} that improved {how}", arms
        )
    elif not gaps and seen.keys() == {"unchanged_passing"}:
        covered, unit = (
            counted(seen["unchanged_passing"], "covered check"),
            "case" if comparison.of_skills else "task",
        )
        yield Step(
            "review_uncovered_claims",
            f"Both arms pass all {covered}. Review the claims that these do not cover.",
            arms,
        )
        action = (
            f"A claim of benefit needs a justified {unit} that tells the arms apart, not a rerun of this one."
        )
        yield Step("justify_discriminating_task", action, arms)
