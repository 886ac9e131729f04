"""The conclusion of a skill run: the gate's decision, and what to do about it."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from skill_replay.core.text import counted, one_line
from skill_replay.results import advice, gate, triggering
from skill_replay.results.comparison import UNFINISHED, Case, Comparison
from skill_replay.results.conclusion import MORE_EVIDENCE, Conclusion, Step
from skill_replay.results.gate import Confidence, Gate
from skill_replay.results.statistics import Paired, paired

_DECISIONS = {"pass": ("Pass", "good"), "needs_review": ("Needs review", "warn"), "fail": ("Fail", "bad")}
# The steps for these codes would raise the confidence too.
_EXPLAIN_LOW_CONFIDENCE = {"not_complete", "ungraded_evidence", "no_signal", "nothing_to_grade"}


def conclude(comparison: Comparison, decided: Gate, trust: Confidence) -> Conclusion:
    decision, tone = _DECISIONS[decided.decision]
    tone = "warn" if _outdated(comparison, decided) else tone
    lead, *others = [*advice.alarms(comparison)[:1], _outcome(comparison)]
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
        _meaning(comparison, decided),
        (*triggering.not_loaded(comparison), *decided.reasons),
        (
            *gate.caveat(comparison, decided),
            *_caveats(comparison),
            *triggering.caveats(comparison),
            *comparison.warnings,
        ),
        tuple(_figures(comparison, decided, trust)),
        "unknown" if decided.decision == "pass" and not comparison.graded else tone,
    )


def conclude_replay(comparison: Comparison, decided: Gate) -> Conclusion:
    """For a receipt, where the checks lead and the gate's word follows."""
    return replace(
        advice.conclude(comparison, doubted=bool(decided.codes)),
        reasons=(
            f"By the checks alone, the gate is {decided.decision}.",
            *triggering.not_loaded(comparison),
            *decided.reasons,
        ),
        warnings=(*gate.caveat(comparison, decided), *triggering.caveats(comparison)),
    )


def difference(comparison: Comparison) -> Paired | None:
    """In the mean score, paired by case."""
    return paired([case.delta for case in comparison.graded]) if comparison.graded else None


def mean_score(comparison: Comparison, found: Paired) -> str:
    before, after = comparison.means
    low, high = found.interval
    told = (
        "more than chance explains"
        if found.can_tell
        else "these cases are too few, or too mixed, to say so of other tasks"
    )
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


def _meaning(comparison: Comparison, decided: Gate) -> str:
    if decided.decision == "fail":
        return (
            "Do not publish this draft: it does worse than the baseline, and no gain elsewhere cancels that."
        )
    if not comparison.graded:
        return "Do not publish on this run: it shows nothing of how the draft does."
    if decided.decision == "needs_review":
        return "Do not publish on this run alone. Settle each of its open points first."
    if _outdated(comparison, decided):
        return "Do not publish on this pass: today's rules find a regression. Run skill-replay report on the run."
    if any(case.score_change == "improved" for case in comparison.graded):
        return "This run speaks for publishing the draft. The decision is yours."
    return "Nothing in this run speaks against publishing, and nothing shows that the draft is better."


def _outdated(comparison: Comparison, decided: Gate) -> bool:
    """A stored pass stands as it was decided, and the first release let a gained check cancel a lost one."""
    return decided.decision == "pass" and any(case.score_change == "regressed" for case in comparison.graded)


def _figures(comparison: Comparison, decided: Gate, trust: Confidence) -> Iterator[str]:
    if found := difference(comparison):
        yield mean_score(comparison, found)
    if (executed := comparison.share("executed")) is not None:
        modes = ", ".join(f"{count:,} {mode}" for mode, count in comparison.calls.items())
        yield f"Tool calls: {modes} ({executed:.0%} executed)."
    yield from triggering.figures(comparison)
    if "low_confidence" not in decided.codes:  # Otherwise the gate's reasons say it.
        yield " ".join([f"Confidence is {trust.level}.", *trust.reasons])


