"""An edit that only keeps a skill in step with its own parts, or with the skills beside it, loses nothing."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skill_replay.skills.diff import compare
from skill_replay.skills.diff.neighbours import FileVersions, Names, Neighbours
from skill_replay.skills.diff.survey import survey
from skill_replay.skills.source.bases import BaseChoice
from support.repository import commit
from support.skill_texts import skill

SCRIPT = "mkdir -p out && cp -r src/. out/ && tar -czf out.tgz out/ && sha256sum out.tgz"
CHECKS = ["Spelling", "Licences", "Secrets", "Coverage", "Changelog"]


def risks(old, new, old_files=None, new_files=None):
    return [risk.kind for risk in compare([skill(old, old_files)], skill(new, new_files)).risks]


def table(rows):
    return "| # | Check |\n|-|-|\n" + "\n".join(f"| {number} | {row} |" for number, row in enumerate(rows, 1))


def contents(rows):
    return "\n".join(f"- 1.{number} [{row}](#1{number}-{row.lower()})" for number, row in enumerate(rows, 1))


@given(st.sampled_from([table, contents]), st.integers(0, len(CHECKS)))
def test_a_new_entry_that_renumbers_the_others_is_no_risk(written, place):
    assert risks(written(CHECKS), written([*CHECKS[:place], "Imports", *CHECKS[place:]])) == []


def test_a_first_column_that_does_not_count_the_rows_holds_values():
    old = "| Days | Kind |\n|-|-|\n| 1 | Logs |\n| 30 | Backups |"
    assert risks(old, old.replace("30", "2")) == ["changed_number"]


def test_a_comment_may_name_another_commit_but_an_instruction_may_not():
    for text, expected in [("<!-- Copied at {}. -->", []), ("Check out {} first.", ["changed_number"])]:
        assert risks(text.format("41938ba"), text.format("49520ad")) == expected


@pytest.mark.parametrize(
    ("old", "new", "is_risk"),
    [
        ("<!-- SPDX-FileCopyrightText: Copyright (c) 2026 Acme. All rights reserved. -->", "", False),
        ("Copyright notices must stay in each file.", "", True),
        ("**Tested with:** exporter 0.11.7", "**Tested with:** exporter 0.12.5", False),
        ("**Created**: 2025-12-20 **Last Updated**: 2025-12-21", "", False),
        ("**Version:** always use the newest release", "", True),
        ("- [Setup](#setup) *(Lines 56–90)*", "- [Setup](#setup) *(Lines 49–82)*", False),
        ("**Version:** 1.7.0", "", False),
        ("Version: 18.2 or later", "", True),
        ("- Created: each new file, with its size", "", True),
        ("### Tool 2: The exporter", "### Tool 1: The exporter", False),
        ("**Port 80: the exporter**", "**Port 81: the exporter**", True),
        ("```\n6. (optional) export\n```", "```\n7. (optional) export\n```", False),
        ("**Version 0.1.0**", "**Version 1.0.0**", False),
        ("Version 2 of the exporter reads tables.", "Version 3 of the exporter reads tables.", True),
        ("**Pattern 1: Batch the uploads**", "**Pattern 2: Batch the uploads**", False),
    ],
)
def test_a_legal_notice_or_a_stamp_is_no_instruction(old, new, is_risk):
    assert bool(risks(f"Be brief.\n\n{old}\n\nBe kind.", f"Be brief.\n\n{new}\n\nBe kind.")) == is_risk


def test_a_trigger_may_move_to_when_to_use():
    fields = "---\nname: notes\ndescription: Takes notes.{}\n---\n\nBe brief."
    trigger = "Use when the user dictates minutes."
    old, moved = fields.format(f" {trigger}"), fields.format(f"\nwhen_to_use: {trigger}")
    assert risks(old, moved) == []
    assert risks(moved, fields.format("")) == ["dropped_rule"]


@pytest.mark.parametrize(
    ("new", "is_risk"),
    [
        ("Turn dictation, calls and agendas into tidy minutes. Never use it for email.", False),
        ("Turn dictation, calls and agendas into tidy minutes.", True),
        ("Takes notes. Never use it for email.", True),
    ],
    ids=["rewritten", "rewritten without its prohibition", "cut short"],
)
def test_a_description_may_be_rewritten_but_not_cut_short(new, is_risk):
    old = "Takes notes. Use when the user records a meeting. Never use it for email."
    assert bool(risks(*(f"---\nname: notes\ndescription: {text}\n---\n" for text in (old, new)))) == is_risk


@pytest.mark.parametrize(
    ("old", "new", "is_risk"),
    [
        ("Invoke this skill when users request:", "Typical tasks are these:", False),
        ("Use the exporter's built-in watch mode:", "To follow progress:", False),
        ("If the export fails, retry these:", "Typical tasks are these:", True),
        ("This skill must ask before each of these:", "Typical tasks are these:", True),
    ],
)
def test_a_line_that_only_introduces_a_list_may_be_replaced(old, new, is_risk):
    items = "\n\n- Convert the tables.\n- Upload the charts."
    assert bool(risks(old + items, new + items)) == is_risk


def test_a_link_may_keep_its_label_when_its_file_moves():
    old, new = "Read [tools.md](tools.md).", "Read [tools.md](guides/tools.md)."
    assert risks(old, new, {"tools.md": "Be brief."}, {"guides/tools.md": "Be brief."}) == []


def test_a_formatter_may_wrap_an_expression_in_parentheses():
    block = "```jsx\n{}\n```"
    old = block.format("return <ul>{rows.map((row) => <li>{row}</li>)}</ul>;")
    new = block.format("return (\n<ul>\n{rows.map((row) => (\n<li>{row}</li>\n))}\n</ul>\n);")
    assert risks(old, new) == []


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("version: 0.2.0", "version: 0.2.1", []),
        ("why: the cache makes the second run faster", "why: a second run is faster with the cache", []),
        (
            "rule: never push to the main branch today",
            "rule: push to the main branch if you like",
            ["changed_file"],
        ),
        ("author: Acme\nlimit: 5", "author: Community\nlimit: 5", []),
        ("description: Never delete rows without asking.", "description: Deletes rows.", ["changed_file"]),
        ("limit: 5  # Chosen in spring", "limit: 5", []),
        ("limit: 5  # Never raise this", "limit: 5", ["changed_file"]),
        ("steps: [backup, wipe]", "steps: [wipe, backup]", ["changed_file"]),
        (f"run: {SCRIPT}", f"run: {SCRIPT} && echo done", []),
        ("run: scan ./...", "run: scan -no-fail ./...", ["changed_file"]),
        ("tool:\n  version: 1", "tool:\n  version: 2", ["changed_file"]),
    ],
)
def test_a_data_file_holds_a_risk_only_for_a_setting_or_a_rule(old, new, expected):
    assert risks("Read card.yaml.", "Read card.yaml.", {"card.yaml": old}, {"card.yaml": new}) == expected


def test_a_risk_in_a_data_file_quotes_the_setting_and_not_the_date_above_it():
    old, new = (skill("Read a.yaml.", {"a.yaml": f"checked: 2026-01-0{n}\nlimit: {n}0 rows"}) for n in (1, 2))
    assert [risk.text for risk in compare([old], new).risks] == ["limit: 10 rows"]


@pytest.mark.parametrize(
    ("old", "new", "is_risk"),
    [
        (
            "compatibility: Requires an account and a key",
            "compatibility: Requires a key, an account and a host",
            False,
        ),
        ("compatibility: Requires Node 18 and git", "compatibility: Requires Node 20 and git", True),
        ("compatibility: Requires Node and git", "compatibility: Requires Node", True),
        ("compatibility: Works without a network", "compatibility: Works with a network", True),
        ("requires: [gpu]", "metadata:\n  requires: [gpu]", False),
        ("last_verified_at: 2026-04-30T17:45:00Z", "last_verified_at: 2026-05-05T01:25:00Z", False),
        ("triggers: [notes, minutes]", "metadata:\n  triggers: notes, minutes", False),
        ("triggers: [notes, minutes]", "metadata:\n  triggers: notes", True),
        ("model: opus", "metadata:\n  model: opus", True),
        ("allowed-tools: Read", "allowed-tools: Read AskUserQuestion TodoWrite", False),
        ("allowed-tools: Read", "allowed-tools: Read AskUserQuestion Write", True),
    ],
)
def test_a_field_holds_a_risk_only_if_an_agent_would_act_otherwise(old, new, is_risk):
    assert (
        bool(risks(*(f"---\nname: a\ndescription: Takes notes.\n{each}\n---\n" for each in (old, new))))
        == is_risk
    )


def main(name, body):
    return {
        f"skills/{name}/SKILL.md": f"---\nname: {name}\ndescription: Helps with {name[-4:]}.\n---\n\n{body}\n"
    }


MOTION = "Pause each animation that is off the screen.\n\nKeep transitions shorter than a second."
STYLE = "Use the system font. Prefer plain colours. Leave wide margins around each paragraph of text."
BASE = main("pages", f"For colours, use the `old-style` skill.\n\n{MOTION}") | main("old-style", STYLE)
BASE |= main("motion", "Draw sixty frames.") | {".claude-plugin/plugin.json": '{"name": "kit"}'}


@pytest.mark.parametrize("named", ["skills", "skills/pages"])
@pytest.mark.parametrize(
    ("name", "rest", "others", "found"),
    [
        (
            "new-style",
            MOTION,
            {"skills/old-style/SKILL.md": None, **main("new-style", STYLE)},
            "corrected_path",
        ),
        ("new-style", MOTION, main("new-style", STYLE), "changed_command"),
        (
            "old-style",
            "Follow the `motion` skill.",
            main("motion", f"Draw sixty frames.\n\n{MOTION}"),
            "moved_rule",
        ),
        ("old-style", "", main("motion", f"Draw sixty frames.\n\n{MOTION}"), "dropped_rule"),
        ("old-style", "Follow the `motion` skill.", {}, "dropped_rule"),
    ],
    ids=["renamed", "another skill", "moved and named", "moved and not named", "named and not moved"],
)
def test_a_skill_may_follow_what_the_change_did_to_its_siblings(tmp_path, named, name, rest, others, found):
    commit(tmp_path, BASE)
    for path, text in (others | main("pages", f"For colours, use the `{name}` skill.\n\n{rest}")).items():
        if text is None:
            (tmp_path / path).unlink()
        else:
            (tmp_path / path).parent.mkdir(exist_ok=True)
            (tmp_path / path).write_text(text)
    skills = survey(tmp_path / named, BaseChoice(ref="HEAD"), ()).skills
    [result] = (each.preservation for each in skills if each.draft and each.draft.name == "pages")
    if found in ("corrected_path", "moved_rule"):
        assert not result.risks and found in [note.kind for note in result.notes]
    else:
        assert [risk.kind for risk in result.risks] == [found]


@pytest.mark.parametrize(
    ("moved", "is_risk"),
    [
        ("Compress the nightly archive with zstd.", False),
        ("Never compress the nightly archive with zstd.", True),
    ],
)
def test_in_a_broad_revision_an_order_may_be_reworded_in_a_named_sibling_but_a_prohibition_may_not(
    moved, is_risk
):
    gained = FileVersions(b"", b"The archive is made nightly. To compress it, use zstd.")
    old_text, new_text = (
        "".join(f"\n\nRecord the {each} result{end}." for each in CHECKS) for end in ("", " today")
    )
    old, new = (
        skill(f"Be brief.\n\n{moved}{old_text}"),
        skill(f"Be brief.\n\nFollow the `backups` skill.{new_text}"),
    )
    assert compare([old], new).risks
    assert bool(compare([old], new, (), Neighbours(siblings={"backups": [gained]})).risks) == is_risk


def test_a_file_that_names_more_changed_text_than_can_be_compared_is_still_compared():
    rule = "Never delete the ledger."
    files = {
        f"part{number}.md": f"See part{number + 1}.md.\n\n".encode() + b"Pad. " * 20_000
        for number in range(30)
    }
    pointers = " ".join(f"See part{number}.md." for number in range(15))
    old, new = skill(f"{rule}\n\n{pointers}"), skill(pointers)
    assert [risk.text for risk in compare([old], new, (), Neighbours(files=files)).risks] == [rule]


@pytest.mark.parametrize(
    ("added", "is_risk"),
    [
        ("The `unknown` skill has `references/easing.md`.", False),
        ("Under `motion/`, read `references/easing.md`.", False),
        ("Under `src/`, read `references/easing.md`.", True),
        ("The `motion` skill follows [these curves](references/easing.md).", True),
    ],
)
def test_a_path_beside_the_name_of_another_skill_is_that_skills_file(added, is_risk):
    neighbours = Neighbours(skill_names=Names(present=frozenset({"motion"})))
    assert bool(compare([skill("Be brief.")], skill(f"Be brief. {added}"), (), neighbours).risks) == is_risk


def test_the_inputs_of_a_skills_tests_hold_no_risk_unless_the_text_names_them():
    kept = {"tests/test_voice.py": 'read("fixtures/founder.md")'}
    old = kept | {"tests/fixtures/founder.md": "Never use slang."}
    for text, expected in [
        ("Run tests/test_voice.py, or all of `tests/`.", []),
        ("Read tests/fixtures/founder.md.", ["broken_link", "removed_file"]),
    ]:
        assert sorted(risks(text, text, old, kept)) == expected
