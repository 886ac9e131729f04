"""In a broad revision, tell the losses that are clear from those that only look like losses.

Where an author changed one line, any difference in it was meant, so every finding of the rules is a risk. Where an
author wrote much new text, an instruction that seems lost is as often said again in other words, in another place. A
finding is then a risk only on clear evidence, and is otherwise a note:

- An instruction that is gone gave an order, and no passage of the draft has its words.
- An instruction had a flag or an identifier that the draft no longer has anywhere.
- An instruction that was altered still stands in its place, and the edit is small enough to be read word by word.

The more new text there is in an instruction's place, the more evidence is needed. The same test applies to a
passage that was recast in a revision that is otherwise narrow. The thresholds were tuned on real commits, with
tests/benchmarks/preservation_commits.py.
"""

from collections.abc import Collection, Iterator, Sequence
from statistics import fmean

from skill_replay.skills.diff.alignment import InstructionPair
from skill_replay.skills.diff.asides import dropped_asides, is_index_entry, is_sample
from skill_replay.skills.diff.clear_values import has_clearly_other_value, names_in, vanished_names
from skill_replay.skills.diff.introductions import reworded_introductions
from skill_replay.skills.diff.pair_losses import LossMap
from skill_replay.skills.diff.risks import RiskKind
from skill_replay.skills.diff.rules.edit import HALF, MOST, InstructionEdit, Loss, RuleContext
from skill_replay.skills.diff.stretches import Stretch, find_stretches
from skill_replay.skills.diff.text.instructions import Form, Instruction
from skill_replay.skills.diff.text.lexicon import Role
from skill_replay.skills.diff.text.phrase import all_terms
from skill_replay.skills.diff.text.wording import CHECKPOINTS, word_count

BROAD = 5
"""A revision is broad if this many new instructions may be rewordings. New text on other matters does not count."""
_VERY_BROAD = 75  # With this many, a rule that left its place has usually been restated somewhere.
_SHORT_STRETCH = 5  # In instructions.

# A passage that has this share of an instruction's terms may be the instruction in other words.
_SAID_AGAIN = 0.45
_ECHOED = 0.25  # Where a long stretch was written afresh, even this share may be.

# These are numbers of words.
_SMALL_EDIT = 2
_SHORT_SENTENCE = 8
_EXCEPTION = 8  # "…, unless the user is in a hurry"
_VANISHED = 2
_SEVERAL_VANISHED = 4
_MANY_VANISHED = 5

_ABOUT_VALUES = (RiskKind.CHANGED_COMMAND, RiskKind.CHANGED_NUMBER, RiskKind.CHANGED_RULE)
_ABOUT_FORCE = (RiskKind.REVERSED_RULE, RiskKind.WEAKENED_RULE)


def is_broad(context: RuleContext) -> bool:
    return not context.is_strict and context.alignment.rewording_count >= BROAD


def find_unclear(losses: LossMap, context: RuleContext) -> set[Instruction]:
    """Return the old instructions whose loss rests on no clear evidence."""
    if context.is_strict or not losses:
        return set()
    stretches = find_stretches(context.alignment)
    # A sentence that only stands under another heading is in no stretch.
    with_losses = [
        (pair, stretches.get(pair.old, Stretch(0, 0)))
        for pair in context.alignment.pairs
        if pair.old in losses
    ]
    in_new_writing = [
        (pair, stretch) for pair, stretch in with_losses if is_broad(context) or stretch.is_recast
    ]
    return {
        *_lacking_evidence(in_new_writing, losses, context),
        *dropped_asides(losses, context),
        *reworded_introductions(context.alignment, losses, stretches),
    }


def _lacking_evidence(
    pairs: Sequence[tuple[InstructionPair, Stretch]], losses: LossMap, context: RuleContext
) -> Iterator[Instruction]:
    """Yield each instruction whose loss is not clear. A name that went counts only where it first occurs."""
    known_names = names_in(context.alignment.new) | context.names.gone
    replaced_names: set[str] = set()
    for pair, stretch in pairs:
        loss, edit = losses[pair.old], InstructionEdit(pair, context)
        if loss.is_gone and is_sample(pair.old, is_safeguard=_is_safeguard(edit)):
            yield pair.old
        elif vanished := vanished_names(pair, known_names):
            known_names |= vanished
        else:
            # A plain rename is left to `merge_renames`, which counts its places.
            is_value = loss.kind in _ABOUT_VALUES and not loss.rename and bool(pair.missing)
            is_repeated = is_value and pair.missing <= replaced_names
            if is_repeated or loss.is_from_frame or not _is_clear(edit, loss, stretch):
                yield pair.old
            if is_value and pair.in_place and word_count(pair.missing) <= _SMALL_EDIT:
                replaced_names |= pair.missing


def is_clearly_dropped(
    pairs: Sequence[InstructionPair], losses: LossMap, unclear: Collection[Instruction], context: RuleContext
) -> bool:
    """Return whether a section that is gone took anything with it. `pairs` are those of its instructions."""
    lost = [pair for pair in pairs if pair.old in losses]
    clear = [pair for pair in lost if pair.old not in unclear]
    if not (lost and is_broad(context)):
        return bool(clear) or not lost
    if fmean(context.alignment.best_passage_share(pair.old.phrase.terms) for pair in lost) >= HALF:
        return False  # The section was worked into others.
    if any(_is_safeguard(InstructionEdit(pair, context)) for pair in clear):
        return True
    vanished = all_terms(pair.old.phrase for pair in lost) - context.alignment.draft_terms
    return bool(clear) and word_count(vanished) >= _MANY_VANISHED and 3 * len(lost) >= len(pairs)


