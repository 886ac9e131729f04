"""Compare whole skills: gather the risks in prose, files and front matter, apply the reasons, and rank the risks."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import chain

from skill_replay.core.errors import ReplayError
from skill_replay.skills.diff import attachments, front_matter
from skill_replay.skills.diff.alignment import Alignment
from skill_replay.skills.diff.files import file_findings
from skill_replay.skills.diff.loading import read_changed, read_what_fits, unchanged_files
from skill_replay.skills.diff.neighbours import NO_NEIGHBOURS, Neighbours, with_named_files
from skill_replay.skills.diff.prose import ProseResult, compare_prose
from skill_replay.skills.diff.reasons import Reason, explain
from skill_replay.skills.diff.risks import (
    FRONT_MATTER,
    Note,
    NoteKind,
    Preservation,
    Risk,
    RiskKind,
    section_name,
    whole_file_risk,
)
from skill_replay.skills.diff.rules.edit import RuleContext
from skill_replay.skills.diff.rules.renames import merge_renames
from skill_replay.skills.diff.sections import SectionStatus
from skill_replay.skills.diff.text.instructions import Instruction
from skill_replay.skills.diff.text.sentences import sentence_keys
from skill_replay.skills.source.documents import MAIN, Skill, text_of
from skill_replay.skills.source.inert import comments_in, without_comments
from skill_replay.skills.source.moves import StaleMention
from skill_replay.skills.source.reach import is_prose, led_to

MAX_BASES = 8
_MAX_HANDOVERS = 20

_Statuses = dict[tuple[str, str], SectionStatus]
"""The status of each section, by file and heading. The heading "" stands for a whole file."""


def compare(
    bases: Sequence[Skill],
    draft: Skill,
    reasons: Sequence[Reason] = (),
    neighbours: Neighbours = NO_NEIGHBOURS,
    *,
    strict: bool = False,
) -> Preservation:
    """Return what `draft` lost from `bases`. A new skill has no base, and a merge has several.

    In a broad revision, a doubtful loss is a note for a person to read. With `strict` it is a risk, which suits a
    draft that no person will read.
    """
    if not bases:
        return build_result([], [], reasons, [])
    if len(bases) > MAX_BASES:
        raise ReplayError("too_large", f"A merge may have at most {MAX_BASES} bases.")
    own_files = draft.files.keys()
    draft = with_named_files(draft, neighbours)
    borrowed = draft.files.keys() - own_files
    read_by_base = [led_to(base) for base in bases]
    read_in_draft = led_to(draft)
    old_skills, new_skill = _without_unread(bases, draft, read_by_base, read_in_draft)

    unchanged = unchanged_files(old_skills, new_skill) - {MAIN}
    [new] = read_changed([new_skill], {*unchanged, *borrowed})
    old_by_base = read_changed(old_skills, unchanged)
    shared, unaligned_sentences = read_what_fits(draft, unchanged)
    borrowed_text, borrowed_sentences = read_what_fits(draft, borrowed)
    new += borrowed_text

    own_read = read_in_draft - borrowed
    read_text = [each for each in new + shared if each.section.file in own_read]
    old_text, other_skills = list(chain(*old_by_base, shared)), neighbours.skill_names.present - {draft.name}
    risks = list(attachments.link_risks(bases, draft, old_text, read_text, other_skills))
    sections: list[tuple[str, SectionStatus]] = []
    notes: list[Note] = []
    handovers: list[str] = []
    tool_risks = front_matter.tool_risks(bases, draft)
    for index, (base, old) in enumerate(zip(bases, old_by_base, strict=True)):
        label = base.name if len(bases) > 1 else ""
        context = RuleContext.build(
            Alignment(old + shared, new + shared),
            attachments.file_names(base, draft),
            neighbours.names_with(base, draft),
            unaligned_sentences | borrowed_sentences,
        )
        prose = compare_prose(replace(context, is_strict=strict), neighbours)
        findings = list(file_findings(base, draft, read_by_base[index]))
        base_risks = [*_prose_risks(base, draft, prose), *front_matter.setting_risks(base, draft)]
        base_risks += (finding for finding in findings if isinstance(finding, Risk))
        if index in tool_risks:
            base_risks.append(tool_risks[index])
        risks += (replace(risk, base=label) for risk in _with_syntax_risk(base, draft, base_risks))
        statuses = _statuses(base, draft, prose, unchanged)
        sections += (
            (section_name(file, heading, label), status) for (file, heading), status in statuses.items()
        )
        notes += (note for note in prose.notes if note.file in own_read)
        notes += (finding for finding in findings if isinstance(finding, Note))
        notes += _unread_file_notes(prose.receiving_files - read_in_draft)
        notes += _commented_out_notes(base, draft, own_read - unchanged)
        handovers += prose.handovers
    result = build_result(risks, sections, reasons, [skill.name for skill in (draft, *bases)])
    return replace(result, notes=tuple(dict.fromkeys(notes)), handovers=tuple(handovers[:_MAX_HANDOVERS]))


def _without_unread(
    bases: Sequence[Skill], draft: Skill, read_by_base: Sequence[set[str]], read_in_draft: set[str]
) -> tuple[list[Skill], Skill]:
    """Leave out what no agent is led to: it holds no risk, and a copy there does not keep an instruction."""
    newly_named = unchanged_files(bases, draft) & read_in_draft
    old_skills = [_only(base, read | newly_named) for base, read in zip(bases, read_by_base, strict=True)]
    never_read = {path for base in bases for path in base.files}.difference(read_in_draft, *read_by_base)
    return old_skills, _only(draft, draft.files.keys() - never_read)


def _only(skill: Skill, paths: Collection[str]) -> Skill:
    """Return `skill` without its files other than `paths`."""
    return replace(skill, files={path: data for path, data in skill.files.items() if path in paths})


def new_instructions(bases: Sequence[Skill], draft: Skill) -> list[Instruction]:
    """Return the draft's instructions that no base has, in any place."""
    unchanged = unchanged_files(bases, draft)
    [new] = read_changed([draft], unchanged)
    known = {instruction.key for old in read_changed(bases, unchanged) for instruction in old}
    return [instruction for instruction in new if instruction.key not in known]


