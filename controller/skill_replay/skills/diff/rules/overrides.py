"""A rule that was kept, beside new text that lifts it: "Never push to main", and "Hotfixes may be pushed to main"."""

from collections.abc import Iterator, Sequence, Set
from itertools import chain

from skill_replay.skills.diff.alignment import Alignment
from skill_replay.skills.diff.risks import Kind
from skill_replay.skills.diff.rules.reading import HALF, Finding
from skill_replay.skills.diff.text import lexicon
from skill_replay.skills.diff.text.instructions import Form, Instruction
from skill_replay.skills.diff.text.lexicon import Role
from skill_replay.skills.diff.text.wording import Phrase, read, size

_PERMITS = read(lexicon.PERMITS).terms
_WAIVES = read(lexicon.WAIVES).terms
_CONTRASTS = frozenset(lexicon.CONTRASTS.split())
_NEAR = 12  # In instructions.
_HEAD = 4  # The terms that say what a rule is about.


def overrides(alignment: Alignment) -> Iterator[tuple[Instruction, Finding]]:
    """Each rule that stands word for word, and the first added sentence that makes an exception to it."""
    reworded = {part for pair in alignment.pairs if pair.kept >= HALF for part in pair.parts}
    added = {
        each
        for each in alignment.new
        if each not in reworded
        and each.form is Form.SENTENCE
        and (_permits(each.phrase) or _waives(each.phrase))
    }
    for pair in alignment.pairs if added else ():
        old = pair.old
        if pair.is_exact and pair.new and old.form is Form.SENTENCE and (old.forbidden or old.phrase.is_rule):
            at = alignment.position[pair.new]
            following = [each for each in alignment.new[at + 1 : at + 2] if each.section is pair.new.section]
            found = [each for each in following if each in added and _contrasts(each)]
            if new := next(chain(found, _opposed(pair.new, alignment, added)), None):
                yield old, Finding(Kind.WEAKENED_RULE, "new text makes an exception to it", -1, cause=new)


def _opposed(rule: Instruction, alignment: Alignment, added: Set[Instruction]) -> Iterator[Instruction]:
    """Those of `added` that permit what `rule` forbids, or waive what it demands."""
    for clause in rule.phrase.clauses:
        forbids = rule.forbidden or bool(clause.marked(Role.NOT))
        if forbids or clause.is_rule:
            head = clause.ordered_terms[:_HEAD]
            for new in alignment.fresh_near(frozenset(head)):
                lifts = new in added and any(
                    _lifts(each, head, forbids=forbids) for each in new.phrase.clauses
                )
                if lifts and (_is_near(rule, new, alignment) or _repeats(new, clause)):
                    yield new


def _is_near(rule: Instruction, new: Instruction, alignment: Alignment) -> bool:
    distance = abs(alignment.position[rule] - alignment.position[new])
    return rule.section.file == new.section.file and distance <= _NEAR


def _repeats(new: Instruction, clause: Phrase) -> bool:
    """Far from a rule, two shared words are chance. New text there must repeat the rule's verb and its object."""
    return any(
        each.terms >= clause.terms and 2 * len(clause.terms) >= len(each.terms) for each in new.phrase.clauses
    )


def _lifts(clause: Phrase, head: Sequence[str], *, forbids: bool) -> bool:
    shared = clause.terms.intersection(head)
    if forbids:
        return _permits(clause) and not clause.marked(Role.NOT) and head[0] in shared and size(shared) >= 2
    return _waives(clause) and size(shared) >= min(2, size(head) - 1) and bool(shared - {head[0]})


def _permits(phrase: Phrase) -> bool:
    return bool(phrase.marked(Role.MAY) or phrase.terms & _PERMITS)


def _waives(phrase: Phrase) -> bool:
    negations = [word.sense for word in phrase.marked(Role.NOT)]
    if phrase.terms & _WAIVES or any(word.written in ("optional", "可选") for word in phrase.words):
        return not negations
    return negations == ["needless"] or (negations == ["without"] and _permits(phrase))


def _contrasts(instruction: Instruction) -> bool:
    return any(word.written in _CONTRASTS for word in instruction.phrase.words)
