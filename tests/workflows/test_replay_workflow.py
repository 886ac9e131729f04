"""Rehearses the workflow: its own scripts, from the YAML, against real TLS, git and bubblewrap."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from skill_replay.core.digests import sha256
from skill_replay.evidence.ingress import BUNDLE_PATH
from support import workflow
from support.programs import DOUBLE, GOOD, IGNORES_EMPTY_ERRORS, bundle_bytes, double_task, read_json
from support.raw_host import in_private_network
from support.repository import commit, git

WORKFLOW = workflow.load("workflows/skill-eval-cloud-replay.yml")
ACTION = workflow.load("actions/replay/action.yml")
REPLAY, ATTEST = WORKFLOW["jobs"]["replay"], WORKFLOW["jobs"]["attest"]


class Repository:
    """What GitHub serves, and the job's full checkout of its main branch."""

    def __init__(self, folder):
        self.folder, self.origin = folder, folder / "origin"
        self.task = double_task(self.origin / "tasks")
        self.main = commit(self.origin)

    def publish(self, data, ref="refs/tags/evidence"):
        evidence = commit(self.origin, {BUNDLE_PATH: data})
        git(self.origin, "update-ref", ref, evidence)
        git(self.origin, "reset", "--hard", self.main)
        return {"evidence_commit": evidence, "bundle_sha256": sha256(data)}

    def dispatch(self, **inputs):
        git(self.folder, "clone", "--quiet", self.origin.as_uri(), "checkout")
        runner = workflow.Runner(
            self.folder / "temp",
            self.folder / "checkout",
            GITHUB_ACTION_PATH=str(workflow.ROOT / ".github/actions/replay"),
            SSL_CERT_FILE=str(self.folder / "ca.pem"),
        )
        values = {name: spec.get("default") for name, spec in ACTION["inputs"].items()} | inputs
        expressions = {f"inputs.{name}": value for name, value in values.items()}
        expressions |= {"github.action_repository": "", "github.action_ref": ""}
        steps = ACTION["runs"]["steps"]
        replay = runner.run(
            workflow.step(steps, "replay"), expressions, in_private_network(self.origin, self.folder)
        )
        folder = replay.outputs["folder"]
        publish = runner.run(workflow.step(steps, "publish"), {"steps.replay.outputs.folder": folder})
        assert publish.returncode == 0, publish.stderr
        assert runner.summary.read_text() == Path(folder, "replay.md").read_text()
        assert "verifies nothing" in Path(folder, "replay.html").read_text()
        replay.receipt, replay.outputs = read_json(f"{folder}/replay.json"), publish.outputs
        return replay


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path)


def test_a_dispatch_leaves_a_receipt_that_a_stranger_can_regenerate(repository, tmp_path):
    pins = repository.publish(bundle_bytes(GOOD, IGNORES_EMPTY_ERRORS))
    job = repository.dispatch(**{name: f" {value.upper()} " for name, value in pins.items()})
    assert job.returncode == 0, job.stderr
    digest = job.receipt["results_sha256"]
    assert job.outputs == {"verdict": "PASS", "disposition": "address_regression", "results_sha256": digest}
    assert (job.receipt["repository"], job.receipt["runner"]["run_id"]) == ("octo/evidence", "42")
    assert job.receipt["evidence_commit_reachable"] == "yes"
    (request,) = (tmp_path / "requests").read_text().splitlines()
    assert request.startswith(f"/octo/evidence/{pins['evidence_commit']}/{BUNDLE_PATH} ")
    assert "authorization" not in request

    (receipt,) = (tmp_path / "temp").glob("receipt.*/replay.json")
    verify = [
        tmp_path / "temp/skill-replay/bin/skill-replay",
        "verify",
        receipt,
        "--repository",
        "octo/evidence",
    ]
    environment = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "SSL_CERT_FILE": tmp_path / "ca.pem"}
    assert (
        subprocess.run(
            [*in_private_network(repository.origin, tmp_path), *verify], env=environment
        ).returncode
        == 0
    )


def test_a_forks_commit_is_replayed_and_marked(repository):
    job = repository.dispatch(**repository.publish(bundle_bytes(), "refs/pull/1/head"))
    assert (job.outputs["verdict"], job.receipt["evidence_commit_reachable"]) == ("PASS", "no")


def test_a_private_repository_with_its_own_tasks_needs_no_network(repository, tmp_path):
    pins = repository.publish(bundle_bytes(DOUBLE, DOUBLE, repository.task))
    job = repository.dispatch(**pins, transport="git", tasks="tasks")
    assert job.outputs["disposition"] == "no_observed_check_change" and not (tmp_path / "requests").exists()
    assert job.receipt["trusted_source"] == {"repository": "octo/evidence", "revision": repository.main}


