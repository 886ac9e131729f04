"""Regenerates a many-pair report. Nothing that the report says of itself is relied on, and nothing is written."""

from pathlib import Path
from typing import Any

from skill_replay.core.errors import ReplayError
from skill_replay.core.failures import as_failure
from skill_replay.guidance.pairs_summary import listed, stated_ks
from skill_replay.guidance.records import member
from skill_replay.programs.bundle import ARMS
from skill_replay.programs.pairs import retained
from skill_replay.programs.pairs.regrade import Effort, regrade
from skill_replay.programs.pairs.report import Report
from skill_replay.programs.pairs.reporting import regenerate
from skill_replay.programs.pairs.retained import Place
from skill_replay.replay.run import Trust
from skill_replay.verification import comparison
from skill_replay.verification.comparison import Difference, Match, MismatchError, pick
from skill_replay.verification.repeatability import require_repeatable
from skill_replay_sandbox.outcomes import SandboxError

# What no behaviour of a program can change.
_IDENTITY = {
    **dict.fromkeys(("schema_version", "verdict", "error", "rules_version", "manifest_sha256", "gaps"), ...),
    "tasks": [dict.fromkeys(("task_id", "grader_sha256", "qualification"), ...)],
    "pairs": [dict.fromkeys(("task_id", "bundle", "sha256"), ...)],
}
_SAMPLE = dict.fromkeys(("passed", "sha256", "failures", "refused", "producer"), ...)
_CONCLUSION = {
    **_IDENTITY,
    "tasks": [
        dict.fromkeys(("task_id", "grader_sha256", "qualification", *ARMS, "change", "regressed_checks"), ...)
    ],
    "pairs": [dict.fromkeys(("task_id", "bundle", "sha256"), ...) | dict.fromkeys(ARMS, _SAMPLE)],
    "results_sha256": ...,
    "summary": dict.fromkeys((*ARMS, "difference", "regressions"), ...),
    "guidance": comparison.GUIDANCE,
}


def verify(stated: Report, run: Path, trust: Trust, effort: Effort | None = None) -> Match:
    # 1. A report that concluded nothing, or by other rules, cannot be matched.
    if stated.get("verdict") == "INCONCLUSIVE":
        message = "The report is INCONCLUSIVE, so it has no result to verify. `report` makes a new one."
        raise ReplayError("inconclusive_report", message)
    comparison.require_our_rules(stated)

    # 2. The report pins the manifest, and the manifest every bundle, but the reviewer chose where to read them.
    place = Place(run, sha256=str(stated.get("manifest_sha256")))
    regenerated = regenerate(place, trust, effort or Effort(), stated_ks(stated))
    _require_delivered(regenerated)

    # 3. Where only the programs' behaviour differs, they must agree with themselves before we accuse anyone.
    found = comparison.denials(stated, "isolation")
    if found := found + list(comparison.differences(_conclusion(stated), _conclusion(regenerated))):
        if pick(stated, _IDENTITY) == pick(regenerated, _IDENTITY):
            _require_repeatable(stated, regenerated, place, trust)
        runners = comparison.runner_differences(*map(_first_runner, (stated, regenerated)))
        raise MismatchError(found, runners, regenerated["guidance"])
    return Match(regenerated["guidance"], _unverified(stated, regenerated))


def _require_delivered(report: Report) -> None:
    altered = [
        Difference(f"{bundle} ({gap['task_id']})", gap["message"])
        for gap in report["gaps"]
        if gap["code"] == "digest_mismatch"
        for bundle in gap["bundles"]
    ]
    if altered:
        raise MismatchError(altered)
    match report["gaps"][0] if report["gaps"] else report["error"]:
        case {"code": "digest_mismatch", "message": message}:
            raise MismatchError([Difference("/manifest_sha256", message)])
        case {"code": "invalid_digest"}:
            raise MismatchError([Difference("/manifest_sha256", "the report states no SHA-256 here")])
        case {"code": code, "message": message} as failure:
            where = f" {failure['bundles'][0]}" if "bundles" in failure else ""
            raise ReplayError(
                code, f"Could not regenerate{where}, so nothing is verified ({code}). {message}"
            )


def _conclusion(report: Report) -> Any:
    """Which checks failed bears on the conclusion. How they failed may depend on the host, as in a receipt."""
    picked = pick(report, _CONCLUSION)
    for sample in (member(pair, arm) for pair in listed(picked, "pairs") for arm in ARMS):
        if isinstance(member(sample, "failures"), dict):
            sample["failures"] = dict.fromkeys(sample["failures"], "failed")
    return picked


def _failed(arms: object) -> list[set[str] | None]:
    failures = (member(arms, arm, "failures") for arm in ARMS)
    return [set(each) if isinstance(each, dict) else None for each in failures]


def _require_repeatable(stated: Report, first: Report, place: Place, trust: Trust) -> None:
    """Replays again only the pairs in dispute."""
    with retained.opened(place) as run:
        every = zip(run.manifest.pairs, stated["pairs"], first["pairs"], strict=True)
        disputed = [(pair, _failed(ours)) for pair, theirs, ours in every if _failed(theirs) != _failed(ours)]

        def rerun() -> list[str]:
            try:
                again = regrade(run, [pair for pair, _ in disputed], trust, Effort(), None).outcomes
            except SandboxError as error:
                raise as_failure(error) from None
            both = zip(disputed, again, strict=True)
            return [pair.file for (pair, failed), outcome in both if _failed(outcome["arms"]) != failed]

        if disputed:
            require_repeatable("the report", rerun)


def _first_runner(report: Report) -> dict[str, Any]:
    runner = next(iter(listed(report, "runners")), None)
    return {"controller_revision": report.get("controller_revision"), "runner": runner}


def _unverified(stated: Report, regenerated: Report) -> list[str]:
    reproducible = ("/repository", "/evidence_commit", "/isolation", "/tasks/")
    kinds = pick(stated["pairs"], [dict.fromkeys(ARMS, _SAMPLE)]) != pick(
        regenerated["pairs"], [dict.fromkeys(ARMS, _SAMPLE)]
    )
    return [
        *(["/pairs/*/*/failures (how each check failed)"] if kinds else []),
        *comparison.unverified(stated, regenerated, _CONCLUSION, reproducible),
    ]
