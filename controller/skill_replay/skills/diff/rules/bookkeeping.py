"""Recognise text that only keeps a document in order: its contents, its numbering, its stamps and its licence."""

import re
from collections.abc import Sequence

from skill_replay.skills.diff.alignment import InstructionPair
from skill_replay.skills.diff.text.instructions import Form, Instruction

_CONTENTS_ENTRY = re.compile(
    r"[\d. ]*+[*_]*+\[[^\]]*+\]\(#[^)]*+\)[*_]*+(?: [*_]*+\(Lines? [\d–-]++\)[*_]*+)?"
)
_LEGAL_NOTICE = re.compile(r"[\W_]*+(?:SPDX-[\w-]++:|Copyright (?:\(c\)|©|\d{4})|All rights reserved\W*+$)")
# Such a line records the state of the document. "Version: 18 or later" and "Created: each new file" do not.
_STAMP = re.compile(
    r"[*_]*+(?:(?:current )?version[*_: ]++v?\d++(?:\.\d++)++(?!\+| (?-i:[a-z]))|(?:tested with|author)[*_]*+:"
    r"|(?:created|(?:last )?(?:updated|verified|reviewed))[*_]*+:.{0,20}?\d{4})",
    re.IGNORECASE,
)
# The number of a label such as "Pattern 2:" or "Q5:".
_LABEL_NUMBER = re.compile(r"^((?:\*\*)?[A-Z][a-z]*+ ?)1?\d(?=:)")
_STEP_IN_CODE = re.compile(r"^\d\d?(?=\. \S)")
_DATE_OR_COMMIT = re.compile(r"\b(?:\d{4}-\d\d-\d\d|[0-9a-f]{7,64})\b")


def is_no_instruction(instruction: Instruction) -> bool:
    """Return whether `instruction` is a legal notice, a stamp such as the document's version, or a contents entry."""
    text = instruction.text
    is_stamp = _STAMP.match(text) and instruction.fence is None and not instruction.phrase.is_rule
    return instruction.form is not Form.CODE and bool(
        is_stamp or _CONTENTS_ENTRY.fullmatch(text) or _LEGAL_NOTICE.match(text)
    )


def is_only_restamped(pair: InstructionPair) -> bool:
    """Return whether the only difference is the number of a label or a step, or a date or a commit in a comment."""
    old, new = pair.old, pair.new
    if new is None or old.text == new.text:
        return False
    if old.form is Form.CODE:
        stamp, rest = _STEP_IN_CODE, ""
    elif old.text.startswith("<!--"):
        stamp, rest = _DATE_OR_COMMIT, ""
    elif old.is_title or old.text.startswith("**"):
        stamp, rest = _LABEL_NUMBER, r"\1"
    else:
        return False
    return stamp.sub(rest, old.text) == stamp.sub(rest, new.text)


def numbered_rows(instructions: Sequence[Instruction]) -> frozenset[Instruction]:
    """Return the rows of each table whose first column only counts the rows: 1, 2, 3 and so on."""
    tables: dict[object, list[Instruction]] = {}
    for row in (each for each in instructions if each.form is Form.ROW):
        tables.setdefault((row.section, row.block), []).append(row)
    return frozenset(
        row
        for rows in tables.values()
        if len(rows) > 1 and all(each.cells[0].strip() == str(number) for number, each in enumerate(rows, 1))
        for row in rows
    )


def is_only_renumbered(pair: InstructionPair, rows: frozenset[Instruction]) -> bool:
    """Return whether a row of a numbered table differs only in its number, because rows before it came or went."""
    old, new = pair.old, pair.new
    return new is not None and old in rows and new in rows and _without_number(old) == _without_number(new)


def _without_number(row: Instruction) -> list[str]:
    return [cell.strip() for cell in row.cells[1:]]
