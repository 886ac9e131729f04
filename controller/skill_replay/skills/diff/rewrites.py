"""Tell a loss from a rewrite.

The rules compare one old instruction with one new instruction, which is reliable when the edit is small. Where an
author rewrote a passage or reworked a program, most differences in the words are no loss, and the rules cannot tell
which are. Such findings become notes. A lost demand, prohibition or safeguard stays a risk however it was rewritten.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence, Set
from itertools import groupby

from skill_replay.core.text import counted
from skill_replay.skills.diff.alignment import InstructionPair
from skill_replay.skills.diff.clear_losses import is_broad
from skill_replay.skills.diff.pair_losses import LossMap
from skill_replay.skills.diff.risks import Note, NoteKind, RiskKind
from skill_replay.skills.diff.rules.edit import A_THIRD, HALF, InstructionEdit, Loss, RuleContext
from skill_replay.skills.diff.text.instructions import Form, Instruction
from skill_replay.skills.diff.text.quoting import shortened
from skill_replay.skills.diff.text.wording import CHECKPOINTS, word_count
from skill_replay.skills.diff.updates import is_only_updated

_SHELL_PROGRAM = re.compile(r"(?:if|for|while|case) |\w+=(?:\"?\$)?\(")
_MAX_NEW_WORDS = 4  # A sentence that gained more words than this was rewritten, and not just edited.
_MANY_EDITS = 4  # A section in which this many sentences were replaced was rewritten as a whole.
_ABOUT_FORCE = (RiskKind.REVERSED_RULE, RiskKind.WEAKENED_RULE)


def find_rewrites(losses: LossMap, context: RuleContext, unclear: Set[Instruction]) -> set[Instruction]:
    """Return the old instructions whose loss is only a sign of a rewrite. That includes the `unclear` ones."""
    pairs = context.alignment.pairs
    edits = Counter(pair.old.section for pair in pairs if pair.in_place and pair.missing)
    blocks: dict[object, list[InstructionPair]] = defaultdict(list)
    rewritten = set()
    for pair in pairs:
        loss = losses.get(pair.old)
        if loss and not context.is_strict and is_only_updated(InstructionEdit(pair, context), loss):
            rewritten.add(pair.old)
        if pair.old.form is Form.CODE:
            blocks[pair.old.section, pair.old.block].append(pair)
        elif loss and pair.is_new_text and not loss.is_from_frame:
            in_rewritten_section = edits[pair.old.section] >= _MANY_EDITS
            if _is_rewritten(InstructionEdit(pair, context), loss, in_rewritten_section=in_rewritten_section):
                rewritten.add(pair.old)
    for block in blocks.values():
        rewritten.update(_reworked_code(block, losses, context))
    rewritten |= unclear
    rewritten -= {pair.old for pair in pairs if pair.is_commented_out}
    # A name that was replaced in several places is one risk, which counts all of its places.
    renames = {loss.rename for old, loss in losses.items() if loss.rename and old not in rewritten}
    return {old for old in rewritten if losses[old].rename not in renames}


def _is_rewritten(edit: InstructionEdit, loss: Loss, *, in_rewritten_section: bool) -> bool:
    """Return whether a sentence, row or title was put in other words, with no clear sign of a loss."""
    pair = edit.pair
    is_safeguard = pair.old.is_binding or bool(edit.old.terms & CHECKPOINTS)
    new_words = word_count(edit.added_terms)
    if loss.kind is RiskKind.CHANGED_NUMBER:
        return loss.boost < 0 and (in_rewritten_section or pair.old.is_title) and not is_safeguard
    if loss.kind is RiskKind.CHANGED_COMMAND and loss.boost < 0 and new_words > 0:
        return True  # A description took the place of a name, and the rule itself remains.
    if is_safeguard or _extends_a_command(pair):
        return False
    if loss.is_gone:
        return pair.kept >= A_THIRD or (pair.in_place and loss.kind is RiskKind.DROPPED_TEXT)
    if loss.kind in _ABOUT_FORCE and edit.is_close:
        return False
    if in_rewritten_section:
        return new_words > 1 or not edit.is_rule
    return new_words > _MAX_NEW_WORDS


def _extends_a_command(pair: InstructionPair) -> bool:
    """Return whether the new words stand at the end of a quoted command, where they are no rewording."""
    beginnings = tuple(f"{literal} " for literal in pair.old.literals if " " in literal)
    new_literals = (literal for part in pair.parts for literal in part.literals)
    return not pair.missing and any(literal.startswith(beginnings) for literal in new_literals)


def _reworked_code(
    pairs: Sequence[InstructionPair], losses: LossMap, context: RuleContext
) -> list[Instruction]:
    """Return the lines of one block of code that were reworked. Like a script, a program is for `eval` to test."""
    changed = [pair for pair in pairs if pair.old in losses and not losses[pair.old].is_from_frame]
    replaced = [pair for pair in changed if pair.is_new_text and (pair.in_place or pair.kept >= A_THIRD)]
    if not replaced:
        return []  # The lines were deleted, and nothing took their place.
    if not any(pair.old.is_program or _SHELL_PROGRAM.match(pair.old.text) for pair in pairs):
        # A changed command is a risk, unless the prose of its own section now describes the command.
        return [pair.old for pair in replaced if _is_described(pair)]
    # A flag such as --show-toplevel has two words. In a broad revision, two new words are more often a rework.
    most_words = 1 if is_broad(context) else 2
    new_words = word_count(InstructionEdit(changed[0], context).added_terms)
    is_one_small_edit = len(changed) == 1 and new_words <= most_words
    return [] if is_one_small_edit else [pair.old for pair in changed]


def _is_described(pair: InstructionPair) -> bool:
    if pair.new is None or pair.new.form is Form.CODE or pair.kept < HALF:
        return False
    return pair.in_place or pair.new.section.heading == pair.old.section.heading


def rewrite_notes(pairs: Sequence[InstructionPair], rewritten: Set[Instruction]) -> Iterator[Note]:
    """Yield one note for each section of the base that has `rewritten` instructions."""
    for _, run in groupby((pair for pair in pairs if pair.old in rewritten), lambda pair: pair.old.section):
        group = list(run)
        first = group[0]
        place = next((pair.new for pair in group if pair.new and pair.is_new_text), first.old)
        count = counted(len(group), "instruction")
        detail = f"Check that nothing is lost from {count}, starting with: {shortened(first.old.text, 160)}"
        yield Note(NoteKind.REWRITE, place.section.file, place.line, detail)
