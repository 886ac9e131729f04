"""Compares a stated document with a regenerated one, without ever repeating the stated one's prose."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from skill_replay.core.errors import ReplayError
from skill_replay.evidence.receipt import RULES_VERSION, SKILL_RULES_VERSION
from skill_replay.guidance.advice import Guidance
from skill_replay.guidance.records import is_skill_run, member

_ABSENT = object()
_TOKEN = re.compile(r"[\w.+/-]{1,128}", re.ASCII)  # A name, digest or version, but no sentence.


@dataclass(frozen=True)
class Difference:
    field: str
    detail: str


@dataclass(frozen=True)
class Match:
    guidance: Guidance  # Regenerated.
    unverified: list[str]


@dataclass
class MismatchError(Exception):
    differences: list[Difference]
    runners: list[Difference] = field(default_factory=list)
    guidance: Guidance | None = None


def differences(stated: object, regenerated: object, path: str = "") -> Iterator[Difference]:
    """Every leaf that differs, by its JSON pointer. `1` differs from `true`."""
    if isinstance(stated, dict) and isinstance(regenerated, dict):
        for key in regenerated | stated:
            yield from differences(
                stated.get(key, _ABSENT), regenerated.get(key, _ABSENT), f"{path}/{name(key)}"
            )
    elif isinstance(stated, list) and isinstance(regenerated, list):
        for index in range(max(len(stated), len(regenerated))):
            pair = (side[index] if index < len(side) else _ABSENT for side in (stated, regenerated))
            yield from differences(next(pair), next(pair), f"{path}/{index}")
    elif stated != regenerated or isinstance(stated, bool) != isinstance(regenerated, bool):
        yield Difference(path, f"stated {_shown(stated)}, regenerated {_shown(regenerated)}")


def pick(value: object, shape: Any) -> Any:
    """The part of `value` that `shape` names: `...` takes all, a dict some keys, `[shape]` each item."""
    if isinstance(shape, dict) and isinstance(value, dict):
        return {key: pick(value[key], inner) for key, inner in shape.items() if key in value}
    if isinstance(shape, list) and isinstance(value, list):
        return [pick(item, shape[0]) for item in value]
    return value


def left_out(value: object, shape: Any, path: str = "") -> Iterator[tuple[str, object]]:
    """What `pick` does not take, by JSON pointer."""
    if isinstance(shape, dict) and isinstance(value, dict):
        for key, inner in value.items():
            if key in shape:
                yield from left_out(inner, shape[key], f"{path}/{key}")
            else:
                yield f"{path}/{name(key)}", inner
    elif isinstance(shape, list) and isinstance(value, list):
        for index, item in enumerate(value):
            yield from left_out(item, shape[0], f"{path}/{index}")


def unverified(stated: object, regenerated: object, shape: Any, reproducible: tuple[str, ...]) -> list[str]:
    """The fields that `shape` leaves uncompared, with `*` for any position in a list.

    A field under `reproducible` may honestly vary with the host or the date. It is left off the list where this
    run found the same, and comes first, with both values, where it did not.
    """
    ours = dict(left_out(regenerated, shape))
    contradicted, others = [], []
    for path, value in left_out(stated, shape):
        if not path.startswith(reproducible) or ours.get(path) in (None, "not_checked"):
            others += [] if value is None else [re.sub(r"/\d+(?=/)", "/*", path)]
        else:
            contradicted += [f"{d.field}: DIFFERS, {d.detail}" for d in differences(value, ours[path], path)]
    return [*contradicted, *dict.fromkeys(others)]


def denials(stated: object, *pointer: str) -> list[Difference]:
    """Each false member of a record that a PASS rests on, such as the probe's."""
    record = member(stated, *pointer)
    return [
        Difference("/".join(["", *pointer, name(key)]), "stated false, which contradicts the verdict")
        for key in (record if isinstance(record, dict) else ())
        if record[key] is False
    ]


# What bears on the conclusion in any guidance.
GUIDANCE = {
    "schema_version": ...,
    "disposition": ...,
    "observations": [{"case": ..., "changes": ...}],
    "next_steps": [{"kind": ..., "check": ...}],
    "automatic_acceptance": ...,
}
_RUNNER = dict.fromkeys(
    ("controller_version", "controller_python", "python", "bubblewrap", "machine", "limits"), ...
)


def runner_differences(stated: object, regenerated: object) -> list[Difference]:
    shape = {"controller_revision": ..., "runner": _RUNNER}
    return list(differences(pick(stated, shape), pick(regenerated, shape)))


def require_our_rules(stated: dict[str, Any]) -> None:
    version = stated.get("rules_version")
    ours = SKILL_RULES_VERSION if is_skill_run(stated) else RULES_VERSION
    if type(version) is int and version == ours:
        return
    revision, release = stated.get("controller_revision"), member(stated, "runner", "controller_version")
    if isinstance(revision, str) and re.fullmatch("[0-9a-f]{40}", revision):
        cure = f"Install skill-replay at revision {revision}, if your own repository has it, and verify with that."
    else:
        cure = f"It names no revision; install the controller that wrote it (version: {_shown(release)})."
    raise ReplayError(
        "unknown_rules",
        f"Its rules_version is {_shown(version)}, and this release reproduces only {ours}. {cure}",
    )


def name(key: str) -> str:
    return key if _TOKEN.fullmatch(key) else "(another key)"


def _shown(value: object) -> str:
    match value:
        case None | bool():
            return {None: "null", True: "true", False: "false"}[value]
        case int() | float() | str() if _TOKEN.fullmatch(str(value)):
            return str(value)
    kinds: dict[type, str] = {object: "nothing", dict: "an object", list: "a list"}
    return kinds.get(type(value), "other text")
