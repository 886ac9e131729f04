"""In a report, the programs of one arm share a sandbox, and nothing else does."""

from skill_replay.evidence import schema
from support import packages, runs
from support.graders import make_task
from support.programs import read_json

# The grader notes, outside, the id of each process that answers. In a new sandbox the ids start again.
NOTING = """
ENTRY_POINT = "f"
def check_one(f):
    who, process, answer = f()
    with open(__file__ + ".log", "a") as log:
        print(who, process, file=log)
    assert answer == 1
"""


def program(who, answer=1, first=""):
    return f"import os\ndef f():\n    {first}\n    return {who!r}, os.getpid(), {answer}\n"


def test_each_arm_has_a_sandbox_until_something_abnormal_happens(cli, tmp_path):
    task = make_task(tmp_path / "tasks", NOTING, program("good"), bad="# fails: one\n" + program("bad", 0))
    arms = (
        [program("b1"), program("b2", 0), program("b3"), program("b4")],
        [
            program("c1"),
            program("c2", first="open('left', 'w')"),
            program("c3", "1 + len(os.listdir())"),
            "f =",
        ],
    )
    lines = ([{"task_id": "example", "solution": each} for each in arm] for arm in arms)
    runs.pack(tmp_path / "run", tmp_path / "tasks", *lines)
    assert cli("report", "--output", "run", "--tasks", "tasks", "--jobs", 1, cwd=tmp_path).returncode == 0
    seen = {
        who: int(n)
        for who, n in map(str.split, task.entry.path.with_suffix(".py.log").read_text().splitlines())
    }
    earlier = {who: process - seen["good"] for who, process in seen.items()}
    assert earlier == {"good": 0, "bad": 1, "b1": 0, "b2": 1, "b3": 2, "b4": 3, "c1": 0, "c2": 1, "c3": 0}
    pairs = read_json(tmp_path / "run/report.json")["pairs"]
    assert [pair["candidate"]["passed"] for pair in pairs] == [True, True, True, False]


def test_a_report_records_packages_and_swayable_checks_and_resumes_only_with_the_same(
    cli, tmp_path, public_folder
):
    packages.wheel(public_folder / "wheels", "greet", "1.0")
    grader = 'INTERFACE = "workspace"\nPROGRAM_FILE = "a.py"\ndef check_one(shell):\n'
    grader += '    assert shell("python3 t.py", files={"t.py": "import a; a.greet"}).status == 0\n'
    make_task(tmp_path / "tasks", grader, "import greet")
    (tmp_path / "tasks/requirements.txt").write_text("greet==1.0")
    runs.pack(
        tmp_path / "run", tmp_path / "tasks", *[[{"task_id": "example", "solution": "import greet"}]] * 2
    )

    def report(*more):
        arguments = ("--output", "run", "--tasks", "tasks", *more)
        return cli("report", *arguments, cwd=tmp_path, env=packages.settings(public_folder))

    assert "swayable, in example" in report().stdout
    schema.validator("pairs-report").validate(document := read_json(tmp_path / "run/report.json"))
    assert document["runners"][0]["packages"] == ["greet 1.0"] and document["tasks"][0]["swayable"] == ["one"]
    assert document["summary"]["candidate"]["passed"] == 1
    (tmp_path / "tasks/requirements.txt").unlink()
    refused = report("--resume")
    assert refused.returncode and "requirements_sha256" in refused.stdout + refused.stderr
