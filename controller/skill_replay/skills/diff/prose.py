"""Compare the prose of one base with the prose of the draft, and group the losses into few risks."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from itertools import groupby

from skill_replay.core.text import counted
from skill_replay.skills.diff.additions import addition_notes
from skill_replay.skills.diff.alignment import InstructionPair
from skill_replay.skills.diff.clear_losses import find_unclear, is_broad, is_clearly_dropped
from skill_replay.skills.diff.neighbours import Neighbours
from skill_replay.skills.diff.pair_losses import LossMap, find_losses, is_gone, survives
from skill_replay.skills.diff.rewrites import find_rewrites, rewrite_notes
from skill_replay.skills.diff.risks import Note, NoteKind, Risk, RiskKind, join_risks
from skill_replay.skills.diff.rules.edit import HALF, NEARLY_ALL, Loss, RuleContext
from skill_replay.skills.diff.rules.handover import Handover, find_handovers
from skill_replay.skills.diff.rules.order import reordered_steps
from skill_replay.skills.diff.rules.paths import corrected_path
from skill_replay.skills.diff.sections import SectionPairs, SectionStatus, body_of, section_statuses
from skill_replay.skills.diff.siblings import moved_to_siblings, sibling_notes
from skill_replay.skills.diff.text.instructions import Form, Instruction, SkillSection
from skill_replay.skills.diff.text.quoting import shortened
from skill_replay.skills.diff.text.wording import (
    word_count,
)

_RESEMBLES = 0.3  # The share of terms from which new text in the same place is worth quoting as "nearest".


@dataclass(frozen=True, kw_only=True)
class ProseResult:
    statuses: Mapping[SkillSection, SectionStatus]
    risks: Sequence[Risk]
    notes: Sequence[Note]
    handovers: Sequence[str]
    """See `Preservation.handovers`."""
    receiving_files: frozenset[str]
    """The files of the draft that took in text from another file."""
    surviving_files: frozenset[str]
    """The files of the base from which any text, other than a heading, survives."""


def compare_prose(context: RuleContext, neighbours: Neighbours) -> ProseResult:
    """Return what the draft lost of the old instructions."""
    alignment = context.alignment
    losses = find_losses(context)
    in_siblings = moved_to_siblings(context, losses, neighbours)
    losses = {old: loss for old, loss in losses.items() if old not in in_siblings}
    sections = {
        section: list(pairs) for section, pairs in groupby(alignment.pairs, lambda pair: pair.old.section)
    }
    statuses = section_statuses(sections, losses, alignment)
    risks, rewritten = _weigh_losses(sections, statuses, losses, context)

    # Text that survives word for word can still be at risk, because of where it went.
    survivors = [pair for pair in alignment.pairs if survives(pair, losses) and pair.old not in in_siblings]
    handovers = list(find_handovers(alignment, {pair.old for pair in survivors}))
    handovers = [each for each in handovers if each.destination not in neighbours.given]
    displaced, unguided = _displacements(survivors, handovers, losses, context)
    for section, risk in displaced:
        risks.append(risk)
        if statuses[section] is SectionStatus.PRESERVED:
            statuses[section] = SectionStatus.CHANGED
    kept = [*in_siblings, *(pair.old for pair in survivors)]
    return ProseResult(
        statuses=statuses,
        risks=risks,
        notes=[
            *addition_notes(context),
            *_path_notes(context),
            *rewrite_notes(alignment.pairs, rewritten),
            *_unguided_notes(unguided),
            *sibling_notes(in_siblings),
        ],
        handovers=list(_handover_notes(handovers)),
        receiving_files=frozenset(_receiving_files(survivors)),
        surviving_files=frozenset(old.section.file for old in kept if old.form is not Form.HEADING),
    )


def _weigh_losses(
    sections: SectionPairs,
    statuses: Mapping[SkillSection, SectionStatus],
    losses: LossMap,
    context: RuleContext,
) -> tuple[list[Risk], set[Instruction]]:
    """Return the risks that the losses make, and the instructions whose loss is only a sign of a rewrite."""
    unclear = find_unclear(losses, context)
    section_risks = []
    for section, pairs in _dropped_sections(sections, statuses).items():
        if is_clearly_dropped(pairs, losses, unclear, context):
            section_risks.append(_dropped_section_risk(section, pairs, losses))
        else:
            unclear.update(pair.old for pair in pairs if is_gone(pair, losses))
    rewritten = find_rewrites(losses, context, unclear)
    rewritten.difference_update(list(_removed_with_a_clear_loss(sections, statuses, losses, rewritten)))
    clear_losses = {old: loss for old, loss in losses.items() if old not in rewritten}
    return [*section_risks, *_instruction_risks(sections, statuses, clear_losses)], rewritten


def _removed_with_a_clear_loss(
    sections: SectionPairs,
    statuses: Mapping[SkillSection, SectionStatus],
    losses: LossMap,
    doubtful: Set[Instruction],
) -> Iterator[Instruction]:
    """Yield the instructions of each passage that went as a whole and holds a clear loss. It is one risk."""
    for section, pairs in sections.items():
        if statuses[section] is not SectionStatus.DROPPED:
            for is_passage, run in groupby(pairs, lambda pair: is_gone(pair, losses)):
                passage = [pair.old for pair in run]
                if is_passage and not all(old in doubtful for old in passage):
                    yield from passage


def _displacements(
    survivors: Sequence[InstructionPair], handovers: Sequence[Handover], losses: LossMap, context: RuleContext
) -> tuple[list[tuple[SkillSection, Risk]], list[Handover]]:
    """Return the risks of text that stands in another place, and the handovers that only deserve a note."""
    unguided = []
    if is_broad(context):
        survivors = list(filter(_keeps_its_step, survivors))
        # A broad revision often gathers its pointers in one place, and similar words often stand in another file.
        unguided = [each for each in handovers if not _hides_a_safeguard(each)]
        handovers = list(filter(_hides_a_safeguard, handovers))
    risks = [*reordered_steps(survivors, context.alignment), *_handover_risks(handovers, losses)]
    return risks, unguided


def _hides_a_safeguard(handover: Handover) -> bool:
    """Return whether a demand or a prohibition moved, word for word, to a file that SKILL.md never names."""
    return not handover.is_named and any(pair.is_exact and pair.old.is_binding for pair in handover.pairs)


def _keeps_its_step(pair: InstructionPair) -> bool:
    """Return whether a sentence orders an action, and stands unchanged under the same heading.

    In a broad revision, only the order of such steps is compared. Authors freely rearrange a numbered list of rules.
    """
    old, new = pair.old, pair.new
    is_action = old.form is Form.SENTENCE and old.phrase.is_imperative
    return pair.is_exact and is_action and new is not None and new.section.heading == old.section.heading


def _path_notes(context: RuleContext) -> Iterator[Note]:
    for pair in context.alignment.pairs:
        if pair.new and (detail := corrected_path(pair, context)):
            yield Note(NoteKind.CORRECTED_PATH, pair.new.section.file, pair.new.line, detail)


def _receiving_files(survivors: Sequence[InstructionPair]) -> Iterator[str]:
    for pair in survivors:
        if pair.new and pair.new.section.file != pair.old.section.file:
            yield pair.new.section.file


def _dropped_sections(sections: SectionPairs, statuses: Mapping[SkillSection, SectionStatus]) -> SectionPairs:
    """Return the pairs of each dropped section, including those of the subsections that went with the section."""
    dropped: dict[SkillSection, list[InstructionPair]] = defaultdict(list)
    for section, pairs in sections.items():
        if statuses[section] is SectionStatus.DROPPED:
            outermost = section
            while outermost.parent and statuses.get(outermost.parent) is SectionStatus.DROPPED:
                outermost = outermost.parent
            dropped[outermost] += pairs
    return dropped


def _dropped_section_risk(section: SkillSection, pairs: Sequence[InstructionPair], losses: LossMap) -> Risk:
    body = body_of(pairs)
    lost = [pair for pair in body if pair.old in losses]
    lost_rules = any(losses[pair.old].kind is not RiskKind.DROPPED_TEXT for pair in lost)
    quoted = [pair.old.text for pair in pairs if pair.old in losses or pair.old.form is Form.HEADING]
    return Risk(
        kind=RiskKind.DROPPED_SECTION,
        file=section.file,
        line=section.line,
        section=section.heading,
        text="\n".join(quoted),
        nearest=_nearest_text(lost),
        detail=f"lost {len(lost):,} of {counted(len(body), 'instruction')}",
        boost=0 if lost_rules and 2 * len(lost) >= len(body) else -5,
    )


def _instruction_risks(
    sections: SectionPairs, statuses: Mapping[SkillSection, SectionStatus], losses: LossMap
) -> Iterator[Risk]:
    """Yield the risks that the loss of a whole section does not already cover."""
    for section, pairs in sections.items():
        if statuses[section] is SectionStatus.DROPPED:
            # Only an instruction that moved out of the section, and was altered too, needs a risk of its own.
            pairs = [pair for pair in pairs if survives(pair, losses) and pair.kept >= NEARLY_ALL]
        yield from _grouped_risks(pairs, losses)


def _grouped_risks(pairs: Sequence[InstructionPair], losses: LossMap) -> Iterator[Risk]:
    """Yield one risk for each run of related losses in a section, and one for all lost text that was no rule."""
    dropped_text = []
    for _, run in groupby(pairs, lambda pair: _group_key(pair, losses)):
        risks = [_risk(pair, losses[pair.old]) for pair in run if pair.old in losses]
        if all(risk.kind is RiskKind.DROPPED_TEXT for risk in risks):
            dropped_text += risks
        else:
            yield join_risks(risks)
    if dropped_text:
        yield join_risks(dropped_text)


def _group_key(pair: InstructionPair, losses: LossMap) -> object:
    """Return a key that is equal for neighbours whose losses make one risk. An instruction alone is its own key."""
    if is_gone(pair, losses):
        return "gone"
    loss = losses.get(pair.old)
    if loss is None or loss.rename:  # `merge_renames` joins renames later, across the whole skill.
        return pair.old
    if loss.is_from_frame:
        return loss
    # Like changes to one block of code are one risk. So is a list that gained or lost its "Never:".
    list_was_reversed = pair.new is not None and pair.new.forbidden != pair.old.forbidden
    if pair.old.form is Form.CODE or list_was_reversed:
        return pair.old.block, loss.kind
    return pair.old


def _risk(pair: InstructionPair, loss: Loss) -> Risk:
    old, parts = pair.old, pair.parts
    return Risk(
        kind=loss.kind,
        file=old.section.file,
        line=old.line,
        section=old.section.heading,
        text=old.text,
        nearest=_nearest_text([pair]) if loss.is_gone else " ".join(part.text for part in parts),
        detail=loss.detail,
        boost=loss.boost,
        rename=loss.rename,
        draft_place=(parts[0].section.file, parts[0].line) if parts and not loss.is_gone else None,
    )


def _nearest_text(pairs: Sequence[InstructionPair]) -> str | None:
    """Return the text of the draft that keeps the most of any of these lost instructions."""
    best = max(
        filter(_resembles, pairs), key=lambda pair: pair.kept * len(pair.old.phrase.terms), default=None
    )
    return best.new.text if best and best.new else None


def _resembles(pair: InstructionPair) -> bool:
    """Return whether the most similar text is related at all. Text in another place has to share more terms."""
    if pair.new is None or pair.new.is_title != pair.old.is_title:
        return False
    shares_two_words = word_count(pair.old.phrase.terms & pair.new.phrase.terms) >= 2
    if pair.in_place:
        return pair.kept >= _RESEMBLES and (shares_two_words or pair.inherited >= _RESEMBLES)
    return shares_two_words and pair.kept >= (HALF if pair.is_new_text else NEARLY_ALL)


def _handover_risks(handovers: Sequence[Handover], losses: LossMap) -> Iterator[tuple[SkillSection, Risk]]:
    """Yield a risk, with its old section, for each handover to a file that SKILL.md does not point to in time."""
    for handover in handovers:
        unreported = [pair for pair in handover.pairs if pair.old not in losses]
        if unreported and not handover.pointer:
            loss = Loss(
                RiskKind.MOVED_RULE, f"now in {handover.destination}, which SKILL.md does not point to here"
            )
            risks = [replace(_risk(pair, loss), nearest=None, draft_place=None) for pair in unreported]
            yield unreported[0].old.section, join_risks(risks)


def _unguided_notes(handovers: Sequence[Handover]) -> Iterator[Note]:
    """Yield a note for each handover to a file that SKILL.md does not name where the text stood."""
    for handover in handovers:
        first = handover.pairs[0]
        if first.new and not handover.pointer:
            detail = f"Check that the agent opens this file in time. It now holds: {shortened(first.old.text, 160)}"
            yield Note(NoteKind.MOVED_RULE, handover.destination, first.new.line, detail)


def _handover_notes(handovers: Sequence[Handover]) -> Iterator[str]:
    """Yield a sentence for each pointer in SKILL.md that makes handovers safe."""
    counts: Counter[tuple[str, int]] = Counter()
    for handover in handovers:
        if handover.pointer:
            counts[handover.destination, handover.pointer.line] += len(handover.pairs)
    for (path, line), count in counts.items():
        moved = "1 step or safeguard" if count == 1 else f"{count:,} steps or safeguards"
        yield f"{moved} left SKILL.md for {path}. SKILL.md:{line} sends the agent there."