def deletion(base: Skill, reasons: Sequence[Reason]) -> Preservation:
    """Return the result for a skill that was deleted, which is one risk."""
    risk = whole_file_risk(
        RiskKind.DELETED_SKILL, MAIN, "nothing in the folder takes its place", [base.files[MAIN]]
    )
    sections = [(path, SectionStatus.DROPPED) for path in base.files]
    return build_result([replace(risk, text=base.name)], sections, reasons, [base.name])


def stale_risks(mentions: Sequence[StaleMention], reasons: Sequence[Reason], name: str) -> tuple[Risk, ...]:
    """Return a risk of the renamed or deleted skill `name` for each text that still names it as before."""
    risks = []
    for each in mentions:
        detail = f"{each.path}:{each.line} still names {each.written}, which is gone"
        contents = [text.encode(errors="replace") for text in (each.path, each.written)]
        risks.append(replace(whole_file_risk(RiskKind.BROKEN_LINK, MAIN, detail, contents), text=each.text))
    return tuple(explain(risks, reasons, [name]))


def _with_syntax_risk(base: Skill, draft: Skill, risks: list[Risk]) -> list[Risk]:
    """Add the risk of broken front matter to `risks`, if the draft has broken its front matter."""
    broken = front_matter.syntax_risk(base, draft)
    if not broken:
        return risks
    if draft.front_matter:
        return [broken, *risks]
    # No field could be read, so every field seems lost. Those risks would only repeat the first one.
    return [broken, *(risk for risk in risks if risk.section != FRONT_MATTER)]


def _unread_file_notes(paths: Collection[str]) -> list[Note]:
    detail = "Text moved to this file, which no other file names, so an agent may never read it."
    return [Note(NoteKind.UNREAD_FILE, path, 1, detail) for path in sorted(paths)]


