"""What a comparison says about whether the agent chose the skill."""

from collections.abc import Iterator

from skill_replay.core.text import one_line
from skill_replay.results.comparison import Arm, Case, Comparison
from skill_replay.results.conclusion import MORE_EVIDENCE, Step


def figures(comparison: Comparison) -> Iterator[str]:
    if any(case.should_trigger is not None for case, _, _ in comparison.attempts()):
        before, after = _mistakes(comparison, "baseline"), _mistakes(comparison, "candidate")
        yield (
            "Triggers. "
            + ("" if comparison.new_skill else f"The baseline: {before}. ")
            + f"The draft: {after}."
        )


def choices(comparison: Comparison, arm: Arm, *, wanted: bool | None) -> list[bool | None]:
    """Whether each attempt loaded the skill, at the cases that have this `should_trigger`."""
    cases = (case for case in comparison.cases if case.should_trigger is wanted)
    return [attempt.triggered for case in cases for attempt in case.attempts.of(arm)]


def _mistakes(comparison: Comparison, arm: Arm) -> str:
    parts = []
    for wanted, word in ((True, "missed"), (False, "false")):
        if seen := choices(comparison, arm, wanted=wanted):
            parts.append(f"{seen.count(not wanted)} of {len(seen)} {word}")
    return ", ".join(parts) or "no attempt"


def not_loaded(comparison: Comparison) -> Iterator[str]:
    """Names the cases in which the draft scored lower, and was loaded less often than the baseline."""
    if ids := [case.id for case in comparison.graded if _worse_for_not_loading(case)]:
        cases = f"case{'s' * (len(ids) > 1)} {one_line(', '.join(ids))}"
        yield f"In {cases}, the draft did worse where the agent did not load it."


def _worse_for_not_loading(case: Case) -> bool:
    if case.should_trigger is False or case.delta >= 0:
        return False
    before, after = case.attempts.map(lambda arm: sum(each.triggered is False for each in arm) / len(arm))
    usual = sum(case.scores.baseline) / len(case.scores.baseline)
    skipped = (each.score for each in case.attempts.candidate if each.triggered is False)
    return after > before and any(score is not None and score < usual for score in skipped)


def steps(comparison: Comparison) -> Iterator[Step]:
    if worse := [case for case in comparison.graded if _worse_for_not_loading(case)]:
        action = "Mend the draft's name and description before its instructions, so that the agent loads it."
        yield Step("inspect_failed_check", action, _references(worse), "skill_loaded")
    elif never_loaded(comparison):
        action = "Mend the draft's description, or name the skill in the cases' prompts, so that the agent loads it."
        yield Step(MORE_EVIDENCE, action, _references(_needing_it(comparison)))


def _references(cases: list[Case]) -> tuple[str, ...]:
    return tuple(reference for case in cases for reference in case.references)


def _needing_it(comparison: Comparison) -> list[Case]:
    """The cases that want the skill loaded: those that also grade the work done with it, if there are any."""
    wanted = [case for case in comparison.cases if case.should_trigger is not False]
    return [c for c in wanted if c.needs_judge or len(c.checks) > bool(c.should_trigger)] or wanted


def never_loaded(comparison: Comparison) -> bool:
    """Whether no attempt loaded the draft where it was needed, so that no score says anything of its text."""
    return {attempt.triggered for case in _needing_it(comparison) for attempt in case.attempts.candidate} == {
        False
    }


def caveats(comparison: Comparison) -> Iterator[str]:
    if comparison.new_skill and any(case.should_trigger for case in comparison.graded):
        yield "With no skill, the baseline cannot load one. A gain on that check does not show that the skill helps."
