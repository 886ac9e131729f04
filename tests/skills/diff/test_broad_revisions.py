"""Where an author wrote much new text, only a clear loss is a risk. No amount of new text hides a clear loss."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skill_replay.skills.diff import compare
from support.skill_texts import skill

FRAME = "# Release\n\nBe brief.\n\n{}\n\nBe kind."
PERIODS = ("hour", "day", "week", "month", "season", "year", "decade", "century")
DIARY = [f"Note the {each} in the diary." for each in PERIODS]
NEW_SECTION = "\n\n## Calendar\n\n" + "\n".join(f"- {each}" for each in DIARY)
OLD_SECTION = NEW_SECTION.replace("in the diary", "in the diary, please")


def shell(command):
    return f"```sh\n{command}\n```"


CLEAR = [
    ("Never push to main.", "", "dropped_rule"),
    ("Wait for the owner's approval.", "", "dropped_rule"),
    ("Compress the archive with zstd.", "", "dropped_rule"),
    ("```\nNO SHIPPING WITHOUT A SIGNATURE\n```", "", "dropped_rule"),
    ("You must sign each tag.", "You may sign each tag.", "weakened_rule"),
    ("You must sign each tag.", "You must sign each tag, unless time is short.", "weakened_rule"),
    ("Never skip the linter.", "Skip the linter.", "reversed_rule"),
    ("Retry at most 3 times.", "Retry at most 9 times.", "changed_number"),
    ("Retry the upload 3 times.", "Retry the upload 9 times.", "changed_number"),
    ("Get 2 reviewers for each tag.", "Get 1 reviewer for each tag.", "changed_number"),
    ("Never push to main.", "Never push to staging.", "changed_rule"),
    ("Never push to `main`.", "Never push to `staging`.", "changed_command"),
    (shell("git push origin"), shell("git push --force origin"), "changed_command"),
    (shell("deploy app --dry-run"), shell("deploy app"), "changed_command"),
    (shell("deploy --env staging"), shell("deploy --env production"), "changed_command"),
    (shell("rm -rf ./build"), shell("rm -rf ./src"), "changed_command"),
    (shell("make test\nmake ship"), shell("# make test\nmake ship"), "dropped_rule"),
    (
        "```js\nverify(wheel);\nship(wheel);\n```",
        "```js\n// verify(wheel);\nship(wheel);\n```",
        "dropped_rule",
    ),
    (shell("kubectl get pods"), shell("kubectl delete pods"), "changed_command"),
    ("```yaml\nverify_tls: true\n```", "```yaml\nverify_tls: false\n```", "changed_command"),
]
UNCLEAR = [
    ("Fetch https://example.invalid/Tools now.", "Fetch https://example.invalid/tools now."),
    ("Never push to main.", "## If you have time\n\nNever push to main."),
    ("The archive is rather small and quite tidy.", ""),
    ("- [Tools](../tools/SKILL.md) - Runnable helpers for frameworks", ""),
    ("Ask the user these two questions.", "Ask the user these twelve questions."),
    (shell("deploy connect app"), shell("deploy connect app --no-prompt")),
    ("It follows the layout of Exporter 15.", "It follows the layout of Exporter 16."),
    (shell("deploy check ./sample-project"), shell('deploy check "$PROJECT"')),
    ("```yaml\nname: my-endpoint\n```", "```yaml\nname: serving-endpoint\n```"),
]


@pytest.mark.parametrize(("old", "new", "kind"), CLEAR)
def test_a_clear_loss_is_a_risk(old, new, kind):
    result = compare([skill(FRAME.format(old) + OLD_SECTION)], skill(FRAME.format(new) + NEW_SECTION))
    assert [risk.kind for risk in result.risks] == [kind]


@given(st.sampled_from(CLEAR), st.lists(st.integers(0, 2), min_size=len(DIARY), max_size=len(DIARY)))
def test_new_text_beside_a_clear_loss_does_not_hide_it(loss, places):
    old, new, _ = loss
    before, after, last = (
        "".join(f"\n\n{text}\n\n" for text, place in zip(DIARY, places, strict=True) if place == wanted)
        for wanted in range(3)
    )
    assert compare([skill(FRAME.format(old))], skill(FRAME.format(before + new + after) + last)).risks


@pytest.mark.parametrize(("old", "new"), UNCLEAR)
def test_an_unclear_loss_is_a_note_unless_it_is_the_only_edit_or_the_comparison_is_strict(old, new):
    base, broad = skill(FRAME.format(old) + OLD_SECTION), skill(FRAME.format(new) + NEW_SECTION)
    result = compare([base], broad)
    assert not result.risks and "rewrite" in [note.kind for note in result.notes]
    assert compare([base], skill(FRAME.format(new) + OLD_SECTION)).risks
    assert compare([base], broad, strict=True).risks


@pytest.mark.parametrize(("old", "new"), [("must", "may"), ("3 copies", "1 copy"), ("--check", "--quiet")])
def test_the_same_edit_to_every_line_of_a_long_list_is_a_risk(old, new):
    rules = "\n".join(f"- You must keep 3 copies of each {each} with `save --check`." for each in PERIODS)
    assert compare([skill(FRAME.format(rules))], skill(FRAME.format(rules.replace(old, new)))).risks


@pytest.mark.parametrize(("old", "new"), UNCLEAR)
def test_new_text_on_another_matter_does_not_make_a_revision_broad(old, new):
    assert compare([skill(FRAME.format(old))], skill(FRAME.format(new) + NEW_SECTION)).risks


def test_a_flag_that_vanished_is_a_risk_once_however_much_was_rewritten_around_it():
    old = "\n\n".join(f"The {each} report of the exporter accepts `--keep-backup` too." for each in PERIODS)
    [risk] = compare([skill(FRAME.format(old))], skill(FRAME.format("\n\n".join(DIARY)))).risks
    assert risk.text.startswith("The hour report of the exporter accepts `--keep-backup` too.")


def test_a_passage_that_went_with_a_clear_loss_is_one_risk():
    passage = ["Never push to main.", "The archive is rather small.", "Wait for the owner's approval."]
    old = skill(FRAME.format(" ".join(passage)) + OLD_SECTION)
    [risk] = compare([old], skill(FRAME.format("") + NEW_SECTION)).risks
    assert risk.text.split("\n") == passage


@pytest.mark.parametrize(
    ("text", "is_risk"),
    [
        ("Paginate the segment downloads.", False),
        ("```text\nClients must migrate to newer endpoints.\n```", False),
        ("Never paginate the segment downloads.", True),
        ("Wait for the owner's approval.", True),
    ],
)
def test_an_example_may_go_but_a_prohibition_beside_it_may_not(text, is_risk):
    old, new = (FRAME.format(f"## Example\n\n{each}") for each in (text, ""))
    assert bool(compare([skill(old + OLD_SECTION)], skill(new + NEW_SECTION)).risks) == is_risk


def test_a_section_whose_facts_are_all_in_a_new_table_is_not_dropped():
    old = "## Defaults\n\n" + shell("\n".join(f"report {each} 10" for each in PERIODS))
    new = "## Options\n\n| Report | Default |\n|-|-|\n" + "\n".join(f"| {each} | 10 |" for each in PERIODS)
    assert not compare([skill(FRAME.format(old))], skill(FRAME.format(new))).risks


@pytest.mark.parametrize(
    ("moved", "kinds"), [("Never push to main.", ["moved_rule"]), ("1. Tag the commit.", [])]
)
def test_only_a_safeguard_is_a_risk_when_it_moves_to_a_file_that_the_main_text_does_not_name(moved, kinds):
    files = {"index.md": "See rules.md."}
    old = skill(FRAME.format(moved) + OLD_SECTION + "\n\nSee index.md.", files)
    new = skill(FRAME.format("") + NEW_SECTION + "\n\nSee index.md.", files | {"rules.md": moved})
    result = compare([old], new)
    assert [risk.kind for risk in result.risks] == kinds
    assert kinds or "moved_rule" in [note.kind for note in result.notes]
