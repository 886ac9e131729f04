"""Compares whole skills: chooses what to read, gathers the risks and ranks them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from posixpath import basename

from skill_replay.errors import ReplayError
from skill_replay.files import MIB
from skill_replay.skills.documents import MAIN, Skill
from skill_replay.skills.preservation import attachments, settings
from skill_replay.skills.preservation.instructions import Instruction, read_description, read_instructions
from skill_replay.skills.preservation.prose import Fate, ProseResult, compare_prose
from skill_replay.skills.preservation.reasons import Reason, explain
from skill_replay.skills.preservation.result import FRONT_MATTER, Kind, Preservation, Risk, section_name

# For the prose that differs: the draft's, and all the bases' together.
MAX_CHARACTERS = MIB
MAX_LINES = 30_000
MAX_INSTRUCTIONS = 20_000
MAX_BASES = 16
# Unchanged files are searched for text that was merged into them, up to this many characters.
_SEARCHED = MIB // 4
_MAX_NOTES = 20

_Fates = dict[tuple[str, str], Fate]


def compare(bases: Sequence[Skill], draft: Skill, reasons: Sequence[Reason] = ()) -> Preservation:
    """What `draft` lost from `bases`. With no base, nothing can be lost."""
    if len(bases) > MAX_BASES:
        raise ReplayError("too_large", f"A merge may have at most {MAX_BASES} bases.")
    sections: dict[Fate, list[str]] = defaultdict(list)
    risks, notes = _compare_all(list(bases), draft, sections) if bases else ([], [])
    risks = explain(risks, reasons, [draft.name, *(base.name for base in bases)])
    risks.sort(key=lambda risk: (risk.rank + 2 * _is_reference(risk), risk.path, risk.line))
    overall = [entry.reason for entry in reasons if entry.is_blanket and entry.reason]
    given = overall or [risk.reason for risk in risks if risk.reason]
    return Preservation(
        preserved_sections=tuple(sections[Fate.PRESERVED]),
        changed_sections=tuple(sections[Fate.CHANGED]),
        dropped_sections=tuple(sections[Fate.DROPPED]),
        change_reason="\n".join(dict.fromkeys(given)) or None,
        risks=tuple(risks),
        notes=tuple(notes),
    )


def _is_reference(risk: Risk) -> bool:
    """An agent always reads SKILL.md, and the other prose only sometimes."""
    return risk.file != MAIN and bool(risk.section)


def _compare_all(
    bases: list[Skill], draft: Skill, sections: dict[Fate, list[str]]
) -> tuple[list[Risk], list[str]]:
    unchanged = [path for path in draft.files if path != MAIN and _is_unchanged(path, bases, draft)]
    searched = _within_budget(draft, unchanged)
    skipped = set(unchanged) - set(searched)
    _check_size([draft], set(unchanged))
    _check_size(bases, set(unchanged))
    shared = _read(draft, searched, limit=None)[:MAX_INSTRUCTIONS]
    new = _read(draft, [path for path in draft.files if path not in skipped and path not in searched])
    file_names = frozenset(map(basename, draft.files))

    risks: list[Risk] = []
    everything_old = list(shared)
    destinations: set[str] = set()
    labels = {id(base): base.name if len(bases) > 1 else "" for base in bases}
    for base in bases:
        old = _read(base, [path for path in base.files if path not in skipped and path not in searched])
        everything_old += old
        prose = compare_prose([*old, *shared], [*new, *shared], file_names)
        destinations |= prose.destinations
        found, fates = _compare_one(base, draft, prose, set(unchanged))
        risks += (replace(risk, base=labels[id(base)]) for risk in found)
        for (file, heading), fate in fates.items():
            sections[fate].append(section_name(file, heading, labels[id(base)]))
    risks += (replace(risk, base=labels[id(base)]) for base, risk in settings.tool_risks(bases, draft))
    risks += attachments.link_risks(bases, draft, everything_old, [*new, *shared])
    notes = [
        f"Text moved to {path}, which no other file names, so an agent may never read it."
        for path in attachments.unmentioned(draft, sorted(destinations)[:_MAX_NOTES])
    ]
    return risks, notes


def _compare_one(
    base: Skill, draft: Skill, prose: ProseResult, unchanged: set[str]
) -> tuple[list[Risk], _Fates]:
    by_file: dict[str, _Fates] = defaultdict(dict)
    if base.front_matter:
        same = base.front_matter == draft.front_matter
        by_file[MAIN][MAIN, FRONT_MATTER] = Fate.PRESERVED if same else Fate.CHANGED
    for section, fate in prose.fates.items():
        if section.file not in unchanged and section.heading != FRONT_MATTER:
            # Sections of one name are listed once.
            name, known = (section.file, section.heading), by_file[section.file]
            known[name] = fate if known.get(name, fate) is fate else Fate.CHANGED

    whole = [path for path in base.files if attachments.prose_of(base, path) is None]
    risks = [*prose.risks, *settings.setting_risks(base, draft), *attachments.file_risks(base, draft, whole)]
    at_risk = {risk.file for risk in risks}
    fates = by_file[MAIN]
    for path in base.files:
        if path == MAIN:
            continue
        if path not in draft.files and path in at_risk and Fate.PRESERVED not in by_file[path].values():
            if by_file[path] and _is_emptied(path, by_file[path], prose):
                risks = [risk for risk in risks if risk.file != path]
                risks.append(
                    Risk(
                        Kind.REMOVED_FILE, path, 1, "", path, None, "the file and its text are gone", boost=9
                    )
                )
                by_file[path] = {}
        otherwise = (
            Fate.PRESERVED if path not in at_risk else Fate.CHANGED if path in draft.files else Fate.DROPPED
        )
        fates |= by_file[path] or {(path, ""): otherwise}
    return risks, fates


def _is_emptied(path: str, fates: _Fates, prose: ProseResult) -> bool:
    return path not in prose.sources


def _is_unchanged(path: str, bases: Sequence[Skill], draft: Skill) -> bool:
    versions = [base.files[path] for base in bases if path in base.files]
    return bool(versions) and all(attachments.same_content(data, draft.files[path]) for data in versions)


def _within_budget(skill: Skill, paths: Sequence[str]) -> list[str]:
    chosen, left = [], _SEARCHED
    for path in paths:
        if 0 < (length := len(attachments.prose_of(skill, path) or "")) <= left:
            chosen.append(path)
            left -= length
    return chosen


def _check_size(skills: Sequence[Skill], unchanged: set[str]) -> None:
    texts = [
        attachments.prose_of(skill, path) or ""
        for skill in skills
        for path in skill.files
        if path not in unchanged
    ]
    if sum(map(len, texts)) > MAX_CHARACTERS or sum(text.count("\n") for text in texts) > MAX_LINES:
        raise _too_large()


def _read(skill: Skill, paths: Sequence[str], limit: int | None = MAX_INSTRUCTIONS) -> list[Instruction]:
    found: list[Instruction] = []
    for path in sorted(paths, key=lambda path: path != MAIN):
        first_line = 1
        if path == MAIN:
            description = str(skill.front_matter.get("description", ""))
            found += read_description(MAIN, description, settings.field_line(skill, "description"))
            first_line += skill.text.count("\n") - skill.body.count("\n")
        if text := attachments.prose_of(skill, path):
            found += read_instructions(path, text, first_line)
        if limit and len(found) > limit:
            raise _too_large()
    return found


def _too_large() -> ReplayError:
    return ReplayError(
        "too_large",
        f"The changed prose is past the limit of {MAX_CHARACTERS:,} characters, {MAX_LINES:,} lines and "
        f"{MAX_INSTRUCTIONS:,} instructions. Split the change.",
    )
