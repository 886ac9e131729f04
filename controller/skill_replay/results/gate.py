"""How far to trust the scores of a skill run, and whether the draft may go ahead. It is only advice."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from skill_replay.core.text import counted, one_line
from skill_replay.results.comparison import Case, Comparison, mean

Status = Literal["complete", "partial", "replay_error", "skipped_provider"]
Level = Literal["low", "medium", "high"]

ATTEMPTS_TO_FAIL = 3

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


def confidence(comparison: Comparison, status: Status, *, judge_unqualified: bool = False) -> Confidence:
    graded, blocked = len(comparison.graded), comparison.share("blocked") or 0
    # A mocked call counts neither way. With no other calls, nothing went unexecuted.
    others = comparison.calls.total() - comparison.calls["mocked"]
    executed = comparison.calls["executed"] / others if others else 1
    calls = "the tool calls that were not mocked" if comparison.calls["mocked"] else "tool calls"
    few = (
        f"Only {counted(graded, 'case')} could be graded in both arms"
        if graded
        else "No case could be graded"
    )
    low = {
        f"{few}; medium needs 3.": graded < 3,
        f"{blocked:.0%} of tool calls were blocked; medium allows 25%.": blocked > 0.25,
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


def _findings(comparison: Comparison, status: Status, trust: Confidence) -> Iterator[tuple[str, str]]:
    cases = comparison.cases
    for case in sorted((c for c in cases if c.score_change == "regressed"), key=lambda case: -case.graded):
        if case.graded >= ATTEMPTS_TO_FAIL:
            yield "regression", f"{_name(case)} regressed in all {case.graded} attempts."
        else:
            yield (
                "unconfirmed_regression",
                f"{_name(case)} regressed, but over only {counted(case.graded, 'attempt')}.",
            )
    if status != "complete":
        yield "not_complete", _NOT_COMPLETE[status]
    if (change := delta(comparison)) is not None and change < 0:
        yield "mean_dropped", f"The mean score fell by {-change:.2g}."
    improved = any(case.score_change == "improved" for case in cases)
    if comparison.new_skill and change is not None and not (improved and change > 0):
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


def _name(case: Case) -> str:
    return f"Case {one_line(case.id)}"
