"""Codex's calls inside `exec`, its undone turns and compressed logs; and Claude Code's substitutions."""

import json

import pytest

from skill_replay.skills.cases.history.activation import version_used
from skill_replay.skills.cases.history.events import Activated
from skill_replay.skills.cases.history.evidence import as_case
from skill_replay.skills.cases.history.records import Damage, history_files, zstd
from skill_replay.skills.cases.history.runs import read_runs
from skill_replay.skills.cases.history.scripts import read_script
from skill_replay.skills.cases.model import SideEffect
from skill_replay.skills.source.documents import skill_from_files
from support.transcripts import codex, write_lines


def script(source, *printed, status="completed"):
    texts = [f"Script {status}\nWall time 0.1 seconds\nOutput:\n", *printed]
    payloads = [
        {"type": "custom_tool_call", "name": "exec", "call_id": "x", "input": source},
        {"type": "custom_tool_call_output", "call_id": "x", "output": [{"text": text} for text in texts]},
    ]
    return [{"type": "response_item", "payload": payload} for payload in payloads]


def turn(task, *records):
    return [*codex(("user", task))[1:], *records, *codex(("assistant", "Done."))[1:]]


def undo(turns):
    return {"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": turns}}


@pytest.fixture
def runs(tmp_path):
    return lambda *records: list(
        read_runs(write_lines(tmp_path / "log.jsonl", [*codex(), *records]), Damage())
    )


def test_calls_inside_exec_give_files_skills_and_side_effects(runs):
    reads = """// tools.exec_command({cmd: "rm a"})
    const a = await tools.exec_command({cmd: 'cat notes.txt', max_output_tokens: 10,});
    const b = await tools.exec_command({"cmd": `cat /s/tidy/SKILL.md`}); text(a); text(b.output);"""
    writes = r"""const patch = "*** Begin Patch\n*** Add File: out.md\n+# \u597d\n*** End Patch";
    await tools.apply_patch(patch); await tools.mcp__mail__send_mail({to: ["bo"]})"""
    [run] = runs(
        *turn(
            "Tidy up",
            *script(reads, json.dumps({"exit_code": 0, "output": "old\n"}), "Be tidy."),
            *script(writes),
            *script("await tools.mcp__mail__send_mail({to: 'all'})", status="failed"),
        )
    )
    case = as_case(run, "", source_run=False)
    assert (case.files, case.accepted_files) == ({"notes.txt": b"old\n"}, {"out.md": "# 好\n"})
    assert run.skills["tidy"].text == "Be tidy."
    assert case.expected_side_effects == (SideEffect("mcp__mail__send_mail", {"to": ["bo"]}),)


@pytest.mark.parametrize(
    ("source", "printed"),
    [
        ("text((await tools.exec_command({cmd: 'cat a/SKILL.md'})).output.slice(0, 2))", ["ab"]),
        (
            "const a = await tools.exec_command({cmd: 'cat a/SKILL.md'}); text('a:'); text(a.output)",
            ["a:", "b"],
        ),
        (
            "const a = tools.exec_command({cmd:'cat a/SKILL.md'}); let b = tools.x({}); text(b); text(a)",
            ["b", "a"],
        ),
        (
            "const [a, b] = await Promise.all([tools.exec_command({cmd:'cat a/SKILL.md'}), tools.x({})]);"
            "text(b); text(a)",
            ["b", "a"],
        ),
    ],
)
def test_what_a_script_reworked_is_not_taken_for_a_files_content(runs, source, printed):
    [run] = runs(*turn("Go", *script(source, *printed)))
    assert run.skills == {"a": Activated("a")} and not any(call.read() for call in run.calls)


@pytest.mark.parametrize(
    "argument", ["{cmd: 'a' + b}", "{cmd: `${a}`}", "{cmd}", "{cmd: 'a", "[" * 5000, "{:", "{"]
)
def test_a_computed_or_broken_argument_is_not_guessed(argument):
    assert read_script(f"tools.exec_command({argument})").calls == [("exec_command", None)]


def test_calls_made_side_by_side_each_get_their_result(runs):
    source = """const [a, b] = await Promise.all([
        tools.exec_command({cmd: "cat a.txt"}), tools.exec_command({cmd: "cat b.txt"}),
    ]); text(a.output); text(b.output);"""
    [run] = runs(*turn("Compare them", *script(source, "one\n", "two\n")))
    assert as_case(run, "", source_run=False).files == {"a.txt": b"one\n", "b.txt": b"two\n"}


def test_undone_turns_are_not_accepted_and_are_forgotten(runs):
    tasks = ["Write a", "Write b", "Write c", "Write d"]
    found = runs(*(record for task in tasks for record in turn(task)), undo(2), undo(1), *turn("Write e"))
    assert [run.task for run in found if run.accepted] == ["Write a", "Write e"]
    assert [each.content for each in found[-1].context] == ["Write a", "Done."]


def test_a_compressed_log_is_found_and_read_up_to_its_damage(tmp_path):
    data = write_lines(tmp_path / "plain.txt", [*codex(), *turn("Write a")]).read_bytes()
    (tmp_path / "a.jsonl.zst").write_bytes(zstd.compress(data))
    (tmp_path / "b.jsonl.zst").write_bytes(zstd.compress(data)[:-9])
    damage = Damage()
    found = [run.task for file in history_files([tmp_path]) for run in read_runs(file, damage)]
    assert found == ["Write a"] and "b.jsonl.zst" in damage.first


def test_a_skill_is_the_same_version_once_claude_code_has_filled_it_in():
    front = "name: fix\ndescription: Fix.\narguments: [issue]\nargument-hint: [a] [b]\nuser-invocable: true"
    body = "Fix $issue in $0 2 times: ${CLAUDE_PLUGIN_ROOT}/a, !`date`.\n```!\ngit status\n```\nKeep $HOME."
    skill = skill_from_files("fix", {"SKILL.md": f"---\n{front}\n---\n{body}".encode()})
    seen = "Fix 12 in x 2 times: /p/a, Monday.\nclean\nKeep $HOME."
    texts = (seen, seen.replace("2 times", "3 times"), seen.replace("$HOME", "/home"))
    assert [version_used(skill, [Activated("fix", text)]) for text in texts] == ["same", "other", "other"]
    assert skill.warnings == ()
