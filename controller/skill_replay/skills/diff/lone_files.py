"""Compare a file that is no part of a skill: instructions, a subagent, a command, hooks, or a shared file.

Prose is compared as if it were the SKILL.md of a skill, and the result is then given the file's own path.
"""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace
from functools import partial

from skill_replay.skills.diff import files, instruction_files
from skill_replay.skills.diff.comparison import build_result, compare
from skill_replay.skills.diff.neighbours import NAME, Neighbours, WholeChange, seen_from
from skill_replay.skills.diff.reasons import Reason
from skill_replay.skills.diff.risks import Note, NoteKind, Preservation, Risk, RiskKind, whole_file_risk
from skill_replay.skills.diff.sections import SectionStatus
from skill_replay.skills.diff.settings import setting_findings
from skill_replay.skills.source.accounting import Accounts, FileChange
from skill_replay.skills.source.arms import Member
from skill_replay.skills.source.documents import MAIN, MAX_MAIN_BYTES, Skill, skill_from_files, text_of
from skill_replay.skills.source.folders import renames
from skill_replay.skills.source.mentions import is_about_the_project
from skill_replay.skills.source.plugins import MANIFEST, MARKETPLACE
from skill_replay.skills.source.reach import is_prose
from skill_replay.skills.source.sides import inside, join

_GONE = {
    "instructions": "the instructions are gone",
    "agent": "the subagent is gone",
    "command": "the command is gone",
    "manifest": "the plugin's manifest is gone",
}


def compare_file(change: FileChange, reasons: Sequence[Reason], whole: WholeChange) -> Preservation:
    """Return what one file lost. Text that only moved is found again in the rest of the `whole` change."""
    if change.old is None:
        return build_result([], [], reasons, [])
    if not _reads_as_prose(change.path, change.old.data):
        return _result(change, list(_findings(change, whole.accounts)), reasons)
    changed = whole.files
    if change.new:
        if _reads_as_prose(change.path, change.new.data):
            return _compare_kept_prose(change, change.new.data, reasons, changed)
        detail = "it is no longer UTF-8 text of at most 1 MiB, so it cannot be compared"
        risk = whole_file_risk(RiskKind.CHANGED_FILE, change.path, detail, [change.old.data, change.new.data])
        return _result(change, [risk], reasons)
    is_dangling = change.is_still_used and change.role not in _GONE
    if not is_dangling and (successor := _successor(change, change.old.data, whole)):
        result = _compare_prose(change, changed[successor], reasons, {})
        # The lines of the new text are those of another file, which is listed under its own name.
        return replace(
            result,
            risks=(
                *_stale_calls(change, successor, reasons, whole),
                *(replace(risk, draft_place=None) for risk in result.risks),
            ),
            notes=(Note(NoteKind.MOVED_FILE, change.path, 1, f"Its text is now in {successor}."),),
        )
    if change.role == "instructions" and instruction_files.receivers(change, changed):
        result = _compare_prose(change, b"", reasons, changed)
        if not result.risks:
            note = Note(
                NoteKind.MOVED_FILE, change.path, 1, "Its text is now in other files of instructions."
            )
            return replace(result, notes=(note,))
    still_named = "the file is gone, but the draft still uses it"
    detail = _GONE.get(change.role, still_named if is_dangling else "the file and its text are gone")
    risk = whole_file_risk(RiskKind.REMOVED_FILE, change.path, detail, [change.old.data], boost=9)
    return _result(change, [risk], reasons)


def _stale_calls(
    change: FileChange, successor: str, reasons: Sequence[Reason], whole: WholeChange
) -> Sequence[Risk]:
    """Return a risk if a command has a new name, and a skill or a changed file still calls it by the old one."""
    name = posixpath.basename(change.path).removesuffix(".md")
    if change.role != "command" or name in successor.removesuffix(".md").split("/")[-2:]:
        return ()
    call = re.compile(rf"(?<![\w/.~}}])/(?:[\w-]++:)?{re.escape(name)}(?![\w/-]|\.\w)")
    texts = {join(skill.path, MAIN): skill.new.files[MAIN] for skill in whole.accounts.skills if skill.new}
    for path, data in sorted((texts | whole.files).items()):
        if is_prose(path) and not is_about_the_project(path) and (match := call.search(text_of(data) or "")):
            detail = f"{path} still names {match[0]}, which is gone"
            risk = whole_file_risk(
                RiskKind.BROKEN_LINK, change.path, detail, [detail.encode(errors="replace")]
            )
            return _result(change, [risk], reasons).risks
    return ()


