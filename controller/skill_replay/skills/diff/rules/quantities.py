"""Rules for a number that changed, lost its unit or bound, or disappeared."""

import re
from collections import Counter
from itertools import product

from skill_replay.skills.diff.risks import RiskKind
from skill_replay.skills.diff.rules.edit import (
    HALF,
    MOST,
    InstructionEdit,
    Loss,
)
from skill_replay.skills.diff.text.instructions import Form
from skill_replay.skills.diff.text.lexicon import Role
from skill_replay.skills.diff.text.phrase import Phrase
from skill_replay.skills.diff.text.wording import UNITS, stems, word_count

_BOUNDS = stems("minimum maximum")
_COMPARISONS = _BOUNDS | stems("above below")
_MEASURES = UNITS | stems("time attempt try retry round token character word line")
_MINUS_SIGNS = ("-", "−")
_NOT_UNITS = "a|an|as|at|be|by|do|if|in|is|it|no|of|on|or|so|to|up|we"
# A number with the symbols that belong to it: "-5", "USD 50", "A$50", "30ms", "20 °C", "5 mg", "10%".
_QUANTITY = re.compile(
    r"(?P<prefix>(?<!\S)[-−]|\b[A-Z]{3} |\b[A-Z]{1,2}\$)?"
    r"(?<![\w.])(?P<number>\d++(?:[,.]\d++)*+)"
    rf"(?P<suffix>[A-Za-z]{{1,3}}\b| ?°[CF]| ?%| [A-Z]{{3}}\b| (?!(?:{_NOT_UNITS})\b)[A-Za-zµ]{{1,2}}\b)?"
)


def changed_number(edit: InstructionEdit) -> Loss | None:
    """Find a number that has another value, unit or bound, or two numbers that changed places.

    Old: Keep the build logs for 30 days.
    New: Keep the build logs for 7 days.
    """
    # "Step 2" may rightly become "step 3" when the steps were renumbered.
    include_steps = edit.is_close and not edit.context.renumbered
    old = Counter(edit.old.numbers(include_steps=include_steps))
    new = Counter(edit.new.numbers(include_steps=include_steps))
    lost, gained = list(old - new), list(new - old)
    if lost and gained and (edit.is_close or edit.pair.kept >= MOST or _counts_the_same_thing(edit)):
        return Loss(RiskKind.CHANGED_NUMBER, f"{lost[0]} became {gained[0]}")
    if not edit.is_close or not old:
        return None
    if loss := _changed_measure(edit):
        return loss
    is_reordered = old == new and list(old) != list(new)
    if is_reordered and _blank_numbers(edit.old) == _blank_numbers(edit.new):
        return Loss(RiskKind.CHANGED_NUMBER, "the numbers changed places")
    return None


def higher_counts(edit: InstructionEdit) -> list[tuple[float, float]]:
    """Return each old and new count, if a sentence only counts more of some things, as when a list has grown.

    Old: Ask the user these two questions.
    New: Ask the user these three questions.

    A number with a unit or a bound is a setting, and so is a number of times.
    """
    old, new = (phrase.scopes(Role.NUMBER) for phrase in (edit.old, edit.new))
    if edit.pair.old.form is not Form.SENTENCE or len(old) != len(new) or edit.old.terms & _COMPARISONS:
        return []
    changed = [
        (before, after) for before, after in zip(old, new, strict=True) if before.terms[0] != after.terms[0]
    ]
    if not all(_counts_more(before.terms, after.terms) for before, after in changed):
        return []
    return [(float(before.terms[0]), float(after.terms[0])) for before, after in changed]


def is_setting(phrase: Phrase) -> bool:
    """Return whether the phrase has a unit or a bound, so that its number is more than a count or a version."""
    return not phrase.terms.isdisjoint(_MEASURES | _COMPARISONS)


def _counts_more(old: tuple[str, ...], new: tuple[str, ...]) -> bool:
    """Compare two numbers, each with the terms that follow it."""
    counts_things = all(term.isalpha() and term not in _MEASURES for term in (*old[1:2], *new[1:2]))
    is_higher = old[0].isdecimal() and new[0].isdecimal() and float(old[0]) < float(new[0])
    return len(old) > 1 and counts_things and is_higher


