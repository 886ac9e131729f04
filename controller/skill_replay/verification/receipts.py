"""Regenerates one receipt. Nothing that the receipt says of itself is relied on."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from skill_replay.core.errors import ReplayError
from skill_replay.evidence.ingress import Origin
from skill_replay.evidence.receipt import Receipt
from skill_replay.guidance.records import is_skill_run, member
from skill_replay.programs.packing import file_digest
from skill_replay.replay.run import Request, Trust, replay
from skill_replay.verification import comparison
from skill_replay.verification.comparison import Difference, Match, MismatchError, pick
from skill_replay.verification.repeatability import require_repeatable

# What no behaviour of a program can change.
_IDENTITY = {
    **dict.fromkeys(
        ("schema_version", "verdict", "error", "rules_version", "bundle_sha256", "provenance"), ...
    ),
    "qualification": {"verdict": ...},
    "artifacts": [{"arm": ..., "sha256": ..., "skills": ...}],
    "cases": ...,
    "trusted_cases": {},  # Its members depend on the checkout.
    "preservation": ...,
}
# Of a skill run's attempts, all but the files, whose bytes may hold a date.
_ATTEMPT = ("case", "arm", "repeat", "stopped", "calls", "not_reproduced", "reclassified", "judge")
_CHECKS = {"artifacts": [{"result": {"assertions": ...}}], "attempts": [dict.fromkeys(_ATTEMPT, ...)]}
_CONCLUSION = {
    **_IDENTITY,
    **_CHECKS,
    "artifacts": [{"arm": ..., "sha256": ..., "skills": ..., "result": {"passed": ..., "assertions": ...}}],
    "results_sha256": ...,
    "guidance": comparison.GUIDANCE,
}


def verify(stated: Receipt, origin: Origin, trust: Trust, held: dict[str, Path | None]) -> Match:
    """`held` gives the reviewer's own `inputs` and `protocol` files, where they have them."""
    # 1. A receipt that concluded nothing, or by other rules, cannot be matched.
    if stated["verdict"] == "INCONCLUSIVE":
        message = "The receipt is INCONCLUSIVE, so it has no result to verify. `run` makes a new one."
        raise ReplayError("inconclusive_receipt", message)
    comparison.require_our_rules(stated)
    if is_skill_run(stated) and any(held.values()):
        message = (
            "The receipt of a skill run has no inputs or protocol digest. Leave out --inputs and --protocol."
        )
        raise ReplayError("no_provenance", message)
    found = _reconcile(stated, held) + comparison.denials(stated, "qualification", "isolation")
    found += comparison.denials(stated, "qualification", "controls", "good", "assertions")

    # 2. The receipt pins the bytes and the commit, but the reviewer chose where to read them.
    request = Request(origin, _commit(stated, origin), str(stated.get("bundle_sha256")))
    regenerated = _regenerate(request, trust)

    # 3. Where only the programs' behaviour differs, they must agree with themselves before we accuse anyone.
    def differing(shape: dict[str, Any]) -> list[Difference]:
        return list(comparison.differences(pick(stated, shape), pick(regenerated, shape)))

    if differing(_CHECKS) and not found and not differing(_IDENTITY):
        _require_repeatable(regenerated, lambda: _regenerate(request, trust))
    if found := found + differing(_CONCLUSION):
        raise MismatchError(
            found, comparison.runner_differences(stated, regenerated), regenerated["guidance"]
        )
    return Match(regenerated["guidance"], _unverified(stated, regenerated, held))


def _reconcile(stated: Receipt, held: dict[str, Path | None]) -> list[Difference]:
    return [
        Difference(f"/provenance/{name}_sha256", f"the file given with --{name} has another digest, {digest}")
        for name, path in held.items()
        if path
        and (digest := file_digest(path, f"--{name}")) != member(stated, "provenance", f"{name}_sha256")
    ]


def _commit(stated: Receipt, origin: Origin) -> str | None:
    if origin.file:
        return None
    if stated.get("evidence_commit") is None:
        raise ReplayError("no_commit", "The receipt names no evidence commit. Give its bundle with --bundle.")
    return str(stated["evidence_commit"])


def _regenerate(request: Request, trust: Trust) -> Receipt:
    receipt = replay(request, trust)
    match receipt["error"]:
        case {"code": "digest_mismatch", "message": message}:
            raise MismatchError([Difference("/bundle_sha256", message)])
        case {"code": "invalid_digest"}:
            raise MismatchError([Difference("/bundle_sha256", "the receipt states no SHA-256 here")])
        case {"code": code, "message": message}:
            raise ReplayError(code, f"Could not regenerate, so nothing is verified ({code}). {message}")
    return receipt


def _require_repeatable(first: Receipt, regenerate: Callable[[], Receipt]) -> None:
    def rerun() -> list[str]:
        varied = comparison.differences(pick(first, _CHECKS), pick(regenerate(), _CHECKS))
        return [difference.field for difference in varied]

    require_repeatable("the receipt", rerun)


def _unverified(stated: Receipt, regenerated: Receipt, held: dict[str, Path | None]) -> list[str]:
    reproducible = (
        "/repository",
        "/evidence_commit",
        "/qualification/",
        "/artifacts/",
        "/trusted_cases/skill",
    )
    fields = comparison.unverified(stated, regenerated, _CONCLUSION, reproducible)
    if is_skill_run(stated):
        return [
            *fields,
            "that a model made the calls; the judge's scores and outside answers (as in the bundle)",
        ]
    unheld = [
        f"/provenance/{name}_sha256 (as in the bundle; --{name} checks it)" for name in held if not held[name]
    ]
    return [*fields, *unheld]
