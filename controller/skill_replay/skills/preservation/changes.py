"""Reads an old instruction beside its counterpart, and says what was lost, if anything."""

import posixpath
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from skill_replay.skills.preservation import lexicon
from skill_replay.skills.preservation.alignment import Alignment, Pair
from skill_replay.skills.preservation.instructions import Form
from skill_replay.skills.preservation.lexicon import Role
from skill_replay.skills.preservation.result import Kind
from skill_replay.skills.preservation.wording import CHECKPOINTS, Phrase, Word, read, senses, size, spell

# Shares of an instruction's weight.
_SURVIVES = 0.5
_SURVIVES_IN_PLACE = 0.35
_RESTATED = 0.85
_CLOSE = 0.6

_OPPOSITES = [tuple(word.sense for word in read(pair).words) for pair in lexicon.OPPOSITES]
_UNITS = senses(lexicon.UNITS)
_CONDITIONS = (Role.IF, Role.UNLESS, Role.ORDER)
_BREAK = Word(".", Role.BREAK, ".")
_NEVER = Word("never", Role.NOT, "never")


@dataclass(frozen=True)
class Change:
    kind: Kind
    detail: str
    boost: int = 0
    is_gone: bool = False
    """The whole instruction, and not a part of it."""


@dataclass(frozen=True)
class Context:
    alignment: Alignment
    renumbered: bool
    """Steps have new numbers, so references to them have too."""
    file_names: frozenset[str]
    """Of the draft's files. A path to one changes when either end moves."""


def find_change(pair: Pair, context: Context) -> Change | None:
    if pair.is_exact:
        return None
    if pair.old.form is Form.CODE:
        return _code_change(pair, context)
    reading = _Reading(pair, context)
    if pair.has_twin or pair.old.form in (Form.HEADING, Form.ASIDE):
        return reading.altered() if reading.is_close else None
    if not pair.is_fresh:
        restated = pair.kept >= _RESTATED and size(pair.old.phrase.terms) >= 2 and not reading.altered()
        return None if restated else reading.gone()
    if not reading.survives:
        return (pair.in_place and reading.contradicted(pair.old.phrase)) or reading.gone()
    return reading.altered() or reading.lost_clause()


def _code_change(pair: Pair, context: Context) -> Change | None:
    old, new = pair.old, pair.new
    edited = new and pair.is_fresh and (pair.kept >= _SURVIVES or (pair.in_place and new.form is Form.CODE))
    if pair.has_twin and not (edited and pair.in_place):
        return None
    if not pair.has_twin and context.alignment.has_literal(old.text):
        return None
    if new is None or not edited:
        return Change(Kind.DROPPED_RULE, "this code is gone", boost=-2, is_gone=True)
    if _bare(old.text, context) == _bare(new.text, context):
        return None
    if new.form is not Form.CODE and not pair.missing and not set(new.literals) - set(_pieces(old.text)):
        return None
    if re.sub(r"\d+", "", old.text) == re.sub(r"\d+", "", new.text):
        return Change(Kind.CHANGED_NUMBER, "a number in code changed")
    return Change(Kind.CHANGED_COMMAND, "the code changed")


def _pieces(code: str) -> list[str]:
    return [code, *code.split(), *re.split(r" (?:/|&&|\|\|?) |; ", code)]


def _bare(code: str, context: Context) -> list[str]:
    """Code without its prompt, its spacing, its style of quotes and the folders of the skill's own files."""
    words = re.findall(r"[\w./-]+|[^\s\"']", code.removeprefix("$ "))
    return [name if (name := posixpath.basename(word)) in context.file_names else word for word in words]