def _counts_the_same_thing(edit: InstructionEdit) -> bool:
    """Return whether both sides have a number before the same term, as in "3 retries" and "5 retries"."""
    return not _counted_terms(edit.old).isdisjoint(_counted_terms(edit.new))


def _counted_terms(phrase: Phrase) -> set[str]:
    # The first term in a number's scope is the number itself.
    return {scope.terms[1] for scope in phrase.scopes(Role.NUMBER) if len(scope.terms) > 1}


def _changed_measure(edit: InstructionEdit) -> Loss | None:
    """Find "days" that became "hours", or "at least" that became "at most"."""
    # With a new or lost negation, another comparison may mean the same: "at most" and "not more than".
    vocabularies = (UNITS,) if edit.lost_or_gained(Role.NOT) else (UNITS, _COMPARISONS)
    for vocabulary in vocabularies:
        old = [written for sense, written in edit.lost_words.items() if sense in vocabulary]
        new = [written for sense, written in edit.gained_words.items() if sense in vocabulary]
        if old and new:
            return Loss(RiskKind.CHANGED_NUMBER, f'"{old[0]}" became "{new[0]}"')
    return None


def _blank_numbers(phrase: Phrase) -> list[str]:
    """Return the terms of `phrase` in order, with "" in the place of each number."""
    return [word.sense if word.role is Role.TERM else "" for word in phrase.with_role(Role.TERM, Role.NUMBER)]


def dropped_number(edit: InstructionEdit) -> Loss | None:
    """Find a number that is gone while the statement around the number remains.

    Old: Keep the build logs for 30 days.
    New: Keep the build logs for a limited time.
    """
    pair = edit.pair
    is_edited = edit.is_close and (pair.kept >= HALF or edit.old.is_rule)
    for clause in edit.old.clauses:
        dropped = pair.missing.intersection(clause.numbers(include_steps=False))
        if not dropped:
            continue
        clause_matters = clause.terms & _BOUNDS or 3 * len(clause.terms & edit.new.terms) >= len(clause.terms)
        for number, terms in clause.scopes(Role.NUMBER):
            # "One" is as often an article or a pronoun as a count.
            if number.sense not in dropped or number.written in ("one", "一"):
                continue
            # However many words take the place of "30 days", the sentence may have lost little else.
            lost_little_else = pair.in_place and word_count(pair.missing - dropped - set(terms[:2])) <= 1
            if lost_little_else or (is_edited and clause_matters):
                return Loss(RiskKind.CHANGED_NUMBER, f"{number.written} is gone", boost=-2)
    return None


def changed_unit_symbol(edit: InstructionEdit) -> Loss | None:
    """Find a number that kept its digits, but has another sign, currency or abbreviated unit.

    Old: Refund any order of up to USD 50 without asking.
    New: Refund any order of up to EUR 50 without asking.
    """
    if not edit.is_close:
        return None
    old_quantities, new_quantities = _quantities(edit.pair.old.text), _quantities(edit.new_text)
    lost = [quantity for key, quantity in old_quantities.items() if key not in new_quantities]
    gained = [quantity for key, quantity in new_quantities.items() if key not in old_quantities]
    for old, new in product(lost, gained):
        if old["number"] == new["number"] and _symbols_differ(edit, old, new):
            return Loss(RiskKind.CHANGED_NUMBER, f"{old[0]} became {new[0]}")
    return None


def _quantities(text: str) -> dict[str, re.Match[str]]:
    return {quantity[0].lower(): quantity for quantity in _QUANTITY.finditer(text)}


def _symbols_differ(edit: InstructionEdit, old: re.Match[str], new: re.Match[str]) -> bool:
    if (old["prefix"] in _MINUS_SIGNS) != (new["prefix"] in _MINUS_SIGNS):
        return True
    old_symbols, new_symbols = _symbols(old), _symbols(new)
    if old_symbols and new_symbols:
        return old_symbols != new_symbols
    # "10%" became "10", or the reverse, and no new word spells out the percent sign.
    return "%" in (old_symbols, new_symbols) and not edit.added_terms


def _symbols(quantity: re.Match[str]) -> str:
    return f"{quantity['prefix'] or ''}{quantity['suffix'] or ''}".strip().lower()
