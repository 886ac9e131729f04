"""How far to trust the scores of a skill run, and whether the draft may go ahead. It is only advice."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from skill_replay.core.text import counted, one_line
from skill_replay.results import advice, race, triggering
from skill_replay.results.comparison import UNFINISHED, Case, Comparison, mean, quoted
from skill_replay.results.statistics import ALPHA, paired, shuffled_p

Status = Literal["complete", "partial", "replay_error", "skipped_provider"]
Level = Literal["low", "medium", "high"]

RULES_VERSION = 2
"""Raise it in any release that could decide otherwise on the same attempts."""

ATTEMPTS_TO_FAIL = 3
"""Where the number of attempts is fixed."""

FEWEST_CASES, MOST_BLOCKED = 3, 0.25  # For medium confidence.

_NOT_COMPLETE = {
    "partial": "Some attempts could not be run.",
    "replay_error": "The run failed, or was interrupted.",
    "skipped_provider": "No model could be asked, so there is no replay evidence.",
}


@dataclass(frozen=True)
class Confidence:
    level: Level
    reasons: tuple[str, ...]
    """Why it is no higher."""


@dataclass(frozen=True)
class Gate:
    decision: Literal["pass", "needs_review", "fail"]
    reasons: tuple[str, ...]
    """Worst first."""
    codes: tuple[str, ...]
    """One for each reason."""


def delta(comparison: Comparison) -> float | None:
    """The mean change in score, over the cases that are graded in both arms."""
    return mean([case.delta for case in comparison.graded])


def telling_cases(comparison: Comparison) -> int:
    """How many cases could show a difference."""
    return sum(not (case.floored or case.passed_idly) for case in comparison.graded)


def confidence(comparison: Comparison, status: Status, *, judge_unqualified: bool = False) -> Confidence:
    graded, blocked = telling_cases(comparison), comparison.share("blocked") or 0
    # A mocked call counts neither way. With no other calls, nothing went unexecuted.
    others = comparison.calls.total() - comparison.calls["mocked"]
    executed = (comparison.calls["executed"] + comparison.calls["retained"]) / others if others else 1
    calls = "the tool calls that were not mocked" if comparison.calls["mocked"] else "tool calls"
    few = (
        f"Only {counted(graded, 'case')} could show a difference"
        if graded
        else "No case could show a difference"
    )
    low = {
        f"{few}; medium needs {FEWEST_CASES}.": graded < FEWEST_CASES,
        f"{blocked:.0%} of tool calls were blocked; medium allows {MOST_BLOCKED:.0%}.": blocked
        > MOST_BLOCKED,
        f"{executed:.0%} of {calls} were executed; medium needs 30%.": executed < 0.3,
        "A judge was needed, and did not qualify.": judge_unqualified,
        "The run did not finish.": status == "replay_error",
    }
    medium = {
        f"{few}; high needs 5.": graded < 5,
        f"{executed:.0%} of {calls} were executed; high needs 80%.": executed < 0.8,
        f"{counted(comparison.calls['blocked'], 'tool call')} had to be blocked.": blocked > 0,
        "A score rests on a call that was recorded, not sent.": any(
            c.rests_on_surrogate for c in comparison.graded
        ),
    }
    step = 0 if any(low.values()) else 1 if any(medium.values()) else 2
    reasons = [reason for reason, applies in (medium if step else low).items() if applies]
    if status == "partial":
        step, reasons = max(0, step - 1), [*reasons, "Some attempts could not be run, which costs a step."]
    levels: tuple[Level, ...] = ("low", "medium", "high")
    return Confidence(levels[step], tuple(reasons))


def gate(comparison: Comparison, status: Status, trust: Confidence) -> Gate:
    findings = list(_findings(comparison, status, trust))
    codes, reasons = tuple(code for code, _ in findings), tuple(reason for _, reason in findings)
    return Gate("fail" if "regression" in codes else "needs_review" if codes else "pass", reasons, codes)


def caveat(comparison: Comparison, decided: Gate) -> Iterator[str]:
    """How often the decision is wrong, in plain words."""
    if not (graded := comparison.graded):
        return
    fewest = min(case.graded for case in graded)
    if decided.decision == "pass":
        mean_loss = -paired([case.delta for case in graded]).interval[0]
        overall = (
            f", and so could a fall of up to {mean_loss:.2f} in the mean score" if mean_loss >= 0.005 else ""
        )
        yield (
            f"A pass rules out only large losses. With {counted(fewest, 'attempt')} an arm at a case, a draft that "
            f"fails that case up to {1 - ALPHA ** (1 / fewest):.0%} of the time could have gone unnoticed{overall}."
        )
    if not comparison.racing and (able := [case for case in graded if case.graded >= ATTEMPTS_TO_FAIL]):
        errs = 1 - math.prod(1 - _chance_of_regressing(case) for case in able)
        yield (
            f"With a fixed number of attempts, a noisy agent fails identical skills in up to "
            f"{max(errs, 0.001):.1%} of runs of these cases. Without --repeats it is at most {race.FALSE_FAIL:.0%}."
        )
    elif decided.decision == "fail":
        yield f"Identical skills fail at most {race.FALSE_FAIL:.0%} of the time, however noisy the agent."


def _chance_of_regressing(case: Case) -> float:
    """An upper bound for identical skills: by a single check, or by the score."""
    by_score = (
        1 / math.comb(2 * case.graded, case.graded) if len(case.checks) != 1 or case.rests_on_surrogate else 0
    )
    return min(1.0, len(case.checks) / 4.0 ** min(case.graded, 100) + by_score)


def _findings(comparison: Comparison, status: Status, trust: Confidence) -> Iterator[tuple[str, str]]:
    cases = comparison.cases
    yield from (("destructive_call", f"{alarm}.") for alarm in advice.alarms(comparison))
    yield from sorted(filter(None, map(regression, cases)), key=lambda finding: finding[0] != "regression")
    if triggering.never_loaded(comparison):
        yield (
            "never_loaded",
            "The agent never loaded the draft where it was needed, so no score says anything about its instructions.",
        )
    if status != "complete":
        yield "not_complete", _NOT_COMPLETE[status]
    yield from _no_evidence(comparison)
    if (change := delta(comparison)) is not None:
        if race.broad_loss(comparison) if comparison.racing else change < 0:
            beyond = " on these cases, which is more than the agent's noise explains" * comparison.racing
            yield "mean_dropped", f"The mean score fell by {max(0, -change):.2g}{beyond}."
        if comparison.new_skill and not (
            change > 0 and any(case.score_change == "improved" for case in cases)
        ):
            yield "no_gain", "The new skill shows no steady gain over having no skill."
    for case in cases:
        for tool in case.blocked_tools:
            yield (
                "blocked_tool",
                f"{_name(case)} depends on {one_line(tool)}, and every call to it was blocked.",
            )
    if unjudged := sum(case.unjudged for case in cases):
        yield "ungraded_evidence", f"What needed a judge is ungraded in {counted(unjudged, 'case')}."
    if partly := [case for case in cases if case.left_out]:
        first = f"{_name(partly[0])} leaves out {partly[0].left_out[0]}."
        yield "partly_graded", f"{counted(len(partly), 'case')} could be graded only in part. {first}"
    if risks := comparison.unexplained_risks:
        yield "unexplained_loss", f"The draft has {counted(risks, 'preservation risk')} with no reason given."
    if trust.level == "low":
        yield "low_confidence", " ".join(["Confidence is low.", *trust.reasons])


def regression(case: Case) -> tuple[str, str] | None:
    """The code and the reason, if this case keeps the draft from passing."""
    state = case.ruling and case.ruling.state
    titles = [check.title for check in case.checks if case.check_change(check.name) == "regressed"]
    lost = ", ".join(quoted(one_line(title, 80)) for title in titles[:3])
    lost = lost and f" It lost {lost}."
    if state == "regressed":
        before, after = case.scores.map(fmean)
        scores = f" (score {before:.2f} → {after:.2f})" if round(after - before, 2) < 0 else ""
        found = f"over {case.graded} attempts an arm, by more than chance explains{scores}"
        return "regression", f"{_name(case)} regressed {found}.{lost}"
    if state == "suspect":
        return "unconfirmed_regression", f"{_name(case)} was still suspect when the run stopped."
    if state == "doubtful" or (state and case.score_change == "regressed"):
        return (
            "unconfirmed_regression",
            f"{_name(case)} looks worse over {case.graded} attempts, but that may be chance.",
        )
    if case.score_change != "regressed":
        return None
    if case.graded >= ATTEMPTS_TO_FAIL:
        return "regression", f"{_name(case)} regressed in all {case.graded} attempts.{lost}"
    return (
        "unconfirmed_regression",
        f"{_name(case)} regressed, but over only {counted(case.graded, 'attempt')}.{lost}",
    )


def _no_evidence(comparison: Comparison) -> Iterator[tuple[str, str]]:
    cases, graded = comparison.cases, comparison.graded
    if 2 * (floored := sum(case.floored for case in graded)) > len(graded):
        yield (
            "no_signal",
            f"Both arms scored 0 in {floored} of {counted(len(graded), 'case')}, so nothing works to compare.",
        )
    blank = sum(
        case.passed_idly or not (case.graded or case.unjudged) for case in cases if all(case.attempts)
    )
    if 2 * blank > len(cases):
        why = "no checks or expectations, or only checks that doing nothing passes"
        yield "nothing_to_grade", f"{blank} of {counted(len(cases), 'case')} have nothing to grade by: {why}."
    ended = [case.attempts.map(lambda arm: [each.ending in UNFINISHED for each in arm]) for case in cases]
    before, after = (sum(sum(arms[side]) for arms in ended) for side in (0, 1))
    total = sum(len(arms.candidate) for arms in ended)
    first = [arms.map(lambda arm: [-float(each) for each in arm[: race.FIRST]]) for arms in ended]
    chance = shuffled_p([arms for arms in first if set(arms.map(len)) == {race.FIRST}])
    if (
        any(case.only_draft_unfinished for case in cases)
        or chance <= ALPHA
        or (not before and 4 * after >= total > 0)
    ):
        ways = Counter(
            each.ending for case in cases for each in case.attempts.candidate if each.ending in UNFINISHED
        )
        how = ", ".join(UNFINISHED[ending].lower() for ending, _ in ways.most_common())
        yield (
            "unfinished",
            f"{after} of the draft's attempts ended unfinished ({how}), and {before} of the baseline's.",
        )


def _name(case: Case) -> str:
    return f"Case {one_line(case.id)}"