def _commented_out_notes(base: Skill, draft: Skill, paths: Collection[str]) -> Iterator[Note]:
    """Yield a note for each comment that holds a sentence of the base. An agent still sees it, and may skip it."""
    for path in sorted(path for path in paths if path in base.files and is_prose(path)):
        if comments := comments_in(text_of(draft.files[path]) or ""):
            in_force = sentence_keys(without_comments(text_of(base.files[path]) or "")) - {""}
            detail = "Text is now inside a comment, so an agent may not follow it."
            for line, comment in comments:
                if in_force & sentence_keys(comment):
                    yield Note(NoteKind.SWITCHED_OFF, path, line, detail)


def build_result(
    risks: list[Risk],
    sections: list[tuple[str, SectionStatus]],
    reasons: Sequence[Reason],
    skill_names: list[str],
) -> Preservation:
    """Apply the reasons to the risks, rank the risks, and list the sections by their status."""

    def names_of(wanted: SectionStatus) -> tuple[str, ...]:
        return tuple(name for name, status in sections if status is wanted)

    ranked = sorted(merge_renames(explain(risks, reasons, skill_names)), key=_report_order)
    # If no entry gives a reason for the whole change, the reasons for the single risks serve as one.
    overall = [entry.reason for entry in reasons if entry.is_blanket and entry.reason]
    given = overall or [risk.reason for risk in ranked if risk.reason]
    return Preservation(
        preserved_sections=names_of(SectionStatus.PRESERVED),
        changed_sections=names_of(SectionStatus.CHANGED),
        dropped_sections=names_of(SectionStatus.DROPPED),
        change_reason="\n".join(dict.fromkeys(given)) or None,
        risks=tuple(ranked),
    )


def _report_order(risk: Risk) -> tuple[int, str, int]:
    # An agent always reads SKILL.md, and reads the other prose only sometimes.
    penalty = 2 if risk.section and risk.file != MAIN else 0
    return risk.rank + penalty, risk.path, risk.line


def _lost_files(draft: Skill, prose: ProseResult) -> set[str]:
    """Return the prose files that are gone with all their text."""
    return {risk.file for risk in prose.risks} - prose.surviving_files - draft.files.keys()


def _prose_risks(base: Skill, draft: Skill, prose: ProseResult) -> list[Risk]:
    """Return the risks in prose. A lost file is one risk, in place of a risk for each of its sections."""
    lost_files = _lost_files(draft, prose)
    risks = [risk for risk in prose.risks if risk.file not in lost_files]
    for path in sorted(lost_files):
        detail = "the file and its text are gone"
        risks.append(whole_file_risk(RiskKind.REMOVED_FILE, path, detail, [base.files[path]], boost=9))
    return risks


def _statuses(base: Skill, draft: Skill, prose: ProseResult, unchanged: Collection[str]) -> _Statuses:
    """Return the status of each section of the prose that was compared, and of each other file as a whole."""
    by_file = _section_statuses_by_file(base, draft, prose, unchanged)
    lost_files, moves = _lost_files(draft, prose), attachments.moved_files(base, draft)
    statuses = dict(by_file[MAIN])
    for path, data in base.files.items():
        if by_file[path] and path not in lost_files:
            statuses |= by_file[path]
        elif path in moves or attachments.same_content(data, draft.files.get(path)):
            statuses[path, ""] = SectionStatus.PRESERVED
        else:
            statuses[path, ""] = SectionStatus.CHANGED if path in draft.files else SectionStatus.DROPPED
    return statuses


def _section_statuses_by_file(
    base: Skill, draft: Skill, prose: ProseResult, unchanged: Collection[str]
) -> defaultdict[str, _Statuses]:
    by_file: defaultdict[str, _Statuses] = defaultdict(dict)
    if base.front_matter:
        is_same = base.front_matter == draft.front_matter
        by_file[MAIN][MAIN, FRONT_MATTER] = SectionStatus.PRESERVED if is_same else SectionStatus.CHANGED
    for section, status in prose.statuses.items():
        if section.file in unchanged or section.heading == FRONT_MATTER:
            continue
        # Sections with the same heading are listed once. If their statuses differ, the heading counts as changed.
        statuses, name = by_file[section.file], (section.file, section.heading)
        statuses[name] = status if statuses.get(name, status) is status else SectionStatus.CHANGED
    return by_file
