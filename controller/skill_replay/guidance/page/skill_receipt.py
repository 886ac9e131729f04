"""The page for the receipt of a skill run. The receipt may hold anything at all."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from skill_replay.guidance import skill_receipt_markdown as words
from skill_replay.guidance import skill_receipt_records as records
from skill_replay.guidance.page import charts
from skill_replay.guidance.page.parts import (
    DISPOSITION_TONES,
    Cell,
    Page,
    Row,
    grouped,
    mapping,
    origin,
    texts,
)
from skill_replay.guidance.page.receipt import BASIS
from skill_replay.guidance.receipt import replay
from skill_replay.guidance.records import member, record, undelivered
from skill_replay.guidance.skill_receipt import STOPS, baseline_standing, caveats
from skill_replay.guidance.skill_receipt_records import ARMS, Attempt, Criterion, count, listed, word

_TRUST = "It shows what the recorded calls do, and cannot prove that a model made them."
_RESTS_ON = {
    "file_matches": "It reads a file that the replayed calls left.",
    "output_matches": "It reads the final answer, which is the bundle's word.",
    "command": "It runs a command over the files that the replayed calls left, which could sway it.",
    **dict.fromkeys(("tool_called", "tool_not_called"), "It reads the calls, which are the bundle's word."),
}


def build(receipt: Mapping[str, Any]) -> Page:
    guidance = replay(receipt)
    evidence: Mapping[str, Any] = {} if undelivered(receipt) else receipt
    criteria = list(records.criteria(evidence, *(record(evidence, arm) for arm in ARMS)))
    attempts = records.attempts(evidence)
    rows = _rows(evidence, criteria)
    tone = DISPOSITION_TONES[guidance["disposition"]]
    return Page(
        "skill_receipt.html",
        kind="Receipt of a skill run",
        subject="",
        tone="warn" if tone in ("good", "plain") and caveats(receipt) else tone,
        guidance=guidance,
        basis=BASIS,
        trust=[_TRUST, baseline_standing(evidence)] if evidence else (),
        bar=charts.bar("Tool calls", records.calls(evidence), "No model was called, and nothing was sent."),
        facts=origin(receipt) | _digests(receipt),
        anchors={
            each.reference.partition("#")[2]: row.anchor for each, row in zip(criteria, rows, strict=True)
        }
        | {f"/attempts/{each.index}": f"attempt-{each.index}" for each in attempts}
        | {"/preservation": "preservation"},
        evidence={
            "checks": grouped(rows),
            "replayed": words.replayed(evidence) if evidence else [],
            "attempts": [_attempt(evidence, each) for each in attempts],
            "risks": [words.risk(each) for each in listed(evidence, "preservation", "risks")],
            "qualification": texts({"Verdict": member(receipt, "qualification", "verdict")}),
            "isolation": mapping(receipt, "qualification", "isolation"),
        },
    )


def _rows(receipt: object, criteria: list[Criterion]) -> list[Row]:
    disputed = defaultdict(list)
    for attempt in records.attempts(receipt):
        for number in listed(attempt["not_reproduced"]):
            disputed[count(attempt["case"]), count(number)].append(records.place(receipt, attempt))
    cases = listed(receipt, "cases")
    return [
        Row(
            f"check-{each.case}-{each.number}",
            f"Case {word(cases[each.case - 1], 'id')} · {each.name}",
            each.change,
            _cell(each.baseline, each.repeats),
            _cell(each.candidate, each.repeats),
            [
                _RESTS_ON.get(each.type, ""),
                *(f"The record says otherwise in {place}." for place in disputed[each.case, each.number]),
            ],
        )
        for each in criteria
    ]


def _cell(outcomes: list[bool], repeats: int) -> Cell:
    if not outcomes:
        return Cell("No result", "unknown")
    left_out = f", {repeats - len(outcomes)} left out" if len(outcomes) < repeats else ""
    tone = "unknown" if left_out else "good" if all(outcomes) else "warn" if any(outcomes) else "bad"
    return Cell(f"{sum(outcomes)} of {len(outcomes)} passed{left_out}", tone)


def _attempt(receipt: object, attempt: Attempt) -> dict[str, Any]:
    checks = listed(records.case_of(receipt, attempt), "checks")
    faults = [
        *(
            f"Not reproduced: {word(records.numbered(checks, n), 'name')}"
            for n in listed(attempt["not_reproduced"])
        ),
        *(f"Not reproduced: {records.reclassification(call)}" for call in listed(attempt["reclassified"])),
        *([f"Stopped: {why}."] if (why := STOPS.get(word(attempt["stopped"]))) else []),
    ]
    sound = Cell("Reproduced", "good") if checks else Cell("No checks", "unknown")
    notes = [
        f"{words.file_name(file, 'path')} {words.DIFFERENCES.get(word(file, 'difference'), 'differs')}."
        for file in listed(attempt["differing_files"])
    ]
    if judge := attempt["judge"]:
        met = f"{count(judge, 'met')} of {count(judge, 'expectations')} expectations met"
        notes.append(f"Judged, and not re-verified: {met}.")
    return {
        "anchor": f"attempt-{attempt.index}",
        "place": f"C{records.place(receipt, attempt)[1:]}",
        "findings": [Cell(fault, "bad") for fault in faults] or [sound],
        "notes": [words.calls({kind: count(attempt["calls"], kind) for kind in records.CALL_KINDS}), *notes],
    }


def _digests(receipt: object) -> dict[str, str]:
    facts = {
        "Trusted cases": member(receipt, "trusted_cases", "file"),
        "Cases SHA-256": member(receipt, "provenance", "cases_sha256"),
    }
    for artifact in listed(receipt, "artifacts")[:2]:
        skills = ", ".join(map(word, listed(artifact, "skills")))
        facts[f"{word(artifact, 'arm').capitalize()} skill SHA-256"] = skills or "No skill"
    return texts(facts)
