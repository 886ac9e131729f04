"""The page for the receipt of a skill run, in Chromium."""

import json
from pathlib import Path

import pytest
from playwright.sync_api import expect

RELEASED = Path(__file__).parents[2] / "released/skill-run-replay-v1"


@pytest.fixture
def receipt():
    return json.loads((RELEASED / "replay.json").read_bytes())


def test_an_improvement_with_an_unexplained_loss_is_not_shown_as_good(show, receipt):
    tab = show(receipt, viewport={"width": 320, "height": 640})
    expect(tab.locator("h1")).to_have_class("warn")
    expect(tab.locator(".row > summary").first).to_contain_text("0 of 2 passed 2 of 2 passed")
    assert tab.evaluate("document.documentElement.scrollWidth") == 320
    receipt["preservation"]["unexplained"] = 0
    expect(show(receipt).locator("h1")).to_have_class("good")


def test_a_step_leads_to_the_attempt_that_was_not_reproduced(show, receipt):
    receipt["attempts"][5]["not_reproduced"] = [2]
    tab = show(receipt)
    tab.get_by_role("link", name="Evidence").first.click()
    expect(tab.locator("#attempt-5")).to_be_in_viewport()
    expect(tab.locator("#attempt-5 + dd")).to_contain_text("Not reproduced: 2. command sh has_agenda.sh")
