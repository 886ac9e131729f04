"""What moves or is switched off is lost if an agent no longer gets it, and is kept otherwise."""

import json
from dataclasses import replace

import pytest

from skill_replay.skills.diff.reports import phrases
from skill_replay.skills.diff.survey import survey
from skill_replay.skills.source.bases import BaseChoice
from support.plugin import branch, hooks_json, skill_text
from support.skill_run import case

RULE = "Never force-push to main.\n"
GIT, STYLE = f"## Git\n\n{RULE}\nAlways run the tests first.\n\n", "## Style\n\nUse tabs in Go files.\n"
A, B, C = skill_text("a", RULE), skill_text("b", "Ask before paying."), skill_text("c", "Ask before paying.")
PLUGIN = {".claude-plugin/plugin.json": '{"name": "kit"}'}
PROJECT = {"CLAUDE.md": f"# Project\n\n{GIT}{STYLE}"}
IMPORTING = {"CLAUDE.md": "@docs/rules.md\n\nUse tabs.\n", "docs/rules.md": RULE}
RENAME_B = {"skills/b/SKILL.md": None, "skills/c/SKILL.md": C}
SCRIPT = "#!/bin/sh\nexit 2\n"
HOOKED = PLUGIN | {"hooks/hooks.json": hooks_json("${CLAUDE_PLUGIN_ROOT}/hooks/a.sh"), "hooks/a.sh": SCRIPT}
REHOOKED = {"hooks/hooks.json": hooks_json("${CLAUDE_PLUGIN_ROOT}/bin/b.sh"), "hooks/a.sh": None}
SETTINGS = {".claude/settings.json": hooks_json('"$CLAUDE_PROJECT_DIR"/tools/g.sh'), "tools/g.sh": SCRIPT}


def moved(old, new, text, around=None):
    return {old: text} | (around or {}), {old: None, new: text}


def naming_b(words):
    return PLUGIN | {"skills/a/SKILL.md": skill_text("a", words), "skills/b/SKILL.md": B}


def listing(*folders):
    return {
        ".claude-plugin/plugin.json": json.dumps({"name": "kit", "skills": [f"./{each}" for each in folders]})
    }


LISTED = listing("lib/a", "lib/b") | {"lib/a/SKILL.md": A, "lib/b/SKILL.md": B}
RENAME_LISTED = {"lib/b/SKILL.md": None, "lib/c/SKILL.md": C}
CALLING = PLUGIN | {
    "skills/a/SKILL.md": skill_text("a", "Always start with `/plan`."),
    "commands/plan.md": GIT,
}


def calling(command):
    return {"skills/a/SKILL.md": skill_text("a", f"Always start with `/{command}`.")}


