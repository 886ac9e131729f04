"""The one verifier: regenerates a receipt or report, and compares. Nothing that the file says of itself is relied on.

A match is returned. Anything else is raised, so that no caller can overlook it.
"""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol, cast

from skill_replay.core.errors import ReplayError
from skill_replay.core.records import Json
from skill_replay.evidence.claims import Claims, each
from skill_replay.evidence.receipt import RULES_VERSION
from skill_replay.replay import differences, formats
from skill_replay.replay.differences import Difference, between, fields, shown
from skill_replay.results.conclusion import Conclusion
from skill_replay.views.commands import UNKNOWN, Places, placed
from skill_replay.views.review import Review

_GUIDANCE = (
    *each("/guidance", "schema_version disposition automatic_acceptance"),
    *each("/guidance/observations/*", "case changes"),
    *each("/guidance/next_steps/*", "kind check"),
)
_RUNNER = (
    "/controller_revision",
    *each("/runner /runners/*", "controller_version controller_python python bubblewrap machine limits"),
)
_RERUNS = 5  # A program that flips one coin agrees with itself six times in 3% of tries.
_RERUN_SECONDS = 60


@dataclass(frozen=True)
class Match:
    conclusion: Conclusion
    """The regenerated one."""
    unverified: list[str]
    outdated: list[str]
    """The fields that were made under older rules, and so were not compared."""


@dataclass
class MismatchError(Exception):
    differences: list[Difference]
    runners: list[Difference] = field(default_factory=list)
    conclusion: Conclusion | None = None


class Evidence(Protocol):
    """The bundle or the run behind a stated file, where the reviewer chose to read it."""

    def regenerate(self, stated: Json) -> Review: ...

    def rerun(self, stated: Json, first: Json) -> list[str]:
        """Replays what is in dispute once more, and names each place that differs from our `first` replay."""


def verify(
    stated: Json, evidence: Evidence, known: Sequence[Difference] = (), places: Places = UNKNOWN
) -> Match:
    """`known` are the differences that the caller has already found. `places` go into the guidance's commands."""
    # 1. A file that concluded nothing, or whose sandbox had other rules, cannot be matched.
    kind = formats.of_result(stated)
    claims = kind.reader.CLAIMS
    assert claims, "the caller has ruled out a format that cannot be regenerated"
    _require_comparable(stated, kind.noun)
    found = [*known, *_denials(stated, claims)]

    # 2. The file pins the bytes, but the reviewer chose where to read them.
    review = placed(evidence.regenerate(stated), places)
    ours = review.document
    _require_delivered(ours, claims, kind.noun)

    # 3. Where only the programs' behaviour differs, they must agree with themselves before we accuse anyone.
    if not found and between(stated, ours, claims.behaviour) and not between(stated, ours, claims.identity):
        _require_repeatable(stated, ours, evidence, kind.noun)

    # 4. What a heuristic decided is compared only if that heuristic has not changed since.
    heuristics = {**claims.heuristics, "guidance": _GUIDANCE}
    older = _older_rules(stated, ours)
    skipped = [pointer for rule in older for pointer in heuristics.get(rule, ())]
    current = [pointer for pointers in heuristics.values() for pointer in pointers if pointer not in skipped]
    if older:
        # Our own guidance rests on today's heuristics. So the stated guidance is held against what the file's own
        # fields give, and the checks among those fields are compared below.
        ours = ours | kind.reader.review(stated).derived
    compared = [*claims.identity, *claims.behaviour, *claims.derived, *current]
    if found := found + between(stated, ours, compared):
        raise MismatchError(found, between(stated, ours, _RUNNER), review.conclusion)
    return Match(
        review.conclusion,
        [*_unverified(stated, ours, claims, [*compared, *skipped]), *claims.never_verified],
        _generalised(fields(stated, skipped, covered=True)) if skipped else [],
    )


def _require_comparable(stated: Json, noun: str) -> None:
    if "rules_version" not in stated:
        raise ReplayError(
            "other_controller",
            f"That {noun} is another controller's: skill-replay did not write it, and cannot compare its fields. "
            "`preview` shows it, and `run` on its bundle gives a receipt to hold against it.",
        )
    if stated.get("verdict") == "INCONCLUSIVE":
        command = "run" if noun == "receipt" else "report"
        message = f"The {noun} is INCONCLUSIVE, so it has no result to verify. `{command}` makes a new one."
        raise ReplayError(f"inconclusive_{noun}", message)
    if type(version := stated["rules_version"]) is not int or version != RULES_VERSION:
        raise _unknown_rules(
            stated, f"Its rules_version is {shown(version)}, and this release knows {RULES_VERSION}."
        )


