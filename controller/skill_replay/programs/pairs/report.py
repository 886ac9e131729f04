"""Builds `report.json` from a manifest and what was found."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from skill_replay.core.digests import canonical_sha256
from skill_replay.core.errors import ReplayError
from skill_replay.core.text import counted
from skill_replay.evidence.receipt import RULES_VERSION
from skill_replay.guidance import pairs as guidance
from skill_replay.guidance.pairs_summary import summarise
from skill_replay.programs.bundle import ARMS
from skill_replay.programs.pairs.manifest import Manifest, Pair
from skill_replay.programs.pairs.regrade import Findings, Record

Report = dict[str, Any]

SCHEMA_VERSION = guidance.SCHEMA_VERSION
SCOPE = " ".join(
    [
        "PASS means that the controls qualified every grader and that every sample was replayed, whatever it scored.",
        *guidance.LIMITATIONS,
    ]
)


def delivered(origin: Record, manifest: Manifest, findings: Findings, ks: Sequence[int] = ()) -> Report:
    """With any gap the report is INCONCLUSIVE, and still holds all that was graded."""
    replayed = list(zip(manifest.pairs, findings.outcomes, strict=True))
    report: Report = _blank(origin, findings) | {
        "manifest_sha256": manifest.sha256,
        "resumed_pairs": sum(outcome["resumed"] for outcome in findings.outcomes),
        "gaps": _gaps(replayed),
        "tasks": [
            _task(task_id, digest, findings.tasks[task_id]) for task_id, digest in manifest.graders.items()
        ],
        "pairs": [_pair(pair, outcome) for pair, outcome in replayed],
    }
    if lost := sum(len(gap["bundles"]) for gap in report["gaps"]):
        message = f"{lost:,} of {counted(len(replayed), 'bundle')} could not be replayed. `gaps` names each."
        report["error"] = {"code": "gaps", "message": message}
    report |= {"verdict": "INCONCLUSIVE" if lost else "PASS", "results_sha256": results_sha256(report)}
    return _advised(report, ks)


def undelivered(origin: Record, error: ReplayError) -> Report:
    return _advised(_blank(origin, Findings()) | {"error": error.to_json()}, ())


def results_sha256(report: Report) -> str:
    """Over digests and booleans only, so that every runner gets the same. docs/reports.md gives the form."""
    checks = {task["task_id"]: task["criteria"] for task in report["tasks"]}

    def assertions(pair: Record, arm: str) -> dict[str, bool] | None:
        if not pair[arm] or pair[arm]["passed"] is None:
            return None
        return {check: check not in pair[arm]["failures"] for check in checks[pair["task_id"]]}

    return canonical_sha256(
        [
            canonical_sha256({"sha256": pair["sha256"], **{arm: assertions(pair, arm) for arm in ARMS}})
            for pair in report["pairs"]
        ]
    )


def _blank(origin: Record, findings: Findings) -> Report:
    """A report that claims nothing, with its keys in the order in which a person would read them."""
    return {
        "schema_version": SCHEMA_VERSION,
        "verdict": "INCONCLUSIVE",
        "error": None,
        "summary": None,
        "guidance": None,
        "repository": None,
        "evidence_commit": None,
        "evidence_commit_reachable": "not_checked",
        **origin,
        "controller_revision": findings.controller_revision,
        "trusted_source": findings.trusted_source,
        "rules_version": RULES_VERSION,
        "manifest_sha256": None,
        "results_sha256": None,
        "resumed_pairs": 0,
        "runners": findings.runners,
        "isolation": findings.isolation,
        "scope": SCOPE,
        "gaps": [],
        "tasks": [],
        "pairs": [],
    }


def _advised(report: Report, ks: Sequence[int]) -> Report:
    summary = summarise(report, ks)
    for task in report["tasks"]:
        task |= summary.tasks[task["task_id"]].to_json()
    return report | {"summary": summary.to_json(), "guidance": guidance.advise(report, summary)}


def _task(task_id: str, grader_sha256: str, record: Record) -> Record:
    kept = {name: record[name] for name in ("qualification", "controls", "criteria")}
    return {"task_id": task_id, "grader_sha256": grader_sha256, **kept}


def _pair(pair: Pair, outcome: Record) -> Record:
    record: Record = {"task_id": pair.task_id, "bundle": pair.file, "sha256": pair.sha256} | dict.fromkeys(
        ARMS
    )
    for arm, sample in pair.samples.items():
        if graded := outcome["arms"].get(arm):
            record[arm] = {"passed": not graded["failures"], **graded, **sample.to_json()}
        else:
            record[arm] = {"passed": None, "sha256": None, "failures": {}, **sample.to_json()}
    return record


def _gaps(replayed: list[tuple[Pair, Record]]) -> list[Record]:
    bundles = defaultdict(list)
    for pair, outcome in replayed:
        if gap := outcome["gap"]:
            bundles[pair.task_id, gap["code"], gap["message"]].append(pair.file)
    return [
        {"task_id": task_id, "code": code, "message": message, "bundles": files}
        for (task_id, code, message), files in bundles.items()
    ]