@pytest.mark.parametrize("cases", ["", "skills/notes/evals/evals.json", "tasks"])
def test_a_skill_run_is_graded_by_the_cases_on_main(repository, cases):
    released = workflow.ROOT / "tests/released/skill-run-replay-v1"
    shutil.copytree(released / "notes", repository.origin / "skills/notes")
    repository.main = commit(repository.origin)
    job = repository.dispatch(**repository.publish((released / "bundle.json").read_bytes()), cases=cases)
    if cases == "tasks":
        assert (job.returncode, job.receipt["error"]["code"]) == (1, "unknown_cases")
    else:
        assert job.outputs["results_sha256"] == read_json(released / "replay.json")["results_sha256"]
        assert job.receipt["trusted_source"] == {"repository": "octo/evidence", "revision": repository.main}
        assert job.receipt["trusted_cases"]["skill_beside"] == "baseline"


def test_a_missing_bundle_fails_the_job_with_a_receipt(repository):
    job = repository.dispatch(evidence_commit=repository.main, bundle_sha256="0" * 64)
    assert job.returncode == 1 and "may be private" in job.stdout
    assert job.outputs == {
        "verdict": "INCONCLUSIVE",
        "disposition": "obtain_valid_evidence",
        "results_sha256": "",
    }


def test_an_input_is_never_script_an_option_or_a_log_command(repository, tmp_path):
    hostile = f'--help"; touch {tmp_path}/ran; "$(touch {tmp_path}/ran)\n::error::REJECTED'
    job = repository.dispatch(evidence_commit=hostile, bundle_sha256=hostile)
    assert (job.returncode, job.receipt["error"]["code"]) == (1, "invalid_commit")
    assert "REJECTED" not in job.stdout + job.stderr and not (tmp_path / "ran").exists()


def test_the_controller_gets_none_of_the_runners_tokens():
    environment = {
        "PATH": "/usr/bin:/bin",
        "ACTIONS_RUNTIME_TOKEN": "x",
        "GITHUB_ENV": "x",
        "GITHUB_RUN_ID": "4 2",
    }
    seen = subprocess.check_output([workflow.ROOT / "scripts/cleared", "env"], env=environment, text=True)
    assert sorted(seen.splitlines()) == ["GITHUB_RUN_ID=4 2", "PATH=/usr/bin:/bin"]


@pytest.mark.parametrize(
    ("ref", "code"), [("refs/heads/main", 0), ("refs/heads/Main", 1), ("refs/tags/main", 1)]
)
def test_it_fails_off_main_before_anything_else(tmp_path, ref, code):
    runner = workflow.Runner(tmp_path / "temp", tmp_path, GITHUB_REF=ref)
    assert runner.run(REPLAY["steps"][0]).returncode == code


def test_the_workflow_holds_no_power_where_programs_run():
    assert list(WORKFLOW[True]) == ["workflow_dispatch"]
    assert list(WORKFLOW[True]["workflow_dispatch"]["inputs"]) == ["evidence_commit", "bundle_sha256"]
    assert (REPLAY["runs-on"], REPLAY["permissions"]) == ("ubuntu-26.04", {"contents": "read"})
    _, checkout, replay = REPLAY["steps"]
    assert (checkout["with"]["ref"], checkout["with"]["persist-credentials"]) == ("${{ github.sha }}", False)
    assert replay["uses"] == "./.github/actions/replay"
    assert [step["uses"].split("@")[0] for step in ATTEST["steps"]] == [
        "actions/download-artifact",
        "actions/attest",
    ]


def test_every_action_is_pinned_and_no_script_holds_an_expression():
    jobs = [
        job
        for path in workflow.ROOT.glob(".github/workflows/*")
        for job in workflow.load(path)["jobs"].values()
    ]
    for step in (step for job in [*jobs, ACTION["runs"]] for step in job["steps"]):
        assert "${{" not in step.get("run", "")
        assert re.fullmatch(r"\./.*|actions/[a-z-]+@[0-9a-f]{40}", step.get("uses", "./"))


def test_the_runner_gets_no_model_client_and_no_lock_names_an_index():
    locks = {path.stem: path.read_text() for path in workflow.ROOT.glob(".github/requirements/*")}
    assert re.findall(r"^(openai|mcp)==", locks["dev"], re.MULTILINE) == ["mcp", "openai"]
    assert not re.search(r"^(openai|mcp)==", locks["runtime"], re.MULTILINE)
    assert not any("://" in lock for lock in locks.values())
