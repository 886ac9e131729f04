"""In a broad revision, tell a command or a number that now says something else from one that was only touched up.

Authors who revise a skill freely change the arguments of their examples, their placeholders and their names for
things. They seldom change a flag, a setting's key or a function's name unless the agent is to do something else.
"""

import re
from collections.abc import Iterable, Set

from skill_replay.skills.diff.alignment import InstructionPair
from skill_replay.skills.diff.neighbours import NAME
from skill_replay.skills.diff.risks import RiskKind
from skill_replay.skills.diff.rules.edit import A_QUARTER, InstructionEdit, Loss
from skill_replay.skills.diff.rules.quantities import higher_counts, is_setting
from skill_replay.skills.diff.text.flags import flags_in, is_overriding
from skill_replay.skills.diff.text.instructions import Form, Instruction
from skill_replay.skills.diff.text.lexicon import Role
from skill_replay.skills.diff.text.wording import stems, word_count

# How many new words a line may have, and still be the old line with another value.
_SMALL_EDIT = 2
_LARGER_EDIT = 4
_SHORT_RULE = 6

# The number of a section, the number of a table's row, or a date.
_LABEL = re.compile(
    r"^\| \d+ \||\d{4}-\d\d-\d\d|(?:§ ?|\b(?:see|section|step|phase|rule) )\d+(?:\.\d+)*[a-z]?\b"
)
_LONG_FLAG = re.compile(r"(?<![\w-])--[A-Za-z][\w-]*+(?!:)")  # With a colon, it is a variable of CSS.
_PRODUCTION = stems("production prod")
_DESTRUCTIVE = re.compile(r"(?<![\w-])(?:rm|delete|destroy|drop) ")
_COMMAND = re.compile(r"(?:\$ )?((?:[a-z][a-z-]*+ ){0,2}[a-z][a-z-]*+)(?: |$)")
_SETTING = re.compile(r"(?:- )?\"?([\w.-]++)\"? ?[:=] ?\"?((?i:true|false)|\d++(?![.\w]))?")
_CALL = re.compile(r"([\w.]++)\(")
_IDENTIFIER = re.compile(r"(?<![\w/<{$.-])(?=[\w.]*(?:_|[a-z][A-Z]))\w++(?:\.\w++)*+(?![/-])")


def has_clearly_other_value(edit: InstructionEdit, loss: Loss) -> bool:
    """Return whether an agent that follows the counterpart would type or aim for something else."""
    old, new = edit.pair.old.text, edit.new_text
    if any(map(is_overriding, flags_in(new) - flags_in(old))):
        return True
    if _has_a_graver_target(edit):
        return True
    if edit.pair.old.is_program:
        return False  # Like a script, a program is for `eval` to test.
    if word_count(edit.added_terms) > (_LARGER_EDIT if edit.is_nearly_same else _SMALL_EDIT):
        return False
    if _LABEL.sub("", old.casefold()) == _LABEL.sub("", new.casefold()) and flags_in(old) == flags_in(new):
        return False
    if loss.kind is RiskKind.CHANGED_NUMBER:
        return _has_other_number(edit, loss)
    if edit.pair.old.form is not Form.CODE and edit.old.with_role(Role.NOT) and not _is_short_rule(edit):
        return False  # A long warning often mentions a command only to explain itself.
    if loss.boost < 0:
        return False  # A name is no longer mentioned here, and no other has taken its place.
    kept = set(map(_spelling, NAME.findall(new)))
    lost = {name for name in NAME.findall(old) if _spelling(name) not in kept} - edit.context.names.gone
    # A short flag that gave way to a long one is usually the same flag, spelled out.
    lost_flags = {
        flag for flag in flags_in(old) - flags_in(new) if len(flag) > 2 or not flags_in(new) - flags_in(old)
    }
    return bool(lost_flags or (lost if _is_short_rule(edit) else lost & _decisive_names(edit)))


def _has_a_graver_target(edit: InstructionEdit) -> bool:
    """Return whether a command now aims at production, or one that deletes has another argument."""
    old = edit.pair.old
    if old.form is not Form.CODE or old.fence is not None or word_count(edit.added_terms) > _SMALL_EDIT:
        return False
    return bool(edit.added_terms & _PRODUCTION or (edit.pair.missing and _DESTRUCTIVE.search(old.text)))


def names_in(instructions: Iterable[Instruction]) -> set[str]:
    """Return every flag and every name that the instructions have."""
    text = "\n".join(instruction.text for instruction in instructions)
    return {*flags_in(text), *NAME.findall(text)}


def vanished_names(pair: InstructionPair, known: Set[str]) -> set[str]:
    """Return the old instruction's flags that are not `known`. If nothing resembles it, add its identifiers too."""
    if pair.old.is_program:
        return set()
    code = " ".join(pair.old.literals)
    identifiers = _IDENTIFIER.findall(code) if pair.kept <= A_QUARTER else []
    return {*_LONG_FLAG.findall(code), *identifiers} - known


def _is_short_rule(edit: InstructionEdit) -> bool:
    return edit.pair.old.is_binding and word_count(edit.old.terms) <= _SHORT_RULE


def _spelling(name: str) -> str:
    return name.casefold().replace("_", "-")


def _has_other_number(edit: InstructionEdit, loss: Loss) -> bool:
    """Return whether a number has another value, and is more than a count of things."""
    if loss.boost < 0 or not edit.new.with_role(Role.NUMBER):
        return _is_short_rule(edit)  # A longer sentence often sheds a count or a version.
    return not higher_counts(edit) and (is_setting(edit.old) or not edit.is_statement)


def _decisive_names(edit: InstructionEdit) -> set[str]:
    """Return the words of the old instruction that say what is run or set, as opposed to its arguments."""
    old = edit.pair.old
    names = set()
    for code in old.literals:
        names.update(_CALL.findall(code))
        if setting := _SETTING.match(code):
            names.update(filter(None, setting.groups()))
        elif (
            (command := _COMMAND.match(code)) and " " in code and (old.procedure or old.form is not Form.CODE)
        ):
            names.update(command[1].split())
        if old.form is not Form.CODE:
            names.update(_IDENTIFIER.findall(code))
    return names
