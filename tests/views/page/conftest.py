"""One real result of each kind, made by the commands, and a browser to show them in."""

import json
from pathlib import Path

import pytest

from skill_replay.replay.preview import as_page
from support import pages, skill_run
from support.endpoint import NOT_CONFIGURED, endpoint

RELEASED = Path(__file__).parents[2] / "released/engineering-cloud-replay-v1"


@pytest.fixture(scope="session")
def results(tmp_path_factory, cli):
    """Parsed, by kind. Not to be changed."""
    folder = tmp_path_factory.mktemp("results")
    evaluate = pages.write_skill(folder)
    with endpoint(skill_run.with_judge(pages.agent)) as server:
        cli(*evaluate, "--output", "skill", cwd=folder, env=server.env)
        cli(*evaluate, "--output", "replay_error", "--python", "missing", cwd=folder, env=server.env)
    cli(*evaluate, "--output", "skipped_provider", cwd=folder, env=NOT_CONFIGURED)
    cli(*pages.write_pairs(folder))
    cli("run", "--bundle", RELEASED / "bundle.json", "--sha256", "0" * 64, "--output", folder / "refused")
    files = {
        name: folder / name / "report.json" for name in ("skill", "replay_error", "skipped_provider")
    } | {
        "pairs": folder / "run/report.json",
        "receipt": RELEASED / "replay.json",
        "inconclusive": folder / "refused/replay.json",
    }
    return {kind: json.loads(file.read_bytes()) for kind, file in files.items()} | {
        "older": {"status": "complete", "passed": True, "score_delta": 0.42, "cases": [{"id": "1"}]},
        "minimal": {
            "schema_version": "engineering-cloud-replay-v1",
            "verdict": "PASS",
            "qualification": {"verdict": "PASS"},
            "artifacts": [
                {"result": {"passed": held, "assertions": {"length": held}}} for held in (True, False)
            ],
        },
    }


@pytest.fixture(scope="module")
def browser():
    with pages.chromium() as running:
        yield running


@pytest.fixture
def show(browser, tmp_path):
    """Opens a result's page from a file, offline. No page may log an error or ask for anything."""
    tabs, faults = [], []

    def open_tab(document, **options):
        file = tmp_path / f"{len(tabs)}.html"
        file.write_bytes(as_page(document).encode())
        tabs.append(tab := browser.new_page(offline=True, **options))
        tab.on("pageerror", faults.append)
        tab.on("console", faults.append)
        tab.on("request", lambda request: request.url == file.as_uri() or faults.append(request))
        tab.goto(file.as_uri())
        tab.faults = faults
        return tab

    yield open_tab
    for tab in tabs:
        tab.close()
    assert not faults
