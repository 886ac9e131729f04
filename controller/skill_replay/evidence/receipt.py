"""What every replay records, whatever it replayed. The defaults claim nothing, so a step that is not reached
leaves no claim behind."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from skill_replay.core.digests import canonical_sha256
from skill_replay.core.errors import Problem
from skill_replay.core.records import Json
from skill_replay.core.text import one_line
from skill_replay.results.comparison import ARMS, Arm
from skill_replay.results.conclusion import MORE_EVIDENCE, Conclusion, Step, inconclusive

RULES_VERSION = 1
"""Of what the sandbox reproduces: limits, draws and the wire. If it were raised, no earlier receipt would verify."""

FILE = "replay.json"

_CAUSES = (
    "error",
    "error_type",
    "reason",
    "cause",
    "failure",
    "message",
)  # Other controllers use other keys.


@dataclass(frozen=True)
class Source:
    repository: str | None = None
    revision: str | None = None


@dataclass(frozen=True)
class Criterion:
    file: str
    line: int
    advice: str


@dataclass(frozen=True)
class Result:
    """The checks of one arm, or of one control."""

    passed: bool | None
    assertions: dict[str, bool]
    failures: dict[str, str]

    @classmethod
    def of(cls, kinds: Mapping[str, str | None]) -> "Result":
        """`kinds` has, for each check, how it failed, or None."""
        failures = {name: kind for name, kind in kinds.items() if kind}
        return cls(bool(kinds) and not failures, {name: not kind for name, kind in kinds.items()}, failures)

    def __str__(self) -> str:
        failed = [check for check, held in self.assertions.items() if not held]
        return (
            f"Failed {', '.join(failed)}"
            if failed
            else "Passed every check"
            if self.assertions
            else "No result"
        )


@dataclass(frozen=True)
class Artifact:
    arm: str | None
    sha256: str
    result: Result


@dataclass(frozen=True)
class Qualification:
    verdict: str = "INCONCLUSIVE"
    controls: dict[str, Result] = field(default_factory=dict)
    isolation: dict[str, bool] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Replay:
    """The fields that receipts and many-pair reports share. docs/formats.md describes each."""

    schema_version: str = ""
    verdict: str = "INCONCLUSIVE"
    error: Problem | None = None
    repository: str | None = None
    evidence_commit: str | None = None
    evidence_commit_reachable: str = "not_checked"
    controller_revision: str | None = None
    trusted_source: Source = field(default_factory=Source)
    rules_version: int = RULES_VERSION
    rules: dict[str, int] = field(default_factory=dict)
    """The version of each heuristic that was applied. Unlike `rules_version`, these may change freely."""
    results_sha256: str | None = None
    scope: str = ""

    def facts(self, pinned: Mapping[str, object]) -> dict[str, object]:
        """What identifies the run, with the format's own facts about the bytes that were `pinned`."""
        reachable = self.evidence_commit and self.evidence_commit_reachable
        return {
            "Verdict": self.verdict,
            "Error": self.error and self.error.code,
            "Repository": self.repository,
            "Evidence commit": self.evidence_commit,
            "Commit is on the repository's own branches or tags": reachable,
            **pinned,
            "Results SHA-256": self.results_sha256,
            "Controller revision": self.controller_revision,
        }

    @property
    def trusted(self) -> dict[str, object]:
        return {
            "Trusted repository": self.trusted_source.repository,
            "Trusted revision": self.trusted_source.revision,
        }


@dataclass(frozen=True, kw_only=True)
class Receipt(Replay):
    evidence_source: str | None = None
    bundle_sha256: str | None = None
    runner: Json = field(default_factory=dict)
    qualification: Qualification = field(default_factory=Qualification)

    @property
    def origin(self) -> dict[str, object]:
        fallback = self.evidence_source == "checkout_fallback" and "yes"
        label = "Read from the checkout, since the raw host was busy or down"
        return self.facts({label: fallback, "Bundle SHA-256": self.bundle_sha256})

    @property
    def controls(self) -> dict[str, str]:
        return {"Verdict": self.qualification.verdict} | {
            name: str(each) for name, each in self.qualification.controls.items()
        }

    def without_evidence(self, document: Json, limitations: tuple[str, ...]) -> Conclusion | None:
        """The conclusion, if none of the receipt's checks count."""
        if self.verdict == self.qualification.verdict == "PASS":
            return None
        gap = "The replay was not delivered, so there are no checks to compare."
        if self.verdict == "PASS":
            gap = "The grader was not qualified on the runner, so its checks do not count."
        action = "Find out why, mend that, and ask for a new replay."
        if cause := _stated_cause(document):  # In a preview these are a stranger's words, so they are quoted.
            action = f'Mend what the receipt states as the cause: "{cause}"'
        places = [key for key in (*_CAUSES, "qualification", "verdict") if document.get(key) is not None]
        return inconclusive(
            gap, Step(MORE_EVIDENCE, action, tuple(f"{FILE}#/{p}" for p in places[:1])), limitations
        )


def _stated_cause(document: Json) -> str:
    words = []
    for stated in map(document.get, _CAUSES):
        inner = stated if isinstance(stated, dict) else {"message": stated}
        found = [inner["message"]] if isinstance(inner.get("message"), str) else inner.values()
        words += [each for each in found if isinstance(each, str) and each]
    return one_line(": ".join(words), 2000)


@dataclass(frozen=True)
class ArmRecord:
    """Where an arm's checks do not count, `result` is None and `gap` says why."""

    reference: str | None
    result: Result | None = None
    gap: str | None = None


def arm_record(artifacts: Sequence[Artifact], arm: Arm) -> ArmRecord:
    found = [index for index, artifact in enumerate(artifacts) if artifact.arm == arm]
    if [artifact.arm for artifact in artifacts] == [None, None]:
        found = [ARMS.index(arm)]  # Other controllers may rely on the order alone.
    if len(found) != 1:
        return ArmRecord(None, gap=f"The receipt does not have exactly one {arm} record.")
    where, result = f"{FILE}#/artifacts/{found[0]}", artifacts[found[0]].result
    if not result.assertions:
        return ArmRecord(
            where, gap=f"The {arm} record has no checks, or some that are neither true nor false."
        )
    if result.passed is not all(result.assertions.values()):
        return ArmRecord(where, gap=f"The {arm} record's summary disagrees with its own checks.")
    return ArmRecord(where, result)


def results_sha256(provenance: Mapping[str, object], artifacts: Sequence[Artifact]) -> str:
    """Over digests and booleans only, so that every runner gets the same. docs/formats.md gives the form."""
    digests = {name: value for name, value in provenance.items() if name.endswith("_sha256")}
    arms = {
        str(each.arm): {"sha256": each.sha256, "assertions": each.result.assertions} for each in artifacts
    }
    return canonical_sha256(digests | arms)