LOSSES = {
    "a renamed command's name": (
        CALLING,
        {"commands/plan.md": None, "commands/draft.md": GIT},
        "broken_link",
    ),
    "a renamed skill's entry": (listing("skills/b") | {"skills/b/SKILL.md": B}, RENAME_B, "broken_link"),
    "a renamed skill that lost its entry": (
        listing("skills/b") | {"skills/b/SKILL.md": B},
        listing() | RENAME_B,
        "changed_setting",
    ),
    "a sibling's unquoted name": (
        {"skills/a/SKILL.md": skill_text("a", "Invoke the pay-bills skill."), "skills/pay-bills/SKILL.md": B},
        {"skills/pay-bills/SKILL.md": None, "skills/c/SKILL.md": C},
        "broken_link",
    ),
    "a command that was rewritten as a skill": (
        PLUGIN | {"commands/plan.md": RULE},
        {"commands/plan.md": None, "skills/plan/SKILL.md": skill_text("plan", "Draw up a schedule.")},
        "dropped_rule",
    ),
    "a listed skill with its entry": (LISTED, listing("lib/a") | {"lib/b/SKILL.md": None}, "deleted_skill"),
    "a renamed skill that is not listed": (LISTED, listing("lib/a") | RENAME_LISTED, "deleted_skill"),
    "another command": (CALLING, calling("kit:ship"), "changed_rule"),
    "a project's skill": (*moved(".claude/skills/a/SKILL.md", "archive/a/SKILL.md", A), "deleted_skill"),
    "a plugin's skill": (*moved("skills/a/SKILL.md", "skills/old/a/SKILL.md", A, PLUGIN), "deleted_skill"),
    "instructions": (*moved("CLAUDE.md", "Attic/CLAUDE.md", RULE), "removed_file"),
    "a sibling's path": (naming_b("Follow ../b/SKILL.md first."), RENAME_B, "broken_link"),
    "a sibling's name": (naming_b("Use the kit:b skill."), RENAME_B, "broken_link"),
    "a project's hook": (SETTINGS, {"tools/g.sh": None}, "removed_script"),
    "another script": (HOOKED, REHOOKED | {"bin/b.sh": "#!/bin/sh\n"}, "removed_hook"),
    "a pattern": (
        {"CLAUDE.md": "Follow **docs/*.md**.", "docs/a.md": RULE},
        {"docs/a.md": ""},
        "dropped_rule",
    ),
    "paths": (
        {".claude/rules/git.md": RULE},
        {".claude/rules/git.md": f'---\npaths: ["nothing/**"]\n---\n{RULE}'},
        "changed_front_matter",
    ),
    "a quoted import": (IMPORTING, {"CLAUDE.md": "`@docs/rules.md`\r\n\r\nUse tabs.\r\n"}, "dropped_rule"),
    "a comment": ({"CLAUDE.md": RULE + STYLE}, {"CLAUDE.md": f"<!--\n{RULE}-->\n{STYLE}"}, "dropped_rule"),
    "a section that Codex loses": (
        {"AGENTS.md": GIT + STYLE},
        {"AGENTS.md": STYLE, ".claude/rules/git.md": GIT},
        "dropped_section",
    ),
    "a rule that is weakened as it moves": (
        PROJECT,
        {"CLAUDE.md": f"# Project\n\n{STYLE}", ".claude/rules/git.md": GIT.replace("Never f", "F")},
        "reversed_rule",
    ),
}
HARMLESS = {
    "a renamed skill with its entry": (LISTED, listing("lib/a", "lib/c") | RENAME_LISTED),
    "a command's full name": (CALLING, calling("kit:plan")),
    "a renamed command": (CALLING, calling("draft") | {"commands/plan.md": None, "commands/draft.md": GIT}),
    "a link from the top": (naming_b("Be brief."), naming_b("Be brief. See [b](skills/b/SKILL.md).")),
    "a skill for another agent": moved(".claude/skills/a/SKILL.md", ".agents/skills/a/SKILL.md", A),
    "a skill behind a link": (
        {".claude/skills/a/SKILL.md": A},
        {".claude/skills/a/SKILL.md": None, "library/a/SKILL.md": A, ".agents/skills": ("../library",)},
    ),
    "instructions with their folder": moved("api/CLAUDE.md", "server/CLAUDE.md", RULE),
    "instructions to AGENTS.md": (
        {"CLAUDE.md": f"# Project\n\n{RULE}"},
        {"CLAUDE.md": "@AGENTS.md\n", "AGENTS.md": f"# Project\n\n{RULE}"},
    ),
    "a section to a rule": (PROJECT, {"CLAUDE.md": f"# Project\n\n{STYLE}", ".claude/rules/git.md": GIT}),
    "a hook's script": (HOOKED, REHOOKED | {"bin/b.sh": SCRIPT}),
    "a sibling with a longer name": (naming_b("Use the kit:b-two skill, or plan b."), RENAME_B),
    "the paths of a rule": (
        {".claude/rules/a.md": f"---\npaths: [docs/*.md]\n---\n{RULE}", "docs/a.md": RULE},
        {"docs/a.md": ""},
    ),
}


