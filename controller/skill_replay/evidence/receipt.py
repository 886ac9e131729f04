"""The receipt: its blank form, its results digest, and its files."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from skill_replay import guidance
from skill_replay.core.digests import canonical_sha256
from skill_replay.core.errors import ReplayError
from skill_replay.core.files import json_bytes, whole_folder
from skill_replay.guidance.receipt import receipt_markdown
from skill_replay.guidance.records import SKILL_RUN
from skill_replay.programs.bundle import SCHEMA_VERSION

Receipt = dict[str, Any]

# Raise it whenever the same evidence could be judged differently: limits, draws, the wire or the guidance.
RULES_VERSION = 1
# The same for a skill run, where the tool policy and the preservation rules count too.
SKILL_RULES_VERSION = 1

FILES = ("replay.json", "replay.md")
SCOPE = " ".join(
    [
        "PASS means that the controls qualified the grader on this runner and that both replays were delivered, "
        "whatever they scored.",
        *guidance.LIMITATIONS,
    ]
)


def blank() -> Receipt:
    """A receipt that claims nothing. Each step of a replay fills in what it has established."""
    return {
        "schema_version": SCHEMA_VERSION,
        "verdict": "INCONCLUSIVE",
        "error": None,
        "repository": None,
        "evidence_commit": None,
        "evidence_commit_reachable": "not_checked",
        "evidence_source": None,
        "controller_revision": None,
        "trusted_source": {"repository": None, "revision": None},
        "rules_version": RULES_VERSION,
        "bundle_sha256": None,
        "provenance": None,
        "qualification": {"verdict": "INCONCLUSIVE", "controls": {}, "isolation": {}},
        "artifacts": [],
        "criteria": {},
        "results_sha256": None,
        "runner": {},
        "scope": SCOPE,
    }


def for_skill_run(receipt: Receipt) -> Receipt:
    """The same receipt, once its bundle has turned out to be of a skill run."""
    from skill_replay.guidance.skill_receipt import LIMITATIONS

    delivered = (
        "PASS means that the checks qualified on this runner and that the recorded calls of both arms were "
        "replayed, whatever they scored."
    )
    return {key: value for key, value in receipt.items() if key != "criteria"} | {
        "schema_version": SKILL_RUN,
        "rules_version": SKILL_RULES_VERSION,
        "scope": " ".join([delivered, *LIMITATIONS]),
        "trusted_cases": None,
        "cases": [],
        "attempts": [],
        "preservation": None,
    }


def results_sha256(receipt: Receipt) -> str:
    """Over digests and booleans only, so that every runner gets the same. docs/formats.md gives the form."""
    provenance = receipt["provenance"]
    return canonical_sha256(
        {
            **{name: value for name, value in provenance.items() if name.endswith("_sha256")},
            **{
                artifact["arm"]: {
                    "sha256": artifact["sha256"],
                    "assertions": artifact["result"]["assertions"],
                }
                for artifact in receipt["artifacts"]
            },
        }
    )


def require_unused(folder: Path) -> None:
    """Before the replay, so that no work is lost to a folder that cannot take its receipt."""
    folder.mkdir(parents=True, exist_ok=True)
    if not os.access(folder, os.W_OK | os.X_OK):
        raise ReplayError("unwritable_output", f"Cannot write in {folder}. Choose another folder.")
    with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
        # Such a receipt holds no result, and tells its reader to try again.
        if json.loads((folder / FILES[0]).read_bytes())["error"]["code"] in ("interrupted", "no_space"):
            for name in reversed(FILES):
                (folder / name).unlink(missing_ok=True)
    if any((folder / name).exists() for name in FILES):
        message = f"{folder} already holds a receipt, and evidence is never overwritten. Choose a new folder."
        raise ReplayError("output_exists", message)


def write(receipt: Receipt, folder: Path) -> None:
    with whole_folder(folder) as draft:
        (draft / "replay.json").write_bytes(json_bytes(receipt))
        (draft / "replay.md").write_bytes(receipt_markdown(receipt).encode())
