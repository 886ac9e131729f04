"""Decide what became of one old instruction: whether it was kept, altered, cut short or dropped."""

from skill_replay.skills.diff.alignment import InstructionPair
from skill_replay.skills.diff.risks import INTRODUCTION, RiskKind
from skill_replay.skills.diff.rules.alterations import changed_meaning, replaced_word
from skill_replay.skills.diff.rules.bookkeeping import (
    is_no_instruction,
    is_only_renumbered,
    is_only_restamped,
)
from skill_replay.skills.diff.rules.clauses import contradiction, lost_clause
from skill_replay.skills.diff.rules.edit import (
    A_QUARTER,
    A_THIRD,
    HALF,
    MOST,
    NEARLY_ALL,
    InstructionEdit,
    Loss,
    RuleContext,
)
from skill_replay.skills.diff.rules.literals import changed_code
from skill_replay.skills.diff.rules.paths import corrected_path
from skill_replay.skills.diff.rules.substitution import swapped_noun
from skill_replay.skills.diff.text.instructions import Form, Instruction
from skill_replay.skills.diff.text.lexicon import CONDITION_ROLES, Role
from skill_replay.skills.diff.text.sentences import sentence_key
from skill_replay.skills.diff.text.wording import (
    CHECKPOINTS,
    stems,
    word_count,
)

_PAUSES = stems("ask wait stop approve")
_GONE = "the draft no longer says this"


def find_loss(pair: InstructionPair, context: RuleContext) -> Loss | None:
    """Return what the draft lost of `pair.old`, or None if the draft still says the same."""
    if not pair.is_commented_out and _is_settled(pair, context):
        return None
    if pair.old.form is Form.CODE:
        return _code_loss(pair, context)
    if _needs_no_check(pair, context):
        return None
    edit = InstructionEdit(pair, context)
    is_edited_in_place = edit.is_close and pair.in_place
    if _is_plain_title(pair.old):
        # A title may be dropped or rewritten freely. Only a small edit can change what it says.
        return (changed_meaning(edit) or swapped_noun(edit)) if is_edited_in_place else None
    if not is_edited_in_place:
        if sentence_key(pair.old.text) in context.unaligned_sentences:
            return None
        if pair.has_duplicate:
            return _displaced_step(pair, context)
    if pair.is_new_text:
        return _loss_in_new_text(edit)
    return _displaced_step(pair, context) if _is_said_elsewhere(edit) else _dropped_instruction(edit)


def _is_settled(pair: InstructionPair, context: RuleContext) -> bool:
    """Return whether the two differ in nothing, or only in their formatting, a corrected path or bookkeeping."""
    if pair.is_exact or context.is_only_reformatted(pair.old) or corrected_path(pair, context):
        return True
    return (
        is_no_instruction(pair.old)
        or is_only_restamped(pair)
        or is_only_renumbered(pair, context.numbered_rows)
    )


def _is_plain_title(instruction: Instruction) -> bool:
    """Return whether `instruction` only labels other text. A heading such as "Never force-push" is a rule."""
    return instruction.is_title and not (instruction.is_binding and instruction.phrase.with_role(Role.NOT))


def _needs_no_check(pair: InstructionPair, context: RuleContext) -> bool:
    """Return whether the difference can be ignored.

    That is so for a line such as "Never:", because each item under the line is checked instead. It is also so if
    only spacing, quotes or the path of a moved file differ.
    """
    old, new = pair.old, pair.new
    if new is None:
        return old.forbids_list
    if old.forbids_list != new.forbids_list and (old.forbids_list or not old.phrase.terms):
        return True
    return (
        pair.is_new_text
        and old.forbidden == new.forbidden
        and context.normalize_code(old.text) == context.normalize_code(new.text)
    )


def _loss_in_new_text(edit: InstructionEdit) -> Loss | None:
    """Judge an instruction whose counterpart is text that the base did not have."""
    pair = edit.pair
    # Where the new text stands in the instruction's own place, fewer of the old terms have to recur.
    if not pair.in_place:
        needed = HALF
    elif edit.is_rule:
        needed = A_THIRD
    else:
        needed = A_QUARTER
    if pair.kept >= needed or edit.is_trimmed:
        return changed_meaning(edit) or lost_clause(edit) or replaced_word(edit)
    if pair.in_place and (loss := contradiction(edit, pair.old.phrase)):
        return loss
    return _dropped_instruction(edit)


