"""Tasks whose programs use numpy and pandas, and whose tests are run by the real pytest."""

import pytest

from support.graders import failed, make_task

PYTEST = '''
INTERFACE = "workspace"
PROGRAM_FILE = "solution.py"
TESTS = """
from solution import mean
def test_one(): assert mean([1, 3]) == 2
def test_two(): assert mean([1, 5]) == 3
"""
def check_command(shell):
    assert shell("PYTHONPATH=. pytest -qq", files={"test_it.py": TESTS}).status == 0
def check_module(shell):
    assert shell("python -m pytest -W error", files={"test_it.py": TESTS}).status == 0
'''
OBJECTS = """
INTERFACE = "objects"
ENTRY_POINT = "table"
def check_frame(table):
    frame = table({"a": [1, 3]})
    assert frame.shape == (2, 1) and frame["a"].mean() == 2 and frame.to_numpy().tolist() == [[1], [3]]
"""


@pytest.fixture
def tasks(tmp_path):
    (tmp_path / "requirements.txt").write_text("numpy\npandas\npytest\n")
    return tmp_path


def test_a_data_frame_is_a_handle(host, tasks):
    assert failed(host, make_task(tasks, OBJECTS, "from pandas import DataFrame as table")) == {}


def test_pytest_must_run_to_its_end(host, tasks):
    task = make_task(tasks, PYTEST, "from numpy import mean")
    assert failed(host, task) == {}
    for program in (
        "import os; os._exit(0)",
        "def mean(n): return 2",
        "import pytest\ndef mean(n): pytest.skip()",
        "import pytest\ndef mean(n): return 2 if n == [1, 3] else pytest.exit('done', 0)",
    ):
        assert failed(host, task, program) == {"command": "wrong_answer", "module": "wrong_answer"}
