"""Find the edits that only keep an instruction up to date: a later version, a higher count, another optional flag.

Such an edit takes nothing away, so it is a note, as a new sentence is. A flag or an argument that a command really
gained is not among them, because no list of harmless flags could be complete.
"""

import re

from skill_replay.skills.diff.risks import RiskKind
from skill_replay.skills.diff.rules.edit import InstructionEdit, Loss
from skill_replay.skills.diff.rules.quantities import higher_counts
from skill_replay.skills.diff.text.flags import flags_in
from skill_replay.skills.diff.text.instructions import Form

_OPTIONAL_FLAG = re.compile(r" \[-[^\]]*+\]")  # In a summary of a command's usage, such as "[--yes | -y]".
# The version of a model or of a workflow's action. The number in any other name may tell two hosts apart.
_VERSION = re.compile(
    r"(?:(?<=@v)|(?<=gpt-)|(?<=gemini-)|(?<=claude-)|(?<=opus-)|(?<=sonnet-)|(?<=haiku-))\d{1,9}+(?:[.-]\d{1,9}+)*+",
    re.IGNORECASE,
)
_POINTS_AT_A_LIST = re.compile(r"\b(?:these|all|following|below|above)\b|:$", re.IGNORECASE)
_SLIGHTLY_MORE = 1.5


def is_only_updated(edit: InstructionEdit, loss: Loss) -> bool:
    """Return whether a changed command or number only follows something that is new."""
    old, new = edit.pair.old, edit.new_text
    if loss.kind not in (RiskKind.CHANGED_COMMAND, RiskKind.CHANGED_NUMBER) or not edit.pair.in_place:
        return False
    is_example_code = old.form is Form.CODE and old.fence is not None
    if (is_example_code or edit.is_statement) and _names_later_versions(old.text, new):
        return True
    return _lists_more_flags(old.text, new) or _counts_what_was_added(edit)


def _lists_more_flags(old: str, new: str) -> bool:
    return _OPTIONAL_FLAG.sub("", old) == _OPTIONAL_FLAG.sub("", new) and flags_in(old) < flags_in(new)


def _names_later_versions(old: str, new: str) -> bool:
    before, after = (
        [tuple(map(int, re.split("[.-]", each))) for each in _VERSION.findall(text)] for text in (old, new)
    )
    has_same_words = _VERSION.split(old) == _VERSION.split(new)
    return has_same_words and before != after and all(map(tuple.__le__, before, after))


def _counts_what_was_added(edit: InstructionEdit) -> bool:
    """Return whether a count rose with the list that it points at, or rose slightly in a plain statement."""
    alignment, counts = edit.context.alignment, higher_counts(edit)
    growth = len(alignment.new) - len(alignment.old) if _POINTS_AT_A_LIST.search(edit.pair.old.text) else 0
    return bool(counts) and all(
        after - before <= growth or (not edit.is_rule and after < _SLIGHTLY_MORE * before)
        for before, after in counts
    )
