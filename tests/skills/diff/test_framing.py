"""Instructions that keep their words, under another heading or lead-in."""

import pytest

from skill_replay.skills.diff import compare
from support.skill_texts import skill

RULES = "- Run the tests.\n- Sign the tag.\n"
ONE, OTHER = "- Restart the server.\n", "- Read the logs.\n"
MOVED = "- Clear the cache.\n"


def result(old, new):
    return compare([skill(f"# Skill\n\n{old}")], skill(f"# Skill\n\n{new}"))


@pytest.mark.parametrize(
    ("old", "new", "detail"),
    [
        ("## Checks", "## Optional extras", 'now under "Optional extras"'),
        ("## Checks", "## Checks\n\nIf time permits:", 'now under "If time permits"'),
        ("## Checks", "## When the user asks", 'now under "When the user asks"'),
        ("## Checks", "## Nice to have\n### Checks", 'now under "Nice to have"'),
        ("## 检查", "## 可选", 'now under "可选"'),
    ],
)
def test_a_frame_that_softens_or_narrows_is_one_risk_for_all_under_it(old, new, detail):
    [risk] = result(f"{old}\n{RULES}", f"{new}\n{RULES}").risks
    assert (risk.kind, risk.detail) == ("weakened_rule", detail)
    assert risk.text == "Run the tests.\nSign the tag."


@pytest.mark.parametrize(
    ("first", "second", "kind"),
    [
        ("## If the build fails", "## Afterwards", "weakened_rule"),
        ("## On Linux", "## On Windows", "weakened_rule"),
        ("When the disk is full:", "Each morning:", "weakened_rule"),
        ("## 构建失败时", "## 收尾", "weakened_rule"),
        ("## Development", "## Production", "reversed_rule"),
    ],
)
def test_a_rule_that_moves_to_another_case_is_a_risk(first, second, kind):
    found = result(f"{first}\n{ONE}{MOVED}\n{second}\n{OTHER}", f"{first}\n{ONE}\n{second}\n{OTHER}{MOVED}")
    assert [(risk.kind, risk.text) for risk in found.risks] == [(kind, "Clear the cache.")]
    assert first.removeprefix("## ") not in found.preserved_sections


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("## Checks", "## Before you start"),
        ("## Checks", "## When to run checks"),
        ("## Errors", "## If it fails"),
        ("## If the build fails", "## Troubleshooting"),
        ("When the build fails:", "## If the build fails"),
        ("## Optional", "## Nice to have"),
    ],
)
def test_another_name_for_the_same_frame_is_no_risk(old, new):
    assert result(f"{old}\n{RULES}", f"{new}\n{RULES}").risks == ()


def test_a_case_may_become_a_bold_line_or_a_link():
    old = f"## Setup\n{ONE}## If the build fails\n{MOVED}"
    assert result(old, f"## Setup\n{ONE}\n**If the build fails**\n{MOVED}").risks == ()
    linked = skill(f"# Skill\n## Setup\n{ONE}## If the build fails\nRead a.md.", {"a.md": MOVED})
    assert compare([skill(f"# Skill\n{old}")], linked).risks == ()


def test_a_move_between_plain_sections_is_no_risk():
    old, new = f"## Setup\n{ONE}{MOVED}## Steps\n{OTHER}", f"## Setup\n{ONE}## Steps\n{OTHER}{MOVED}"
    assert result(old, new).risks == ()


def test_a_new_title_does_not_hide_a_move():
    old = f"# Servers\n## On Linux\n{ONE}{MOVED}## On Linux containers\n{OTHER}"
    new = f"# Operations\n## On Linux\n{ONE}## On Linux containers\n{OTHER}{MOVED}"
    assert [risk.text for risk in compare([skill(old)], skill(new)).risks] == ["Clear the cache."]


def test_a_heading_that_names_when_not_to_act_is_a_topic():
    old = "# Debug\n\n## When NOT to trust a fix\n\nAlways reproduce the bug first."
    assert not compare([skill(old)], skill("# Debug\n\nAlways reproduce the bug first.")).risks


def test_an_item_may_leave_its_negation_to_the_heading_above_it():
    old, new = (
        skill(f"## Must not do\n\n- {item}") for item in ("Never demand perfection", "Demand perfection")
    )
    assert not compare([old], new).risks and not compare([new], old).risks
