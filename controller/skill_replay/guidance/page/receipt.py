"""The page for the receipt of two programs. The receipt may hold anything at all."""

from collections.abc import Mapping
from typing import Any

from skill_replay.guidance.page import charts
from skill_replay.guidance.page.parts import (
    DISPOSITION_TONES,
    STATES,
    Cell,
    Page,
    Row,
    grouped,
    mapping,
    origin,
    texts,
)
from skill_replay.guidance.receipt import FAILURES, replay
from skill_replay.guidance.records import Record, member, record

BASIS = (
    "The conclusion was worked out again from the file's results, which were taken as they stand. To check "
    "them, run skill-replay verify."
)


def build(receipt: Mapping[str, Any]) -> Page:
    guidance = replay(receipt)
    changes = guidance["observations"][0]["changes"] if guidance["observations"] else {}
    arms = {arm: record(receipt, arm) for arm in ("baseline", "candidate")} if changes else {}
    checks = [(check, change) for change, names in changes.items() for check in names]
    advised = {step["check"]: step["action"] for step in guidance["next_steps"]}
    rows = [
        Row(
            f"check-{index}",
            check,
            change,
            _cell(arms["baseline"], check),
            _cell(arms["candidate"], check),
            {"finding": advised.get(check) or _finding(arms, check), "criterion": _criterion(receipt, check)},
        )
        for index, (check, change) in enumerate(checks)
    ]
    facts = origin(receipt)
    return Page(
        "receipt.html",
        kind="Replay receipt",
        subject=facts.get("Task", ""),
        tone=DISPOSITION_TONES[guidance["disposition"]],
        guidance=guidance,
        basis=BASIS,
        bar=charts.bar("Checks", {state: len(changes[state]) for state in STATES if state in changes}),
        facts=facts,
        anchors={row.name: row.anchor for row in rows},
        evidence={
            "checks": grouped(rows),
            "qualification": texts({"Verdict": member(receipt, "qualification", "verdict")}),
            "controls": _controls(receipt),
            "isolation": mapping(receipt, "qualification", "isolation"),
        },
    )


def how_it_failed(kind: object) -> str:
    return FAILURES.get(str(kind), "failed")


def _cell(arm: Record, check: str) -> Cell:
    if check not in arm.assertions:
        return Cell("No result", "unknown")
    return Cell(*STATES["passed" if arm.assertions[check] else "failed"])


def _finding(arms: Mapping[str, Record], check: str) -> str:
    """For a check that the candidate does not fail, so that the guidance says nothing of it."""
    return " ".join(
        f"The {name} {'passed' if arm.assertions[check] else how_it_failed(arm.failures.get(check))}."
        for name, arm in arms.items()
        if check in arm.assertions
    )


def _criterion(receipt: object, check: str) -> str:
    file, line = (member(receipt, "criteria", check, key) for key in ("file", "line"))
    return f"{file}:{line}" if isinstance(file, str) and type(line) is int else ""


def _controls(receipt: object) -> dict[str, str]:
    described = {}
    for name, result in mapping(receipt, "qualification", "controls").items():
        held = mapping(result, "assertions")
        failed = [check for check, passed in held.items() if passed is not True]
        described[name] = (
            f"Failed {', '.join(failed)}" if failed else "Passed every check" if held else "No result"
        )
    return described
