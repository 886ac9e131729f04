"""Each step of a skill report is true of its run, and points at the case that it is about."""

from dataclasses import replace

import pytest

from skill_replay.results import gate, gate_advice
from support.comparisons import attempt, decide, of, raced, scored


def concluded(**last):
    cases = [replace(scored(), id=str(n), references=(f"report.json#/cases/{n}",)) for n in range(5)]
    comparison = of([*cases[:-1], replace(cases[-1], **last)])
    return gate_advice.conclude(comparison, decide(comparison), gate.confidence(comparison, "complete"))


@pytest.mark.parametrize("has_prose", [True, False])
def test_prose_is_to_be_turned_into_checks_only_where_there_is_some(has_prose):
    (step,) = concluded(unjudged=True, needs_judge=has_prose).next_steps
    assert ("prose" in step.action) == has_prose
    assert "case 4" in step.action and step.evidence_refs == ("report.json#/cases/4",)


@pytest.mark.parametrize(
    ("baseline", "candidate", "meaning"),
    [
        ((1, 1, 1), (0, 0, 0), "Do not publish this draft"),
        ((1, 1, 1), (1, 0, 1), "Do not publish on this run alone"),
        ((1, 1, 1), (1, 1, 1), "nothing shows that the draft is better"),
        ((0, 0, 0), (1, 1, 1), "speaks for publishing"),
    ],
)
def test_the_conclusion_says_what_it_means_for_publishing(baseline, candidate, meaning):
    assert meaning in concluded(attempts=scored(baseline, candidate).attempts).meaning


def test_a_fall_that_the_gate_calls_real_is_not_called_chance_below_it():
    comparison = raced(lambda case, arm, number: attempt(number, [bool(case) or arm == "baseline"]), 5, 1)
    conclusion = gate_advice.conclude(comparison, decide(comparison), gate.confidence(comparison, "complete"))
    assert "mean_dropped" in decide(comparison).codes
    assert "chance" not in conclusion.figures[0]
    assert [step.kind for step in conclusion.next_steps] == ["inspect_failed_check", "find_cause"]


def test_blame_is_not_advised_for_a_merge():
    comparison = of([scored(candidate=(0, 0, 0))] * 5, merged=True)
    conclusion = gate_advice.conclude(comparison, decide(comparison), gate.confidence(comparison, "complete"))
    assert conclusion.headline.startswith("Fail") and not any(step.command for step in conclusion.next_steps)


def test_resuming_is_never_advised_with_fewer_attempts_than_were_made():
    def make(case, arm, number):
        return attempt(number, [arm == ("baseline", "candidate", arm)[min(case, 2)], True])

    comparison = raced(make, 6, 2)
    conclusion = gate_advice.conclude(comparison, decide(comparison), gate.confidence(comparison, "complete"))
    assert (made := comparison.cases[0].graded) > 5
    assert any(warning.endswith(f"resume with --repeats {made}.") for warning in conclusion.warnings)
