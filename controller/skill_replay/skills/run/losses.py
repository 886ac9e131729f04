"""Finds what a draft's whole arm lost: in the skill, and in the instructions, plugin and shared files around it.

Only what a run stores is used, so the report and a replay find the same risks. A sibling skill's losses are left to
that skill's own review.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from skill_replay.results.arms import Both
from skill_replay.skills.diff import Preservation, Reason, WholeChange, compare, compare_file
from skill_replay.skills.run.equipment import Equipment
from skill_replay.skills.run.exposure import changes_around
from skill_replay.skills.source import arms
from skill_replay.skills.source.accounting import Accounts, FileChange, SkillChange, file_change


def losses(equipment: Both[Equipment], reasons: Sequence[Reason]) -> Preservation:
    old, new = equipment
    [draft] = new.skills
    files = tuple(_changed_files(equipment))
    if not files:
        return compare(old.skills, draft, reasons)
    skill = SkillChange(
        path=new.surroundings.home,
        base_path=old.surroundings.home,
        old=old.skills[0] if old.skills else None,
        new=draft,
        affected_by=tuple(file.path for file in files),
    )
    whole = WholeChange(Accounts((skill,), files, unreachable=(), not_reviewed={}, left_out=()))
    own = compare(old.skills, draft, reasons, whole.neighbours_of(skill))
    others = [compare_file(file, reasons, whole) for file in files if file.role != "skill"]
    return replace(
        own,
        risks=(*own.risks, *(risk for each in others for risk in each.risks)),
        change_reason=own.change_reason
        or next((each.change_reason for each in others if each.change_reason), None),
    )


def _changed_files(equipment: Both[Equipment]) -> Iterator[FileChange]:
    """Yield each changed file that an agent reaches. Of two copies of one text, as a link makes, yield the first."""
    old, new = equipment
    seen: set[object] = set()
    paths = (file.path[1:] for file in changes_around(equipment) if file.reachable)
    for path in paths:
        before, after = (arms.member_at(each.side, path) for each in equipment)
        texts = (before and before.data, after and after.data)
        if path in old.contents.reached | new.contents.reached and texts not in seen:
            seen.add(texts)
            yield file_change(path, Both(old.side, new.side), Both(old.contents, new.contents))
