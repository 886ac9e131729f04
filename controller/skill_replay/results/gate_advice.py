"""The conclusion of a skill run: the gate's decision, and what to do about it."""

from collections import Counter
from collections.abc import Iterator

from skill_replay.core.text import counted, one_line
from skill_replay.results import advice
from skill_replay.results.comparison import Case, Comparison
from skill_replay.results.conclusion import MORE_EVIDENCE, Conclusion, Observation, Step
from skill_replay.results.gate import Confidence, Gate
from skill_replay.results.statistics import Paired, paired

_DECISIONS = {"pass": ("Pass", "good"), "needs_review": ("Needs review", "warn"), "fail": ("Fail", "bad")}
_ENDED_EARLY = {
    "iteration_limit": "Out of turns",
    "cut_off": "Cut off by the token cap",
    "context_full": "Out of context",
    "workspace_lost": "Workspace lost",
}


def conclude(comparison: Comparison, decided: Gate, trust: Confidence) -> Conclusion:
    decision, tone = _DECISIONS[decided.decision]
    return Conclusion(
        f"{decision}: {_outcome(comparison)}",
        tuple(seen for case in comparison.cases if any((seen := _observation(case)).changes.values())),
        tuple(_steps(comparison, decided)),
        tuple(gap.text for gap in comparison.gaps),
        comparison.limitations,
        decided.reasons,
        (*_caveats(comparison), *comparison.warnings),
        tuple(_figures(comparison, decided, trust)),
        "unknown" if decided.decision == "pass" and not comparison.graded else tone,
    )


def difference(comparison: Comparison) -> Paired | None:
    """In the mean score, paired by case."""
    return paired([case.delta for case in comparison.graded]) if comparison.graded else None


def mean_score(comparison: Comparison, found: Paired) -> str:
    before, after = comparison.means
    low, high = found.interval
    told = "more than chance explains" if found.can_tell else "these cases cannot tell that from chance"
    figures = (
        f"Mean score {before:.2f} → {after:.2f} ({found.mean:+.2f}; 95% interval {low:+.2f} to {high:+.2f})"
    )
    return f"{figures}: {told}." if round(found.mean, 6) else f"{figures}."


def _outcome(comparison: Comparison) -> str:
    if not any(comparison.attempts()):
        return "there is no replay evidence"
    if not comparison.graded:
        return "no case could be graded in both arms"
    seen = Counter(case.score_change for case in comparison.graded)
    return (
        f"of {counted(seen.total(), 'case')}, {seen['improved']} improved and {seen['regressed']} regressed"
    )


def _observation(case: Case) -> Observation:
    changes: dict[str, list[str]] = dict(case.changes.items())
    if (change := case.score_change) in ("improved", "regressed") and not changes[change]:
        changes[change] = ["score"]  # By its surrogate calls or penalties.
    attempts = (attempt.reference for arm in case.attempts for attempt in arm)
    return Observation(case.id, changes, (*case.references, *attempts))


def _figures(comparison: Comparison, decided: Gate, trust: Confidence) -> Iterator[str]:
    if found := difference(comparison):
        yield mean_score(comparison, found)
    if (executed := comparison.share("executed")) is not None:
        modes = ", ".join(f"{count:,} {mode}" for mode, count in comparison.calls.items())
        yield f"Tool calls: {modes} ({executed:.0%} executed)."
    if "low_confidence" not in decided.codes:  # Otherwise the gate's reasons say it.
        yield " ".join([f"Confidence is {trust.level}.", *trust.reasons])


def _caveats(comparison: Comparison) -> Iterator[str]:
    """What the headline's counts would otherwise be taken to show."""
    graded = comparison.graded
    if varied := sum(case.score_change == "varied" for case in graded):
        yield f"{counted(varied, 'case')} varied between attempts, so neither improved nor regressed."
    if floored := sum(not any(case.scores.baseline + case.scores.candidate) for case in graded):
        yield f"Both arms scored 0 in {counted(floored, 'case')}, where a worse draft would look no different."
    if sources := sum(case.source_run and case.score_change == "improved" for case in graded):
        yield f"The draft was written from {sources} of the improved cases, so that is not independent evidence."
    endings = Counter((attempt.ending, arm) for _, arm, attempt in comparison.attempts())
    for ending, words in _ENDED_EARLY.items():
        before, after = endings[ending, "baseline"], endings[ending, "candidate"]
        if before or after:
            yield f"{words}, and graded as they stood: {before} of the baseline's attempts, {after} of the draft's."


def _step(action: str, pointer: str, kind: str = MORE_EVIDENCE) -> Step:
    return Step(kind, action, (f"report.json#/{pointer}",))


def _steps(comparison: Comparison, decided: Gate) -> Iterator[Step]:
    codes, cases = decided.codes, comparison.cases
    yield from advice.inspections(comparison, "regressed")
    for case in cases:
        if case.score_change == "regressed" and not case.changes["regressed"]:
            action = f"Case {one_line(case.id)} scores lower with the draft. Compare the two arms' calls and files."
            yield Step("inspect_failed_check", action, case.references, "score")
    yield from (_step(cure, "not_run") for cure in dict.fromkeys(gap.cure for gap in comparison.gaps) if cure)
    yield from _unfinished_work(comparison)
    if "ungraded_evidence" in codes:
        yield _step("Resume with a stronger --judge-model, or turn prose expectations into checks.", "judge")
    if "partly_graded" in codes:
        yield _step(
            "Check what was left ungraded yourself, or rewrite it as a check or an expectation.", "cases"
        )
    if "blocked_tool" in codes:
        yield _step(
            "Read why the calls were blocked. A read needs a mock, or its server in --mcp-config.",
            "cases",
        )
    yield from advice.losses(comparison, "report.json#/preservation/risks")
    varied = any(case.score_change == "varied" for case in cases)
    if "unconfirmed_regression" in codes or (varied and {"mean_dropped", "no_gain"} & set(codes)):
        yield _step("The difference may be noise. Resume with more --repeats.", "cases")
    elif "regression" in codes and varied and max(case.planned for case in cases) < 5:
        yield _step(
            "Other cases vary between attempts. To rule out chance, resume with --repeats 5.", "cases"
        )
    if "no_gain" in codes:
        yield _step("Add a case that the agent fails without the skill, or do without the skill.", "cases")
    if "low_confidence" in codes and not {"not_complete", "ungraded_evidence"} & set(codes):
        yield _step("Add cases with checks, whose work can really be executed.", "confidence_reasons")
    yield from advice.inspections(comparison, "still_failing")
    if decided.decision == "pass":
        yield _step("Read a few of the candidate's calls and files, then decide.", "case_reports", "review")


def _unfinished_work(comparison: Comparison) -> Iterator[Step]:
    """Low scores that may say more of the model and the settings than of either skill."""
    every = [(arm, attempt) for _, arm, attempt in comparison.attempts()]
    failing = [(arm, attempt) for arm, attempt in every if attempt.score is not None and attempt.score < 1]
    if capped := sum(attempt.ending == "iteration_limit" for _, attempt in failing):
        action = (
            f"{capped} of {len(every)} attempts ran out of turns. Try a new run with more --max-iterations."
        )
        yield _step(action, "case_reports")
    idle = [arm for arm, attempt in failing if not any(attempt.calls.values())]
    if len(set(idle)) == 2 and comparison.calls.total():
        action = (
            f"{len(idle)} of {len(every)} attempts fell short without calling any tool, with either skill. "
            "Read their answers: the model may be too weak at calling tools."
        )
        yield _step(action, "case_reports")
