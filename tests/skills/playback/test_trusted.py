"""The trusted side: finding the cases, qualifying their checks, and confirming the baseline."""

import json
import os
import shutil

import pytest

from skill_replay.core.errors import ReplayError
from skill_replay.skills.playback import trusted
from support.playback import with_cases
from support.repository import commit
from support.skill_run import HEADING, case, write


def test_the_cases_are_found_among_broken_and_unrelated_files(bundle, evaluated, tmp_path, monkeypatch):
    shutil.copytree(evaluated / "notes", tmp_path / ".claude/skills/notes")
    commit(tmp_path)
    for name, text in {"a": '{"prompt"', "b": "[" * 9000, "c": "[]", "d": json.dumps([case(7)])}.items():
        write(tmp_path / f".a/{name}/evals.json", text)
    os.mkfifo(tmp_path / "evals.json")
    (tmp_path / ".a/loop").symlink_to(tmp_path)
    monkeypatch.chdir(tmp_path / ".a")
    assert trusted.find_cases(None, bundle["cases_sha256"]).shown == ".claude/skills/notes/evals/evals.json"
    with pytest.raises(ReplayError, match="2 files of other cases, and 3 that could not be read"):
        trusted.find_cases(None, "0" * 64)


def test_cases_under_another_name_and_with_windows_line_ends_are_the_same(bundle, folder):
    for file in filter(os.path.isfile, (folder / "notes/evals").rglob("*")):
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    (folder / "notes/evals/evals.json").rename(folder / "notes/evals/Mine.JSON")
    assert trusted.find_cases(folder, bundle["cases_sha256"]).shown == "notes/evals/Mine.JSON"


def test_a_link_out_of_the_checkout_is_not_trusted(bundle, evaluated, tmp_path):
    (tmp_path / "notes").symlink_to(evaluated / "notes")
    (tmp_path / "evals.json").symlink_to(evaluated / "notes/evals/evals.json")
    with pytest.raises(ReplayError, match="No trusted cases"):
        trusted.find_cases(tmp_path, bundle["cases_sha256"])


def test_the_search_ends_at_its_deadline(bundle, evaluated, monkeypatch):
    monkeypatch.setattr(trusted, "SEARCH_SECONDS", -1)
    with pytest.raises(ReplayError, match="--cases"):
        trusted.find_cases(evaluated, bundle["cases_sha256"])


@pytest.mark.parametrize("changed", ["files/agenda.txt", "has_agenda.sh"])
def test_a_changed_input_or_check_script_is_other_cases(bundle, replayed, folder, changed):
    write(folder / "notes/evals" / changed, "true\n")
    assert replayed(bundle, folder)["error"]["code"] == "unknown_cases"


def test_a_case_that_doing_nothing_passes_stops_both_arms(bundle, replayed, tmp_path):
    vacuous = case("idle", {"type": "command", "run": "true"}, {"type": "output_matches", "pattern": "x?"})
    receipt = replayed(with_cases(bundle, tmp_path, case(1, HEADING), vacuous), tmp_path)
    assert (receipt["qualification"]["verdict"], receipt["error"]["code"]) == ("FAIL", "qualification_failed")
    assert "case idle," in receipt["error"]["message"] and not receipt["artifacts"]


def test_a_case_that_only_forbids_qualifies(bundle, replayed, tmp_path):
    forbids = case(1, {"type": "tool_not_called", "tool": "send_mail"})
    assert replayed(with_cases(bundle, tmp_path, forbids), tmp_path)["verdict"] == "PASS"


def test_cases_with_no_checks_are_no_evidence_and_the_guidance_says_how_to_add_some(
    bundle, replayed, tmp_path
):
    prose = {"id": 1, "prompt": "Write.", "expectations": ["It is kind"]}
    receipt = replayed(with_cases(bundle, tmp_path, prose), tmp_path)
    assert (receipt["verdict"], receipt["guidance"]["disposition"]) == ("PASS", "obtain_valid_evidence")
    assert any('"type": "file_matches"' in step["action"] for step in receipt["guidance"]["next_steps"])


def test_the_checkout_confirms_the_baseline_or_shows_it_up_and_the_results_stay(bundle, replayed, folder):
    shutil.copytree(folder / "notes/evals", folder / "base/notes/evals")
    honest = replayed(bundle, folder / "base")
    write(folder / "base/notes/SKILL.md", "A better skill than the bundle admits.\n")
    forged = replayed(bundle, folder / "base")
    assert [each["trusted_cases"]["skill_beside"] for each in (honest, forged)] == ["baseline", "other"]
    assert "baseline is not the trusted skill" in forged["guidance"]["headline"]
    assert "baseline is not" not in honest["guidance"]["headline"]
    assert honest["results_sha256"] == forged["results_sha256"]
