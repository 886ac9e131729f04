"""The conclusion of a skill run: the gate's decision, and what to do about it."""

from collections import Counter
from collections.abc import Iterator

from skill_replay.core.text import counted, one_line
from skill_replay.results import advice, gate
from skill_replay.results.comparison import UNFINISHED, Comparison
from skill_replay.results.conclusion import MORE_EVIDENCE, Conclusion, Step
from skill_replay.results.gate import Confidence, Gate
from skill_replay.results.statistics import Paired, paired

_DECISIONS = {"pass": ("Pass", "good"), "needs_review": ("Needs review", "warn"), "fail": ("Fail", "bad")}


def conclude(comparison: Comparison, decided: Gate, trust: Confidence) -> Conclusion:
    decision, tone = _DECISIONS[decided.decision]
    lead, *others = [*gate.alarms(comparison)[:1], _outcome(comparison)]
    return Conclusion(
        ". ".join(
            [
                f"{decision}: {lead[0].lower()}{lead[1:]}",
                *(f"O{rest[1:]}" for rest in others if comparison.graded),
            ]
        ),
        advice.observations(comparison),
        tuple(_steps(comparison, decided)),
        tuple(gap.text for gap in comparison.gaps),
        comparison.limitations,
        decided.reasons,
        (*gate.caveat(comparison, decided), *_caveats(comparison), *comparison.warnings),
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
    varied = [case for case in graded if case.score_change == "varied"]
    if ahead := [case.id for case in varied if min(case.scores.candidate) > max(case.scores.baseline)]:
        yield (
            f"The draft scored higher every time in case {one_line(', '.join(ahead))}, but chance does that too often "
            "to call it a gain. To find out, resume with --repeats 5."
        )
    if others := len(varied) - len(ahead):
        yield f"{counted(others, 'case')} varied between attempts, so neither improved nor regressed."
    if floored := sum(case.floored for case in graded):
        yield f"Both arms scored 0 in {counted(floored, 'case')}, where a worse draft would look no different."
    if sources := sum(case.source_run and case.score_change == "improved" for case in graded):
        yield f"The draft was written from {sources} of the improved cases, so that is not independent evidence."
    endings = Counter((attempt.ending, arm) for _, arm, attempt in comparison.attempts())
    for ending, words in UNFINISHED.items():
        before, after = endings[ending, "baseline"], endings[ending, "candidate"]
        if before or after:
            yield f"{words}, and graded as they stood: {before} of the baseline's attempts, {after} of the draft's."


def _step(action: str, pointer: str, kind: str = MORE_EVIDENCE) -> Step:
    return Step(kind, action, (f"report.json#/{pointer}",))


def _steps(comparison: Comparison, decided: Gate) -> Iterator[Step]:
    codes, cases = decided.codes, comparison.cases
    yield from advice.destructive_calls(comparison)
    if "no_signal" in codes:
        yield _step(_common_error(comparison), "case_reports")
    yield from advice.inspections(comparison, "regressed")
    yield from (_step(cure, "not_run") for cure in dict.fromkeys(gap.cure for gap in comparison.gaps) if cure)
    yield from _unfinished_work(comparison)
    if "unfinished" in codes:
        yield _step(
            "Read how the draft's unfinished attempts end. A skill can lead an agent to go on and on.",
            "cases",
        )
    if "nothing_to_grade" in codes:
        yield _step("Give every case a check that takes work to pass, or an expectation.", "cases")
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
    if comparison.racing:
        if "mean_dropped" in codes or any(case.ruling and case.ruling.state == "doubtful" for case in cases):
            yield _step(
                "Read the cases with the lowest scores, and look for what the draft does otherwise.", "cases"
            )
    elif "unconfirmed_regression" in codes or (
        varied and {"regression", "mean_dropped", "no_gain"} & set(codes)
    ):
        action = (
            "The difference may be noise. Run eval again without --repeats, and with --reuse on this run."
        )
        yield _step(action, "cases")
    if "no_gain" in codes:
        yield _step("Add a case that the agent fails without the skill, or do without the skill.", "cases")
    if "low_confidence" in codes and not {
        "not_complete",
        "ungraded_evidence",
        "no_signal",
        "nothing_to_grade",
    } & set(codes):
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


def _common_error(comparison: Comparison) -> str:
    """The advice where nothing works in either arm."""
    failed = [attempt for case, _, attempt in comparison.attempts() if case.floored]
    for error, count in Counter(line for attempt in failed for line in sorted(attempt.errors)).most_common(1):
        if 2 * count >= len(failed) and count > 1:
            return f'{count} of the {len(failed)} attempts that scored 0 met one error: "{error}" Mend that first.'
    return "Read some attempts that scored 0. The task may be beyond the model, or its checks may be wrong."
