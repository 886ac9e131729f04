"""The fields of `skill-run-replay-v1`, the receipt of a skill run. docs/skill-replay.md describes them."""

from dataclasses import dataclass

import msgspec

from skill_replay.core.environments.model import Package
from skill_replay.core.text import one_line
from skill_replay.evidence.receipt import Artifact, Receipt
from skill_replay.results.comparison import ANSWERED, Write
from skill_replay.skills.cases.checks.names import reworded

SCHEMA_VERSION = "skill-run-replay-v1"


def assertion_name(case: int, check: int, attempt: int) -> str:
    """The stored key of one outcome. It is only ever built from these numbers, never parsed."""
    return f"case{case}.check{check}.repeat{attempt}"


@dataclass(frozen=True)
class Provenance:
    cases_sha256: str
    repeats: int | None
    """None where the number of attempts was left to the race."""


@dataclass(frozen=True)
class TrustedCases:
    file: str
    skill_beside: str


@dataclass(frozen=True)
class SkillArtifact(Artifact):
    skills: tuple[str, ...]


@dataclass(frozen=True)
class CheckRecord:
    name: str
    type: str
    words: str = ""
    """What it asks for. The first release did not record it."""

    @property
    def title(self) -> str:
        return one_line(self.words, 300) or reworded(one_line(self.name))


class CaseRecord(msgspec.Struct, frozen=True, omit_defaults=True):
    id: str
    checks: tuple[CheckRecord, ...]
    needs_judge: bool
    source_run: bool
    ungraded: tuple[str, ...] = ()
    model_written: bool = False
    should_trigger: bool | None = None


@dataclass(frozen=True)
class Reclassified:
    call: int
    recorded: str
    mode: str


@dataclass(frozen=True)
class DifferingFile:
    path: str | None
    """None unless the name is plainly harmless."""
    difference: str


@dataclass(frozen=True)
class Judged:
    reverified: bool
    score: float | None
    met: int
    expectations: int


@dataclass(frozen=True)
class AttemptRecord:
    case: int
    arm: str
    repeat: int
    stopped: str | None
    calls: dict[str, int]
    not_reproduced: tuple[int, ...]
    reclassified: tuple[Reclassified, ...]
    differing_files: tuple[DifferingFile, ...]
    differing_file_count: int
    judge: Judged | None
    ending: str = ANSWERED
    writes: tuple[Write, ...] = ()
    triggered: bool | None = None
    """None where the skill was pinned."""


@dataclass(frozen=True)
class RiskRecord:
    kind: str
    file: str | None
    line: int
    explained: bool


@dataclass(frozen=True)
class Losses:
    explained: int
    unexplained: int | None
    risks: tuple[RiskRecord, ...]


@dataclass(frozen=True, kw_only=True)
class SkillReceipt(Receipt):
    skill: str | None = None
    """The draft's name, if it is plainly harmless. The first release did not record it."""
    agent: str | None = None
    """The program and version that the bundle names. None for the built-in agent."""
    provenance: Provenance | None = None
    trusted_cases: TrustedCases | None = None
    cases: tuple[CaseRecord, ...] = ()
    artifacts: tuple[SkillArtifact, ...] = ()
    attempts: tuple[AttemptRecord, ...] = ()
    preservation: Losses | None = None
    """None where the skills could not be compared."""
    environment: tuple[Package, ...] = ()
    other_versions: tuple[str, ...] = ()
    """The names in `environment` whose version is not the one that the bundle records."""

    @property
    def repeats(self) -> int | None:
        return self.provenance.repeats if self.provenance else 0

    @property
    def has_gate(self) -> bool:
        """The first release recorded too little for one, and its guidance stays as it was."""
        return "gate" in self.rules

    @property
    def skill_beside(self) -> str:
        return self.trusted_cases.skill_beside if self.trusted_cases else "none"

    @property
    def has_one_skill(self) -> bool:
        digests = [each.sha256 for each in self.artifacts]
        return len(digests) == 2 and bool(digests[0]) and digests[0] == digests[1]
