"""What every rule takes and returns: an old instruction beside its counterpart in the draft, and a `Loss`."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from skill_replay.skills.diff.alignment import Alignment, InstructionPair
from skill_replay.skills.diff.neighbours import Names
from skill_replay.skills.diff.risks import RiskKind
from skill_replay.skills.diff.rules.bookkeeping import numbered_rows
from skill_replay.skills.diff.text.instructions import Form, Instruction, SkillSection
from skill_replay.skills.diff.text.lexicon import Role
from skill_replay.skills.diff.text.phrase import Phrase, Scope
from skill_replay.skills.diff.text.wording import Word, word_count

# Thresholds for a share of an instruction's terms, as `Alignment.share` measures it.
A_QUARTER = 0.25
A_THIRD = 0.35
HALF = 0.5
MOST = 0.6
NEARLY_ALL = 0.8

# Lengths, in words.
_FEW_WORDS = 3
_SHORT_SENTENCE = 14

_REWRITE_PENALTY = 4
_PLACEHOLDER = re.compile(r"<[A-Za-z][\w-]*+>|(?<!\$)\{[A-Za-z][\w-]*+\}")
_LAST_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|\d+")
_FULL_STOP = Word(".", Role.BREAK, ".")
_NEVER = Word("never", Role.NOT, "never")


@dataclass(frozen=True)
class Loss:
    """What a rule found about one old instruction. `sections` later groups losses into risks."""

    kind: RiskKind
    detail: str
    boost: int = 0
    """See `Risk.boost`."""
    is_gone: bool = False
    """Whether the whole instruction is gone, and not only a part of it."""
    is_from_frame: bool = False
    """Whether a heading or lead-in caused the loss, so that neighbouring instructions share the loss."""
    rename: str = ""
    """See `Risk.rename`."""


@dataclass(frozen=True, kw_only=True)
class RuleContext:
    """The facts about the whole base and draft that a rule may need."""

    alignment: Alignment
    renumbered: bool
    """Whether any steps have new numbers. If so, references such as "see step 2" may change too."""
    file_names: Mapping[str, str]
    """The present name of each file. See `attachments.file_names`."""
    names: Names
    numbered_rows: frozenset[Instruction]
    """The rows, on both sides, of the tables whose first column counts their rows."""
    remaining_sections: frozenset[SkillSection]
    """The old sections whose headings are still in the draft."""
    old_frames: frozenset[Phrase]
    """The headings and lead-ins of the base."""
    flattened_frames: frozenset[Phrase]
    """The old frames that became plain text, such as a bold line. We cannot tell how far such text reaches."""
    kept_fences: Set[Hashable]
    """The file and `Instruction.fence` of each block of code that the draft has as often as the base did."""
    unaligned_sentences: Set[str]
    """The `sentence_keys` of the unchanged files that were too long to align."""
    is_strict: bool = False
    """Whether every finding is a risk, however broad the revision is."""

    @classmethod
    def build(
        cls, alignment: Alignment, file_names: Mapping[str, str], names: Names, unaligned_sentences: Set[str]
    ) -> "RuleContext":
        old, new = alignment.old, alignment.new
        kept = (pair.old for pair in alignment.pairs if pair.is_exact)
        old_frames = _frame_phrases(old)
        old_fences, new_fences = _count_fences(old), _count_fences(new)
        return cls(
            kept_fences={fence for fence, count in old_fences.items() if new_fences[fence] >= count},
            alignment=alignment,
            renumbered=_step_numbers(old) != _step_numbers(new),
            file_names=file_names,
            names=names,
            numbered_rows=numbered_rows(old) | numbered_rows(new),
            remaining_sections=frozenset(each.section for each in kept if each.form is Form.HEADING),
            old_frames=old_frames,
            flattened_frames=old_frames.intersection(each.phrase for each in new) - _frame_phrases(new),
            unaligned_sentences=unaligned_sentences,
        )

    def is_only_reformatted(self, instruction: Instruction) -> bool:
        """Return whether `instruction` is in a block of code that both sides have, apart from its formatting."""
        return (instruction.section.file, instruction.fence) in self.kept_fences

    def normalize_code(self, code: str) -> list[str]:
        """Split code into words, without its shell prompt, spacing, quotes, final comma and the lines of a tree.

        A path to one of the skill's own files becomes that file's present name, so moving a file changes nothing.
        A placeholder becomes its last word, so `{outputPath}` equals `<output-path>`.
        """
        code = _PLACEHOLDER.sub(lambda match: f"<{_LAST_WORD.findall(match[0])[-1].lower()}>", code)
        words = re.findall(r"[\w./-]+|[^\s\"'’─│├└]", code.removeprefix("$ ").removesuffix(","))
        return [self.file_names.get(posixpath.basename(word), word) for word in words]


def _count_fences(instructions: Sequence[Instruction]) -> Counter[Hashable]:
    blocks = {(each.section.file, each.block): each.fence for each in instructions if each.fence}
    return Counter((file, fence) for (file, _), fence in blocks.items())


def _frame_phrases(instructions: Sequence[Instruction]) -> frozenset[Phrase]:
    frames = {frame for instruction in instructions for frame in instruction.frames}
    return frozenset(frame.phrase for frame in frames)


def _step_numbers(instructions: Sequence[Instruction]) -> list[tuple[str, str]]:
    return sorted((each.section.file, each.number) for each in instructions if each.number)


class UnmatchedMarkers(NamedTuple):
    """The markers, such as "not" or "if", that only one side of an edit applies to certain terms."""

    lost: list[Scope]
    gained: list[Scope]


@dataclass(frozen=True)
class InstructionEdit:
    """An old instruction and its counterpart, with the measurements that several rules share."""

    pair: InstructionPair
    context: RuleContext

    @cached_property
    def old(self) -> Phrase:
        """The words of the old instruction."""
        return self._with_implied_never(self.pair.old)

    @cached_property
    def new(self) -> Phrase:
        """The words of the counterpart. If sentences were joined, the other sentences' clauses are left out."""
        words: list[Word] = []
        for part in self.pair.parts:
            for clause in self._with_implied_never(part).clauses:
                if not self._came_from_neighbour(clause):
                    words += (*clause.words, _FULL_STOP)
        return Phrase(tuple(words))

    @cached_property
    def new_text(self) -> str:
        """The whole text of the counterpart, as the draft writes it."""
        return " ".join(part.text for part in self.pair.parts)

    def _came_from_neighbour(self, clause: Phrase) -> bool:
        from_neighbours = len(clause.terms & self.pair.neighbour_terms)
        from_old = len(clause.terms & self.old.terms)
        return from_neighbours > from_old and from_neighbours >= MOST * len(clause.terms)

    def _with_implied_never(self, instruction: Instruction) -> Phrase:
        """Put "never" before an item of a list headed "Never:", unless both sides leave it to their lists to say."""
        phrase, sides = instruction.phrase, (self.pair.old, *self.pair.parts)
        is_implied_for_all = all(each.forbidden and not _starts_negated(each.phrase) for each in sides)
        if not instruction.forbidden or is_implied_for_all or _starts_negated(phrase):
            return phrase
        return Phrase((_NEVER, *phrase.words))

    @cached_property
    def inherited(self) -> float:
        """The share of `new` that came from the old instruction."""
        return self.context.alignment.share(self.new.terms, self.old.terms) if self.new.terms else 1

    @property
    def added_terms(self) -> frozenset[str]:
        return self.new.terms - self.old.terms

    @property
    def same_terms(self) -> bool:
        return self.old.terms == self.new.terms

    @property
    def is_rule(self) -> bool:
        """Whether the old instruction directs the agent, as opposed to explaining. Steps and table rows do."""
        old = self.pair.old
        return old.is_binding or old.phrase.is_rule or old.procedure is not None or old.form is Form.ROW

    @property
    def is_statement(self) -> bool:
        """Whether the old instruction is a sentence that only explains."""
        return self.pair.old.form is Form.SENTENCE and not self.is_rule

    @property
    def is_trimmed(self) -> bool:
        """Whether the edit only took words away from the instruction, and left it in its place."""
        pair = self.pair
        # Scraps of the instruction in several sentences, or in a sentence of mostly other text, are a rewrite.
        is_rewrite = pair.kept < HALF if len(pair.parts) > 1 else max(pair.inherited, pair.kept) < MOST
        return pair.in_place and not is_rewrite and bool(self.new.terms) and not self.added_terms

    @cached_property
    def is_close(self) -> bool:
        """Whether the sentence was edited rather than rewritten. Only then does a small difference mean much."""
        pair = self.pair
        if not pair.is_new_text:
            return False
        if not pair.in_place:
            return min(pair.kept, self.inherited) >= MOST
        is_extended = not pair.missing and self.inherited >= A_QUARTER
        is_one_word_swap = len(self.old.terms ^ self.new.terms) == 2 and pair.kept > 0
        return self.is_trimmed or is_extended or is_one_word_swap or min(pair.kept, self.inherited) >= HALF

    @property
    def is_nearly_same(self) -> bool:
        """Whether the edit only removed words, or both sides share nearly all their terms."""
        return self.is_trimmed or min(self.pair.kept, self.inherited) >= NEARLY_ALL

    def changes_few_words(self, apart_from: frozenset[str] = frozenset()) -> bool:
        """Return whether so few words came and went that a rule can judge each word by itself."""
        added, removed = word_count(self.added_terms), word_count(self.pair.missing - apart_from)
        return self.pair.in_place and max(added, removed) <= _FEW_WORDS

    def cuts_out(self, clause: Phrase) -> bool:
        """Return whether `clause` left a lightly reworded sentence, and nothing took the clause's place."""
        gone = clause.terms & self.pair.missing
        # These are the new words that do not merely replace words in the rest of the sentence.
        spare_words = word_count(self.added_terms) - word_count(self.pair.missing - gone)
        is_shorter = len(self.new.clauses) < len(self.old.clauses) and 2 * spare_words <= word_count(gone)
        # A long sentence that is being compressed sheds examples and asides, which are not rules.
        is_light_edit = (
            self.changes_few_words(apart_from=gone)
            and word_count(self.old.terms) <= _SHORT_SENTENCE
            and self.inherited >= HALF
        )
        return is_light_edit and is_shorter and 2 * word_count(gone) >= word_count(clause.terms)

    @cached_property
    def lost_words(self) -> dict[str, str]:
        """Each sense that the edit made rarer, with the word that the old instruction used for the sense."""
        return _more_frequent(self.old, self.new)

    @cached_property
    def gained_words(self) -> dict[str, str]:
        """Each sense that the edit made more frequent, with the word that the counterpart uses for the sense."""
        return _more_frequent(self.new, self.old)

    def lost(self, *roles: Role) -> str | None:
        """If the counterpart has fewer words with these roles, return one of the words that it lacks."""
        return _surplus_word(self.old.with_role(*roles), self.new.with_role(*roles))

    def gained(self, *roles: Role) -> str | None:
        """If the counterpart has more words with these roles, return one of the words that it added."""
        return _surplus_word(self.new.with_role(*roles), self.old.with_role(*roles))

    def lost_or_gained(self, *roles: Role) -> bool:
        return len(self.old.with_role(*roles)) != len(self.new.with_role(*roles))

    def unmatched(self, role: Role) -> UnmatchedMarkers:
        """Return the markers with `role` for which the other side has no such marker over the same terms."""
        old_scopes, new_scopes = self.old.scopes(role), self.new.scopes(role)
        # First match markers over the same first term, and then markers that share any of their first four.
        for width in (1, 4):
            for old in list(old_scopes):
                head = set(old.terms[:width])
                for new in new_scopes:
                    if new.terms == old.terms or head.intersection(new.terms[:width]):
                        old_scopes.remove(old)
                        new_scopes.remove(new)
                        break
        return UnmatchedMarkers(lost=old_scopes, gained=new_scopes)

    def word_loss(self, kind: RiskKind, detail: str, *, boost: int = 0) -> Loss:
        """Build a loss that rests on a single word. The loss ranks lower if much of the sentence changed too."""
        return Loss(kind, detail, boost=boost if self.is_nearly_same else boost - _REWRITE_PENALTY)


def _starts_negated(phrase: Phrase) -> bool:
    return any(clause.with_role(Role.NOT) for clause in phrase.clauses[:1])


def first_loss(
    rules: Iterable[Callable[[InstructionEdit], Loss | None]], edit: InstructionEdit
) -> Loss | None:
    """Apply `rules` in order, and return the first loss that any rule finds."""
    for rule in rules:
        if loss := rule(edit):
            return loss
    return None


def _more_frequent(phrase: Phrase, other: Phrase) -> dict[str, str]:
    counts = Counter(word.sense for word in phrase.words)
    other_counts = Counter(word.sense for word in other.words)
    return {
        word.sense: word.written for word in phrase.words if counts[word.sense] > other_counts[word.sense]
    }


def _surplus_word(words: list[Word], others: list[Word]) -> str | None:
    if len(words) <= len(others):
        return None
    return next(iter(Counter(words) - Counter(others))).written
