import json
import os

import pytest

from skill_replay.core.errors import ReplayError
from skill_replay.skills.cases import inputs as cases_inputs
from skill_replay.skills.cases.checks import Command, FileMatches, OutputMatches, ToolCalled, ToolNotCalled
from skill_replay.skills.cases.formats import read_cases

PINNED = "15e97640b2817e228350bfb6426a650381451f9515b9aa2e22e91fa44fad9f38"
CASE = {
    "id": 1,
    "prompt": "Tidy notes.txt 好",
    "files": ["evals/files/notes.txt"],
    "expectations": ["The tone is neutral"],
    "checks": [
        {"type": "file_matches", "path": "./draft.md", "pattern": "^# "},
        {"type": "output_matches", "pattern": "done"},
        {"type": "tool_called", "tool": "send_mail", "pattern": "bo@"},
        {"type": "tool_not_called", "tool": "delete_account"},
        {"type": "command", "run": "python3 -I check_notes.py draft.md"},
    ],
}


@pytest.fixture
def evals(tmp_path):
    folder = tmp_path / "skill/evals"
    (folder / "files").mkdir(parents=True)
    (folder / "files/notes.txt").write_bytes(b"a\nb\n")
    (folder / "check_notes.py").write_bytes(b"pass\n")
    (folder / "draft.md").write_bytes(b"# A model answer\n")
    (folder.parent / "SKILL.md").write_bytes(b"The draft.")
    return folder


def read(evals, *entries):
    (evals / "evals.json").write_text(json.dumps({"evals": entries}))
    return read_cases(evals / "evals.json")


def test_a_case_has_typed_checks_and_its_checker_is_kept_from_the_agent(evals):
    [case] = read(evals, CASE).cases
    assert (case.id, case.files, case.needs_judge) == ("1", {"notes.txt": b"a\nb\n"}, True)
    assert case.checks == (
        FileMatches("draft.md", "^# "),
        OutputMatches("done"),
        ToolCalled("send_mail", "bo@"),
        ToolNotCalled("delete_account"),
        Command("python3 -I check_notes.py draft.md", {"check_notes.py": b"pass\n"}),
    )


@pytest.mark.parametrize(
    "fields",
    [
        {"expectations": ["Brief"]},
        {"assertions": [{"id": "a", "text": "Brief"}]},
        {"assertions": [{"name": "a", "description": "Brief"}]},
        {"expected_behavior": "Brief"},
        {"expected_behavior": [" Brief ", ""], "files": None},
    ],
)
def test_every_way_to_write_an_expectation_means_the_same(evals, fields):
    (evals / "evals.json").write_text(
        json.dumps([{"prompt": "a"} | fields, {"name": "second", "prompt": "b"}])
    )
    first, second = read_cases(evals / "evals.json").cases
    assert (first.id, first.expectations, second.id) == ("1", ("Brief",), "second")


@pytest.mark.parametrize(
    ("listed", "prompt", "place"),
    [
        ("evals/files/notes.txt", "Read evals/files/notes.txt", "evals/files/notes.txt"),
        ("evals\\files\\notes.txt", "Go", "notes.txt"),
        ("files/notes.txt", "Go", "notes.txt"),
        ("evals/files/", "Go", "notes.txt"),
    ],
)
def test_an_input_lands_where_the_prompt_expects_it(evals, listed, prompt, place):
    assert list(read(evals, {"prompt": prompt, "files": [listed]}).cases[0].files) == [place]


def test_what_weakens_a_case_is_a_warning(evals):
    found = read(evals, {"prompt": "a", "Checks": [], "files": ["absent.txt"]})
    assert found.cases[0].missing_files == ("absent.txt",)
    for warning, words in zip(found.warnings, ('"Checks"', "cannot be graded", "cannot be run"), strict=True):
        assert words in warning


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"prompt": " "}, "/evals/1/prompt must be text"),
        ({"id": "1"}, '2 cases have the id "1"'),
        ({"checks": [{"type": "exists"}]}, "must be file_matches, "),
        ({"checks": [{"type": "file_matches", "pattern": "a"}]}, "/evals/1/checks/0 lacks path"),
        (
            {"checks": [{"type": "output_matches", "pattern": "a", "flags": "i"}]},
            "only the keys type, pattern",
        ),
        (
            {"checks": [{"type": "output_matches", "pattern": "("}]},
            "check 1 of case 2 .* no regular expression",
        ),
        ({"checks": [{"type": "file_matches", "path": "/a", "pattern": ""}]}, "must be relative"),
        ({"checks": [{"type": "command", "run": "a", "files": ["absent"]}]}, '"absent" is not in'),
        ({"files": ["../outside.txt"]}, "must be relative"),
        ({"files": ["evals/link"]}, "plain files inside"),
        ({"files": ["evals/pipe"]}, "plain files inside"),
        ({"files": ["evals/evals.json"]}, "would show the cases"),
        ({"files": ["SKILL.md"]}, "would show the cases or the draft"),
        ({"history": {"workspace": {"../a": ""}}}, "must be relative"),
        ({"history": {"workspace": {"a": "", "a/b": ""}}}, "also a file"),
    ],
)
def test_a_bad_case_is_refused_with_its_place_and_cause(evals, tmp_path, fields, words):
    (tmp_path / "outside.txt").write_text("not the skill's")
    (evals / "link").symlink_to(tmp_path / "outside.txt")
    os.mkfifo(evals / "pipe")
    with pytest.raises(ReplayError, match=words):
        read(evals, CASE, {"prompt": "a"} | fields)


def test_a_trigger_set_gives_cases_that_say_whether_the_skill_should_load(evals):
    (evals / "evals.json").write_text('[{"query": "a", "should_trigger": true}]')
    found = read_cases(evals / "evals.json")
    assert [(case.prompt, case.should_trigger) for case in found.cases] == [
        ("a", True)
    ] and not found.warnings


def test_inputs_are_bounded_in_total(evals, monkeypatch):
    monkeypatch.setattr(cases_inputs, "MAX_BYTES", 6)
    with pytest.raises(ReplayError, match="pass the limit"):
        read(evals, CASE)


def test_the_digest_ignores_how_and_where_files_were_saved(evals, tmp_path):
    digest = read(evals, CASE).digest
    moved = evals.parent.rename(tmp_path / "elsewhere") / "evals"
    text = json.dumps([CASE], indent=4, sort_keys=True, ensure_ascii=False).replace("\n", "\r\n")
    (moved / "evals.json").write_bytes(text.encode("utf-8-sig"))
    (moved / "files/notes.txt").write_bytes(b"\xef\xbb\xbfa\r\nb\r\n")
    # Bundles name their cases by this value, so it may never change.
    assert read_cases(moved / "evals.json").digest == digest == PINNED


def test_the_digest_binds_cases_checks_and_files(evals):
    changes = [
        {},
        {"id": 2},
        {"prompt": "b"},
        {"expectations": []},
        {"checks": CASE["checks"][1:]},
        {"files": []},
    ]
    digests = [read(evals, CASE | change).digest for change in changes]
    for name in ("files/notes.txt", "check_notes.py"):
        (evals / name).write_text("changed")
        digests.append(read(evals, CASE).digest)
    assert len(set(digests)) == len(changes) + 2


def test_every_real_file_is_read_with_its_expectations(corpus):
    sets = [read_cases(path) for path in corpus.glob("evals/*/evals.json")]
    cases = [case for found in sets for case in found.cases]
    assert (len(sets), len(cases)) == (6, 20) and all(case.needs_judge for case in cases)