@dataclass(frozen=True)
class _Reading:
    pair: Pair
    context: Context

    @cached_property
    def old(self) -> Phrase:
        return _whole(self.pair.old.phrase, self.pair.old.forbidden)

    @cached_property
    def new(self) -> Phrase:
        parts = (_whole(part.phrase, part.forbidden) for part in self.pair.parts)
        return Phrase(tuple(word for part in parts for word in (*part.words, _BREAK)))

    @property
    def is_close(self) -> bool:
        """An edit of the sentence rather than a rewrite, so that a small difference means something."""
        pair = self.pair
        least = _SURVIVES if pair.in_place else _CLOSE
        return pair.is_fresh and (self.is_trimmed or min(pair.kept, pair.inherited) >= least)

    @property
    def is_trimmed(self) -> bool:
        """Words were taken away and none put in."""
        return self.pair.in_place and bool(self.new.terms) and self.new.terms <= self.old.terms

    @property
    def survives(self) -> bool:
        return self.is_trimmed or self.pair.kept >= (_SURVIVES_IN_PLACE if self.pair.in_place else _SURVIVES)

    def gone(self) -> Change | None:
        old = self.pair.old
        is_label = old.text.rstrip("*_").endswith((":", "：")) and size(self.old.terms) <= 3
        if (is_label and not self.old.marked(*_CONDITIONS)) or not self.old.terms:
            return None
        if old.is_binding:
            return Change(Kind.DROPPED_RULE, "found nowhere in the draft", boost=2, is_gone=True)
        if self.old.is_rule or old.sequence or old.form is Form.ROW:
            guards = bool(self.old.terms & CHECKPOINTS)
            return Change(Kind.DROPPED_RULE, "found nowhere in the draft", boost=int(guards), is_gone=True)
        return Change(Kind.DROPPED_TEXT, "found nowhere in the draft", is_gone=True)

    def altered(self) -> Change | None:
        checks = (
            self._negation,
            self._opposite,
            self._force,
            self._limits,
            self._literal,
            self._number,
            self._order,
        )
        return next(filter(None, (check() for check in checks)), None)

    def _negation(self) -> Change | None:
        before, after = self.old.scopes(Role.NOT), self.new.scopes(Role.NOT)
        lost, added = _unmatched(before, after), _unmatched(after, before)
        if lost and added:
            return None
        # "Do not X until Y" is "X only after Y", and "never X without Y" is "always Y before X".
        turned = self.old.marked(Role.ONLY, Role.UNLESS, Role.ORDER) != self.new.marked(
            Role.ONLY, Role.UNLESS, Role.ORDER
        )
        if turned and (self._gained(Role.ONLY) or self._lost(Role.ONLY) or len(lost + added) == 2):
            return None
        for word, scope in lost:
            if self._says(self.new, scope, self.old):
                return Change(Kind.REVERSED_RULE, f'lost "{word.written}"', self._doubt)
        for word, scope in added:
            if self._says(self.old, scope, self.new):
                kind = Kind.WEAKENED_RULE if word.sense == "needless" else Kind.REVERSED_RULE
                return Change(kind, f'gained "{word.written}"', self._doubt)
        return None

    def _says(self, phrase: Phrase, scope: tuple[str, ...], negating: Phrase) -> bool:
        """Whether `phrase` affirms what `negating` denies."""
        if not scope:
            return self.is_close and phrase.terms == negating.terms
        head = set(scope[:3])
        if self.is_close and phrase.ordered_terms == negating.ordered_terms:
            return True
        # "Use A, not A's copy" repeats a word under its negation: dropping that half reverses nothing.
        if phrase.ordered_terms.count(scope[0]) < negating.ordered_terms.count(scope[0]):
            return False
        needed = min(len(head), 2) if self.is_close else max(len(head), 2)
        return any(
            scope[0] in clause.terms and len(head & clause.terms) >= needed for clause in phrase.clauses
        )

    def _opposite(self) -> Change | None:
        if not self.is_close or len(self.old.marked(Role.NOT)) != len(self.new.marked(Role.NOT)):
            return None
        lost, gained = self._swapped
        for pair in _OPPOSITES:
            for one, other in (pair, pair[::-1]):
                if one in lost and other in gained and not self._is_converse(one, other):
                    return Change(Kind.REVERSED_RULE, f'"{lost[one]}" became "{gained[other]}"', self._doubt)
        if "all" in lost and "som" in gained:
            return Change(Kind.WEAKENED_RULE, f'"{lost["all"]}" became "{gained["som"]}"')
        return None

    def _is_converse(self, one: str, other: str) -> bool:
        """ "A before B" may have become "B after A"."""
        before = [set(scope) for word, scope in self.old.scopes(Role.ORDER) if word.sense == one]
        after = [set(scope) for word, scope in self.new.scopes(Role.ORDER) if word.sense == other]
        return bool(before and after) and not any(ours & theirs for ours in before for theirs in after)

    def _force(self) -> Change | None:
        firm = self._lost(Role.MUST)
        lost, gained = self._swapped
        for role in (Role.MAY, Role.SHOULD):
            if not self._gained(role) or (role is Role.SHOULD and self._lost(Role.MAY)):
                continue
            stronger = firm or lost.get("never") or (role is Role.MAY and self._lost(Role.SHOULD))
            for word, scope in _unmatched(self.new.scopes(role), self.old.scopes(role)):
                if scope and 2 * len(self.old.terms.intersection(scope[:4])) <= len(set(scope[:4])):
                    continue
                if stronger:
                    return Change(
                        Kind.WEAKENED_RULE, f'"{stronger}" became "{word.written}"', self._doubt + 1
                    )
                if self.is_close and role is Role.MAY and (self.old.is_rule or self._same_terms):
                    return Change(Kind.WEAKENED_RULE, f'gained "{word.written}"', self._doubt)
        if self.is_close and "never" in lost and (softer := gained.get("avoid") or gained.get("needless")):
            if softer not in ("避免", "avoid", "refrain from") or lost["never"] not in ("不要", "别"):
                return Change(Kind.WEAKENED_RULE, f'"{lost["never"]}" became "{softer}"', boost=-2)
        return None

    def _limits(self) -> Change | None:
        if not self.is_close:
            return None
        if (only := self._lost(Role.ONLY)) and not self._gained(Role.NOT, Role.UNLESS):
            if any(set(scope[:2]) <= self.new.terms for _, scope in self.old.scopes(Role.ONLY)):
                return Change(Kind.WEAKENED_RULE, f'lost "{only}"', self._doubt)
        if self._gained(Role.IF, Role.UNLESS):
            for clause in self.new.clauses:
                excepts = clause.marked(Role.UNLESS) or (
                    clause.marked(Role.IF) and self.pair.old.is_binding and not self.pair.missing
                )
                if excepts and 2 * len(clause.terms - self.old.terms) > len(clause.terms):
                    return Change(
                        Kind.WEAKENED_RULE, f'gained the exception "{spell(clause.words)}"', self._doubt
                    )
        return None

    def _literal(self) -> Change | None:
        theirs = [literal for part in self.pair.parts for literal in part.literals]
        ours = self.pair.old.literals
        text = " ".join(part.text for part in self.pair.parts)
        arrived = [each for each in theirs if each not in ours and each not in self.pair.old.text]
        for literal in ours:
            if literal in theirs or any(
                _bare(literal, self.context) == _bare(each, self.context) for each in theirs
            ):
                continue
            related = [each for each in arrived if read(each).terms & read(literal).terms]
            extended = any(each.startswith(f"{literal} ") for each in arrived)
            if not extended and re.search(rf"(?<![\w-]){re.escape(literal)}(?![\w-])", text, re.ASCII):
                continue
            elsewhere = self.context.alignment.has_literal(literal)
            if (related or arrived) and (self.is_close or (related and not elsewhere)):
                return Change(Kind.CHANGED_COMMAND, f"`{literal}` became `{(related or arrived)[0]}`")
            if not elsewhere and (self.is_close or " " in literal or literal.startswith("-")):
                return Change(Kind.CHANGED_COMMAND, f"`{literal}` is gone", boost=-2)
        if self.is_close and not self.pair.missing and ours:
            for flag in (each for each in arrived if each.startswith("-")):
                if self.new.terms - self.old.terms <= read(flag).terms:
                    return Change(Kind.CHANGED_COMMAND, f"gained `{flag}`")
        return None

    def _number(self) -> Change | None:
        of_steps = self.is_close and not self.context.renumbered
        before, after = (Counter(each.numbers(of_steps=of_steps)) for each in (self.old, self.new))
        lost, gained = list(before - after), list(after - before)
        if lost and gained and (self.is_close or self.pair.kept >= _CLOSE):
            return Change(Kind.CHANGED_NUMBER, f"{lost[0]} became {gained[0]}")
        if not self.is_close or not before:
            return None
        old_words, new_words = self._swapped
        units = [[words[sense] for sense in words if sense in _UNITS] for words in (old_words, new_words)]
        if all(units):
            return Change(Kind.CHANGED_NUMBER, f'"{units[0][0]}" became "{units[1][0]}"')
        for number in self.old.numbers(of_steps=False):
            clause = next(clause for clause in self.old.clauses if number in clause.terms)
            if number not in self.new.terms and 2 * len(clause.terms & self.new.terms) >= len(clause.terms):
                return Change(Kind.CHANGED_NUMBER, f"{number} is gone", boost=-2)
        if (
            before == after
            and list(before) != list(after)
            and _around_numbers(self.old) == _around_numbers(self.new)
        ):
            return Change(Kind.CHANGED_NUMBER, "the numbers changed places")
        return None

    def _order(self) -> Change | None:
        before, after = self.old.scopes(Role.ORDER), self.new.scopes(Role.ORDER)
        if not self._same_terms or [word.sense for word, _ in before] != [word.sense for word, _ in after]:
            return None
        for (word, ours), (_, theirs) in zip(before, after, strict=True):
            if ours and theirs and ours[0] not in theirs and theirs[0] not in ours:
                return Change(Kind.REORDERED_STEPS, f'what follows "{word.written}" changed')
        return None

    def lost_clause(self) -> Change | None:
        for clause in self.pair.old.phrase.clauses:
            missing = clause.terms & self.pair.missing
            share = self.context.alignment.share(clause.terms, missing)
            if share < _SURVIVES:
                continue
            if contradiction := self.contradicted(clause):
                return contradiction
            if size(clause.terms) >= 2 and self.context.alignment.fresh_with(clause.terms):
                continue
            quoted = f'"{spell(clause.words)}"'
            removed = self.is_trimmed or (share >= 0.75 and size(missing) >= 2)
            if clause.marked(*_CONDITIONS) and self._lost(*_CONDITIONS) and self.is_close and removed:
                return Change(Kind.WEAKENED_RULE, f"lost the condition {quoted}", self._doubt)
            if (
                clause.is_order
                and clause.ordered_terms[0] in CHECKPOINTS & missing
                and (removed or size(missing) >= 2)
            ):
                return Change(Kind.DROPPED_RULE, f"lost {quoted}", boost=2)
            if removed and (clause.is_binding or (self.is_close and clause.is_order)):
                return Change(Kind.DROPPED_RULE, f"lost {quoted}", boost=int(clause.is_binding))
            if self.is_trimmed and (self.pair.old.is_binding or clause.marked(Role.NOT)):
                return Change(Kind.WEAKENED_RULE, f"lost {quoted}", boost=-2)
        return None

    def contradicted(self, clause: Phrase) -> Change | None:
        """Whether new text, anywhere, forbids what `clause` asked for."""
        if not clause.is_order or self.old.marked(Role.NOT) or size(clause.terms) < 2:
            return None
        for other in self.context.alignment.fresh_with(clause.terms):
            for _, scope in other.phrase.scopes(Role.NOT):
                if scope[:1] == clause.ordered_terms[:1] and len(clause.terms.intersection(scope)) >= 2:
                    return Change(Kind.REVERSED_RULE, f'the draft says "{other.text}"')
        return None

    @property
    def _doubt(self) -> int:
        """The more of a sentence was rewritten, the less one word says."""
        return 0 if min(self.pair.kept, self.pair.inherited) >= _RESTATED or self.is_trimmed else -4

    @property
    def _same_terms(self) -> bool:
        return self.old.terms == self.new.terms

    @cached_property
    def _swapped(self) -> tuple[dict[str, str], dict[str, str]]:
        """The senses that became rarer and those that became commoner, each as it was written."""
        before, after = (Counter(word.sense for word in each.words) for each in (self.old, self.new))
        return (
            {word.sense: word.written for word in self.old.words if before[word.sense] > after[word.sense]},
            {word.sense: word.written for word in self.new.words if after[word.sense] > before[word.sense]},
        )

    def _lost(self, *roles: Role) -> str | None:
        return _surplus(self.old.marked(*roles), self.new.marked(*roles))

    def _gained(self, *roles: Role) -> str | None:
        return _surplus(self.new.marked(*roles), self.old.marked(*roles))


def _whole(phrase: Phrase, forbidden: bool) -> Phrase:
    """With the negation that a list item takes from the line above the list."""
    return Phrase((_NEVER, *phrase.words)) if forbidden and not phrase.marked(Role.NOT) else phrase


def _surplus(ours: list[Word], theirs: list[Word]) -> str | None:
    return next(iter(Counter(ours) - Counter(theirs))).written if len(ours) > len(theirs) else None


def _around_numbers(phrase: Phrase) -> list[str]:
    return [word.sense if word.role is Role.TERM else "" for word in phrase.marked(Role.TERM, Role.NUMBER)]


_Scope = tuple[Word, tuple[str, ...]]


def _unmatched(ours: list[_Scope], theirs: list[_Scope]) -> list[_Scope]:
    """Our markers that have no counterpart over the same terms."""
    left, free = list(ours), [scope for _, scope in theirs]
    for same in (lambda one, other: one == other, lambda one, other: bool(set(one[:4]) & set(other[:4]))):
        for marker in list(left):
            match = next((scope for scope in free if same(marker[1], scope)), None)
            if match is not None:
                left.remove(marker)
                free.remove(match)
    return left
