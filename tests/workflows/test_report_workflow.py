"""Rehearses the matrix workflow: each job's own scripts, in separate processes, on a real repository."""

import shutil

import pytest

from skill_replay.programs.pairs.retained import RUN_PATH
from support import runs, workflow
from support.programs import read_json
from support.repository import commit, git
from support.runs import RIGHT, WRONG

WORKFLOW = workflow.load("workflows/skill-eval-cloud-report.yml")
JOBS = WORKFLOW["jobs"]
MATRIX = JOBS["shard"]["strategy"]["matrix"]["shard"]


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """A checkout of main, and the inputs that name a run on another branch, where the tasks are spoilt."""
    folder = tmp_path_factory.mktemp("published")
    checkout = folder / "checkout"
    shutil.copytree(workflow.ROOT / "scripts", checkout / "scripts")
    tasks = runs.import_tasks(checkout, map(runs.problem, (1, 2, 3)))
    commit(checkout)
    git(checkout, "config", "core.autocrlf", "true")
    arms = {1: [RIGHT, WRONG], 2: [RIGHT] * 3, 3: [WRONG]}, {1: [RIGHT] * 2, 2: ["", RIGHT], 3: [RIGHT]}
    digest = runs.pack(folder / "run", tasks, *map(runs.samples, arms))
    git(checkout, "switch", "--quiet", "--create", "evidence")
    shutil.copytree(folder / "run", checkout / RUN_PATH)
    evidence = commit(checkout, {"tasks/Times-1/controls/good.py": "times = None\n"})
    git(checkout, "config", "core.autocrlf", "false")
    git(checkout, "switch", "--quiet", "main")
    return checkout, {"inputs.evidence_commit": evidence, "inputs.manifest_sha256": f" {digest.upper()} "}


def dispatch(folder, checkout, inputs, shards=MATRIX):
    """The merge job's runner, and the result of its merge step."""
    merger = workflow.Runner(folder / "merge", checkout, GITHUB_RUN_ATTEMPT="1")
    (merger.temp / "shards").mkdir()
    for shard in shards:
        runner = workflow.Runner(folder / f"shard{shard}", checkout)
        values = {
            "matrix.shard": str(shard),
            "strategy.job-total": str(len(MATRIX)),
            "hashFiles('tasks/**') && 'tasks' || ''": "tasks",
        }
        runner.run(workflow.step(JOBS["shard"]["steps"], "replay"), inputs | values)
        uploaded = JOBS["shard"]["steps"][-1]["with"]["path"].removeprefix("${{ runner.temp }}/")
        for path in runner.temp.glob(uploaded):
            shutil.copy(path, merger.temp / "shards")
    result = merger.run(workflow.step(JOBS["merge"]["steps"], "merge"), inputs)
    assert merger.run(workflow.step(JOBS["merge"]["steps"], "publish")).outputs == {"artifact": "report-1"}
    assert merger.summary.read_text() == (merger.temp / "report/report.md").read_text()
    return result, read_json(merger.temp / "report/report.json")


def test_the_merged_digest_is_the_single_machines(cli, published, tmp_path):
    checkout, inputs = published
    result, merged = dispatch(tmp_path, checkout, inputs)
    assert result.returncode == 0, result.stdout + result.stderr
    cli("report", "--output", checkout.with_name("run"), "--tasks", checkout / "tasks")
    assert merged["results_sha256"] == read_json(checkout.with_name("run") / "report.json")["results_sha256"]
    assert (merged["verdict"], len(merged["runners"])) == ("PASS", len(MATRIX))
    assert (merged["repository"], merged["evidence_commit_reachable"]) == ("octo/evidence", "yes")
    assert merged["trusted_source"]["revision"] == git(checkout, "rev-parse", "main")
    assert not (checkout / RUN_PATH).exists()


@pytest.mark.parametrize(
    ("edit", "code"),
    [
        ({}, "missing_shard"),
        ({"inputs.manifest_sha256": "0" * 64}, "digest_mismatch"),
        ({"inputs.evidence_commit": "::error::canary"}, "invalid_commit"),
    ],
)
def test_a_failed_dispatch_still_leaves_an_inconclusive_report(published, tmp_path, edit, code):
    checkout, inputs = published
    result, report = dispatch(tmp_path, checkout, inputs | edit, shards=[1])
    assert (result.returncode, report["verdict"], report["error"]["code"]) == (1, "INCONCLUSIVE", code)
    assert "canary" not in result.stdout + result.stderr + str(report)


@pytest.mark.parametrize(
    ("ref", "status"), [("refs/heads/main", 0), ("refs/heads/evidence", 1), ("refs/tags/main", 1)]
)
def test_it_fails_off_main(tmp_path, ref, status):
    runner = workflow.Runner(tmp_path / "temp", tmp_path, GITHUB_REF=ref)
    assert runner.run(workflow.step(JOBS["main"]["steps"], "main")).returncode == status


def test_it_keeps_the_first_workflows_rules():
    assert list(WORKFLOW[True]) == ["workflow_dispatch"] and WORKFLOW["permissions"] == {}
    assert list(WORKFLOW[True]["workflow_dispatch"]["inputs"]) == ["evidence_commit", "manifest_sha256"]
    assert list(range(1, len(MATRIX) + 1)) == MATRIX
    assert JOBS["shard"]["needs"] == "main" and "needs.main.result == 'success'" in JOBS["merge"]["if"]
    assert not any("run" in step for step in JOBS["attest"]["steps"])
    for job in (JOBS["shard"], JOBS["merge"]):
        assert (job["runs-on"], job["permissions"]) == ("ubuntu-26.04", {"contents": "read"})
        assert job["steps"][0]["with"] == {
            "ref": "${{ github.sha }}",
            "persist-credentials": False,
            "fetch-depth": 0,
        }
        for script in (step["run"] for step in job["steps"] if "run" in step):
            assert "${{" not in script
            assert script.startswith("scripts/cleared ") == ("bin/skill-replay" in script)
