"""The replay workflow and its action, run from their own YAML by act, with real TLS, git and bubblewrap."""

import hashlib
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.act import TOKEN, Hub, documented, publish
from support.programs import DOUBLE, GOOD, IGNORES_EMPTY_ERRORS, bundle_bytes, double_task, read_json
from support.raw_host import in_private_network
from support.repository import commit, git
from support.workflow import ROOT

WORKFLOW = "skill-eval-cloud-replay.yml"
BUNDLE_PATH = "artifacts/skill-eval-cloud/bundle.json"
SKILL_RUN = ROOT / "tests/released/skill-run-replay-v1"
INCONCLUSIVE = {"verdict": "INCONCLUSIVE", "disposition": "obtain_valid_evidence", "results_sha256": ""}


@pytest.fixture
def hub(tmp_path):
    return Hub(tmp_path)


@pytest.fixture
def repository(hub):
    return hub.controller("octo/evidence")


def pinned(repository, bundle, ref="refs/tags/evidence"):
    """Publishes a bundle, and returns the inputs that name it."""
    evidence = publish(repository, {BUNDLE_PATH: bundle}, ref)
    return {"evidence_commit": evidence, "bundle_sha256": hashlib.sha256(bundle).hexdigest()}


def uploaded(run, name="replay-receipt-1"):
    """The uploaded receipt. Whatever its verdict, it comes with its summary and its page."""
    assert name in run.artifacts
    folder = run.artifacts[name]
    assert (folder / "replay.md").read_text() in run.summary
    assert "verifies nothing" in (folder / "replay.html").read_text()
    return read_json(folder / "replay.json")


def source(repository):
    return {"repository": f"octo/{repository.name}", "revision": git(repository, "rev-parse", "main")}


def test_a_dispatch_uploads_a_receipt_that_a_stranger_can_regenerate(hub, repository, tmp_path):
    pins = pinned(repository, bundle_bytes(GOOD, IGNORES_EMPTY_ERRORS))
    pasted = {name: f" {value.upper()} " for name, value in pins.items()}
    run = hub.run(repository, WORKFLOW, pasted, real_install=True)

    assert (run.returncode, run.jobs) == (0, {"replay": "success", "attest": "success"})
    receipt, file = uploaded(run), run.artifacts["replay-receipt-1"] / "replay.json"
    assert run.attested == {"replay.json": file.read_bytes()}
    assert (run.outputs["verdict"], run.outputs["disposition"]) == ("PASS", "address_regression")
    assert run.outputs["results_sha256"] == receipt["results_sha256"]
    assert (receipt["repository"], receipt["runner"]["run_id"]) == ("octo/evidence", "42")
    assert receipt["controller_revision"] == git(repository, "rev-parse", "main")
    assert (receipt["evidence_source"], receipt["evidence_commit_reachable"]) == ("raw_host", "yes")
    (request,) = run.requests
    assert request.startswith(f"/octo/evidence/{pins['evidence_commit']}/{BUNDLE_PATH} ")
    assert "authorization" not in request and TOKEN not in file.read_text()

    environment = {"PATH": "/usr/bin:/bin", "SSL_CERT_FILE": tmp_path / "ca.pem"}
    verify = [Path(sys.executable).with_name("skill-replay"), "verify", file, "--repository=octo/evidence"]
    subprocess.run([*in_private_network(hub.folder, tmp_path, environment), *verify], check=True)


@pytest.mark.parametrize("code", ["digest_mismatch", "bundle_not_found"])
def test_wrong_evidence_fails_the_job_and_still_uploads_a_receipt(hub, repository, code):
    pins = pinned(repository, bundle_bytes()) | {"bundle_sha256": "0" * 64}
    if code == "bundle_not_found":
        pins["evidence_commit"] = git(repository, "rev-parse", "main")
    run = hub.run(repository, WORKFLOW, pins)
    assert (run.returncode, run.jobs["replay"]) == (1, "failure")
    assert uploaded(run)["error"]["code"] == code
    assert run.outputs.items() >= INCONCLUSIVE.items()
    assert len(run.requests) == 1  # A refusal is neither tried again nor made good from the checkout.
    assert ("may be private" in run.log) == (code == "bundle_not_found")


