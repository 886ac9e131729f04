"""Reads what counts as evidence out of a receipt, which may hold anything at all."""

from dataclasses import dataclass, field
from typing import Any

FILE = "replay.json"
SKILL_RUN = "skill-run-replay-v1"


@dataclass(frozen=True)
class Record:
    """One arm. Where its checks do not count, `assertions` is empty and `gap` says why."""

    reference: str | None = None
    assertions: dict[str, bool] = field(default_factory=dict)
    failures: dict[str, Any] = field(default_factory=dict)
    gap: str | None = None


def member(value: object, *keys: str) -> Any:
    """`value[key][key]…`, or None where the shape is otherwise."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def is_skill_run(document: object) -> bool:
    """Whether a bundle or a receipt is of a skill run, and not of two programs."""
    return bool(member(document, "schema_version") == SKILL_RUN)


def reference(receipt: object, *keys: str) -> list[str]:
    """A pointer to that member, if it exists."""
    pointer = "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys)
    return [] if member(receipt, *keys) is None else [f"{FILE}#{pointer}"]


def undelivered(receipt: object) -> str | None:
    """Why none of the receipt's checks count, if that is so."""
    if member(receipt, "verdict") != "PASS":
        return "The replay was not delivered, so there are no checks to compare."
    if member(receipt, "qualification", "verdict") != "PASS":
        return "The grader was not qualified on the runner, so its checks do not count."
    return None


def record(receipt: object, arm: str) -> Record:
    artifacts = member(receipt, "artifacts")
    listed = artifacts if isinstance(artifacts, list) else []
    found = [index for index, artifact in enumerate(listed) if member(artifact, "arm") == arm]
    if not found and len(listed) == 2 and all(member(artifact, "arm") is None for artifact in listed):
        found = [("baseline", "candidate").index(arm)]  # Other controllers may rely on the order alone.
    if len(found) != 1:
        return Record(gap=f"The receipt does not have exactly one {arm} record.")
    where, result = f"{FILE}#/artifacts/{found[0]}", member(listed[found[0]], "result")
    assertions, failures = member(result, "assertions"), member(result, "failures")
    if not isinstance(assertions, dict) or not assertions:
        return Record(where, gap=f"The {arm} record has no checks.")
    if not all(isinstance(name, str) and isinstance(held, bool) for name, held in assertions.items()):
        return Record(where, gap=f"The {arm} record has checks that are neither true nor false.")
    if member(result, "passed") is not all(assertions.values()):
        return Record(where, gap=f"The {arm} record's summary disagrees with its own checks.")
    return Record(where, assertions, failures if isinstance(failures, dict) else {})
