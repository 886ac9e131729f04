"""Find the risks and the notes in scripts, data and other files that are not prose."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from skill_replay.skills.diff.attachments import has_harmful_line_ends, moved_files, prose_of, same_content
from skill_replay.skills.diff.data_files import data_finding, first_difference
from skill_replay.skills.diff.risks import Note, NoteKind, Risk, RiskKind, whole_file_risk
from skill_replay.skills.source.documents import Skill, text_of
from skill_replay.skills.source.reach import is_script, led_to, loaded_by


def file_findings(base: Skill, draft: Skill, read_files: Collection[str]) -> Iterator[Risk | Note]:
    """Yield what became of each file that is not prose. Only `read_files`, which an agent is led to, hold risks."""
    moves = moved_files(base, draft)
    deleted = {
        path: data for path, data in base.files.items() if path not in draft.files and path not in moves
    }
    # With the deleted files put back empty, the draft leads to exactly those that its remaining files still name.
    restored = replace(
        draft,
        files={**draft.files, **dict.fromkeys(deleted, b"")},
        executable=base.executable | draft.executable,
    )
    still_used = led_to(restored, through_folders=False) if deleted else set()
    yield from _left_behind(base, draft, moves)
    for path in base.files:
        if prose_of(base, path) is not None:
            continue
        if path in deleted:
            yield deleted_file_finding(base, path, is_used=path in still_used)
        elif path in read_files or is_script(path, base):
            yield from kept_file_findings(base, draft, path, moves.get(path, path))


def _left_behind(base: Skill, draft: Skill, moves: Mapping[str, str]) -> Iterator[Risk]:
    """Yield a risk for each script that moved, while a script that stayed still loads it with the same line."""
    moved = [path for path in moves if is_script(path, base)]
    if not moved:
        return
    kept_lines = {}
    for path in sorted(path for path in led_to(draft) if path in base.files and is_script(path, draft)):
        old, new = ((text_of(skill.files[path]) or "").split("\n") for skill in (base, draft))
        kept_lines[path] = "\n".join(filter(set(old).__contains__, new))
    for path in sorted(loaded_by(base, kept_lines).intersection(moved)):
        detail = f"it moved to {moves[path]}, but another script still seeks it here"
        yield whole_file_risk(RiskKind.REMOVED_SCRIPT, path, detail, [base.files[path]])


def kept_file_findings(base: Skill, draft: Skill, path: str, new_path: str) -> Iterator[Risk | Note]:
    """Yield what became of a script or a data file that the draft still has, at `new_path`."""
    old, new = base.files[path], draft.files[new_path]
    if is_script(path, base):
        yield from _script_notes(base, draft, path, new_path)
    elif not same_content(old, new) and (finding := data_finding(path, old, new)):
        yield finding


def deleted_file_finding(base: Skill, path: str, *, is_used: bool) -> Risk | Note:
    """Return a risk if a deleted script or data file is still used, and otherwise a note."""
    if not is_used:
        return Note(NoteKind.REMOVED_FILE, path, 1, "The file is gone, and the draft does not name it.")
    kind = RiskKind.REMOVED_SCRIPT if is_script(path, base) else RiskKind.REMOVED_FILE
    return whole_file_risk(kind, path, "the file is gone, but the draft still uses it", [base.files[path]])


def _script_notes(base: Skill, draft: Skill, path: str, new_path: str) -> Iterator[Note]:
    old, new = base.files[path], draft.files[new_path]
    if not same_content(old, new):
        old_text, new_text = text_of(old), text_of(new)
        line = first_difference(old_text, new_text)[0] if old_text and new_text else 1
        yield Note(NoteKind.CHANGED_SCRIPT, path, line, "The script changed. Run eval to test what it does.")
    if has_harmful_line_ends(new_path, new) and not has_harmful_line_ends(path, old):
        detail = "The script now has CRLF line ends, so it will not run on Linux or macOS. Save it with LF."
        yield Note(NoteKind.CHANGED_SCRIPT, new_path, 1, detail)
    if path in base.executable and new_path not in draft.executable and old.startswith(b"#!"):
        yield Note(NoteKind.CHANGED_SCRIPT, new_path, 1, "The script is no longer executable.")
