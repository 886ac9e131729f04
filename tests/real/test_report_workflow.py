"""The report workflow, run from its own YAML by act: four shards, a merge and an attestation."""

import hashlib
import json
import shutil
from types import SimpleNamespace

import pytest

from support import runs
from support.act import Hub, documented, publish
from support.programs import read_json
from support.repository import commit, git
from support.runs import RIGHT, WRONG

WORKFLOW = "skill-eval-cloud-report.yml"
FILE = f".github/workflows/{WORKFLOW}"
ONE_SHARD = ["--matrix=shard:1"]
READS_THE_OUTPUT = """\
  after:
    needs: report
    runs-on: ubuntu-26.04
    steps:
      - run: echo "The report is in ${{ needs.report.outputs.artifact }}."
"""


@pytest.fixture(scope="module")
def packed(cli, tmp_path_factory):
    """Three tasks, a run of samples for them, and the digest of its results on a single machine."""
    folder = tmp_path_factory.mktemp("packed")
    tasks, run = runs.import_tasks(folder, map(runs.problem, (1, 2, 3))), folder / "run"
    arms = {1: [RIGHT, WRONG], 2: [RIGHT] * 3, 3: [WRONG]}, {1: [RIGHT] * 2, 2: ["", RIGHT], 3: [RIGHT]}
    runs.pack(run, tasks, *map(runs.samples, arms))
    alone = shutil.copytree(run, folder / "alone")
    assert cli("report", "--output", alone, "--tasks", tasks).returncode == 0
    return SimpleNamespace(tasks=tasks, run=run, digest=read_json(alone / "report.json")["results_sha256"])


@pytest.fixture
def hub(tmp_path):
    return Hub(tmp_path)


def pinned(repository, packed):
    """Puts the tasks on main, and the run on a branch where a task is spoilt. Returns the inputs that name it."""
    shutil.copytree(packed.tasks, repository / "tasks")
    commit(repository)
    git(repository, "config", "core.autocrlf", "true")
    shutil.copytree(packed.run, repository / "artifacts/skill-eval-cloud/run")
    evidence = publish(
        repository, {"tasks/Times-1/controls/good.py": "times = None\n"}, "refs/heads/evidence"
    )
    digest = hashlib.sha256((packed.run / "manifest.json").read_bytes()).hexdigest()
    return {"evidence_commit": evidence, "manifest_sha256": f" {digest.upper()} "}


def uploaded(run):
    assert "report-1" in run.artifacts
    assert run.summary == (run.artifacts["report-1"] / "report.md").read_text()
    return read_json(run.artifacts["report-1"] / "report.json")


def assert_delivered(run, packed, repository, controller_revision):
    assert run.returncode == 0
    report = uploaded(run)
    assert sorted(run.artifacts) == ["report-1", "shard-1", "shard-2", "shard-3", "shard-4"]
    assert run.attested == {"report.json": (run.artifacts["report-1"] / "report.json").read_bytes()}
    assert (report["verdict"], report["results_sha256"], len(report["runners"])) == ("PASS", packed.digest, 4)
    assert (report["repository"], report["evidence_commit_reachable"]) == ("octo/evidence", "yes")
    assert report["trusted_source"]["revision"] == git(repository, "rev-parse", "main")
    assert report["controller_revision"] == controller_revision


def test_a_dispatch_merges_its_shards_into_the_single_machines_digest(hub, packed):
    repository = hub.controller("octo/evidence")
    run = hub.run(repository, WORKFLOW, pinned(repository, packed))
    assert_delivered(run, packed, repository, git(repository, "rev-parse", "main"))


def caller_of(hub, controller):
    """A repository with the documented caller, and with scripts of its own that must not be taken for ours."""
    workflow = documented(FILE, controller) + READS_THE_OUTPUT
    caller = hub.repository("octo/evidence", {".github/workflows/report.yml": workflow})
    (caller / "scripts").mkdir()
    for name in ("install", "cleared"):
        (caller / "scripts" / name).write_text("#!/bin/sh\necho the wrong script ran\nexit 1\n")
        (caller / "scripts" / name).chmod(0o755)
    return caller


def test_a_caller_gets_the_controller_that_it_pinned_and_its_own_tasks(hub, packed):
    # act leaves job.workflow_repository and job.workflow_sha empty, so variables supply what GitHub would.
    controller = hub.controller("tools/skill-replay")
    pin = commit(controller, {FILE: (controller / FILE).read_text().replace("{{ job.", "{{ vars.")})
    caller = caller_of(hub, controller)
    commit(controller, {"controller/skill_replay/__init__.py": "raise SystemExit('This is past the pin.')\n"})
    job = ["--var=workflow_repository=tools/skill-replay", f"--var=workflow_sha={pin}"]

    run = hub.run(caller, "report.yml", pinned(caller, packed), options=job)
    assert_delivered(run, packed, caller, pin)
    assert "The report is in report-1." in run.log


def test_a_call_fails_on_a_runner_that_does_not_name_the_called_revision(hub, packed):
    caller = caller_of(hub, hub.controller("tools/skill-replay"))
    run = hub.run(caller, "report.yml", pinned(caller, packed))
    assert (run.returncode, run.artifacts) == (1, {})
    assert "does not set job.workflow_sha" in run.log and "the wrong script ran" not in run.log


@pytest.mark.parametrize(
    ("edit", "trouble", "code"),
    [
        ({}, {"failing_upload": "shard-2", "options": [*ONE_SHARD, "--matrix=shard:2"]}, "missing_shard"),
        ({"manifest_sha256": "0" * 64}, {"options": ONE_SHARD}, "digest_mismatch"),
        ({"evidence_commit": "::error::canary"}, {"options": ONE_SHARD}, "invalid_commit"),
    ],
)
def test_a_failed_dispatch_still_uploads_an_inconclusive_report(hub, packed, edit, trouble, code):
    repository = hub.controller("octo/evidence")
    run = hub.run(repository, WORKFLOW, pinned(repository, packed) | edit, **trouble)
    report = uploaded(run)
    assert (run.jobs["shard"], run.jobs["merge"]) == ("failure", "failure")
    assert (run.returncode, report["verdict"], report["error"]["code"]) == (1, "INCONCLUSIVE", code)
    assert "canary" not in json.dumps([run.records, report])
