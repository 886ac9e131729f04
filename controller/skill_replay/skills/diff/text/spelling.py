"""Whether two words that look alike are one word: with another ending, or with a typing error."""

import re
from functools import cache

from rapidfuzz.distance import OSA, Prefix
from spellchecker import SpellChecker

from skill_replay.skills.source.stems import stem

_INFLECTION = re.compile(r".?(?:ing|ed)s?|i?e?[sd]?|y")
# One letter turns many a short name into another: "jest" and "test", "prod" and "prof".
_SHORTEST_TYPO = 5


def is_inflection(one: str, other: str) -> bool:
    """True of "product" and "products". Not of "product" and "production", though they share a stem."""
    shared = Prefix.similarity(one, other)
    return stem(one) == stem(other) and all(_INFLECTION.fullmatch(each[shared:]) for each in (one, other))


def is_typo(one: str, other: str) -> bool:
    """Whether one is an English word, and the other is no word and one keystroke away from it.

    A slip is seldom in the first letter, where a prefix such as the "a" of "async" makes a new word.
    """
    if min(len(one), len(other)) < _SHORTEST_TYPO or one[0] != other[0] or OSA.distance(one, other) != 1:
        return False
    is_british = one.replace("is", "iz") == other.replace("is", "iz")
    return is_british or (one in _dictionary()) != (other in _dictionary())


@cache
def _dictionary() -> SpellChecker:
    """Loading it takes a tenth of a second, and few comparisons need it."""
    return SpellChecker()