def _caveats(comparison: Comparison) -> Iterator[str]:
    """What the headline's counts would otherwise be taken to show."""
    graded = comparison.graded
    varied = [case for case in graded if case.score_change == "varied"]
    if ahead := [case.id for case in varied if min(case.scores.candidate) > max(case.scores.baseline)]:
        most = max(
            len(arm) for case in comparison.cases for arm in case.attempts
        )  # A resumed run keeps them.
        yield (
            f"The draft scored higher every time in case {one_line(', '.join(ahead))}, but chance does that too often "
            f"to call it a gain. To find out, resume with --repeats {max(5, most)}."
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


def _step(action: str, cases: Iterable[Case], kind: str = MORE_EVIDENCE) -> Step:
    """A step whose evidence is the first of these cases."""
    return Step(kind, action, next((case.references for case in cases), ("report.json#/cases",)))


def _named(cases: list[Case]) -> str:
    """Such as `case 2`, or `cases 1, 4`."""
    return f"case{'s' * (len(cases) != 1)} {one_line(', '.join(case.id for case in cases), 120)}"


def _steps(comparison: Comparison, decided: Gate) -> Iterator[Step]:
    codes, cases = set(decided.codes), comparison.cases
    yield from advice.destructive_calls(comparison)
    if "no_signal" in codes:
        yield _step(_common_error(comparison), (case for case in cases if case.floored))
    yield from triggering.steps(comparison)
    yield from advice.inspections(comparison, "regressed")
    if "regression" in codes and not comparison.merged:  # blame refuses a merge.
        action = "Find the edit that did it, and get a patch that undoes just that."
        regressed = (case for case in cases if case.score_change == "regressed")
        yield replace(_step(action, regressed, "find_cause"), command="skill-replay blame RUN")
    for cure, reference in dict.fromkeys((gap.cure, gap.reference) for gap in comparison.gaps):
        if cure:
            yield Step(MORE_EVIDENCE, cure, (reference or "report.json#/not_run",))
    yield from _unfinished_work(comparison)
    if "unfinished" in codes:
        yield _step(
            "Read how the draft's unfinished attempts end, and look for what in the skill leads there.",
            (case for case in cases if any(each.ending in UNFINISHED for each in case.attempts.candidate)),
        )
    yield from _ungraded_work(comparison, codes)
    yield from advice.losses(comparison, "report.json#/preservation/risks")
    yield from _noise(comparison, codes)
    if "no_gain" in codes:
        yield _no_gain(comparison)
    if "low_confidence" in codes and not codes & _EXPLAIN_LOW_CONFIDENCE:
        yield from _more_confidence(comparison)
    yield from advice.inspections(comparison, "still_failing")
    if decided.decision == "pass":
        work = "calls and answers" if comparison.calls.total() else "answers"
        moved = sorted(comparison.graded, key=lambda case: -abs(case.delta))
        yield _step(f"Read a few of the candidate's {work}, then decide.", moved, "review")


def _ungraded_work(comparison: Comparison, codes: set[str]) -> Iterator[Step]:
    cases = comparison.cases
    if "nothing_to_grade" in codes:
        blank = [case for case in cases if case.passed_idly or not (case.graded or case.unjudged)]
        yield _step(f"Give {_named(blank)} a check that takes work to pass, or an expectation.", blank)
    if unjudged := [case for case in cases if case.unjudged]:
        action = f"To grade {_named(unjudged)} in full, resume with a --judge-model that passes its controls."
        if prose := [case for case in unjudged if case.needs_judge]:
            action += f" Or turn the prose expectations of {_named(prose)} into checks."
        yield _step(action, unjudged)
    if partly := [case for case in cases if case.left_out]:
        action = f"Check what was left ungraded in {_named(partly)} yourself, or rewrite it as a check."
        yield _step(action, partly)
    if blocked := [case for case in cases if case.blocked_tools]:
        tools = one_line(", ".join(sorted({tool for case in blocked for tool in case.blocked_tools})))
        action = (
            f"Read why the calls to {tools} were blocked in {_named(blocked)}. To let one through, give it a mock, "
            "or its server in --mcp-config."
        )
        yield _step(action, blocked)


def _noise(comparison: Comparison, codes: set[str]) -> Iterator[Step]:
    worst_first = sorted(comparison.graded, key=lambda case: case.delta)
    varied = any(case.score_change == "varied" for case in worst_first)
    if comparison.racing:
        doubtful = [case for case in worst_first if case.ruling and case.ruling.state == "doubtful"]
        lower = [case for case in worst_first if case.score_drift == "lower" and "mean_dropped" in codes]
        if worse := doubtful or lower:
            yield _step(f"Read {_named(worse)}, and look for what the draft does otherwise.", worse)
    elif "unconfirmed_regression" in codes or (varied and {"regression", "mean_dropped", "no_gain"} & codes):
        action = (
            "The difference may be noise. Run eval again without --repeats, and with --reuse on this run."
        )
        yield _step(action, worst_first)


def _no_gain(comparison: Comparison) -> Step:
    if hard := [case for case in comparison.graded if min(case.scores.baseline) < 1]:
        action = (
            f"With no skill the agent falls short in {_named(hard)}. Find out why the skill does not help."
        )
        return _step(action, hard)
    return _step("Add a case that the agent fails without the skill, or do without the skill.", ())


def _more_confidence(comparison: Comparison) -> Iterator[Step]:
    if (lacking := gate.FEWEST_CASES - gate.telling_cases(comparison)) > 0:
        yield _step(f"Add at least {counted(lacking, 'case')} whose checks take work to pass.", ())
    if lacking <= 0 or (comparison.share("blocked") or 0) > gate.MOST_BLOCKED:
        action = "Too few calls really ran. Mock those that cannot, or add cases whose work stays in the workspace."
        yield Step(MORE_EVIDENCE, action, ("report.json#/tool_mode_summary",))


def _unfinished_work(comparison: Comparison) -> Iterator[Step]:
    """Low scores that may say more of the model and the settings than of either skill."""
    every = list(comparison.attempts())
    failing = [(case, arm, each) for case, arm, each in every if each.score is not None and each.score < 1]
    if capped := [case for case, _, attempt in failing if attempt.ending == "iteration_limit"]:
        action = f"{len(capped)} of {len(every)} attempts ran out of turns. Try a new run with more --max-iterations."
        yield _step(action, capped)
    idle = [(case, arm) for case, arm, attempt in failing if not any(attempt.calls.values())]
    if len({arm for _, arm in idle}) == 2 and comparison.calls.total():
        action = (
            f"{len(idle)} of {len(every)} attempts fell short without calling any tool, with either skill. "
            "Read their answers: the model may be too weak at calling tools."
        )
        yield _step(action, (case for case, _ in idle))


def _common_error(comparison: Comparison) -> str:
    """The advice where nothing works in either arm."""
    failed = [attempt for case, _, attempt in comparison.attempts() if case.floored]
    for error, count in Counter(line for attempt in failed for line in sorted(attempt.errors)).most_common(1):
        if 2 * count >= len(failed) and count > 1:
            return f'{count} of the {len(failed)} attempts that scored 0 met one error: "{error}" Mend that first.'
    return "Read some attempts that scored 0. The task may be beyond the model, or its checks may be wrong."