def _is_clear(edit: InstructionEdit, loss: Loss, stretch: Stretch) -> bool:
    old = edit.pair.old
    if (old.is_title and not old.is_binding) or is_index_entry(old):
        return False
    return _is_clearly_gone(edit, stretch) if loss.is_gone else _is_clearly_altered(edit, loss, stretch)


def _is_safeguard(edit: InstructionEdit) -> bool:
    """Return whether a sentence demands or forbids something, or makes the agent ask, wait or check."""
    old = edit.pair.old
    if old.form is Form.CODE:
        # Authors put their main rule in a block, in capitals, so that it stands out.
        return old.text.isupper() and bool(edit.old.with_role(Role.NOT, Role.MUST))
    return old.is_binding or (edit.is_rule and not CHECKPOINTS.isdisjoint(edit.old.terms))


def _is_clearly_gone(edit: InstructionEdit, stretch: Stretch) -> bool:
    old, alignment = edit.pair.old, edit.context.alignment
    said_again = alignment.best_passage_share(old.phrase.terms)
    is_safeguard = _is_safeguard(edit) and not old.is_lead_in
    if is_safeguard and _was_struck_out(stretch):
        return said_again < MOST
    if old.is_program or not (is_safeguard or edit.is_rule) or said_again >= _SAID_AGAIN:
        return False
    needed = _words_that_must_vanish(edit, stretch, said_again, is_safeguard=is_safeguard)
    return word_count(old.phrase.terms - alignment.draft_terms) >= needed


def _words_that_must_vanish(
    edit: InstructionEdit, stretch: Stretch, said_again: float, *, is_safeguard: bool
) -> int:
    """Return how many of an order's words must be nowhere in the draft, before we believe that it was not restated."""
    old = edit.pair.old
    is_written_afresh = stretch.removed > _SHORT_STRETCH and stretch.added > 0 and said_again >= _ECHOED
    # Code is not paraphrased as words are, so a piece of code that is gone says more.
    lost_code = _has_lost_code(edit)
    if old.form is Form.ROW or (lost_code and not is_written_afresh):
        return 0 if lost_code and is_safeguard else _VANISHED
    if old.is_binding and said_again < _ECHOED:
        return 1
    if is_written_afresh or edit.context.alignment.rewording_count >= _VERY_BROAD:
        return _MANY_VANISHED
    return _VANISHED if _was_struck_out(stretch) else _SEVERAL_VANISHED


def _was_struck_out(stretch: Stretch) -> bool:
    """Return whether a few instructions were removed, and nothing was written in their place."""
    return stretch.added == 0 and stretch.removed <= _SHORT_STRETCH


def _has_lost_code(edit: InstructionEdit) -> bool:
    """Return whether a sentence or a row quoted code that the draft has nowhere."""
    old = edit.pair.old
    return old.form is not Form.CODE and not all(map(edit.context.alignment.has_literal, old.literals))


def _is_clearly_altered(edit: InstructionEdit, loss: Loss, stretch: Stretch) -> bool:
    pair = edit.pair
    is_recognisable = edit.is_close and (pair.in_place or (edit.is_nearly_same and pair.old.is_binding))
    if not is_recognisable:
        return False
    if loss.kind in _ABOUT_FORCE and _is_safeguard(edit) and _changes_only_force(edit):
        return True
    if stretch.removed > _SHORT_STRETCH and stretch.is_recast:
        return False
    if loss.kind in (RiskKind.CHANGED_COMMAND, RiskKind.CHANGED_NUMBER):
        return has_clearly_other_value(edit, loss)
    if not _is_safeguard(edit):
        return False
    new_words = word_count(edit.added_terms)
    if new_words <= _SMALL_EDIT and _lost_a_checkpoint(edit):
        return True  # A step of asking, waiting or checking is gone, and hardly anything took its place.
    # A word or a clause means little in a long sentence, or where the sentences around it were reworded too.
    if stretch.removed > 1 or word_count(edit.old.terms) > _SHORT_SENTENCE:
        return False
    if loss.kind in _ABOUT_FORCE:
        most_new_words = _SMALL_EDIT if edit.lost(Role.MUST) else 0
        return new_words <= most_new_words and not pair.old.is_lead_in
    return pair.old.is_binding and new_words == word_count(pair.missing) == 1 and not loss.rename


def _lost_a_checkpoint(edit: InstructionEdit) -> bool:
    """Return whether a sentence no longer has the agent ask, wait or check, and no new text beside it does."""
    lost, new = CHECKPOINTS & edit.pair.missing, edit.pair.new
    if new is None or not lost.isdisjoint(edit.context.alignment.new_terms_around(new)):
        return False
    # In a long sentence, "check" or "permission" is as often a noun that names the topic.
    is_short = word_count(edit.old.terms) <= _SHORT_SENTENCE
    return bool(lost if is_short else lost.intersection(edit.old.imperative_verbs))


def _changes_only_force(edit: InstructionEdit) -> bool:
    """Return whether a sentence kept every term, and differs in a word such as "must", "not" or "unless"."""
    if edit.pair.missing or word_count(edit.old.terms) < _SMALL_EDIT or edit.pair.old.is_title:
        return False
    if edit.gained(Role.UNLESS):
        return word_count(edit.added_terms) <= _EXCEPTION
    return not edit.added_terms and bool(edit.lost(Role.MUST) or edit.lost_or_gained(Role.NOT))
