"""The shape of all guidance, and the one rule that turns changes into a disposition."""

from collections.abc import Collection, Mapping, Sequence
from typing import NotRequired, TypedDict

SCHEMA_VERSION = "artifact-guidance-v1"
CHANGES = ("improved", "regressed", "still_failing", "unchanged_passing", "uncompared")

Changes = dict[str, list[str]]


class Observation(TypedDict):
    case: str
    changes: Changes
    evidence_refs: list[str]


class Step(TypedDict):
    kind: str
    check: str | None
    action: str
    evidence_refs: list[str]
    command: NotRequired[str]  # For the reader to run, if they choose.


class Guidance(TypedDict):
    schema_version: str
    disposition: str
    headline: str
    observations: list[Observation]
    next_steps: list[Step]
    missing_evidence: list[str]
    limitations: list[str]
    automatic_acceptance: bool


def compare(baseline: Mapping[str, bool], candidate: Mapping[str, bool]) -> Changes:
    """Sorts every check into one of CHANGES. A check that either arm lacks is uncompared."""
    names = {
        (False, True): "improved",
        (True, False): "regressed",
        (False, False): "still_failing",
        (True, True): "unchanged_passing",
    }
    changes: Changes = {change: [] for change in CHANGES}
    for check in sorted(baseline.keys() | candidate.keys()):
        compared = check in baseline and check in candidate
        changes[names[baseline[check], candidate[check]] if compared else "uncompared"].append(check)
    return changes


def compare_repeats(
    baseline: Mapping[str, Collection[bool]], candidate: Mapping[str, Collection[bool]]
) -> Changes:
    """A result counts only if it held in every repeat, except that failing at times in both is still failing."""
    failing = {
        check: False for check in baseline if False in baseline[check] and False in candidate.get(check, ())
    }
    before, after = (
        {check: all(seen) for check, seen in arm.items() if len(set(seen)) == 1} | failing
        for arm in (baseline, candidate)
    )
    return compare(before, after)


def disposition(observations: Sequence[Observation], missing_evidence: Sequence[str]) -> str:
    """The first that applies, so that no improvement cancels a regression or covers a gap."""
    seen = {
        change for observation in observations for change, checks in observation["changes"].items() if checks
    }
    if "regressed" in seen:
        return "address_regression"
    if "still_failing" in seen:
        return "address_remaining_failure"
    if missing_evidence or "uncompared" in seen or not seen:
        return "obtain_valid_evidence"
    return "review_observed_improvement" if "improved" in seen else "no_observed_check_change"


def assemble(
    headline: str,
    observations: Sequence[Observation],
    next_steps: Sequence[Step],
    missing_evidence: Sequence[str],
    limitations: Sequence[str],
) -> Guidance:
    return {
        "schema_version": SCHEMA_VERSION,
        "disposition": disposition(observations, missing_evidence),
        "headline": headline,
        "observations": list(observations),
        "next_steps": list(next_steps),
        "missing_evidence": list(missing_evidence),
        "limitations": list(limitations),
        "automatic_acceptance": False,
    }
