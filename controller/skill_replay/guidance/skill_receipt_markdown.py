"""What a skill run's receipt adds to its guidance: the calls, the files that differ, and preservation."""

from collections import Counter
from collections.abc import Mapping
from statistics import fmean

from skill_replay.core.text import counted, markdown_code, markdown_text
from skill_replay.guidance import skill_receipt_records as records
from skill_replay.guidance.records import member, undelivered
from skill_replay.guidance.render import bullets, section
from skill_replay.guidance.skill_receipt import baseline_standing
from skill_replay.guidance.skill_receipt_records import ARMS, count, listed, word

CALLS = {
    "executed": "executed again",
    "retained": "with a retained answer",
    "surrogate": "surrogate",
    "blocked": "blocked",
    "not_replayed": "not replayed",
}
DIFFERENCES = {
    "bytes": "has other bytes than recorded",
    "not_produced": "was recorded, but not produced here",
    "not_recorded": "was produced here, but not recorded",
}
WITHHELD = "(name withheld)"


def details(receipt: object) -> list[str]:
    """Sections of Markdown."""
    if undelivered(receipt):
        return []
    sections = [
        section("What was replayed", bullets(replayed(receipt))),
        section("Files that differ from the record", _files(receipt)),
        section("Preservation", bullets(map(risk, listed(receipt, "preservation", "risks")))),
    ]
    return [text for text in sections if text]


def replayed(receipt: object) -> list[str]:
    attempts = records.attempts(receipt)
    lines = [
        f"{counted(len(attempts), 'attempt')} at {counted(len(listed(receipt, 'cases')), 'case')}, from "
        f"{word(receipt, 'trusted_cases', 'file')}. No model was called, and nothing was sent.",
        calls(records.calls(receipt)),
        baseline_standing(receipt),
    ]
    if not any(listed(each["not_reproduced"]) or each["stopped"] for each in attempts) and any(
        listed(case, "checks") for case in listed(receipt, "cases")
    ):
        lines.append("Every recorded check outcome was reproduced.")
    scores = {
        arm: [member(each["judge"], "score") for each in attempts if each["arm"] == arm] for arm in ARMS
    }
    valid = {
        arm: [s for s in found if type(s) in (int, float) and 0 <= s <= 1] for arm, found in scores.items()
    }
    if means := [f"{arm} {fmean(found):.2f}" for arm, found in valid.items() if found]:
        lines.append(f"Mean judged score, retained and not re-verified: {', '.join(means)}.")
    return lines


def calls(counts: Mapping[str, int]) -> str:
    kinds = ", ".join(f"{counts[kind]:,} {label}" for kind, label in CALLS.items() if counts[kind])
    return f"Tool calls: {kinds or 'none'}."


def file_name(entry: object, key: str) -> str:
    """A receipt holds only the names that are plainly harmless."""
    return word(entry, key) if member(entry, key) else WITHHELD


def _files(receipt: object) -> list[str]:
    found = Counter(
        (word(records.case_of(receipt, attempt), "id"), file_name(file, "path"), word(file, "difference"))
        for attempt in records.attempts(receipt)
        for file in listed(attempt["differing_files"])
    )
    return [
        f"- In case {markdown_text(case)}, {markdown_code(path)} {DIFFERENCES.get(how, 'differs')} "
        f"({counted(times, 'time')})."
        for (case, path, how), times in found.items()
    ]


def risk(entry: object) -> str:
    kind = word(entry, "kind").replace("_", " ").capitalize()
    standing = "with a reason in the bundle" if member(entry, "explained") is True else "unexplained"
    return f"{kind} at {file_name(entry, 'file')} line {count(entry, 'line')}, {standing}."