def surveyed(folder, reasons=()):
    return survey(folder, BaseChoice(), reasons)


@pytest.mark.parametrize(("base", "change", "kind"), LOSSES.values(), ids=LOSSES)
def test_what_an_agent_no_longer_gets_is_a_risk_that_its_printed_entry_explains(tmp_path, base, change, kind):
    found = surveyed(branch(tmp_path, base, change))
    assert [risk.kind for risk in found.risks] == [kind]
    reasons = [replace(entry, reason="Meant.") for entry in phrases.entries(found)]
    assert [risk.explained for risk in surveyed(tmp_path, reasons).risks] == [True]


@pytest.mark.parametrize(("base", "change"), HARMLESS.values(), ids=HARMLESS)
def test_what_an_agent_still_gets_is_no_risk(tmp_path, base, change):
    found = surveyed(branch(tmp_path, base, change))
    assert not found.risks
    assert not (found.units and "Nothing changed" in phrases.headline(found))


def test_a_stale_name_is_one_risk_however_many_copies_of_the_skill_were_renamed(tmp_path):
    base, change = {}, {}
    for copy in ("one", "two", "three"):
        base |= {f"{copy}/a/SKILL.md": skill_text("a", "Use the `b` skill."), f"{copy}/b/SKILL.md": B + copy}
        change |= {f"{copy}/b/SKILL.md": None, f"{copy}/c/SKILL.md": C + copy}
    found = surveyed(branch(tmp_path, base, change))
    places = [
        (unit.base_path, risk.detail.partition(":")[0])
        for unit in found.units
        for risk in unit.preservation.risks
    ]
    assert places == [(f"{copy}/b", f"{copy}/a/SKILL.md") for copy in ("one", "three", "two")]


def test_what_an_agent_may_now_skip_is_a_note(tmp_path):
    change = {"CLAUDE.md": "docs/rules.md\n\nUse tabs.\n", "a/SKILL.md": skill_text("a", f"<!-- {RULE} -->")}
    found = surveyed(branch(tmp_path, IMPORTING | {"a/SKILL.md": A}, change))
    notes = [note for unit in found.units for note in unit.preservation.notes]
    assert [note.file for note in notes if note.kind == "switched_off"] == ["SKILL.md", "CLAUDE.md"]
    assert "No loss found" not in " ".join([phrases.headline(found), *map(phrases.verdict, found.units)])


def test_files_that_matter_are_not_called_unreachable(tmp_path):
    unread = {".gitattributes": "* eol=crlf\n", "CLAUDE.local.md": RULE, "tools/g.sh": "exit 0\n"}
    change = unread | {"AGENTS.md": RULE, "CLAUDE.md": ("AGENTS.md",)}
    paths = surveyed(branch(tmp_path, SETTINGS | {"CLAUDE.md": RULE}, change)).paths
    assert (paths.reviewed, paths.not_reviewed) == (("AGENTS.md", "CLAUDE.md"), tuple(unread))


def test_eval_asks_for_review_of_a_stale_name_a_replaced_check_and_an_archived_skill(cli, tmp_path):
    def suite(pattern, **more):
        check = {"type": "output_matches", "pattern": pattern}
        return json.dumps({"evals": [case(1, check), case(2, check | {"pattern": "kept"})]}, **more)

    cases, archived = "skills/a/evals/evals.json", skill_text("d", "Book the train.")
    base = naming_b("Use kit:b.") | {cases: suite("done"), "skills/d/SKILL.md": archived}
    change = RENAME_B | {cases: suite(".", indent=2), "skills/d/SKILL.md": None, "old/d/SKILL.md": archived}
    done = cli("eval", ".", "--model=m", "--dry-run", cwd=branch(tmp_path / "repo", base, change))
    said = " ".join((done.stdout + done.stderr).split())
    assert "skills/a/SKILL.md:6 still names kit:b" in said
    assert "may be tested less: 1. Restore" in said
    assert "skills/d: deleted" in said
