"""Decides what became of one old instruction: kept, altered, cut short or gone."""

import re

from skill_replay.skills.preservation.alignment import Pair
from skill_replay.skills.preservation.alterations import alteration
from skill_replay.skills.preservation.instructions import Form
from skill_replay.skills.preservation.lexicon import Role
from skill_replay.skills.preservation.reading import HALF, NEARLY_ALL, Change, Context, Reading
from skill_replay.skills.preservation.result import Kind
from skill_replay.skills.preservation.wording import CHECKPOINTS, Phrase, senses, size, spell

# Where new text stands in an instruction's very place, less of its weight has to recur.
_IN_PLACE = 0.35
_IN_PLACE_IF_NO_RULE = 0.25
_CONDITIONS = (Role.IF, Role.UNLESS, Role.ORDER)
_PAUSES = senses("ask wait stop approve")
_GONE = "the draft no longer says this"


def find_change(pair: Pair, context: Context) -> Change | None:
    if pair.is_exact:
        return None
    old = pair.old
    if old.form is Form.CODE:
        return _code_change(pair, context)
    if (
        pair.new
        and pair.is_fresh
        and old.forbidden == pair.new.forbidden
        and context.bare(old.text) == context.bare(pair.new.text)
    ):
        return None
    reading = Reading(pair, context)
    if old.forbids or (pair.new and pair.new.forbids and not old.phrase.terms):
        return None  # The items under it answer for it.
    is_title = old.form in (Form.HEADING, Form.ASIDE) and not (old.is_binding and old.phrase.marked(Role.NOT))
    if pair.has_twin or is_title:
        edit = alteration(reading) if reading.is_close and pair.in_place else None
        return edit or (
            _lost(reading)
            if pair.in_place and reading.is_close and not is_title
            else _displaced(pair, context)
        )
    if not pair.is_fresh:
        # Another instruction, which was there all along, may say the same.
        enough = NEARLY_ALL if size(old.phrase.terms) < 3 else _IN_PLACE
        restated = pair.kept >= NEARLY_ALL and pair.inherited >= enough and not alteration(reading)
        return _displaced(pair, context) if restated else _gone(reading)
    least = HALF if not pair.in_place else _IN_PLACE if _is_rule(reading) else _IN_PLACE_IF_NO_RULE
    if pair.kept < least and not reading.is_trimmed:
        return (pair.in_place and _contradiction(reading, old.phrase)) or _gone(reading)
    return alteration(reading) or _lost(reading)


def _displaced(pair: Pair, context: Context) -> Change | None:
    """A repetition may go, but not a step or a checkpoint: the same words in another section are not in time."""
    old, new = pair.old, pair.new
    if (
        new is None
        or pair.is_fresh
        or old.form in (Form.HEADING, Form.ASIDE)
        or old.section not in context.standing
    ):
        return None
    holds_back = any(each.is_order and each.ordered_terms[0] in _PAUSES for each in old.phrase.clauses)
    if (
        (old.sequence or holds_back)
        and new.section.file == old.section.file
        and new.section.heading != old.section.heading
    ):
        return Change(
            Kind.DROPPED_RULE, f"gone from here, though still under {new.section.heading}", -2, is_gone=True
        )
    return None


def _is_rule(reading: Reading) -> bool:
    old = reading.pair.old
    return old.is_binding or old.phrase.is_rule or old.sequence is not None or old.form is Form.ROW


def _gone(reading: Reading) -> Change | None:
    old, terms = reading.pair.old, reading.old.terms
    if not terms or (old.is_lead_in and size(terms) <= 3 and not reading.old.marked(*_CONDITIONS)):
        return None
    if not _is_rule(reading):
        return Change(Kind.DROPPED_TEXT, _GONE, is_gone=True)
    # The more of it recurs, the likelier it is that it was only reworded.
    boost = (
        old.is_binding + bool(terms & CHECKPOINTS) - 2 * (reading.pair.is_fresh and reading.pair.kept >= 0.25)
    )
    return Change(Kind.DROPPED_RULE, _GONE, boost, is_gone=True)


