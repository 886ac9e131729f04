"""Find the edits that only add to an instruction, or that keep it up to date with what was added elsewhere.

Such an edit takes nothing away, so it is a note, as a new sentence is.
"""

import re

from skill_replay.skills.diff.risks import RiskKind
from skill_replay.skills.diff.rules.edit import InstructionEdit, Loss
from skill_replay.skills.diff.rules.quantities import higher_counts
from skill_replay.skills.diff.text.flags import flags_in, is_overriding
from skill_replay.skills.diff.text.instructions import Form

_OPTIONAL_FLAG = re.compile(r" \[-[^\]]*+\]")  # In a summary of a command's usage, such as "[--yes | -y]".
_STRING = re.compile(r"\"[^\"]*+\"")
_STRINGS = re.compile(rf"(?<=\[){_STRING.pattern}(?:, ?{_STRING.pattern})*+(?=\])|{_STRING.pattern}")
_OPTION = re.compile(r"(?P<flag>--[A-Za-z][\w-]*+)[ =](?:\"[^\"`$]*+\"|<[\w-]++>|\w[\w.,:/@-]*+)")
# An option and its value count as one word.
_COMMAND_WORD = re.compile(rf"{_OPTION.pattern}(?![^\s`])|[^\s`]++")
# The number in a name such as "gpt-4.1", "checkout@v3" or "ES2022".
_VERSION_IN_NAME = re.compile(r"(?:(?<=[A-Za-z])|(?<=[A-Za-z][-@]))\d{1,9}+(?:[.-]\d{1,9}+)*+")


def has_only_grown(edit: InstructionEdit, loss: Loss) -> bool:
    """Return whether a command or a number changed only by an addition, a later version or a higher count."""
    pair = edit.pair
    if loss.kind not in (RiskKind.CHANGED_COMMAND, RiskKind.CHANGED_NUMBER) or not pair.in_place:
        return False
    old, new = pair.old.text, edit.new_text
    is_example_code = pair.old.form is Form.CODE and pair.old.fence is not None
    is_statement = pair.old.form is Form.SENTENCE and not (edit.is_rule or pair.old.literals)
    if (is_example_code or is_statement) and _names_newer_versions(old, new):
        return True
    if is_example_code and _has_longer_strings(old, new):
        return True
    return _gained_only_options(old, new) or _counts_what_was_added(edit)


def _gained_only_options(old: str, new: str) -> bool:
    """Return whether a command gained only options with a value, such as `--limit 20`.

    A switch such as `--yes` or `--dry-run` changes what the command does, so it is no mere addition.
    """
    old_words, new_words = (
        [word[0] for word in _COMMAND_WORD.finditer(_OPTIONAL_FLAG.sub("", text))] for text in (old, new)
    )
    kept = 0
    for word in new_words:
        if old_words[kept : kept + 1] == [word]:
            kept += 1
        elif not (option := _OPTION.fullmatch(word)) or is_overriding(option["flag"]):
            return False
    return kept == len(old_words) and flags_in(old) < flags_in(new)


def _has_longer_strings(old: str, new: str) -> bool:
    """Return whether a line of code only has more members in a list of strings, or more sentences in a message."""
    if _STRINGS.sub("", old) != _STRINGS.sub("", new):
        return False
    offered = iter(_STRING.findall(new))
    return all(
        any(
            each == string or (string.endswith('."') and each.startswith(f"{string[:-1]} "))
            for each in offered
        )
        for string in _STRING.findall(old)
    )


def _names_newer_versions(old: str, new: str) -> bool:
    """Return whether a text differs only by naming a later model or release."""
    before, after = (
        [tuple(map(int, re.split("[.-]", each))) for each in _VERSION_IN_NAME.findall(text)]
        for text in (old, new)
    )
    has_same_words = _VERSION_IN_NAME.split(old) == _VERSION_IN_NAME.split(new)
    return has_same_words and before != after and all(map(tuple.__le__, before, after))


def _counts_what_was_added(edit: InstructionEdit) -> bool:
    """Return whether a count of things rose by no more than the draft grew, or rose a little in a plain statement."""
    alignment, counts = edit.context.alignment, higher_counts(edit)
    growth = len(alignment.new) - len(alignment.old)
    return bool(counts) and all(
        after - before <= growth or (not edit.is_rule and after < 1.5 * before) for before, after in counts
    )