@pytest.mark.parametrize("workflow", [WORKFLOW, "skill-eval-cloud-report.yml"])
@pytest.mark.parametrize("ref", ["refs/heads/Main", "refs/tags/main"])
def test_a_dispatch_off_main_fails_before_anything_else(hub, repository, workflow, ref):
    run = hub.run(repository, workflow, pinned(repository, bundle_bytes(), ref), ref=ref)
    assert (run.returncode, list(run.jobs.values())) == (1, ["failure"])
    (line,) = run.log.splitlines()
    assert line.startswith("Dispatch this workflow from the branch main")
    assert not (run.artifacts or run.attested or run.requests)


def test_a_forks_commit_is_replayed_and_marked(hub, repository):
    run = hub.run(repository, WORKFLOW, pinned(repository, bundle_bytes(), "refs/pull/1/head"))
    assert (uploaded(run)["verdict"], uploaded(run)["evidence_commit_reachable"]) == ("PASS", "no")


@pytest.mark.parametrize("ref", ["refs/heads/evidence", "refs/tags/evidence"])
def test_the_checkout_stands_in_for_a_raw_host_that_answers_429(hub, repository, ref):
    pins = pinned(repository, bundle_bytes(), ref)
    run = hub.run(repository, WORKFLOW, pins, raw_status=429)
    receipt = uploaded(run)
    assert (run.returncode, receipt["verdict"], len(run.requests)) == (0, "PASS", 4)
    assert (receipt["evidence_source"], receipt["evidence_commit_reachable"]) == ("checkout_fallback", "yes")
    assert receipt["bundle_sha256"] == pins["bundle_sha256"]


def test_the_checkout_cannot_stand_in_for_a_forks_commit_and_the_receipt_says_what_to_do(hub, repository):
    run = hub.run(
        repository, WORKFLOW, pinned(repository, bundle_bytes(), "refs/pull/1/head"), raw_status=429
    )
    error = uploaded(run)["error"]
    assert (run.returncode, error["code"]) == (1, "http_error")
    assert "429" in error["message"] and "push the commit to a branch" in error["message"]


def test_a_private_repository_with_its_own_tasks_needs_no_network(hub, repository):
    task = double_task(repository / "tasks")
    commit(repository)
    run = hub.run(repository, WORKFLOW, pinned(repository, bundle_bytes(DOUBLE, DOUBLE, task)), private=True)
    assert (run.jobs, run.requests) == ({"replay": "success"}, [])
    assert run.outputs["disposition"] == "no_observed_check_change"
    assert uploaded(run)["trusted_source"] == source(repository)


def test_an_input_is_never_script_an_option_or_a_log_command(hub, repository, tmp_path):
    hostile = f'--help"; touch {tmp_path}/ran; "$(touch {tmp_path}/ran)\n::error::REJECTED'
    run = hub.run(repository, WORKFLOW, {"evidence_commit": hostile, "bundle_sha256": hostile})
    assert (run.returncode, uploaded(run)["error"]["code"]) == (1, "invalid_commit")
    assert "REJECTED" not in json.dumps(run.records) and not (tmp_path / "ran").exists()


@pytest.mark.parametrize("cases", ["", "skills/notes/evals/evals.json", "docs"])
def test_another_repository_uses_the_action_with_the_cases_on_its_own_main(hub, cases):
    controller = hub.controller("tools/skill-replay")
    workflow = documented(".github/actions/replay", controller)
    workflow += f"          cases: {cases}\n          artifact: named\n" if cases else ""
    shutil.copytree(SKILL_RUN / "notes", hub.folder / "octo/skills/skills/notes")
    caller = hub.repository("octo/skills", {".github/workflows/replay.yml": workflow, "docs/index.md": ""})
    run = hub.run(caller, "replay.yml", pinned(caller, (SKILL_RUN / "bundle.json").read_bytes()))

    receipt = uploaded(run, "named" if cases else "replay-receipt-1")
    assert receipt["repository"] == "octo/skills"
    assert receipt["controller_revision"] == git(controller, "rev-parse", "main")
    if cases == "docs":
        assert (run.returncode, receipt["error"]["code"]) == (1, "unknown_cases")
    else:
        assert run.returncode == 0
        assert run.outputs["results_sha256"] == read_json(SKILL_RUN / "replay.json")["results_sha256"]
        assert receipt["trusted_source"] == source(caller)
        assert receipt["trusted_cases"]["skill_beside"] == "baseline"
