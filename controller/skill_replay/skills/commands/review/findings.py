"""Turn a model's answers into new risks, and into doubts about the risks that the rules found."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate

from skill_replay.skills.commands.review.asking import ChangeVerdict, ReviewedChange
from skill_replay.skills.diff.attachments import is_prose
from skill_replay.skills.diff.changes import Change
from skill_replay.skills.diff.reasons import fold, quotes
from skill_replay.skills.diff.risks import INTRODUCTION, Risk, RiskKind
from skill_replay.skills.diff.units import SkillDiff
from skill_replay.skills.source.documents import MAIN, Skill, text_of

# These kinds rest on an interpretation of words. The other kinds, such as a deleted script, are facts.
_DOUBTABLE = (
    RiskKind.DROPPED_SECTION,
    RiskKind.REVERSED_RULE,
    RiskKind.WEAKENED_RULE,
    RiskKind.DROPPED_RULE,
    RiskKind.CHANGED_COMMAND,
    RiskKind.CHANGED_NUMBER,
    RiskKind.CHANGED_RULE,
    RiskKind.DROPPED_TEXT,
)


def doubt_about(risk: Risk, reviewed: Sequence[ReviewedChange]) -> str | None:
    """Return the model's grounds for doubt, if it read all the risk's text and called every change there harmless."""
    # A rename quotes only the first of its places, so we cannot tell whether the model read the others.
    if risk.kind not in _DOUBTABLE or risk.rename:
        return None
    related = [each for each in reviewed if _touches(risk, each.change)]
    if not related or any(each.answer.verdict != "harmless" for each in related):
        return None
    text_read = fold("".join(each.change.old or "" for each in related))
    if not all(fold(line) in text_read for line in risk.text.split("\n")):
        return None
    answer = related[0].answer
    return f'{answer.why} The draft says: "{answer.new_quote}"' if answer.new_quote else answer.why


def _touches(risk: Risk, change: Change) -> bool:
    """Return whether the old text of `change` includes any line of the risk's text."""
    if not (change.old and change.old_place):
        return False
    if change.base != risk.base or change.old_place.file != risk.file:
        return False
    return any(fold(line) in fold(change.old) for line in risk.text.split("\n"))


def added_risks(skill: SkillDiff, reviewed: Sequence[ReviewedChange]) -> Iterator[Risk]:
    """Yield a risk for each loss and each override that the rules have not already reported."""
    for change, answer in reviewed:
        base = next(each for each in skill.bases if change.base in ("", each.name))
        if answer.verdict == "override" and not _override_is_reported(skill, change, answer):
            place = _locate(answer.old_quote, base, change)
            detail = f'{answer.why} ("{answer.new_quote}")'
            yield _risk(
                RiskKind.OVERRIDDEN_RULE, base, change, place=place, text=answer.old_quote, detail=detail
            )
        elif answer.verdict == "loss" and change.old_place and not _loss_is_reported(skill, change, answer):
            detail = f'{answer.why} ("{answer.old_quote}")'
            yield _risk(
                RiskKind.LOST_MEANING,
                base,
                change,
                place=change.old_place,
                text=change.old or "",
                detail=detail,
            )


def _override_is_reported(skill: SkillDiff, change: Change, answer: ChangeVerdict) -> bool:
    """Return whether the rules report this change as an edit to another copy of the overridden rule."""
    return any(
        risk.draft_place == change.new_place and quotes(answer.old_quote, risk.text)
        for risk in skill.preservation.risks
    )


def _loss_is_reported(skill: SkillDiff, change: Change, answer: ChangeVerdict) -> bool:
    return any(
        _touches(risk, change) and quotes(answer.old_quote, risk.text, least=1)
        for risk in skill.preservation.risks
    )


def _risk(
    kind: RiskKind, base: Skill, change: Change, *, place: tuple[str, int], text: str, detail: str
) -> Risk:
    file, line = place
    return Risk(
        kind=kind,
        file=file,
        line=line,
        section=_heading_above(base, file, line),
        text=text,
        nearest=change.new,
        detail=detail,
        base=change.base,
        draft_place=change.new_place,
    )


def _locate(quotation: str, base: Skill, change: Change) -> tuple[str, int]:
    """Return the line of the base on which a quoted rule starts, or else the place of the change."""
    for path in dict.fromkeys([MAIN, change.file]):
        lines = [fold(line) for line in _lines(base, path)]
        offset = "".join(lines).find(fold(quotation))
        if offset >= 0:
            line_ends = list(accumulate(map(len, lines)))
            return path, 1 + bisect_right(line_ends, offset)
    return change.place


def _heading_above(base: Skill, file: str, line: int) -> str:
    if not is_prose(file):
        return INTRODUCTION
    headings = [text.strip("# ") for text in _lines(base, file)[:line] if text.startswith("#")]
    return headings[-1] if headings and headings[-1] else INTRODUCTION


def _lines(skill: Skill, path: str) -> list[str]:
    return (text_of(skill.files.get(path, b"")) or "").split("\n")
