"""Turns the changes to single instructions into few risks, and a verdict on each section."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import groupby, pairwise

from skill_replay.skills.preservation.alignment import Alignment, Pair
from skill_replay.skills.preservation.changes import Change, Context, find_change
from skill_replay.skills.preservation.instructions import Form, Instruction, Section
from skill_replay.skills.preservation.result import FRONT_MATTER, INTRODUCTION, Kind, Risk
from skill_replay.text import counted

_MOSTLY = 0.6
_RESEMBLES = 0.25


class Fate(Enum):
    PRESERVED = auto()
    CHANGED = auto()
    DROPPED = auto()


@dataclass(frozen=True)
class ProseResult:
    fates: Mapping[Section, Fate]
    risks: Sequence[Risk]
    destinations: frozenset[str]
    """The files that took in text from another file."""
    sources: frozenset[str]
    """The files of which any text, other than a heading, lives on."""


def compare_prose(
    old: Sequence[Instruction], new: Sequence[Instruction], file_names: frozenset[str]
) -> ProseResult:
    alignment = Alignment(old, new)
    pairs = alignment.pairs
    renumbered = _numbering(old) != _numbering(new)
    context = Context(alignment, renumbered, file_names)
    changes = {pair.old: change for pair in pairs if (change := find_change(pair, context))}
    sections = {section: list(group) for section, group in groupby(pairs, lambda pair: pair.old.section)}
    fates = _fates(sections, changes, alignment)

    risks = list(_dropped_sections(sections, fates, changes))
    for section, members in sections.items():
        if fates[section] is not Fate.DROPPED:
            risks += _section_risks(members, changes)
    survivors = [pair for pair in pairs if _survives(pair, changes)]
    for section, risk in _reordered(survivors, alignment):
        risks.append(risk)
        if fates[section] is Fate.PRESERVED:
            fates[section] = Fate.CHANGED
    moved = (pair for pair in survivors if pair.new and pair.new.section.file != pair.old.section.file)
    return ProseResult(
        fates,
        risks,
        destinations=frozenset(pair.new.section.file for pair in moved if pair.new),
        sources=frozenset(pair.old.section.file for pair in survivors if pair.old.form is not Form.HEADING),
    )


def _numbering(instructions: Sequence[Instruction]) -> list[tuple[str, str]]:
    return sorted((each.section.file, each.number) for each in instructions if each.number)


def _survives(pair: Pair, changes: Mapping[Instruction, Change]) -> bool:
    if pair.old in changes and changes[pair.old].is_gone:
        return False
    return pair.is_exact or (pair.is_fresh and min(pair.kept, pair.inherited) >= 0.5)


def _fates(
    sections: Mapping[Section, list[Pair]], changes: Mapping[Instruction, Change], alignment: Alignment
) -> dict[Section, Fate]:
    accounted = {part for pair in alignment.pairs if pair.is_exact for part in pair.parts}
    grown = {each.section for each in alignment.new if each not in accounted}
    fates = {}
    for section, members in sections.items():
        body = [pair for pair in members if pair.old.form not in (Form.HEADING, Form.ASIDE)]
        gone = [pair for pair in body if pair.old in changes and changes[pair.old].is_gone]
        first = members[0]
        untitled = section.heading in (FRONT_MATTER, INTRODUCTION)
        title_stays = untitled or (first.old.form is Form.HEADING and _survives(first, changes))
        # What the draft merely says elsewhere too, as it did before, does not keep a section alive.
        carried = [pair for pair in body if _survives(pair, changes)]
        if title_stays:
            dropped = not untitled and len(gone) > 1 and len(gone) == len(body)
        else:
            dropped = bool(gone) and (not carried or _length(gone) >= _MOSTLY * _length(body))
        if dropped:
            fates[section] = Fate.DROPPED
        elif all(pair.is_exact for pair in members) and not (
            first.new and first.new.section in grown and first.new.section.heading == section.heading
        ):
            fates[section] = Fate.PRESERVED
        else:
            fates[section] = Fate.CHANGED
    # A heading with nothing but subsections goes when they all do.
    children = defaultdict(list)
    for section in reversed(sections):
        members = sections[section]
        if len(members) == 1 and members[0].old.form is Form.HEADING and not _survives(members[0], changes):
            if children[section] and all(fate is Fate.DROPPED for fate in children[section]):
                fates[section] = Fate.DROPPED
        children[section.parent].append(fates[section])
    return fates


def _length(pairs: Sequence[Pair]) -> int:
    return sum(len(pair.old.phrase.terms) for pair in pairs)


def _dropped_sections(
    sections: Mapping[Section, list[Pair]],
    fates: Mapping[Section, Fate],
    changes: Mapping[Instruction, Change],
) -> Iterator[Risk]:
    """One risk for a section and the subsections that went with it."""
    lost = defaultdict(list)
    for section, members in sections.items():
        if fates[section] is Fate.DROPPED:
            while section.parent and fates.get(section.parent) is Fate.DROPPED:
                section = section.parent
            lost[section] += members
    for section, members in lost.items():
        body = [pair for pair in members if pair.old.form not in (Form.HEADING, Form.ASIDE)]
        gone = [pair for pair in body if pair.old in changes]
        has_rules = any(changes[pair.old].kind is not Kind.DROPPED_TEXT for pair in gone)
        yield Risk(
            Kind.DROPPED_SECTION,
            section.file,
            section.line,
            section.heading,
            "\n".join(pair.old.text for pair in members),
            _nearest(gone),
            f"{len(gone)} of its {counted(len(body), 'instruction')} lost",
            boost=0 if has_rules else -6,
        )


def _section_risks(members: Sequence[Pair], changes: Mapping[Instruction, Change]) -> Iterator[Risk]:
    """Neighbours that went together are one risk, and so are the like changes to one block of code."""

    def bond(pair: Pair) -> object:
        change = changes.get(pair.old)
        if change and change.is_gone:
            return "gone"
        return (pair.old.block, change.kind) if change and pair.old.form is Form.CODE else pair.old

    significant = [pair for pair in members if pair.old in changes or pair.is_exact or pair.kept >= 0.5]
    for _, group in groupby(significant, bond):
        pairs = [pair for pair in group if pair.old in changes]
        risks = [_risk(pair, changes[pair.old]) for pair in pairs]
        if risks:
            worst = min(risks, key=lambda risk: risk.rank)
            text = "\n".join(risk.text for risk in risks)
            yield replace(worst, line=risks[0].line, text=text)


def _risk(pair: Pair, change: Change) -> Risk:
    old = pair.old
    nearest = _nearest([pair]) if change.is_gone else " ".join(part.text for part in pair.parts)
    return Risk(
        change.kind,
        old.section.file,
        old.line,
        old.section.heading,
        old.text,
        nearest,
        change.detail,
        change.boost,
    )


def _nearest(pairs: Sequence[Pair]) -> str | None:
    best = max(pairs, key=lambda pair: pair.kept * len(pair.old.phrase.terms), default=None)
    return best.new.text if best and best.new and (best.kept >= _RESEMBLES or best.in_place) else None


def _reordered(survivors: Sequence[Pair], alignment: Alignment) -> Iterator[tuple[Section, Risk]]:
    """The first inversion in each procedure. Steps that went to different places have no order to compare."""
    procedures = defaultdict(list)
    for pair in survivors:
        if pair.old.sequence and pair.new and not pair.has_twin:
            new = pair.new
            place = new.section.file if new.form is Form.HEADING else new.section
            procedures[pair.old.section.file, pair.old.sequence, place].append((pair.old, new))
    for steps in procedures.values():
        for (first, first_now), (second, second_now) in pairwise(steps):
            if alignment.position[second_now] < alignment.position[first_now]:
                section = first.section
                text, nearest = f"{first.text}\n{second.text}", f"{second_now.text}\n{first_now.text}"
                detail = "these steps changed places"
                yield (
                    section,
                    Risk(
                        Kind.REORDERED_STEPS, section.file, first.line, section.heading, text, nearest, detail
                    ),
                )
                break