def as_skill(path: str, member: Member) -> Skill:
    """Return one file as a skill with no SKILL.md, which is all that listing its changes needs."""
    executable = frozenset([path] if member.is_executable else [])
    return Skill(path, None, {}, "", "", {path: member.data}, executable, ())


def under_own_name(result: Preservation, path: str) -> Preservation:
    """Return the result for a file that was compared as a SKILL.md, with the file's own path in place of that name."""

    def named(risk: Risk) -> Risk:
        place = risk.draft_place
        return replace(
            risk,
            file=path,
            detail=risk.detail.replace(f"which {MAIN}", f"which {path}"),
            draft_place=(path, place[1]) if place and place[0] == MAIN else None,
            members=tuple(map(named, risk.members)),
        )

    # A lone file has no folder of its own, so the comparison cannot know which of its links lead somewhere.
    risks = (risk for risk in result.risks if risk.kind is not RiskKind.BROKEN_LINK)
    return replace(
        result,
        risks=tuple(map(named, risks)),
        notes=tuple(replace(note, file=path) for note in result.notes if note.file == MAIN),
        handovers=tuple(sentence.replace(f" {MAIN}", f" {path}") for sentence in result.handovers),
    )


def _reads_as_prose(path: str, data: bytes) -> bool:
    return is_prose(path) and len(data) <= MAX_MAIN_BYTES and text_of(data) is not None


def _as_main(path: str, data: bytes) -> Skill:
    return replace(skill_from_files(path, {MAIN: data}), name=path)


def _compare_kept_prose(
    change: FileChange, new: bytes, reasons: Sequence[Reason], changed: Mapping[str, bytes]
) -> Preservation:
    result = _compare_prose(change, new, reasons, changed)
    if change.role != "instructions":
        return result
    imports = _result(change, list(instruction_files.import_findings(change)), reasons)
    return replace(
        result,
        risks=(*imports.risks, *result.risks),
        notes=(*imports.notes, *result.notes),
        change_reason=result.change_reason or imports.change_reason,
    )


def _compare_prose(
    change: FileChange, new: bytes, reasons: Sequence[Reason], changed: Mapping[str, bytes]
) -> Preservation:
    assert change.old
    path, old, folder = change.path, change.old.data, posixpath.dirname(change.path)
    others, given = {each: changed[each] for each in changed if each != path}, {}
    if change.role == "instructions":
        old, new = instruction_files.as_given(old), instruction_files.as_given(new)
        given = instruction_files.receivers(change, changed)
    neighbours = Neighbours(files=seen_from(folder, others | given), given=seen_from(folder, given))
    own_reasons = [replace(entry, file=entry.file and MAIN) for entry in _reasons_for(path, reasons)]
    result = compare([_as_main(path, old)], _as_main(path, new), own_reasons, neighbours)
    return under_own_name(result, path)


def _reasons_for(path: str, reasons: Sequence[Reason]) -> Iterator[Reason]:
    """Yield the entries that may be about this file. An entry names a sibling's file by its skill and its path."""
    for entry in reasons:
        if entry.skill and entry.file and f"/{path}".endswith(f"/{entry.skill.strip('/')}/{entry.file}"):
            yield replace(entry, skill="", file=path)
        elif not entry.skill and entry.file in ("", path):
            yield entry


def _findings(change: FileChange, accounts: Accounts) -> Iterator[Risk | Note]:
    """Yield what became of a file that is not prose."""
    path, old, new = change.path, change.old, change.new
    assert old
    # A skill's text may have led to a manifest first, which makes it a shared file.
    is_manifest = change.role == "manifest" or path.endswith((MANIFEST, MARKETPLACE))
    if is_manifest or change.role == "hooks":
        yield from _settings_findings(change, old.data, accounts, is_manifest=is_manifest)
    elif new is None:
        yield files.deleted_file_finding(as_skill(path, old), path, is_used=change.is_still_used)
    else:
        yield from files.kept_file_findings(as_skill(path, old), as_skill(path, new), path, path)


