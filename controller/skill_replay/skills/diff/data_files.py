"""Compare two versions of a data file. It holds a risk only if it lost a setting or a rule.

JSON, TOML and YAML are compared by their values, so a formatter changes nothing. Other text is compared by its lines.
"""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import zip_longest

from skill_replay.skills.diff.risks import Note, NoteKind, Risk, RiskKind, whole_file_risk
from skill_replay.skills.diff.text.formatting import DataValue, comment_words, data_values
from skill_replay.skills.diff.text.phrase import parse_phrase
from skill_replay.skills.diff.text.sequences import is_subsequence
from skill_replay.skills.source.documents import text_of

_DATE = re.compile(r"'\d{4}-\d\d-\d\d'")
_REMARK_KEY = re.compile(r"description|abstract|summary|title|\$?comment|notes?|rationale")
# At the top level, these keys label the file itself.
_LABEL_KEYS = ("version", "date", "author", "organization", "license", "references", "tags")
_SENTENCE = re.compile(r"(?<![\w-])(?:[A-Za-z]++,? ){5}")
_COMMENT = re.compile(r"(?:^|\s)(?:#++|//|<!--) (.*)")
_LONG_VALUE = 12  # In words. Such a value is a paragraph or a script.
_MAX_SOUGHT_VALUES = 20


def data_finding(path: str, old: bytes, new: bytes) -> Risk | Note | None:
    """Return nothing for a file that was reformatted, a risk for one that lost a value, and a note for any other."""
    old_text, new_text = text_of(old), text_of(new)
    if old_text is None or new_text is None:
        return Note(NoteKind.CHANGED_FILE, path, 1, "The file changed, and it is not text.")
    language = posixpath.splitext(path)[1].lower().removeprefix(".")
    old_values, new_values = data_values(old_text, language), data_values(new_text, language)
    lost_values: list[DataValue] = []
    if old_values is None or new_values is None:
        is_same = old_values == new_values and old_text.split() == new_text.split()
        is_intact = old_values is None and is_subsequence(_statements(old_text), _statements(new_text))
    else:
        has_same_comments = comment_words(old_text, language) == comment_words(new_text, language)
        is_same = old_values == new_values and has_same_comments
        lost_values = _lost_values(old_values, new_values)
        is_intact = not lost_values and not _were_exchanged(old_values, new_values)
    if is_same:
        return None
    line, old_line, new_line = first_difference(old_text, new_text)
    if is_intact and not _lost_a_binding_comment(old_text, new_text):
        return Note(
            NoteKind.CHANGED_FILE, path, line, "The file changed, but it lost no setting and no rule."
        )
    lost = _first_lost_line(old_text, new_text, lost_values)
    if lost and lost[0] != line:
        (line, old_line), new_line = lost, None
    risk = whole_file_risk(RiskKind.CHANGED_FILE, path, "it lost or changed this line", [old, new])
    return replace(risk, line=line, text=old_line or path, nearest=new_line)


def first_difference(old: str, new: str) -> tuple[int, str | None, str | None]:
    """Return the number and both versions of the first line that differs."""
    lines = enumerate(zip_longest(old.split("\n"), new.split("\n")), 1)
    return next((number, *versions) for number, versions in lines if versions[0] != versions[1])


def _lost_values(old: Collection[DataValue], new: Collection[DataValue]) -> list[DataValue]:
    """Return the settings and the rules among the `old` values that the `new` ones lack."""
    before, after = _by_keys(old), _by_keys(new)
    replacements = defaultdict(list)
    for keys, text in sorted(after - before):
        replacements[keys].append(text)
    return sorted(value for value in before - after if not _is_harmless(value, replacements[value[0]]))


def _is_harmless(value: DataValue, replacements: Sequence[str]) -> bool:
    """Return whether a value may go, given the new values under the same keys.

    That is so for a date, a label such as the file's own version, a remark that lost no demand, a long
    text that only grew, and a sentence that gives no order and was reworded.
    """
    keys, text = value
    if _DATE.fullmatch(text) or (len(keys) == 1 and keys[0] in _LABEL_KEYS):
        return True
    phrase, nearby = parse_phrase(text), replacements[:_MAX_SOUGHT_VALUES]
    if keys and _REMARK_KEY.fullmatch(str(keys[-1])):
        return not phrase.is_binding or any(parse_phrase(each).is_binding for each in nearby)
    words = text[1:-1].split()  # A value is held as its `repr`.
    grown = (each[1:-1].split() for each in nearby)
    if (
        len(words) >= _LONG_VALUE
        and not phrase.is_binding
        and any(is_subsequence(words, each) for each in grown)
    ):
        return True
    return bool(replacements and _SENTENCE.search(text)) and not phrase.is_rule


def _were_exchanged(old: Collection[DataValue], new: Collection[DataValue]) -> bool:
    """Return whether the same values now stand in other places of their lists, which can change their meaning."""
    return old != new and _by_keys(old) == _by_keys(new)


def _by_keys(values: Iterable[DataValue]) -> Counter[DataValue]:
    """Count the values without their list positions, because a new member of a list shifts the later ones."""
    return Counter((tuple(key for key in path if isinstance(key, str)), value) for path, value in values)


def _lost_a_binding_comment(old: str, new: str) -> bool:
    """An agent reads the comments too, so "# Never raise this limit" is a rule."""
    kept = set(_comments(new))
    return any(parse_phrase(comment).is_binding for comment in _comments(old) if comment not in kept)


def _comments(text: str) -> list[str]:
    return [match[1] for line in _lines(text) if (match := _COMMENT.search(line))]


def _statements(text: str) -> list[str]:
    """Return the lines that are not comments."""
    return [line for line in _lines(text) if not _COMMENT.match(line)]


def _lines(text: str) -> list[str]:
    return [" ".join(line.split()) for line in text.split("\n") if line.strip()]


def _first_lost_line(old: str, new: str, values: Sequence[DataValue]) -> tuple[int, str] | None:
    """Return the first line that the new text lacks, and prefer a line that holds one of the lost `values`."""
    kept = set(_lines(new))
    lost = [(at, text) for at, text in enumerate(old.split("\n"), 1) if not kept.issuperset(_lines(text))]
    # A value is held as its `repr`, and a long value may be wrapped.
    starts = [text.strip("'\"")[:30] for _, text in values[:_MAX_SOUGHT_VALUES]]
    with_value = (each for each in lost if any(start in each[1] for start in starts))
    return next(with_value, lost[0] if lost else None)
