"""Pair each old instruction with its counterpart: the instruction that it became, wherever in the draft that is.

First, equal instructions are paired. The draft's instructions that are left over are its *new text*. Then each
remaining old instruction is paired with the most similar candidate. The candidates are the new text at the old
instruction's place, and the instructions that share its rarest terms.
"""

from bisect import bisect_left
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from rapidfuzz import fuzz

from skill_replay.skills.diff.text.instructions import Form, Instruction
from skill_replay.skills.diff.text.phrase import all_terms, missing_terms
from skill_replay.skills.diff.text.wording import word_count

# These limits keep the work for one instruction constant, however alike the sentences of a hostile text are.
_MAX_SEARCH_TERMS = 12
_MAX_HITS_PER_TERM = 40
_MAX_CANDIDATES = 8
_WINDOW = 12  # In instructions.

_NEIGHBOURS = 3  # How many instructions on each side count as near.
_PASSAGE = 2  # How many instructions on each side of one make a passage with it.

_TermIndex = dict[str, list[int]]
"""For each term, the positions in the draft of the instructions that have the term."""


@dataclass(frozen=True)
class InstructionPair:
    """An old instruction and its counterpart, with measures of how alike the two are."""

    old: Instruction
    new: Instruction | None
    """The most similar instruction of the draft, or None if there is no candidate at all."""
    is_exact: bool = False
    """Whether the two differ at most in markup, case, spacing and numbering."""
    is_new_text: bool = False
    """Whether `new` is new text, rather than another old instruction that merely looks alike."""
    in_place: bool = False
    """Whether `new` is new text that stands where `old` stood."""
    parts: tuple[Instruction, ...] = ()
    """`new`, and any nearby new text that took over some of `old`, as happens when a sentence is split."""
    missing: frozenset[str] = frozenset()
    """The terms of `old` that none of the parts has."""
    kept: float = 0
    """The share of the terms of `old` that the parts have."""
    inherited: float = 0
    """The share of the terms of `new` that came from `old`."""
    neighbour_terms: frozenset[str] = frozenset()
    """The terms of nearby old instructions that changed too, and so may have been joined with `old`."""
    has_duplicate: bool = False
    """Whether the base had `old` more than once, and the draft still has one of the other copies."""

    @property
    def is_commented_out(self) -> bool:
        """Whether a line of code is now a comment, word for word."""
        old, new = self.old, self.new
        return (
            self.is_new_text
            and new is not None
            and (old.form, new.form, old.text) == (Form.CODE, Form.ASIDE, new.text)
        )


