"""Compare all that an agent gets at a path with its base: one file, one skill, or a whole folder or repository."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from skill_replay.core.errors import ReplayError
from skill_replay.results.arms import Both
from skill_replay.skills.diff.comparison import compare, deletion, stale_risks
from skill_replay.skills.diff.lone_files import as_skill, compare_file, under_own_name
from skill_replay.skills.diff.neighbours import WholeChange
from skill_replay.skills.diff.reasons import Reason, own_reasons, resolve_skill_paths
from skill_replay.skills.diff.records import ChangedPaths, SkillStatus
from skill_replay.skills.diff.suites import suite_losses
from skill_replay.skills.diff.units import SkillDiff, Survey, is_same
from skill_replay.skills.source import arms, documents, plugins
from skill_replay.skills.source.accounting import (
    Accounts,
    FileChange,
    SkillChange,
    account,
    changed_and_reached,
    file_change,
)
from skill_replay.skills.source.bases import BaseChoice, Bases, load_sides
from skill_replay.skills.source.change import Sides, open_sides
from skill_replay.skills.source.documents import MAIN, Skill
from skill_replay.skills.source.folders import path_in_repository
from skill_replay.skills.source.ignored import NOTHING, Ignored
from skill_replay.skills.source.sides import Side, join

# An agent gets something from a folder or a file of one of these names, even where there is no skill.
_FOR_AGENTS = frozenset(
    {*arms.INSTRUCTIONS, arms.PROJECT_FOLDER, ".claude-plugin", "agents", "commands", "hooks"}
)


def survey(path: Path, choice: BaseChoice, reasons: Sequence[Reason], ignored: Ignored = NOTHING) -> Survey:
    """Compare the file, the skill or the folder at `path` with the base that the user chose."""
    if holds_many(path):
        return survey_folder(path, choice, reasons, ignored)
    folder = documents.skill_folder(path)
    if folder is None:
        return _survey_file(path, choice, reasons)
    ignored = ignored.for_named_skill(folder)
    if _is_one_tree(choice):
        with open_sides(folder, choice) as sides:
            if sides.revision or sides.under:  # Otherwise the base is a bare folder, with nothing around it.
                return _survey_skill_in_tree(path, choice, reasons, ignored, sides)
    return _survey_skill_alone(path, choice, reasons, ignored)


def holds_many(path: Path) -> bool:
    """Return whether `path` is a folder of skills, rather than one skill."""
    return path.is_dir() and not documents.has_main(path)


def survey_of(bases: Bases, draft: Skill, reasons: Sequence[Reason]) -> Survey:
    """Compare one draft with bases that are already loaded."""
    skill = SkillDiff(
        path="",
        status="changed",
        base_path=None,
        bases=bases.skills,
        draft=draft,
        reasons=reasons,
        preservation=compare(bases.skills, draft, reasons),
    )
    return Survey(bases.description, (skill,))


def survey_folder(
    folder: Path, choice: BaseChoice, reasons: Sequence[Reason], ignored: Ignored = NOTHING
) -> Survey:
    """Compare each skill and each other file under `folder` that an agent gets, and all that those reach."""
    with open_sides(folder, choice) as sides:
        had, has = (_is_for_agents(sides, side) for side in (sides.before, sides.after))
        # Only git can show that the last skill was deleted. With --base, an empty folder means a wrong path.
        if not (has or (had and sides.revision)):
            message = f"There is no SKILL.md, AGENTS.md, CLAUDE.md or plugin in {folder} or under it."
            raise ReplayError("not_a_skill", f"{message} Check the path.")
        if choice.paths and not had:
            message = f"{folder} has no SKILL.md of its own, so --base must be one folder of skills too."
            raise ReplayError("no_base", message)
        return _survey_tree(sides, _account(sides, ignored), reasons)


def _is_one_tree(choice: BaseChoice) -> bool:
    return not choice.new and len(choice.paths) <= 1 and all(path.is_dir() for path in choice.paths)


def _is_for_agents(sides: Sides, side: Side) -> bool:
    """Return whether one side has a skill under the named path, or another file for an agent."""
    has_skill = any(map(side.holds_skill, sides.skill_folders))
    return has_skill or any(
        not _FOR_AGENTS.isdisjoint(path.split("/")) and side.kind(path) for path in sides.paths
    )


def _account(sides: Sides, ignored: Ignored) -> Accounts:
    return account(sides, partial(ignored.covers_in, sides.after.top))


def _survey_tree(sides: Sides, accounts: Accounts, reasons: Sequence[Reason]) -> Survey:
    changed = [each for each in accounts.skills if _has_changed(each)]
    whole = WholeChange(accounts)
    skills = (_skill_diff(sides, whole, each, reasons) for each in _without_aliases(sides, changed))
    return Survey(
        base=sides.description,
        skills=tuple(sorted(skills, key=lambda skill: skill.path)),
        unchanged=len(accounts.skills) - len(changed),
        files=tuple(_file_diffs(sides, whole, reasons)),
        paths=_changed_paths(accounts),
    )


def _survey_skill_in_tree(
    path: Path, choice: BaseChoice, reasons: Sequence[Reason], ignored: Ignored, sides: Sides
) -> Survey:
    """Compare the one skill that the user named, and the changed files that it reaches."""
    accounts = _account(sides, ignored)
    own = next((each for each in accounts.skills if each.path == sides.under), None)
    others = [each for each in accounts.skills if each is not own]
    if any(each.old if own and not own.old else _has_changed(each) for each in others):
        # A SKILL.md above other skills must not hide the changes to those skills.
        return _survey_tree(sides, accounts, reasons)
    whole = _survey_tree(sides, replace(accounts, skills=(own,) if own else ()), reasons)
    if own and own.old and own.new:
        skill = whole.skills[0] if whole.skills else _skill_diff(sides, WholeChange(accounts), own, reasons)
        return replace(whole, skills=(replace(skill, path=""),), unchanged=None)
    # The skill is new, or it was renamed from a folder that lies elsewhere.
    return replace(_survey_skill_alone(path, choice, reasons, ignored), files=whole.files, paths=whole.paths)


def _survey_skill_alone(
    path: Path, choice: BaseChoice, reasons: Sequence[Reason], ignored: Ignored
) -> Survey:
    draft, bases, left_out = load_sides(path, choice, ignored)
    result = survey_of(bases, draft, own_reasons(reasons, path, draft, bases))
    skill = replace(result.skills[0], folder=documents.skill_folder(path) or path.parent)
    paths = ChangedPaths(reviewed=(), unreachable=(), not_reviewed=(), left_out=tuple(left_out))
    return replace(result, skills=(skill,), paths=paths if left_out else None)


def _survey_file(path: Path, choice: BaseChoice, reasons: Sequence[Reason]) -> Survey:
    """Compare one file that the user named, such as AGENTS.md, a subagent, or a skill of one file."""
    if not (choice.new or choice.paths) and path.is_file():
        with open_sides(path.parent, choice) as sides:
            own_path = join(sides.under, path.name)
            accounts = _account_around(sides, own_path)
            if change := next((each for each in accounts.files if each.path == own_path), None):
                unit = _file_diff(sides, WholeChange(accounts), change, reasons)
                return Survey(sides.description, (replace(unit, path=""),))
    result = _survey_skill_alone(path, choice, reasons, NOTHING)
    [unit] = result.skills
    if len(unit.bases) > 1 or not unit.draft:
        return result
    name = path_in_repository(path)
    # Only a file that describes itself as a skill does is held to the specification of skills.
    is_skill = "description" in unit.draft.front_matter and _FOR_AGENTS.isdisjoint(name.split("/"))

    def renamed(skill: Skill) -> Skill:
        return replace(skill, files={name: skill.files[MAIN]}, warnings=skill.warnings if is_skill else ())

    unit = replace(
        unit,
        role="instructions",
        bases=tuple(map(renamed, unit.bases)),
        draft=renamed(unit.draft),
        reasons=reasons,
        preservation=under_own_name(unit.preservation, name),
        folder=path.resolve().parents[name.count("/")],
    )
    return replace(result, skills=(unit,))


def _account_around(sides: Sides, path: str) -> Accounts:
    """Return the changed files that an agent gets with one file. They say what it is, and where its text has moved."""
    trees, home = Both(sides.before, sides.after), _home_of(sides, path)
    contents = trees.map(lambda side: arms.collect(side, home, lambda _: False))
    files = tuple(file_change(each, trees, contents) for each in changed_and_reached(sides, *contents))
    return Accounts(skills=(), files=files, unreachable=(), not_reviewed={}, left_out=())


def _home_of(sides: Sides, path: str) -> str:
    """Return the folder of the plugin or the project's settings that holds a file, or else the file's own folder."""
    folder = posixpath.dirname(path)
    for candidate in (folder, posixpath.dirname(folder)):
        plugin = plugins.plugin_of(sides.after, candidate)
        if plugin and plugin.root == candidate and posixpath.basename(path) not in arms.INSTRUCTIONS:
            return candidate
    return arms.project_folder(folder) or folder


def _without_aliases(sides: Sides, changes: Sequence[SkillChange]) -> list[SkillChange]:
    """Keep one of the changes that are between the same two real folders, as when a linked skill has moved."""

    def real(side: Side, path: str) -> str | None:
        found = side.find(path)
        return found.path if found else None

    by_folders: dict[tuple[str | None, str | None], SkillChange] = {}
    for change in sorted(changes, key=lambda each: real(sides.after, each.path) != each.path):
        by_folders.setdefault((real(sides.before, change.base_path), real(sides.after, change.path)), change)
    return list(by_folders.values())


def _has_changed(change: SkillChange) -> bool:
    return not (
        change.old and change.new and change.path == change.base_path and is_same(change.old, change.new)
    )


def _status(*, has_old: bool, has_new: bool) -> SkillStatus:
    if has_old and has_new:
        return "changed"
    return "added" if has_new else "deleted"


def _skill_diff(
    sides: Sides, whole: WholeChange, change: SkillChange, reasons: Sequence[Reason]
) -> SkillDiff:
    old, new, top = change.old, change.new, sides.after.top
    skill = new or old
    assert skill
    reasons = resolve_skill_paths(reasons, skill.name, [top / change.path, top / change.base_path])
    bases = (old,) if old else ()
    is_renamed = change.path != change.base_path
    own = compare(bases, new, reasons, whole.neighbours_of(change)) if new else deletion(skill, reasons)
    return SkillDiff(
        path=sides.shown(change.path),
        status="renamed" if is_renamed else _status(has_old=bool(old), has_new=bool(new)),
        base_path=sides.shown(change.base_path) if old else None,
        bases=bases,
        draft=new,
        reasons=reasons,
        preservation=replace(
            own, risks=(*own.risks, *stale_risks(change.stale_mentions, reasons, skill.name))
        ),
        folder=top / change.path,
    )


def _file_diffs(sides: Sides, whole: WholeChange, reasons: Sequence[Reason]) -> Iterator[SkillDiff]:
    units = (_file_diff(sides, whole, change, reasons) for change in whole.accounts.files)
    yield from (unit for unit in units if not unit.is_same)
    # A suite is never quoted, because the report may be public while the cases are not.
    for loss in suite_losses(sides, whole.accounts, reasons):
        yield SkillDiff(
            path=loss.path,
            status="deleted" if loss.is_gone else "changed",
            base_path=loss.path,
            bases=(),
            draft=None,
            reasons=reasons,
            preservation=loss.preservation,
            role="cases",
            folder=sides.after.top,
        )


def _file_diff(sides: Sides, whole: WholeChange, change: FileChange, reasons: Sequence[Reason]) -> SkillDiff:
    return SkillDiff(
        path=change.path,
        status=_status(has_old=bool(change.old), has_new=bool(change.new)),
        base_path=change.path if change.old else None,
        bases=(as_skill(change.path, change.old),) if change.old else (),
        draft=as_skill(change.path, change.new) if change.new else None,
        reasons=reasons,
        preservation=compare_file(change, reasons, whole),
        role=change.role,
        folder=sides.after.top,
    )


def _changed_paths(accounts: Accounts) -> ChangedPaths:
    reviewed = {*accounts.relinked, *(change.path for change in accounts.files)}
    for skill in accounts.skills:
        old, new = _versions(skill.base_path, skill.old), _versions(skill.path, skill.new)
        reviewed.update(path for path in {*old, *new} if old.get(path) != new.get(path))
    return ChangedPaths(
        reviewed=tuple(sorted(reviewed)),
        unreachable=accounts.unreachable,
        not_reviewed=tuple(accounts.not_reviewed),
        left_out=accounts.left_out,
    )


def _versions(folder: str, skill: Skill | None) -> dict[str, tuple[bytes, bool]]:
    """Return the content and the executable bit of each file of a skill, by its path from the top."""
    if not skill:
        return {}
    return {join(folder, path): (data, path in skill.executable) for path, data in skill.files.items()}
