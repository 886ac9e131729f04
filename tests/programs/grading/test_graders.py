"""A grader's own faults are errors with a file and a line, never scores."""

import pytest

from skill_replay.core.errors import ReplayError
from skill_replay.programs.grading import grader_code
from skill_replay.programs.grading.catalogue import Catalogue
from skill_replay.programs.grading.draw import Draw
from skill_replay.programs.grading.grade import grade
from skill_replay.programs.grading.qualification import qualify
from support.programs import DOUBLE, DOUBLE_GRADER, NOT_DOUBLE, double_task, function, write_task

HEAD = 'REQUEST = "Double it."\nENTRY_POINT = "double"\n'
SEED = ("a" * 64, "b" * 64)


def failures(host, folder, checks, source):
    task = double_task(folder, grader=HEAD + checks)
    return grade(host, task, source.encode(), SEED).failures


@pytest.mark.parametrize(
    ("checks", "line", "cause"),
    [
        ("", 1, "no checks"),
        ("def check_one(f:\n", 3, "SyntaxError"),
        ("import no_such_module\n", 3, "ModuleNotFoundError"),
        ("raise SystemExit(0)\n", 3, "SystemExit"),
        ("def check_one():\n    pass\n", 3, "must take"),
        ("def check_one(f):\n    yield f(1)\n", 3, "plain function"),
        ("def check_one(f):\n    f(1)\ndef check_one(f):\n    f(1)\n", 5, "defined twice"),
        ("def check_one(f):\n    pass\n", 3, "never calls"),
        ("def check_one(f):\n    return f(1) == 2\n", 3, "Use assert"),
        ("def check_one(f):\n    assert f(1) == tow\n", 4, "NameError"),
        ("def check_one(f):\n    assert f(1) / 0\n", 4, "ZeroDivisionError"),
        ("def check_one(f):\n    f(object())\n", 4, "not plain data"),
        ("def check_one(f):\n    while True: pass\n", 4, "OutOfTime"),
    ],
)
def test_a_broken_grader_is_named_by_file_and_line(host, tmp_path, monkeypatch, checks, line, cause):
    monkeypatch.setattr(grader_code, "GRADER_CPU_SECONDS", 0.3)
    with pytest.raises(ReplayError, match=rf"double/grader\.py, line {line}: .*{cause}") as raised:
        qualify(host, double_task(tmp_path, grader=HEAD + checks))
    assert raised.value.code == "broken_grader"


def test_a_grader_that_chokes_on_a_wrong_answer_fails_the_program(host, tmp_path):
    checks = "def check_one(f, draw):\n    assert abs(f(1) - 2) < draw.integer(1, 1)\n"
    assert failures(host, tmp_path, checks, "def double(n): pass") == {"one": "wrong_answer"}


def test_a_grader_that_chokes_on_the_arms_draws_is_broken(host, tmp_path):
    checks = "def check_one(f, draw):\n    assert f(1) == 2 // draw.integer(0, 1)\n"
    task = double_task(tmp_path, grader=HEAD + checks)
    unlucky = next(
        s for s in "abcdefghijklmnop" if not Draw(task.entry.grader_sha256, s, "one").integer(0, 1)
    )
    with pytest.raises(ReplayError, match="line 4"):
        grade(host, task, DOUBLE.encode(), (unlucky,))


def test_a_failure_stands_even_if_the_grader_catches_it(host, tmp_path):
    checks = "def check_one(f):\n    try:\n        f(1)\n    except BaseException:\n        pass\n"
    assert failures(host, tmp_path, checks, "def double(n): raise ValueError") == {"one": "raised"}


@pytest.mark.parametrize(
    ("body", "expected"),
    [("raise KeyError", {}), ("return 1", {"one": "wrong_answer"}), ("raise TypeError", {"one": "raised"})],
)
def test_a_check_can_expect_an_exception(host, tmp_path, body, expected):
    checks = "def check_one(f):\n    assert f.raises(LookupError, n=1)\n"
    assert failures(host, tmp_path, checks, function(body, "double")) == expected


def test_what_a_grader_prints_goes_nowhere(host, tmp_path, capsys):
    assert failures(host, tmp_path, "def check_one(f):\n    print(f(1))\n", DOUBLE) == {}
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("parts", "problem"),
    [
        ({"good": DOUBLE.replace("2 * n", "2")}, "the good control fails two (wrong_answer)"),
        ({"bad": "# fails: one\n" + DOUBLE}, "the bad control bad passes one"),
        ({"bad": "# fails: one\ndef double(n): 1 / 0"}, "fails one by raised, not by a wrong answer"),
    ],
)
def test_controls_must_behave_as_they_say(host, tmp_path, parts, problem):
    with pytest.raises(ReplayError) as raised:
        qualify(host, double_task(tmp_path, **parts)).require()
    assert raised.value.code == "qualification_failed" and problem in raised.value.message


def test_a_bad_control_faces_only_the_checks_that_it_names(host, tmp_path):
    qualification = qualify(host, double_task(tmp_path))
    assert list(qualification.outcomes["bad"]) == ["one"]
    assert (qualification.problems, qualification.unchallenged) == ([], ["two", "drawn"])


def test_task_files_may_be_saved_on_windows(host, tmp_path):
    def saved(text):
        return "\ufeff" + text.replace("\n", "\r\n")

    bad = NOT_DOUBLE.replace("# fails: one", "#Fails : check_one, two,")
    task = double_task(tmp_path, grader=saved(DOUBLE_GRADER), good=saved(DOUBLE), bad=saved(bad))
    assert task.bad[0].must_fail == ("one", "two") and qualify(host, task).problems == []


@pytest.mark.parametrize("bad", [DOUBLE, "# fails: three\n" + DOUBLE])
def test_a_bad_control_must_name_real_checks(tmp_path, bad):
    with pytest.raises(ReplayError, match=r"double/controls/bad\.py"):
        double_task(tmp_path, bad=bad)


def test_only_the_matching_grader_is_run(tmp_path):
    catalogue = Catalogue([write_task(tmp_path, grader="raise SystemExit('run')")])
    assert catalogue.with_grader(catalogue.named("Engineering").grader_sha256).name == "engineering"


def test_draws_are_frozen():
    draw = Draw("grader", "baseline", "candidate", "check")
    drawn = [draw.integer(0, 10**30), draw.word(), draw.choice("abcdef"), draw.shuffled(range(5))]
    assert drawn == [561911837911641684810548555692, "akt", "c", [2, 0, 3, 1, 4]]
