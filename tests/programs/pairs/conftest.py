import shutil

import pytest

from support import runs
from support.runs import RIGHT, WRONG

CANARY = "::error::canary <b>##[group]"

BASELINE = {1: [RIGHT, RIGHT], 2: [WRONG, WRONG, RIGHT], 3: [RIGHT], 10: [RIGHT]}
CANDIDATE = {
    1: [
        RIGHT,
        {
            "completion": f"    print({CANARY!r}); raise Exception({CANARY!r})\n",
            "passed": True,
            "result": CANARY,
        },
    ],
    2: [RIGHT, {"solution": "def times(n):\n    return n + n\n"}],
    3: ["", RIGHT + "#" * 70_000, RIGHT],
}


@pytest.fixture(scope="session")
def canary():
    return CANARY


@pytest.fixture(scope="session")
def tasks(tmp_path_factory):
    return runs.import_tasks(tmp_path_factory.mktemp("tasks"), map(runs.problem, (1, 2, 3, 10)))


@pytest.fixture(scope="session")
def reported(tmp_path_factory, tasks, cli):
    """An uneven run of nine pairs, and what `report` printed for it. Not to be changed."""
    run = tmp_path_factory.mktemp("reported") / "run"
    runs.pack(run, tasks, runs.samples(BASELINE), runs.samples(CANDIDATE))
    result = cli("report", "--output", run, "--tasks", tasks)
    assert result.returncode == 0, result.stdout + result.stderr
    return run, result


@pytest.fixture
def run(reported, tmp_path):
    """A copy of that run, with its report and journal."""
    return shutil.copytree(reported[0], tmp_path / "run")
