"""Steps and safeguards that left SKILL.md for another file.

An agent reads SKILL.md whole, but opens another file only when it is told to. So such a move is safe only if
SKILL.md names that file where the text stood, or has already ordered the agent to read it.
"""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate

from skill_replay.skills.diff.alignment import Alignment, Pair
from skill_replay.skills.diff.risks import FRONT_MATTER
from skill_replay.skills.diff.text.instructions import Form, Instruction, Section
from skill_replay.skills.diff.text.lexicon import Role
from skill_replay.skills.diff.text.wording import CHECKPOINTS
from skill_replay.skills.source.documents import MAIN


@dataclass(frozen=True)
class Handover:
    destination: str
    pairs: Sequence[Pair]
    pointer: Instruction | None
    """The text of SKILL.md that sends the agent there in time."""


def handovers(alignment: Alignment, survivors: Collection[Instruction]) -> Iterator[Handover]:
    """One for each destination and each place in SKILL.md that text left. `survivors` live on in the draft."""
    pairs = [pair for pair in alignment.pairs if pair.old.section.file == MAIN]
    stayed = [pair if pair.old in survivors and _file(pair) == MAIN else None for pair in pairs]
    before, after = list(accumulate(stayed, _latest)), list(accumulate(stayed[::-1], _latest))[::-1]

    @cache
    def mentions(path: str) -> list[Instruction]:
        name = posixpath.basename(path)
        names = (name, name.replace(" ", "%20"))
        return [
            each for each in alignment.new if each.section.file == MAIN and any(n in each.text for n in names)
        ]

    groups: dict[tuple[str, Section], list[int]] = defaultdict(list)
    for at, pair in enumerate(pairs):
        if pair.old in survivors and _file(pair) != MAIN and _is_step_or_safeguard(pair.old):
            groups[_file(pair), pair.old.section].append(at)
    for (path, _), (at, *others) in groups.items():
        place = _Place(alignment, pairs[at].old, before[at], after[at])
        pointer = next(filter(place.is_sent_by, mentions(path)), None)
        yield Handover(path, [pairs[each] for each in (at, *others)], pointer)


def _latest(last: Pair | None, pair: Pair | None) -> Pair | None:
    return pair or last


def _file(pair: Pair) -> str:
    return pair.new.section.file if pair.new else MAIN


def _is_step_or_safeguard(old: Instruction) -> bool:
    if old.is_title or old.section.heading == FRONT_MATTER:
        return False
    in_step = any(frame.number for frame in old.frames)
    if old.form is Form.CODE:  # A list of commands under a plain heading is reference material.
        return in_step and old.sequence is not None
    orders = [clause.ordered_terms[0] for clause in old.phrase.clauses if clause.is_order]
    return (
        old.is_binding or old.sequence is not None or any(in_step or verb in CHECKPOINTS for verb in orders)
    )


@dataclass(frozen=True)
class _Place:
    """Where an instruction stood, told by the nearest text on each side that is still in SKILL.md."""

    alignment: Alignment
    old: Instruction
    before: Pair | None
    after: Pair | None

    def is_sent_by(self, mention: Instruction) -> bool:
        position = self.alignment.position
        start = position[self.before.new] if self.before and self.before.new else -1
        end = position[self.after.new] if self.after and self.after.new else len(position)
        headings = {self.old.section.heading, *(frame.section.heading for frame in self.old.frames[:-1])}
        neighbours = (
            each for each in (self.before, self.after) if each and each.old.section is self.old.section
        )
        if mention.section.heading in headings or any(
            each.new and each.new.section is mention.section for each in neighbours
        ):
            return True
        phrase = mention.phrase
        if start < position[mention] < end:
            # A new list of further reading may happen to stand where the last section did.
            is_sentence = phrase.is_rule or any(word.written in ("see", "见") for word in phrase.words)
            return is_sentence or mention.section.line <= self._line_before or self._shares_title(mention)
        is_conditional = phrase.marked(Role.IF, Role.MAY, Role.NOT) or any(
            each.is_case for each in mention.frames
        )
        return position[mention] <= start and phrase.is_rule and not is_conditional

    @property
    def _line_before(self) -> int:
        return self.before.new.line if self.before and self.before.new else 0

    def _shares_title(self, mention: Instruction) -> bool:
        ours, theirs = self.old.frames[:1], mention.frames[:1]
        return any(one.phrase.terms & other.phrase.terms for one in ours for other in theirs)
