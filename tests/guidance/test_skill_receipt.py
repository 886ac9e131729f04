"""Guidance and the page for the receipt of a skill run, which may hold anything."""

import copy
import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from skill_replay import guidance
from skill_replay.evidence import schema
from skill_replay.guidance import page
from skill_replay.guidance.receipt import findings_markdown
from skill_replay.guidance.skill_receipt_records import Criterion

RECEIPT = json.loads((Path(__file__).parents[1] / "released/skill-run-replay-v1/replay.json").read_bytes())


@pytest.mark.parametrize(
    ("baseline", "candidate", "change"),
    [
        ("FFF", "PPP", "improved"),
        ("PPP", "FFF", "regressed"),
        ("PPP", "PPP", "unchanged_passing"),
        ("PFP", "PPF", "still_failing"),
        ("FFP", "PPP", "uncompared"),
        ("PPP", "PPF", "uncompared"),
        ("FFF", "PP", "uncompared"),
        ("F", "PPP", "uncompared"),
        ("PPP", "F", "regressed"),
        ("", "", "uncompared"),
    ],
)
def test_a_change_holds_in_every_repeat_and_leaving_one_out_earns_nothing(baseline, candidate, change):
    outcomes = ([mark == "P" for mark in arm] for arm in (baseline, candidate))
    assert Criterion(1, 1, "", "", *outcomes, repeats=3).change == change


def test_every_reference_points_at_something():
    advice = guidance.replay(RECEIPT)
    references = [
        ref for part in (*advice["next_steps"], *advice["observations"]) for ref in part["evidence_refs"]
    ]
    assert references
    for reference in references:
        value = RECEIPT
        for step in reference.removeprefix("replay.json#/").split("/"):
            value = value[int(step) if step.isdigit() else step]
        assert value


def test_unqualified_checks_count_for_nothing():
    unqualified = RECEIPT | {"qualification": {"verdict": "FAIL"}}
    assert guidance.replay(unqualified)["disposition"] == "obtain_valid_evidence"
    assert "reproduced" not in findings_markdown(unqualified) and "2 of 2" not in page.render(unqualified)


MARKUP = "<img src=x> [a](b)\n::error::"


@settings(max_examples=300)
@given(
    st.randoms(use_true_random=False), st.sampled_from([None, True, -1, 10**30, MARKUP, [], [[]], [7], {}])
)
def test_any_receipt_gets_guidance_and_its_text_stays_text(draw, value):
    holder = receipt = copy.deepcopy(RECEIPT)
    key = draw.choice(
        ["attempts", "attempts", "cases", "artifacts", "preservation", "provenance", "trusted_cases"]
    )
    while isinstance(holder[key], dict | list) and holder[key] and draw.random() < 0.8:
        holder = holder[key]
        key = draw.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
    holder[key] = value
    schema.validator("guidance").validate(guidance.replay(receipt))
    assert "\n::error" not in findings_markdown(receipt) and "<img" not in page.render(receipt)