def _older_rules(stated: Json, ours: Json) -> list[str]:
    """The first release stated no versions. All of its were 1."""
    theirs = stated.get("rules", {})
    versions = {rule: theirs.get(rule, 1) if isinstance(theirs, dict) else None for rule in ours["rules"]}
    for rule, version in versions.items():
        if type(version) is not int or not 1 <= version <= ours["rules"][rule]:
            raise _unknown_rules(
                stated, f"Its rules for {rule} are version {shown(version)}, which this release lacks."
            )
    return [rule for rule, version in versions.items() if version < ours["rules"][rule]]


def _unknown_rules(stated: Json, fault: str) -> ReplayError:
    revision = stated.get("controller_revision")
    named = f", at revision {revision}" if re.fullmatch("[0-9a-f]{40}", str(revision)) else ""
    return ReplayError("unknown_rules", f"{fault} If a later release wrote it{named}, upgrade.")


def _denials(stated: Json, claims: Claims) -> list[Difference]:
    return [
        Difference(f"{path}/{differences.name(key)}", "stated false, which contradicts the verdict")
        for path, record in fields(stated, claims.must_hold, covered=True).items()
        for key, held in (record.items() if isinstance(record, dict) else ())
        if held is False
    ]


def _require_delivered(ours: Json, claims: Claims, noun: str) -> None:
    gaps = ours.get("gaps", [])
    altered = [gap for gap in gaps if gap["code"] == "digest_mismatch"]
    if altered:
        raise MismatchError(
            [Difference(f"{b} ({g['task_id']})", g["message"]) for g in altered for b in g["bundles"]]
        )
    match gaps[0] if gaps else ours["error"]:
        case {"code": "digest_mismatch", "message": message}:
            raise MismatchError([Difference(f"/{claims.pin}", message)])
        case {"code": "invalid_digest"}:
            raise MismatchError([Difference(f"/{claims.pin}", f"the {noun} states no SHA-256 here")])
        case {"code": code, "message": message}:
            where = f" {gaps[0]['bundles'][0]}" if gaps else ""
            raise ReplayError(
                code, f"Could not regenerate{where}, so nothing is verified ({code}). {message}"
            )


def _require_repeatable(stated: Json, first: Json, evidence: Evidence, noun: str) -> None:
    deadline = time.monotonic() + _RERUN_SECONDS
    for _ in range(_RERUNS):
        if varied := evidence.rerun(stated, first):
            raise ReplayError(
                "not_repeatable",
                f"A program does not agree with itself on a second run, so the {noun} can be neither confirmed "
                f"nor faulted. It varied at {', '.join(varied[:5])}. It may use the clock or real randomness, or "
                "run close to a limit.",
            )
        if time.monotonic() > deadline:
            return


def _unverified(stated: Json, ours: Json, claims: Claims, dealt_with: list[str]) -> list[str]:
    """A field that may vary is left off the list if this run found the same, and comes first if it did not."""
    unknown, contradicted = fields(stated, [*dealt_with, *claims.may_vary, "/rules"], covered=False), []
    found = fields(ours, claims.may_vary, covered=True)
    for path, value in fields(stated, claims.may_vary, covered=True).items():
        if found.get(path) in (None, "not_checked"):
            unknown[path] = value if value != found.get(path) else None
        elif path.endswith("isolation") and isinstance(value, dict):  # Releases have different guards.
            unknown |= {
                f"{path}/{differences.name(guard)}": True for guard in value.keys() - cast(Json, found[path])
            }
        else:
            contradicted += differences.of_values(value, found[path], path)
    return [*(f"{each.field}: DIFFERS, {each.detail}" for each in contradicted), *_generalised(unknown)]


def _generalised(values: dict[str, object]) -> list[str]:
    """The pointers of those that are not null, with `*` for any position in a list."""
    return [
        *dict.fromkeys(
            re.sub(r"/\d+(?=/)", "/*", path) for path, value in values.items() if value is not None
        )
    ]
