import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skill_replay.skills.cases.history import records
from skill_replay.skills.cases.history.evidence import as_case
from skill_replay.skills.cases.history.records import Damage
from skill_replay.skills.cases.history.runs import read_runs
from skill_replay.skills.cases.model import SideEffect, Turn
from support.transcripts import FOLDER, Claude, codex, own, write_lines

MAIL = {"name": "send_mail", "description": "Send a mail.", "parameters": {"required": ["to"]}}
CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": [{"type": "text", "text": "Mail Bo 好"}]},
    {
        "role": "assistant",
        "content": None,
        "tool_calls": [{"id": "a", "function": {"name": "send_mail", "arguments": '{"to": "bo"}'}}],
    },
    {"role": "tool", "tool_call_id": "a", "content": "sent"},
    {"role": "assistant", "content": "Sent."},
]
ATIF = {
    "schema_version": "ATIF-v1.6",
    "session_id": "a1",
    "agent": {"name": "any", "tool_definitions": [{"type": "function", "function": MAIL}]},
    "steps": [
        {"step_id": 1, "source": "user", "message": "Mail Bo 好"},
        {
            "step_id": 2,
            "source": "agent",
            "tool_calls": [{"tool_call_id": "a", "function_name": "send_mail", "arguments": {"to": "bo"}}],
            "observation": {"results": [{"source_call_id": "a", "content": "sent"}]},
        },
        {"step_id": 3, "source": "agent", "message": "Sent."},
    ],
    "total": 12345.678,
}


@pytest.fixture
def runs(tmp_path):
    return lambda lines: list(read_runs(write_lines(tmp_path / "log.jsonl", lines), Damage()))


def case_of(run):
    return as_case(run, "", source_run=False)


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("document", [CHAT, [CHAT], {"messages": CHAT}, [{"messages": CHAT}], ATIF])
def test_a_conversation_reads_the_same_however_it_is_saved_or_buffered(
    tmp_path, monkeypatch, document, indent
):
    monkeypatch.setattr(records, "MIB", 7)  # So that every item is split between reads.
    text = json.dumps(document, indent=indent, ensure_ascii=False).replace("\n", "\r\n")
    (tmp_path / "log.json").write_bytes(f"\ufeff\r\n{text}".encode())
    damage = Damage()
    [run] = read_runs(tmp_path / "log.json", damage)
    case = case_of(run)
    assert (case.prompt, case.accepted_result, run.accepted, damage.count) == ("Mail Bo 好", "Sent.", True, 0)
    assert case.expected_side_effects == (SideEffect("send_mail", {"to": "bo"}),)
    assert [tool.missing({}) for tool in case.tools] == [["to"] if document is ATIF else []]


def test_each_line_of_a_chat_log_is_its_own_session(runs):
    assert [(run.id, run.context) for run in runs([CHAT, {"messages": CHAT}])] == [
        ("log:1", ()),
        ("log#2:1", ()),
    ]


def test_a_trajectory_that_goes_on_elsewhere_is_unfinished(runs):
    assert [run.accepted for run in runs([ATIF | {"continued_trajectory_ref": "next.json"}])] == [False]


def test_damaged_lines_are_counted_and_cost_nothing_else(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "MAX_RECORD", 5000)
    first, last = (json.dumps(record).encode() for record in Claude().ask("Go").say("Done.").records)
    bad = [b'{"type": "us', b'"caf\xe9"', b"7", b"[" * 4000, b'{"type": "user", "message": 1}', b" {}" * 9000]
    bad += [json.dumps(own("a") | change).encode() for change in ({"accepted": "yes"}, {"time": "today"})]
    (tmp_path / "log.jsonl").write_bytes(b"\n".join([first, *bad, b"", b'{"type": "novel"}', last]))
    damage = Damage()
    assert [run.result for run in read_runs(tmp_path / "log.jsonl", damage)] == ["Done."]
    assert damage.count == len(bad) and damage.first.startswith("line 2 ")


def test_a_document_that_is_cut_short_keeps_its_earlier_runs(tmp_path):
    (tmp_path / "log.json").write_text(json.dumps([own("a"), own("b")], indent=1)[:-30])
    damage = Damage()
    assert [run.id for run in read_runs(tmp_path / "log.json", damage)] == ["a"] and damage.count == 1


@pytest.mark.parametrize(
    ("following", "accepted"),
    [
        *(
            (text, True)
            for text in ("Thanks!", "Now fix the wrong date in a.md", "No problem. Next: b", "谢谢")
        ),
        *((text, False) for text in ("No, shorter", "That’s not it", "hm, you forgot v2", "不对，重来")),
    ],
)
def test_the_next_message_decides_acceptance(runs, following, accepted):
    session = Claude().ask("Go").say("Done.").ask("<command-name>/model</command-name>").ask(following)
    assert runs(session.records)[0].accepted == accepted


@pytest.mark.parametrize(
    "session",
    [
        Claude().ask("Go").say("Starting.").call("Bash", command="ls"),
        Claude().ask("Go").say("Half").ask("[Request interrupted by user]"),
        Claude().ask("Go").call("Bash", "The user doesn't want to proceed.", True, command="ls").say("Fine."),
        Claude().ask("Go").say("API Error", isApiErrorMessage=True),
    ],
)
def test_a_run_that_was_stopped_or_never_answered_is_not_accepted(runs, session):
    assert [run.accepted for run in runs(session.records)] == [False]