def _lost(reading: Reading) -> Change | None:
    return next(filter(None, (_lost_clause(reading, each) for each in reading.pair.old.phrase.clauses)), None)


def _lost_clause(reading: Reading, clause: Phrase) -> Change | None:
    """What it means that the rest of a sentence survives without `clause`, if it does."""
    alignment = reading.context.alignment
    missing = clause.terms & reading.pair.missing
    share = alignment.share(clause.terms, missing)
    if share < (_IN_PLACE if reading.is_trimmed else HALF):
        return None
    if contradiction := _contradiction(reading, clause):
        return contradiction
    if size(clause.terms) >= 2 and any(
        each not in reading.pair.parts for each in alignment.fresh_with(clause.terms)
    ):
        return None

    quoted = f'"{spell(clause.words)}"'
    is_condition = any(word.sense != "then" for word in clause.marked(*_CONDITIONS))
    removed = reading.is_trimmed or (share >= 0.75 and size(missing) >= 2)
    if removed and is_condition and reading.lost(*_CONDITIONS) and reading.inherited >= NEARLY_ALL:
        return reading.change(Kind.WEAKENED_RULE, f"lost the condition {quoted}")
    lost_verb = clause.is_order and clause.ordered_terms[0] in missing
    if lost_verb and clause.ordered_terms[0] in CHECKPOINTS and (removed or size(missing) >= 2):
        return Change(Kind.DROPPED_RULE, f"lost {quoted}", 2)
    if removed and clause.is_binding and reading.lost(Role.MUST, Role.ONLY, Role.NOT):
        return Change(Kind.DROPPED_RULE, f"lost {quoted}", 1)
    if removed and lost_verb and reading.is_close:
        return Change(Kind.DROPPED_RULE, f"lost {quoted}", -1)
    binds = reading.pair.old.is_binding and reading.old.marked(Role.MUST, Role.NOT)
    if reading.is_trimmed and share >= 0.75 and (binds or clause.marked(Role.NOT)):
        return Change(Kind.WEAKENED_RULE, f"lost {quoted}", -2)
    return None


def _contradiction(reading: Reading, clause: Phrase) -> Change | None:
    """New text, anywhere, that forbids what `clause` asked for."""
    if not clause.is_order or reading.old.marked(Role.NOT) or size(clause.terms) < 2:
        return None
    for other in reading.context.alignment.fresh_with(clause.terms):
        for _, scope in other.phrase.scopes(Role.NOT):
            if scope[:1] == clause.ordered_terms[:1] and len(clause.terms.intersection(scope)) >= 2:
                return Change(Kind.REVERSED_RULE, f'the draft says "{other.text}"')
    return None


def _code_change(pair: Pair, context: Context) -> Change | None:
    old, new = pair.old, pair.new
    edited = new and pair.is_fresh and (pair.kept >= HALF or (pair.in_place and new.form is Form.CODE))
    if context.alignment.has_literal(old.text) and not (pair.has_twin and edited and pair.in_place):
        return _displaced(pair, context) if pair.has_twin else None
    if new is None or not edited:
        return Change(Kind.DROPPED_RULE, "the draft no longer has this code", -2, is_gone=True)
    if context.bare(old.text) == context.bare(new.text):
        return None
    # A block may have become prose that quotes it, piece by piece.
    pieces = {*old.text.split(), *re.split(r" (?:/|&&|\|\|?) |; ", old.text)}
    if new.form is not Form.CODE and not pair.missing and pieces.issuperset(new.literals):
        return None
    if re.sub(r"\d+", "", old.text) == re.sub(r"\d+", "", new.text):
        return Change(Kind.CHANGED_NUMBER, "a number in code differs")
    return Change(Kind.CHANGED_COMMAND, "the code differs")