def _settings_findings(
    change: FileChange, old: bytes, accounts: Accounts, *, is_manifest: bool
) -> Iterator[Risk | Note]:
    """Yield what became of hooks or a manifest. A deleted file has moved if a new one keeps all its settings."""
    findings_in = partial(setting_findings, change.path, old, is_manifest=is_manifest)
    if change.new:
        old = _with_new_names(old, change.new.data, accounts.files)
        findings = setting_findings(change.path, old, change.new.data, is_manifest=is_manifest)
        gone = _parts_gone(accounts, text_of(change.new.data) or "")
        yield from (each for each in findings if not _lists_one_of(gone, each))
        return
    for other in accounts.files:
        is_alike = other.role == change.role or posixpath.basename(other.path) == posixpath.basename(
            change.path
        )
        if not (is_alike and other.new and not other.old):
            continue
        if not any(isinstance(finding, Risk) for finding in findings_in(other.new.data)):
            yield Note(NoteKind.MOVED_FILE, change.path, 1, f"Its settings are now in {other.path}.")
            return
    if is_manifest:
        yield whole_file_risk(RiskKind.BROKEN_SETTINGS, change.path, _GONE["manifest"], [old])
    else:
        yield from findings_in(b"{}")


def _parts_gone(accounts: Accounts, manifest: str) -> set[str]:
    """Return the paths of the deleted skills, commands and subagents, and of renamed skills that `manifest` lists."""
    listed = set(NAME.findall(manifest))
    left = (
        skill.base_path
        for skill in accounts.skills
        if not skill.new or (skill.path != skill.base_path and posixpath.basename(skill.path) in listed)
    )
    deleted = (file.path for file in accounts.files if file.role in ("agent", "command") and not file.new)
    return {*left, *deleted}


def _lists_one_of(paths: Set[str], finding: Risk | Note) -> bool:
    """Return whether a manifest only lost its entry for one of `paths`. That file's own review says what was lost."""
    if not isinstance(finding, Risk) or finding.kind is not RiskKind.CHANGED_SETTING:
        return False
    root = posixpath.dirname(posixpath.dirname(finding.file))
    return posixpath.normpath(join(root, finding.text)).removesuffix(f"/{MAIN}") in paths


def _with_new_names(old: bytes, new: bytes, changes: Sequence[FileChange]) -> bytes:
    """Return the `old` settings with the new path of each file that only moved, where the `new` ones use that path."""
    arrived = {each.new.data: each.path for each in changes if each.new and not each.old}
    for each in changes:
        if each.old and not each.new and (path := arrived.get(each.old.data)):
            common = posixpath.commonpath([each.path, path])
            before, after = (inside(name, common).encode(errors="replace") for name in (each.path, path))
            if after in new:
                pattern = rb"(?<![\w.-])" + re.escape(before) + rb"(?![\w.-])"
                old = after.join(re.split(pattern, old))
    return old


def _result(change: FileChange, findings: Sequence[Risk | Note], reasons: Sequence[Reason]) -> Preservation:
    status = SectionStatus.CHANGED if change.new else SectionStatus.DROPPED
    risks = [finding for finding in findings if isinstance(finding, Risk)]
    result = build_result(risks, [(change.path, status)], list(_reasons_for(change.path, reasons)), [])
    return replace(result, notes=tuple(finding for finding in findings if isinstance(finding, Note)))


def _successor(change: FileChange, old: bytes, whole: WholeChange) -> str | None:
    """Return the file that has taken over most of a deleted file's text, as when a command becomes a skill."""
    candidates, accounts = whole.files, whole.accounts
    if change.role in ("agent", "command"):  # A copy inside another subagent does not keep this one callable.
        added = {each.path for each in accounts.files if not each.old}
        added |= {join(skill.path, MAIN) for skill in accounts.skills if not skill.old}
        candidates = {path: data for path, data in candidates.items() if path in added}
        if change.role == "command" and (skill := _skill_of_the_same_name(change.path)) in candidates:
            return skill
    elif change.role == "instructions":  # An agent is given no other file unasked.
        always_read = {each.path for each in accounts.files if each.role == "instructions"}
        if not change.has_lost_its_folder:  # The instructions of another folder do not apply in this one.
            always_read &= change.instructions.candidate
        candidates = {path: data for path, data in candidates.items() if path in always_read}
    readable = {
        path: _as_main(path, data) for path, data in candidates.items() if _reads_as_prose(path, data)
    }
    matches = renames({change.path: _as_main(change.path, old)}, readable)
    return matches[0][1] if matches else None


def _skill_of_the_same_name(command: str) -> str:
    """Return the SKILL.md that a user would call as they called the command at this path."""
    folder, name = posixpath.split(command.removesuffix(".md"))
    return join(posixpath.dirname(folder), f"skills/{name}/{MAIN}")