def test_only_what_the_user_typed_is_a_task(runs):
    session = Claude().ask("Earlier: a", isCompactSummary=True).ask("Sub", isSidechain=True)
    session.ask("<command-name>/notes</command-name>\n<command-args>for 2.0</command-args>").say("Done.")
    [run] = runs(session.ask("Thanks").say("Welcome.").records)
    assert (run.task, run.context) == ("/notes for 2.0", (Turn("user", "Earlier: a"),))


def test_a_correction_inherits_the_skill_the_context_and_the_files(runs):
    session = (
        Claude().ask("Go").load().call("Write", file_path=f"{FOLDER}/a.md", content="long text").say("Done.")
    )
    session.ask(f"No, shorten {FOLDER}/a.md").call(
        "Edit", file_path=f"{FOLDER}/a.md", old_string="long ", new_string=""
    )
    first, second, third = runs(session.say("Cut.").ask("What is 2+2?").say("4").records)
    case = case_of(second)
    assert (first.accepted, list(second.skills), third.skills) == (False, ["release-notes"], {})
    assert (
        case.context == (Turn("user", "Go"), Turn("assistant", "Done.")) and case.prompt == "No, shorten a.md"
    )
    assert (case.files, case.accepted_files) == ({"a.md": b"long text"}, {"a.md": "text"})


def test_the_workspace_holds_inputs_and_never_the_answer_or_files_from_elsewhere(runs):
    session = Claude().ask("Go").call("Bash", command="ls -la 2>&1")
    for path in ("in/a.txt", ".env", "../b.txt", ".claude/skills/x/ref.md"):
        session.call("Read", "1\tone\n2\t", file_path=f"{FOLDER}/{path}")
    session.call("Read", "1\tpart", file_path=f"{FOLDER}/big.txt", limit=1).call(
        "Read", "1\tx", file_path="/c.txt"
    )
    session.call("Bash", command="./build.sh").call("Bash", "the answer", command="cat out.txt")
    assert case_of(runs(session.say("Done.").records)[0]).files == {"in/a.txt": b"one\n"}


def test_the_old_skills_files_stay_out_of_the_workspace_wherever_it_lay(runs):
    session = Claude().ask("Go").load()
    for path in ("skills/release-notes/forms.md", "release-notes/references/a.md", "release-notes/1.0.md"):
        session.call("Read", "1\tone", file_path=f"{FOLDER}/{path}")
    assert list(case_of(runs(session.say("Done.").records)[0]).files) == ["release-notes/1.0.md"]


def test_side_effects_are_the_outside_writes_that_succeeded(runs):
    session = Claude().ask("Go").call("mcp__mail__search", q="x").call("mcp__mail__send", "no", True, to=[])
    session.call("mcp__mail__send", to=["bo"]).call("Bash", command="git push").call(
        "TaskCreate", subject="x"
    )
    case = case_of(runs(session.say("Done.").records)[0])
    assert [effect.tool for effect in case.expected_side_effects] == ["mcp__mail__send", "shell"]
    assert [tool.name for tool in case.tools] == ["mcp__mail__search", "mcp__mail__send"]


def test_codex_shows_its_files_through_the_shell_and_patches(runs):
    patch = "*** Begin Patch\n*** Add File: NOTES.md\n+# Notes\n*** End Patch"
    [run] = runs(
        codex(
            ("user", "<environment_context>…</environment_context>"),
            ("user", "Go"),
            ("shell", {"command": ["bash", "-lc", "sed -n '1,200p' log.txt"]}, "fix: a\n"),
            ("apply_patch", {"input": patch}, ""),
            ("assistant", "Done."),
        )
    )
    case = case_of(run)
    assert (case.prompt, case.files, case.accepted_files) == (
        "Go",
        {"log.txt": b"fix: a\n"},
        {"NOTES.md": "# Notes\n"},
    )


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])


@given(st.data())
def test_a_field_of_any_kind_anywhere_never_stops_the_reading(tmp_path_factory, data):
    claude = (
        Claude()
        .ask("Go")
        .load()
        .call("Read", file_path="a")
        .call("mcp__a__send", to="b")
        .say("Done.")
        .records
    )
    others = codex(("user", "Go"), ("shell", {"cmd": "cat a"}, "a"), ("assistant", "Done."))
    lines = json.loads(
        json.dumps([*claude, *others, CHAT, ATIF, own("a", calls=[{"tool": "shell"}]), own("last")])
    )
    holder, key = data.draw(st.sampled_from(list(_places(lines[:-1]))))
    holder[key] = data.draw(st.sampled_from([None, 1, "", "\ud800", [], [1], {}, {"a": None}, True]))
    path = write_lines(tmp_path_factory.getbasetemp() / "odd.jsonl", lines)
    assert "last" in [case_of(run).run for run in read_runs(path, Damage())]


def test_every_real_transcript_with_a_request_is_read(corpus):
    damage = Damage()
    files = records.history_files([corpus / "transcripts"])
    found = {Path(file).name: list(read_runs(file, damage)) for file in files}
    silent = {name.split(".")[-2] for name, runs in found.items() if not runs}
    assert damage.count == 0 and silent == {"stream-json", "exec-json", "tools-list"}
    captured = [run for name, runs in found.items() if name.startswith("captured") for run in runs]
    assert len(captured) == 4
    for run in captured:
        assert run.accepted and list(run.skills) == ["release-notes"]
        assert case_of(run).files == {"commits.txt": b"feat!: drop v1 API\nfix: empty input\n"}
