"""One action put in another's place: "flag the duplicate" and "delete the duplicate".

Most new verbs are rewordings. One counts only where both are known, and no sense of one is a sense of the other,
or where the old one made the agent ask or hold back and no new word does.
"""

from collections.abc import Collection, Iterator

from skill_replay.skills.diff import lexicon
from skill_replay.skills.diff.lexicon import Role
from skill_replay.skills.diff.reading import Change, Reading
from skill_replay.skills.diff.result import Kind
from skill_replay.skills.diff.wording import Phrase, Word, is_inflected, read, stem

_ACTIONS = {name: read(verbs).terms for name, verbs in lexicon.ACTIONS.items()}
_HANDS_OVER = frozenset({"ask", "hold"})
_APPROVE = stem("approve")


def swapped_action(reading: Reading) -> Change | None:
    if reading.lost_or_gained(Role.NOT, Role.ONLY) or not reading.is_light():
        return None
    lost, gained = reading.swapped
    was = next(_unanswered(reading.old, lost, gained), None)
    now = next(_unanswered(reading.new, gained, lost), None)
    hands_over = was is not None and _HANDS_OVER.issuperset(_kinds(was.sense))
    if was and now:
        detail = f'"{was.written}" became "{now.written}"'
        return Change(Kind.CHANGED_RULE, detail, 2 * (hands_over or reading.pair.old.is_binding))
    return Change(Kind.WEAKENED_RULE, f'lost "{was.written}"') if was and hands_over else None


def _unanswered(phrase: Phrase, ours: Collection[str], theirs: Collection[str]) -> Iterator[Word]:
    """The verbs among `ours` for whose kind of action `theirs` has no word."""
    answered = {kind for sense in theirs for kind in _kinds(sense)}
    for word in _verbs(phrase):
        if word.sense in ours and (kinds := _kinds(word.sense)) and answered.isdisjoint(kinds):
            yield word


def _verbs(phrase: Phrase) -> Iterator[Word]:
    """An English order opens with its verb, and a Chinese one need not. An approval counts wherever it stands."""
    for clause in phrase.clauses:
        for at, word in enumerate(clause.marked(Role.TERM)):
            if not word.written.isascii() or (at == 0 and not is_inflected(word)) or word.sense == _APPROVE:
                yield word


def _kinds(sense: str) -> list[str]:
    return [name for name, verbs in _ACTIONS.items() if sense in verbs]
