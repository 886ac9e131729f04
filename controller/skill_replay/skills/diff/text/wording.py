"""Reduces a sentence to what survives restyling: its words by role, its clauses and its literals."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise, permutations
from typing import NamedTuple

from skill_replay.skills.diff.text import lexicon
from skill_replay.skills.diff.text.lexicon import Role
from skill_replay.skills.diff.text.spelling import is_inflection, is_typo
from skill_replay.skills.source.stems import stem

HAN = "\u3040-\u30ff\u3400-\u9fff"
CODE_SPAN = re.compile(r"(?<!`)(`{1,3})(?!`)(.{1,800}?)(?<!`)\1(?!`)")

_TOKEN = re.compile(
    rf"[{HAN}]|\d+(?:\.\d+)*|\bno-(?=\w)|[^\W\d_{HAN}]+|[,;:()|—、。!?→≥≤]|\.(?!\w)|(?<= )--?(?= )"
)
_SPELLINGS = [
    (re.compile(pattern), plain)
    for pattern, plain in [
        (r"\bcan['’]t\b|\bcan not\b", "cannot"),
        (r"\bwon['’]t\b", "will not"),
        (r"n['’]t\b", " not"),
        (r"\btry not to\b", "try to not"),
        (r"\b(e)\.(g)\.|\b(i)\.(e)\.", r"\1\2\3\4"),
        (r"\bnon-", "non"),
        (r"(?<=[a-z=:] )[-−](?=\d)", " minus "),
        (r"(?<=\d)s\b", " second"),
        (r"(?<=\d),(?=\d{3}\b)", ""),
        (r"[✅✓✔]", " ticked "),
        (r"[❌✗✘]", " crossed "),
        (r"[-=]>", "→"),
        (r">=", "≥"),
        (r"<=", "≤"),
        (r"<(?= ?\d)", " below "),
        (r">(?= ?\d)", " above "),
        (r"(?<=\d )只|(?<=\d)只", "个"),  # After a number it counts things and does not mean "only".
    ]
]
_BARE_LITERAL = re.compile(
    r"(?<![\w-])--?[A-Za-z][\w-]*+|https?://[!#-&*-;=?-Z_a-z~]++|(?<=\]\()[^\s()#]++"
    r"|(?<![\w./~-])[\w.~-]++(?:/[\w.-]++)++(?<=[\w.])"
    r"|(?<![^\W_])[A-Za-z][A-Za-z0-9]*+(?:_[A-Za-z0-9]++)++"
    r"|(?<![\w-])[A-Za-z][A-Za-z0-9-]*+\.(?:md|py|sh|js|json|ya?ml|toml|txt)\b",
    re.ASCII,
)
_EXAMPLES = re.compile(
    r"\((?:e\.g\.|for example|such as)[^()]*|\([^()]*+(?<=etc\.)|（(?:例如|比如|如)[^（）]*"
)
# A sign beside a number is read as its name: "$50" as "dollar 50".
_SIGNS = {sign: unicodedata.name(sign).lower().split()[-2] for sign in "%$¢£¥€₩₪₫₱₴₹₺₽₿"}
_SIGN = re.compile(rf"[{''.join(_SIGNS)}](?= ?\d)|(?:(?<=\d)|(?<=\d ))[{''.join(_SIGNS)}]")
UNITS = frozenset(map(stem, [*lexicon.UNITS.split(), *_SIGNS.values()]))
_STEP_NAMES = frozenset(map(stem, lexicon.STEP_NAMES.split()))
_POLITE = frozenset({"please", "do", "also", "just", "first", "you", "请", "就", "则", "要"})
_ARTICLES = ("a", "an", "the", "your", "every")
_INFLECTED = re.compile(r"(?:ing|(?<!e)ed|ion|(?<![su])s)$")


class Word(NamedTuple):
    sense: str
    """The stem of the word, or of the first in its group of synonyms."""
    role: Role
    written: str


def senses(entries: str) -> frozenset[str]:
    return frozenset(map(stem, entries.split()))


def _phrases(groups: Iterable[str], role: Role) -> Iterator[tuple[tuple[str, ...], tuple[str, Role]]]:
    for group in groups:
        entries = group.split()
        sense = stem(entries[0]) if role is Role.TERM else entries[0]
        for entry in entries:
            yield tuple(_TOKEN.findall(entry)), (sense, role)


_CHINESE_ACTIONS = [
    verb for verbs in lexicon.ACTIONS.values() for verb in verbs.split() if not verb.isascii()
]
_PHRASES = dict(_phrases([*lexicon.COMPOUNDS.split(), *_CHINESE_ACTIONS, *lexicon.SYNONYMS], Role.TERM))
_SYNONYMS = [(phrase[0], sense) for phrase, (sense, _) in _PHRASES.items() if len(phrase) == 1]
for _role, _groups in lexicon.MARKERS.items():
    _PHRASES.update(_phrases(_groups, _role))
_PHRASES.update(
    {tuple(name.split("_")): (str(value), Role.NUMBER) for name, value in lexicon.NUMBER_WORDS.items()}
)
_SYNONYM_STEMS = frozenset(stem(entry) for entry, _ in _SYNONYMS)
_OPENERS = {phrase[0] for phrase in _PHRASES if len(phrase) > 1}
_LONGEST = max(map(len, _PHRASES))
_POSTPOSITIONS = frozenset(lexicon.POSTPOSITIONS.split())
_ALTERNATIVES = frozenset(lexicon.ALTERNATIVES.split())
_CONJUNCTIONS = frozenset(lexicon.CONJUNCTIONS.split())
_VERBS = senses(lexicon.VERBS) | senses(lexicon.CHINESE_VERBS) | set(_CHINESE_ACTIONS)
CHECKPOINTS = senses(lexicon.CHECKPOINTS)


def _words(tokens: list[str]) -> Iterator[Word]:
    at = 0
    while at < len(tokens):
        token = tokens[at]
        for length in range(_LONGEST if token in _OPENERS else 1, 0, -1):
            if known := _PHRASES.get(phrase := tuple(tokens[at : at + length])):
                yield Word(*known, (" " if token.isascii() else "").join(phrase))
                at += len(phrase)
                break
        else:
            yield _word(token)
            at += 1


@lru_cache(maxsize=65_536)  # A long text then shares one object for each distinct word.
def _word(token: str) -> Word:
    if token[0].isalpha():
        # "Author" has the stem of "authorize", and is no synonym of "approve".
        entries = _SYNONYMS if stem(token) in _SYNONYM_STEMS else ()
        known = (sense for entry, sense in entries if is_inflection(entry, token))
        return Word(next(known, stem(token)), Role.TERM, token)
    return Word(token, Role.NUMBER if token[0].isdigit() else Role.BREAK, token)


def joins(word: Word) -> str | None:
    """Whether `word` means "and" or "or", in either language. None if it means neither."""
    return "and" if word.written in _CONJUNCTIONS else "or" if word.written in _ALTERNATIVES else None


def is_inflected(word: Word) -> bool:
    return bool(_INFLECTED.search(word.written))


def size(terms: Iterable[str]) -> float:
    """The length of `terms` in words. A Chinese character counts as half a word."""
    return sum(0.5 if len(term) == 1 and not term.isascii() else 1 for term in terms)


def spell(words: Iterable[Word]) -> str:
    text = " ".join(word.written for word in words).replace(" s ", "'s ").replace("- ", "-")
    return re.sub(rf"(?<=[{HAN}]) | (?=[{HAN}])", "", text)


@dataclass(frozen=True)
class Phrase:
    """A sentence or one of its clauses."""

    words: tuple[Word, ...]

    @cached_property
    def ordered_terms(self) -> tuple[str, ...]:
        return tuple(word.sense for word in self.words if word.role in (Role.TERM, Role.NUMBER))

    @cached_property
    def terms(self) -> frozenset[str]:
        return frozenset(self.ordered_terms)

    @cached_property
    def compounds(self) -> dict[str, tuple[str, str]]:
        """Each two neighbouring words as if written as one, with their senses."""
        return {
            stem(one.written + other.written): (one.sense, other.sense) for one, other in pairwise(self.words)
        }

    def marked(self, *roles: Role) -> list[Word]:
        return [word for word in self.words if word.role in roles]

    @cached_property
    def clauses(self) -> tuple["Phrase", ...]:
        clauses: list[list[Word]] = [[]]
        for word in self.words:
            closes = word.written in _POSTPOSITIONS
            if word.role in (Role.BREAK, Role.IF, Role.UNLESS, Role.ORDER) and not closes:
                clauses.append([])
            if word.role is not Role.BREAK:
                clauses[-1].append(word)
            if closes:
                clauses.append([])
        return tuple(Phrase(tuple(clause)) for clause in clauses if clause)

    @cached_property
    def members(self) -> tuple["Phrase", ...]:
        """The clauses on either side of an "and" or an "or"."""
        words = (word for word in self.words if word.written != ",")
        beside = {id(word) for pair in pairwise(words) if any(map(joins, pair)) for word in pair}
        return tuple(each for each in self.clauses if beside & {id(each.words[0]), id(each.words[-1])})

    def scopes(self, *roles: Role) -> list[tuple[Word, tuple[str, ...]]]:
        """Each marker with the terms that it governs: those after it in its clause, else those before."""
        return [
            (word, Phrase(clause.words[at:]).ordered_terms or clause.ordered_terms)
            for clause in self.clauses
            for at, word in enumerate(clause.words)
            if word.role in roles
        ]

    @cached_property
    def also_denied(self) -> frozenset[str]:
        """The terms that a negation reaches through a list: B and C in "do not A, B or C"."""
        denied: set[str] = set()
        reach: list[str] | None = None
        is_last = False
        for word in self.words:
            if word.role is Role.NOT:
                reach, is_last = [], False
            elif word.written in _ALTERNATIVES:
                is_last = True
            elif word.role is Role.BREAK and (is_last or word.written != ","):
                reach = None
            elif reach is not None:
                reach.append(word.sense)
                if is_last:
                    denied.update(reach)
                    reach.clear()
        return frozenset(denied)

    @property
    def is_order(self) -> bool:
        """Whether it opens like a command to the agent."""
        words = [word for word in self.words if word.role is not Role.ORDER and word.written not in _POLITE]
        if not words or is_inflected(words[0]):
            return False
        # A word that we do not know is a verb too if an object follows it: "Mask the address".
        has_object = words[0].role is Role.TERM and any(word.written in _ARTICLES for word in words[1:2])
        return words[0].sense in _VERBS or (has_object and words[0].written not in lexicon.NOT_VERBS.split())

    @cached_property
    def is_binding(self) -> bool:
        """Whether it demands, forbids or restricts in so many words."""
        return bool(Phrase(self.words[:1]).marked(Role.NOT)) or any(
            clause.words[0].sense in ("never", "avoid")
            or [word.written for word in clause.words[:2]] == ["do", "not"]
            or any(word.role in (Role.MUST, Role.ONLY) or word.sense == "never" for word in clause.words)
            for clause in self.clauses
        )

    @cached_property
    def is_rule(self) -> bool:
        advises = self.marked(Role.SHOULD, Role.UNLESS)
        return self.is_binding or bool(advises) or any(clause.is_order for clause in self.clauses)

    def numbers(self, *, of_steps: bool) -> list[str]:
        """The numbers in the phrase. One that names a step, as in "step 2", counts only with `of_steps`."""
        found, in_reference = [], False
        for word in self.words:
            if word.role is Role.NUMBER and (of_steps or not in_reference):
                found.append(word.sense)
            elif word.role not in (Role.NUMBER, Role.BREAK):
                in_reference = word.sense in _STEP_NAMES
        return found


def read(text: str) -> Phrase:
    text = unicodedata.normalize("NFKC", text).lower()
    text = re.sub(r"\bno_(?=\w)", "no-", text).replace("_", " ")  # NO_PROXY is a name, and no negation.
    text = _SIGN.sub(lambda sign: f" {_SIGNS[sign[0]]} ", text)
    for pattern, plain in _SPELLINGS:
        text = pattern.sub(plain, text)
    return Phrase(tuple(_words(_TOKEN.findall(text))))


def without_examples(text: str) -> str:
    """`text` less its brackets of examples, which may be cut short without changing a rule."""
    return _EXAMPLES.sub(" ", text)


def is_example(literal: str, text: str) -> bool:
    return any(literal in example for example in _EXAMPLES.findall(text))


OPPOSITES = [
    (one.sense, other.sense) for pair in lexicon.OPPOSITES for one, other in permutations(read(pair).words)
]


def missing_terms(old: Phrase, parts: Sequence[Phrase]) -> frozenset[str]:
    """The terms of `old` that `parts` lack, allowing for a typing error and for "clean up" as "cleanup"."""
    theirs = frozenset().union(*(part.terms for part in parts))
    missing = set(old.terms - theirs).difference(*(part.compounds for part in parts))
    for compound in theirs.intersection(old.compounds):
        missing.difference_update(old.compounds[compound])
    offered = defaultdict(set)
    for word in (word for part in parts for word in part.words if word.sense not in old.terms):
        offered[word.written[0]].add(word.written)
    return frozenset(missing).difference(
        word.sense
        for word in old.words
        if word.sense in missing and any(is_typo(word.written, each) for each in offered[word.written[0]])
    )


def literals(text: str) -> tuple[str, ...]:
    """What has to be typed exactly: code spans, flags, addresses and paths."""
    spans = [span[2].strip() for span in CODE_SPAN.finditer(text)]
    bare = (found.rstrip(".,;:") for found in _BARE_LITERAL.findall(CODE_SPAN.sub(" _", text)))
    # Without a dot, "and/or" would be a path.
    exact = (found for found in bare if "/" not in found or "." in found)
    return tuple(dict.fromkeys([*filter(None, spans), *exact]))