def _is_said_elsewhere(edit: InstructionEdit) -> bool:
    """Return whether another instruction, which the base had too, says the same as the old instruction."""
    pair = edit.pair
    section = pair.old.section
    if word_count(pair.old.phrase.terms) < 3:
        needed = NEARLY_ALL  # A few words match a longer sentence by chance.
    elif section not in edit.context.remaining_sections and section.heading != INTRODUCTION:
        needed = A_THIRD  # When a section is folded into others, a longer sentence may cover a shorter one.
    else:
        needed = MOST
    is_alike = pair.kept >= NEARLY_ALL and pair.inherited >= needed
    return (is_alike or _is_quoted_in_another_file(pair)) and not changed_meaning(edit)


def _is_quoted_in_another_file(pair: InstructionPair) -> bool:
    """Return whether a sentence of another file has all the old terms in order, and no new negation or condition."""
    old, new = pair.old, pair.new
    if new is None or new.section.file == old.section.file or word_count(old.phrase.terms) < 3:
        return False
    roles = (Role.NOT, Role.MAY, Role.IF, Role.UNLESS)
    return new.phrase.has_run(old.phrase) and old.phrase.with_role(*roles) == new.phrase.with_role(*roles)


def _displaced_step(pair: InstructionPair, context: RuleContext) -> Loss | None:
    """Find a step or a pause that now stands only in another section, where the agent meets it too late.

    For example, "Wait for approval" stood under both Deploy and Rollback, and now stands only under Rollback.
    """
    old, new = pair.old, pair.new
    if new is None or pair.is_new_text or old.is_title or old.section not in context.remaining_sections:
        return None
    is_pause = not _PAUSES.isdisjoint(old.phrase.imperative_verbs)
    in_another_section = new.section.file == old.section.file and new.section.heading != old.section.heading
    if in_another_section and (old.procedure or is_pause):
        detail = f"gone from here, though still under {new.section.heading}"
        return Loss(RiskKind.DROPPED_RULE, detail, boost=-2, is_gone=True)
    return None


def _dropped_instruction(edit: InstructionEdit) -> Loss | None:
    """Report an instruction that has no real counterpart, unless the instruction said nothing by itself."""
    old = edit.pair.old
    if not edit.old.terms or _only_introduces(edit) or _is_absorbed(edit):
        return None
    if not edit.is_rule or (old.is_label and not old.is_binding):
        return Loss(RiskKind.DROPPED_TEXT, _GONE, is_gone=True)
    boost = 0
    if old.is_binding:
        boost += 1
    if edit.old.terms & CHECKPOINTS:
        boost += 1
    if edit.pair.is_new_text and edit.pair.kept >= A_QUARTER:
        boost -= 2  # Some of the terms recur, so the rule may only have been reworded.
    return Loss(RiskKind.DROPPED_RULE, _GONE, boost=boost, is_gone=True)


def _only_introduces(edit: InstructionEdit) -> bool:
    """Return whether the old line only leads into a list or an example, which is checked by itself."""
    says_little = word_count(edit.old.terms) <= 3 or not edit.is_rule
    return edit.pair.old.is_lead_in and says_little and not edit.old.with_role(*CONDITION_ROLES)


def _is_absorbed(edit: InstructionEdit) -> bool:
    """Return whether an explanation was worked into nearby new text, as when a paragraph is compressed."""
    pair, alignment = edit.pair, edit.context.alignment
    if edit.is_rule or not (pair.new and pair.is_new_text) or word_count(edit.old.terms) < 3:
        return False
    return alignment.share(edit.old.terms, alignment.new_terms_around(pair.new)) >= MOST


def _code_loss(pair: InstructionPair, context: RuleContext) -> Loss | None:
    """Return what the draft lost of one line in a code block."""
    if pair.is_commented_out:
        return Loss(RiskKind.DROPPED_RULE, "the code is now a comment")
    old, new = pair.old, pair.new
    is_edited = (
        new is not None
        and pair.is_new_text
        and (pair.kept >= HALF or (pair.in_place and new.form is Form.CODE))
    )
    if not is_edited and sentence_key(old.text) in context.unaligned_sentences:
        return None
    # An untouched copy of the line elsewhere must not hide an edit to this copy.
    is_edited_copy = pair.has_duplicate and is_edited and pair.in_place
    if context.alignment.has_literal(old.text) and not is_edited_copy:
        return _displaced_step(pair, context)
    if new is None or not is_edited:
        return Loss(RiskKind.DROPPED_RULE, "the draft no longer has this code", boost=-2, is_gone=True)
    return changed_code(pair, new, context)
