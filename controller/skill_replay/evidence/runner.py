"""What a receipt records about where it was made. It is reported, never compared, and proves nothing."""

import json
import os
import platform
import re
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from skill_replay import __version__
from skill_replay.core import git
from skill_replay.core.records import Json
from skill_replay.evidence.receipt import Source
from skill_replay_sandbox import bubblewrap
from skill_replay_sandbox.host import Host

if TYPE_CHECKING:
    from skill_replay_sandbox.workspace.profile import WorkspaceHost

_PACKAGE = Path(__file__).parent.parent
_ACTIONS = {
    "run_id": "GITHUB_RUN_ID",
    "run_attempt": "GITHUB_RUN_ATTEMPT",
    "workflow_ref": "GITHUB_WORKFLOW_REF",
    "image_os": "ImageOS",
    "image_version": "ImageVersion",
}


def describe(host: "Host | WorkspaceHost | None" = None) -> Json:
    runner: Json = {
        "controller_version": __version__,
        "controller_python": platform.python_version(),
        "kernel": platform.release(),
        "machine": platform.machine(),
        **{name: os.environ[variable] for name, variable in _ACTIONS.items() if os.environ.get(variable)},
    }
    if host:
        runner["python"] = host.interpreter.version
        runner["bubblewrap"] = bubblewrap.version(host.bubblewrap)
        runner["limits"] = asdict(host.limits)
    return runner


def controller_source() -> Source:
    """The repository and revision of this code, where they are known."""
    checkout = _PACKAGE.parent.parent
    if _PACKAGE.parent.name == "controller" and (checkout / ".git").exists():
        return source_of(checkout, "controller", "sandbox")
    # The action states them, since GitHub gives it its files with no .git; pip records them for a git URL.
    revision = os.environ.get("SKILL_REPLAY_REVISION", "")
    for record in _PACKAGE.parent.glob("skill_replay-*.dist-info/direct_url.json"):
        revision = json.loads(record.read_bytes()).get("vcs_info", {}).get("commit_id", revision)
    known = re.fullmatch("[0-9a-f]{40}", revision)
    return Source(os.environ.get("SKILL_REPLAY_REPOSITORY") or None, revision if known else None)


def source_of(folder: Path, *paths: str) -> Source:
    """The commit that holds `folder`, or its `paths`, exactly as they are. An edited tree has no revision."""
    if not shutil.which("git"):
        return Source()
    return Source(actions_repository(folder), git.revision(folder, *paths))


def actions_repository(folder: Path) -> str | None:
    """In GitHub Actions, the repository's name if `folder` belongs to the workflow's own checkout."""
    if not (workspace := os.environ.get("GITHUB_WORKSPACE")):
        return None
    top = git.output(folder, "rev-parse", "--show-toplevel")
    return os.environ.get("GITHUB_REPOSITORY") if top and Path(top) == Path(workspace).resolve() else None