class Alignment:
    """The instructions of a base and of a draft, and the pairs between them."""

    def __init__(self, old: Sequence[Instruction], new: Sequence[Instruction]) -> None:
        self.old, self.new = old, new
        self.position = {instruction: index for index, instruction in enumerate(new)}
        self._exact = _match_exactly(old, new)
        matched = set(self._exact.values())
        # The positions of the new text, in order and as a set.
        self._new_text = [index for index, instruction in enumerate(new) if instruction not in matched]
        self._new_text_set = set(self._new_text)

    @cached_property
    def pairs(self) -> list[InstructionPair]:
        """One pair for each old instruction, in the order of the base."""
        pairs = []
        draft_keys = {instruction.key for instruction in self.new}
        in_place = self._new_text_in_place()
        for index, old in enumerate(self.old):
            if same := self._exact.get(old):
                pairs.append(InstructionPair(old, same, is_exact=True, parts=(same,), kept=1, inherited=1))
                continue
            near = self.old[max(0, index - _NEIGHBOURS) : index + _NEIGHBOURS + 1]
            neighbour_terms = all_terms(
                each.phrase for each in near if each is not old and each not in self._exact
            )
            pair = self._best_pair(old, in_place[index])
            pairs.append(replace(pair, neighbour_terms=neighbour_terms, has_duplicate=old.key in draft_keys))
        return pairs

    def new_text_with(
        self, terms: frozenset[str], other_than: Sequence[Instruction] = ()
    ) -> list[Instruction]:
        """Return the new text that has most of `terms`, starting with the best match."""
        if word_count(terms) < 2:  # A single word would match by chance.
            return []
        candidates = (self.new[position] for position in self._search(terms, self._new_text_index))
        return [
            each
            for each in candidates
            if each not in other_than and self.share(terms, each.phrase.terms) >= 0.6
        ]

    def new_terms_around(self, instruction: Instruction) -> frozenset[str]:
        """Return the terms of the new text near one of the draft's instructions."""
        position = self.position[instruction]
        near = self._new_text_set.intersection(range(position - _NEIGHBOURS, position + _NEIGHBOURS + 1))
        return all_terms(self.new[each].phrase for each in near)

    @cached_property
    def rewording_count(self) -> int:
        """How many new instructions took an old one's place, or have words of the old text that changed."""
        changed = [pair for pair in self.pairs if not pair.is_exact]
        old_terms = all_terms(pair.old.phrase for pair in changed)
        in_place = {pair.new for pair in changed if pair.in_place}
        return sum(
            each in in_place or word_count(each.phrase.terms & old_terms) > 1 for each in self.new_text
        )

    @property
    def new_text(self) -> Iterator[Instruction]:
        return (self.new[position] for position in self._new_text)

    @cached_property
    def draft_terms(self) -> frozenset[str]:
        return all_terms(instruction.phrase for instruction in self.new)

    def best_passage_share(self, terms: frozenset[str]) -> float:
        """Return the largest share of `terms` that a few neighbouring instructions of the draft have between them."""
        centres = [
            *self._search(terms, self._new_text_index),
            *self._search(terms, self._unchanged_text_index),
        ]
        passages = (self.new[max(0, centre - _PASSAGE) : centre + _PASSAGE + 1] for centre in centres)
        return max(
            (self.share(terms, all_terms(each.phrase for each in passage)) for passage in passages), default=0
        )

    def has_literal(self, literal: str) -> bool:
        """Return whether the draft has `literal` anywhere."""
        return literal in self._literals

    def share(self, terms: frozenset[str], among: frozenset[str]) -> float:
        """Return the share of `terms` that `among` has too, from 0 to 1. Rare terms weigh the most."""
        return self._weigh(terms & among) / (self._weigh(terms) or 1)

    def _weigh(self, terms: Iterable[str]) -> int:
        return sum(map(self._weights.__getitem__, terms))

    @cached_property
    def _weights(self) -> dict[str, int]:
        """The weight of each term, which falls by one step whenever the term's frequency doubles.

        The weights are whole numbers, so that a sum does not depend on the order of a set.
        """
        counts = Counter(term for each in (*self.old, *self.new) for term in each.phrase.terms)
        return {
            term: int(2 * word_count([term])) * max(4, 10 - count.bit_length())
            for term, count in counts.items()
        }

    @cached_property
    def _literals(self) -> set[str]:
        return {literal for instruction in self.new for literal in instruction.literals}

    @cached_property
    def _new_text_index(self) -> _TermIndex:
        return self._index(self._new_text)

    @cached_property
    def _unchanged_text_index(self) -> _TermIndex:
        return self._index(
            position for position in range(len(self.new)) if position not in self._new_text_set
        )

    def _index(self, positions: Iterable[int]) -> _TermIndex:
        index = defaultdict(list)
        for position in positions:
            for term in self.new[position].phrase.terms:
                index[term].append(position)
        return index

    def _search(self, terms: frozenset[str], index: _TermIndex) -> list[int]:
        """Return the positions of the instructions that share the most weight with the rarest of `terms`."""
        rarest = sorted((len(index[term]), term) for term in terms if term in index)[:_MAX_SEARCH_TERMS]
        votes: Counter[int] = Counter()
        for _, term in rarest:
            for position in index[term][:_MAX_HITS_PER_TERM]:
                votes[position] += self._weights[term]
        return [position for position, _ in votes.most_common(_MAX_CANDIDATES)]

    def _new_text_in_place(self) -> list[list[int]]:
        """For each old instruction, return the positions of the new text that stands in its place.

        Unchanged instructions serve as anchors. An instruction that stood third after an anchor is sought around
        the third position after that anchor in the draft. The same is then done backwards from the next anchor.
        """
        anchors = [self.position[self._exact[old]] if old in self._exact else None for old in self.old]
        places: list[list[int]] = [[] for _ in anchors]
        for direction, edge in ((1, -1), (-1, len(self.new))):
            last_anchor, distance = edge, 0
            for index in range(len(anchors))[::direction]:
                anchor = anchors[index]
                if anchor is None:
                    distance += 1
                    places[index] += self._new_text_beside(last_anchor, distance, direction)
                else:
                    last_anchor, distance = anchor, 0
        return places

    def _new_text_beside(self, anchor: int, distance: int, direction: int) -> Iterator[int]:
        """Yield the positions about `distance` from `anchor` that have only new text between them and the anchor."""
        first_rank = bisect_left(self._new_text, anchor + direction)
        for offset in range(max(0, distance - _WINDOW // 2), distance + _WINDOW // 2):
            position = anchor + direction * (offset + 1)
            # In an unbroken run of new text, the position and the rank among new text advance together.
            rank = first_rank + direction * offset
            if 0 <= rank < len(self._new_text) and self._new_text[rank] == position:
                yield position

    def _best_pair(self, old: Instruction, in_place: list[int]) -> InstructionPair:
        terms = old.phrase.terms
        candidates = [
            *in_place,
            *self._search(terms, self._new_text_index),
            *self._search(terms, self._unchanged_text_index),
        ]
        if not candidates:
            return InstructionPair(old, None, missing=terms)
        best = max(
            dict.fromkeys(candidates), key=lambda each: self._similarity(old, each, in_place=each in in_place)
        )
        new = self.new[best]
        is_new_text = best in self._new_text_set
        parts = self._split_parts(terms, best) if is_new_text else [new]
        missing = missing_terms(old.phrase, [part.phrase for part in parts])
        return InstructionPair(
            old,
            new,
            is_new_text=is_new_text,
            in_place=best in in_place,
            parts=tuple(parts),
            missing=missing,
            kept=1 - self.share(terms, missing),
            inherited=self.share(new.phrase.terms, terms) if new.phrase.terms else 1,
        )

    def _similarity(self, old: Instruction, position: int, *, in_place: bool) -> float:
        """Score a candidate, mostly by shared terms, and partly by its spelling, place and form."""
        new = self.new[position]
        old_terms, new_terms = old.phrase.terms, new.phrase.terms
        if old_terms or new_terms:
            score = 0.6 * self.share(old_terms, new_terms) + 0.2 * self.share(new_terms, old_terms)
        else:
            score = 0.8
        score += 0.2 * fuzz.ratio(old.text[:200], new.text[:200]) / 100
        if in_place:
            score += 0.32  # Text in place is always new text, so this bonus includes the next one.
        elif position in self._new_text_set:
            score += 0.2
        if old.section.heading == new.section.heading:
            score += 0.05
        if (old.form is Form.HEADING) != (new.form is Form.HEADING):
            score -= 0.25
        return score

    def _split_parts(self, terms: frozenset[str], best: int) -> list[Instruction]:
        """Return the best match, and the new text beside it that has more of `terms`, in the draft's order."""
        positions = {best}
        wanted = terms - self.new[best].phrase.terms
        for direction in (1, -1):
            position, misses = best + direction, 0
            while position in self._new_text_set and misses < _NEIGHBOURS and abs(position - best) <= _WINDOW:
                offered = self.new[position].phrase.terms
                found = wanted & offered
                if word_count(found) >= 2 or (found and self.share(offered, terms) >= 0.5):
                    positions.add(position)
                    wanted -= offered
                else:
                    misses += 1
                position += direction
        return [self.new[position] for position in sorted(positions)]


def _match_exactly(old: Sequence[Instruction], new: Sequence[Instruction]) -> dict[Instruction, Instruction]:
    """Pair equal instructions one to one.

    Each round accepts a match from further away, so that a copy in another section cannot hide an edit.
    """
    rounds: list[Callable[[Instruction], Hashable]] = [
        lambda each: (each.section.file, each.section.heading, each.text),
        lambda each: each.section.heading,
        lambda each: each.section.file,
        lambda each: None,
    ]
    matches: dict[Instruction, Instruction] = {}
    for place_of in rounds:
        taken = set(matches.values())
        available: dict[Hashable, deque[Instruction]] = defaultdict(deque)
        for instruction in new:
            if instruction not in taken:
                available[place_of(instruction), instruction.key].append(instruction)
        for instruction in old:
            if instruction not in matches and (
                equal := available.get((place_of(instruction), instruction.key))
            ):
                matches[instruction] = equal.popleft()
    return matches
