"""How far to trust the scores, and whether the draft may go ahead. Pure, and only advice."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from skill_replay.core.text import counted, one_line
from skill_replay.skills.attempts.scores import Comparison, mean

Status = Literal["complete", "partial", "replay_error", "skipped_provider"]
Level = Literal["low", "medium", "high"]

REPEATS_TO_FAIL = 3

_NOT_COMPLETE = {
    "partial": "Some arms could not be run.",
    "replay_error": "The run failed, or was interrupted.",
    "skipped_provider": "No model could be asked, so there is no replay evidence.",
}


@dataclass(frozen=True)
class Evidence:
    status: Status
    comparisons: Sequence[Comparison]
    calls: Mapping[str, int]
    """How many there were in each mode."""
    judge_unqualified: bool = False
    """A judge was needed, and did not pass its controls."""
    unexplained_risks: int = 0
    new_skill: bool = False

    @property
    def graded(self) -> list[Comparison]:
        return [each for each in self.comparisons if each.repeats]

    @property
    def delta(self) -> float | None:
        return mean([each.delta for each in self.graded])

    def share(self, mode: str) -> float | None:
        total = sum(self.calls.values())
        return self.calls.get(mode, 0) / total if total else None


@dataclass(frozen=True)
class Confidence:
    level: Level
    reasons: tuple[str, ...]
    """Why it is no higher."""


@dataclass(frozen=True)
class Gate:
    decision: Literal["pass", "needs_review", "fail"]
    codes: tuple[str, ...]
    reasons: tuple[str, ...]
    """One for each code, worst first."""


def confidence(evidence: Evidence) -> Confidence:
    graded, executed, blocked = (
        len(evidence.graded),
        evidence.share("executed"),
        evidence.share("blocked") or 0,
    )
    executed = 1 if executed is None else executed  # With no calls, nothing went unexecuted.
    few = (
        f"Only {counted(graded, 'case')} could be graded in both arms"
        if graded
        else "No case could be graded"
    )
    low = {
        f"{few}; medium needs 3.": graded < 3,
        f"{blocked:.0%} of tool calls were blocked; medium allows 25%.": blocked > 0.25,
        f"{executed:.0%} of tool calls were executed; medium needs 30%.": executed < 0.3,
        "A judge was needed, and did not qualify.": evidence.judge_unqualified,
        "The run did not finish.": evidence.status == "replay_error",
    }
    medium = {
        f"{few}; high needs 5.": graded < 5,
        f"{executed:.0%} of tool calls were executed; high needs 80%.": executed < 0.8,
        f"{counted(evidence.calls.get('blocked', 0), 'tool call')} had to be blocked.": blocked > 0,
        "A score rests on a call that was recorded, not sent.": any(
            each.rests_on_surrogate for each in evidence.graded
        ),
    }
    step = 0 if any(low.values()) else 1 if any(medium.values()) else 2
    reasons = [reason for reason, applies in (medium if step else low).items() if applies]
    if evidence.status == "partial":
        step, reasons = max(0, step - 1), [*reasons, "Some arms could not be run, which costs a step."]
    levels: tuple[Level, ...] = ("low", "medium", "high")
    return Confidence(levels[step], tuple(reasons))


def gate(evidence: Evidence) -> Gate:
    findings = list(_findings(evidence))
    codes, reasons = tuple(code for code, _ in findings), tuple(reason for _, reason in findings)
    return Gate("fail" if "regression" in codes else "needs_review" if codes else "pass", codes, reasons)


def _findings(evidence: Evidence) -> Iterator[tuple[str, str]]:
    regressed = [each for each in evidence.comparisons if each.change == "regressed"]
    for each in sorted(regressed, key=lambda each: -each.repeats):
        if each.repeats >= REPEATS_TO_FAIL:
            yield "regression", f"{_name(each)} regressed in all {each.repeats} repeats."
        else:
            over = counted(each.repeats, "repeat")
            yield "unconfirmed_regression", f"{_name(each)} regressed, but over only {over}."
    if evidence.status != "complete":
        yield "not_complete", _NOT_COMPLETE[evidence.status]
    if (delta := evidence.delta) is not None and delta < 0:
        yield "mean_dropped", f"The mean score fell by {-delta:.2g}."
    improved = any(each.change == "improved" for each in evidence.comparisons)
    if evidence.new_skill and delta is not None and not (improved and delta > 0):
        yield "no_gain", "The new skill shows no steady gain over having no skill."
    for each in evidence.comparisons:
        for tool in each.blocked_tools:
            yield (
                "blocked_tool",
                f"{_name(each)} depends on {one_line(tool)}, and every call to it was blocked.",
            )
    if unjudged := sum(each.unjudged for each in evidence.comparisons):
        yield "ungraded_evidence", f"What needed a judge is ungraded in {counted(unjudged, 'case')}."
    if risks := evidence.unexplained_risks:
        yield "unexplained_loss", f"The draft has {counted(risks, 'preservation risk')} with no reason given."
    if (trust := confidence(evidence)).level == "low":
        yield "low_confidence", " ".join(["Confidence is low.", *trust.reasons])


def _name(comparison: Comparison) -> str:
    return f"Case {one_line(comparison.case.id)}"
