from skill_replay.programs.grading.catalogue import Catalogue
from skill_replay.programs.grading.grade import grade
from skill_replay.programs.grading.qualification import qualify
from skill_replay.programs.grading.task import load
from skill_replay.programs.importers import bigcodebench
from skill_replay.programs.importers.problems import import_file
from support import runs

PROBLEM = {
    "task_id": "BigCodeBench/0",
    "entry_point": "task_func",
    "complete_prompt": 'import time\n\ndef task_func():\n    """Gives the time, and the files here."""\n',
    "code_prompt": "import time\ndef task_func():\n",
    "canonical_solution": "    return time.time(), os.listdir()\n",
    "libs": "['time']",
    "test": (
        "import unittest\nfrom unittest.mock import patch\nclass TestCases(unittest.TestCase):\n"
        "    def test_patched(self):\n        with patch.object(time, 'time', return_value=5):\n"
        "            self.assertEqual(task_func(), (5, []))\n"
    ),
}
WITH_PACKAGES = PROBLEM | {"test": "import sklearn.svm, unheard_of\n" + PROBLEM["test"]}


def test_the_tests_run_beside_the_program_and_an_early_exit_does_not_pass(host, tmp_path):
    task = load(Catalogue([runs.import_tasks(tmp_path, [PROBLEM])]).named("BigCodeBench-0"))
    controls = qualify(host, task)
    assert controls.problems == [] and list(controls.swayable) == ["tests"]
    for source, kind in {
        "def task_func():\n    return time.time(), []\n": None,  # The harness supplies the prompt's imports.
        "import os\nos._exit(0)\n": "wrong_answer",
        "import unittest\ndef task_func():\n    raise unittest.SkipTest\n": "wrong_answer",
        "    return 1\n": "did_not_load",
    }.items():
        assert grade(host, task, source.encode(), ("a", "b")).failures.get("tests") == kind


def test_the_problems_share_one_list_of_known_packages_which_is_never_overwritten(tmp_path):
    file, tasks = runs.write_lines(tmp_path / "a.jsonl", [WITH_PACKAGES]), tmp_path / "tasks"
    assert (
        "requirements.txt lacks unheard_of, which is needed by BigCodeBench-0."
        in import_file(file, tasks).notes
    )
    assert (tasks / "requirements.txt").read_text().splitlines()[1:] == ["scikit-learn"]
    (tasks / "requirements.txt").write_text("pinned==1\n")
    assert import_file(file, tasks).written == 0 and (tasks / "requirements.txt").read_text() == "pinned==1\n"


def test_other_tasks_in_the_folder_get_no_packages(tmp_path):
    runs.import_tasks(tmp_path, [runs.problem(1)])
    tasks = runs.import_tasks(tmp_path, [WITH_PACKAGES])
    assert list(tasks.rglob("requirements.txt")) == [tasks / "BigCodeBench-0/requirements.txt"]


def test_a_reference_that_fails_is_named_with_its_error(cli, tmp_path):
    tasks = runs.import_tasks(tmp_path, [PROBLEM | {"canonical_solution": "    return [][0]\n"}])
    printed = cli("task", "qualify", "BigCodeBench/0", "--tasks", tasks).stdout
    assert "The assertion says: IndexError: list index out of range" in printed


def test_pandas_brings_what_it_imports_only_when_asked():
    assert bigcodebench.requirements({"pandas"})[0].splitlines()[1:] == ["matplotlib", "openpyxl", "pandas<3"]
