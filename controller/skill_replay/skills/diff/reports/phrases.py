"""The sentences and the layout of changes that all formats of the report share."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from skill_replay.core.text import counted
from skill_replay.skills.diff.changes import Change, Piece
from skill_replay.skills.diff.reasons import Reason, entry_for
from skill_replay.skills.diff.records import ModelCoverage
from skill_replay.skills.diff.risks import Note, NoteKind, Risk
from skill_replay.skills.diff.text.quoting import head, shortened, tail
from skill_replay.skills.diff.units import SkillDiff, Survey

CAVEAT = "This reads words, not meaning: it does not show that the draft behaves as the base did."
HOW_TO_FIX = (
    "Restore each instruction. If you meant to lose it, save its entry below in a file, fill in the reason, "
    "and add --reasons FILE:"
)

_ROLES = {
    "instructions": "the project's instructions",
    "agent": "a subagent",
    "command": "a command",
    "hooks": "a plugin's hooks",
    "manifest": "a plugin's manifest",
    "shared": "a shared file",
    "skill": "a file of another skill",
    "cases": "cases",
}
_SIGNS = {"removed": "-", "added": "+", "same": " "}
_CONTEXT = 60  # Characters of unchanged text on each side of an edit.
_MAX_LINES = 100
_MAX_LINE = 4000
# A very large change is summarised. Of each skill, at most this much is shown in full.
MAX_RISKS = 30
MAX_NOTES = 20
_MAX_CHANGES = 60
_MAX_CHANGE_LINES = 400
_MAX_FILES = 20
_ONLY_MOVED = "The text is the same, in another folder."


def headline(survey: Survey) -> str:
    """Return the sentence that sums up the whole survey."""
    no_change = _no_change(survey)
    changed = [unit for unit in survey.units if not unit.is_same or unit.preservation.risks]
    if survey.unchanged is None and not survey.files:
        return verdict(changed[0]) if changed else no_change
    counts = []
    if survey.unchanged is not None and (survey.skills or survey.unchanged):
        counts.append(f"{counted(len(survey.skills), 'skill')} with changes, {survey.unchanged:,} unchanged.")
    if survey.files:
        noun = "other file" if survey.skills or survey.unchanged else "file"
        counts.append(f"{counted(len(survey.files), noun)} with changes.")
    return " ".join([*counts, _outcome(changed) if changed else no_change])


def _no_change(survey: Survey) -> str:
    """Return the sentence for a survey in which no text differs."""
    if any(unit.status == "renamed" for unit in survey.skills):
        return _ONLY_MOVED
    if survey.paths and (survey.paths.not_reviewed or survey.paths.left_out):
        return "Nothing changed in the files that are compared."
    if survey.paths and survey.paths.unreachable:
        return "Nothing changed that an agent can reach."
    return "Nothing changed."


def headed_units(survey: Survey) -> Iterator[tuple[SkillDiff, str | None]]:
    """Yield each unit to show, with the name for its heading. A unit that is alone in the report needs none."""
    if survey.unchanged is None and not survey.files:
        yield survey.skills[0], None
    else:
        named = ((unit, unit.path or unit.folder.resolve().name) for unit in survey.units)
        yield from ((unit, name) for unit, name in named if unit.path or not unit.is_same)


def unreachable(survey: Survey) -> str | None:
    """Return the line that lists the changed files which no agent can reach, if there are any."""
    if not (survey.paths and survey.paths.unreachable):
        return None
    paths = survey.paths.unreachable
    return f"No agent can reach {counted(len(paths), 'changed file')}: {shortened(', '.join(paths), 400)}"


def size(skill: SkillDiff) -> str | None:
    """Return the sentence that says how much a unit grew or shrank."""
    if skill.is_same or skill.role == "cases":
        return None
    return f"Size: {skill.size.of_other_files}." if skill.role else str(skill.size)


def verdict(skill: SkillDiff) -> str:
    """Return the sentence that sums up one skill or file."""
    if skill.role == "cases":
        return _outcome([skill]) if skill.preservation.risks else "Some cases are gone."
    if not skill.bases:
        noun = "file" if skill.role else "skill"
        return f"A new {noun} has nothing to lose. All of its text is new, and needs a reader."
    if skill.preservation.risks or _adds_instructions(skill) or _may_hold_a_loss(skill) or not skill.draft:
        return _outcome([skill])
    if skill.changes:
        return f"No loss found. Read the {counted(len(skill.changes), 'change')} below."
    if skill.is_same and skill.status == "renamed":
        return _ONLY_MOVED
    return "Nothing changed." if skill.is_same else "Nothing changed but line breaks and spacing."


def _adds_instructions(skill: SkillDiff) -> bool:
    is_new = skill.draft is not None and not skill.bases
    return is_new or any(note.kind is NoteKind.ADDITION for note in skill.preservation.notes)


def _may_hold_a_loss(skill: SkillDiff) -> bool:
    return any(note.kind in (NoteKind.REWRITE, NoteKind.SWITCHED_OFF) for note in skill.preservation.notes)


def _outcome(skills: Sequence[SkillDiff]) -> str:
    """Count the risks, and say whether instructions were added. A new instruction can undo a rule that was kept."""
    risks = [risk for skill in skills for risk in skill.preservation.risks]
    sentences = [_count_risks(risks)] if risks else []
    if any(map(_may_hold_a_loss, skills)):
        sentences.append("Text was reworded or removed, and the notes say where a loss is possible.")
    if any(map(_adds_instructions, skills)):
        sentences.append("Instructions were added, and they need a reader.")
    return " ".join(sentences) or "No loss found."


def _count_risks(risks: Sequence[Risk]) -> str:
    trusted = [risk for risk in risks if not risk.doubt]
    doubted = [risk for risk in risks if risk.doubt]
    sentences = [f"{counted(len(trusted), 'risk')}, {_count_unexplained(trusted)}."] if trusted else []
    if doubted:
        sentences.append(
            f"{counted(len(doubted), 'risk')} that the model doubts, {_count_unexplained(doubted)}."
        )
    return " ".join(sentences)


def _count_unexplained(risks: Sequence[Risk]) -> str:
    unexplained = sum(not risk.explained for risk in risks)
    return f"{unexplained:,} unexplained" if unexplained else "all explained"


def status(skill: SkillDiff) -> str:
    if skill.status == "renamed":
        return f"renamed from {skill.base_path}"
    return f"{skill.status} ({_ROLES[skill.role]})" if skill.role else skill.status


def title(risk: Risk) -> str:
    return risk.kind.replace("_", " ").capitalize() + (" (a model's finding)" if risk.by_model else "")


def note_title(note: Note) -> str:
    return note.kind.replace("_", " ").capitalize()


def further_risks(skill: SkillDiff) -> str | None:
    """Return a sentence that counts the risks past `MAX_RISKS` by kind, or None if there are none."""
    kinds = Counter(title(risk).lower() for risk in skill.preservation.risks[MAX_RISKS:])
    if not kinds:
        return None
    counts = ", ".join(f"{kind} ({count:,})" for kind, count in kinds.items())
    return f"{counted(kinds.total(), 'more risk')}, which --json lists: {counts}."


def remarks(skill: SkillDiff) -> list[str]:
    """Return the notes about a skill, which inform the reader and need no reason."""
    # Additions come last, so that a long list of them does not hide the rarer notes.
    ordered = sorted(skill.preservation.notes, key=lambda note: note.kind is NoteKind.ADDITION)
    notes = [f"{note_title(note)} at {note.file}:{note.line}. {note.detail}" for note in ordered[:MAX_NOTES]]
    if len(ordered) > MAX_NOTES:
        notes.append(f"{counted(len(ordered) - MAX_NOTES, 'more note')}, which --json lists.")
    coverage = [_describe_coverage(skill.model_coverage)] if skill.model_coverage else []
    return [*coverage, *skill.preservation.handovers, *notes]


def _describe_coverage(coverage: ModelCoverage) -> str:
    total = counted(coverage.read + coverage.unread, "change")
    summary = f"The model {coverage.model} read {coverage.read:,} of {total}."
    if not coverage.unread:
        return summary
    cause = coverage.problem or "The others were past its limits, or got no answer with a true quotation."
    return f"{summary} {cause}"


def entries(survey: Survey) -> list[Reason]:
    """Return an entry of the reasons file for each unexplained risk, for the author to paste and fill in."""
    suggested = (
        entry_for(risk, "" if unit.role else unit.path)
        for unit in survey.units
        for risk in unit.preservation.unexplained
    )
    return list(dict.fromkeys(suggested))


def listed_changes(skill: SkillDiff) -> Sequence[Change]:
    """Return the changes to show. An added or deleted skill has none, because they would only repeat its text."""
    return skill.changes if skill.bases and skill.draft else ()


def summarise(changes: Sequence[Change]) -> tuple[list[Change], list[str]]:
    """Return the changes to show in full, and the lines that count any others by file."""
    merged = merge_adjacent(changes)
    shown: list[Change] = []
    line_count = 0
    for change in merged[:_MAX_CHANGES]:
        if line_count >= _MAX_CHANGE_LINES:
            break
        shown.append(change)
        line_count += len(shown_lines(change))
    by_file: dict[str, Counter[str]] = {}
    for change in merged[len(shown) :]:
        by_file.setdefault(change.file, Counter())[change.kind] += 1
    if not by_file:
        return shown, []
    lines = ["The change is too large to show in full. --json lists these other passages:"]
    for file, kinds in list(by_file.items())[:_MAX_FILES]:
        lines.append(
            f"{shortened(file, 200)}: " + ", ".join(f"{count:,} {kind}" for kind, count in kinds.items())
        )
    if len(by_file) > _MAX_FILES:
        lines.append(f"… and {counted(len(by_file) - _MAX_FILES, 'more file')}")
    return shown, lines


def merge_adjacent(changes: Sequence[Change]) -> list[Change]:
    """Merge each run of neighbouring additions, and each run of neighbouring removals, into one change."""
    runs: list[list[Change]] = []
    for change in changes:
        if runs and _continues(runs[-1][-1], change):
            runs[-1].append(change)
        else:
            runs.append([change])
    return [_merge(run) for run in runs]


def _continues(previous: Change, change: Change) -> bool:
    """Return whether `change` adds or removes the lines right after `previous`. A heading starts a new run."""
    if previous.kind != change.kind or (change.old and change.new) or not (previous.hunks and change.hunks):
        return False
    if (change.old or change.new or "").startswith("#"):
        return False
    last, first = previous.hunks[-1], change.hunks[0]
    return last.file == first.file and last.old.stop == first.old.start and last.new.stop == first.new.start


def _merge(run: Sequence[Change]) -> Change:
    merged = run[0]
    if merged.old:
        merged = replace(merged, old="\n".join(change.old or "" for change in run))
    if merged.new:
        merged = replace(merged, new="\n".join(change.new or "" for change in run))
    return merged


def with_sign(line: Sequence[Piece]) -> str:
    """Show a line that was added or removed whole as a unified diff would, after a plus or a minus sign."""
    return "".join(f"{_SIGNS[kind]} {text}" for kind, text in line)


def caption(change: Change) -> str:
    """Say where a change is and what it does, as in `SKILL.md:12, reworded`."""
    place = f"{change.file}:{change.line}"
    if change.kind == "removed":
        place += " of the base"
    action: str = change.kind
    if change.kind == "moved" and change.old_place:
        action = f"moved from {change.old_place.file}:{change.old_place.line}"
        if change.old != change.new:
            action += " and reworded"
    against = f", against {change.base}" if change.base else ""
    return f"{place}, {action}{against}"


def shown_lines(change: Change) -> list[list[Piece]]:
    """Return a change as lines of pieces, with long stretches cut short and invisible characters spelled out."""
    lines: list[list[Piece]] = [[]]
    for kind, text in _abridge(change.pieces):
        for index, part in enumerate(text.split("\n")):
            if index > 0:
                lines.append([])
            if part:
                lines[-1].append(Piece(kind, _shorten(part)))
    # The first line is enough to identify text that only moved.
    limit = 1 if change.old == change.new else _MAX_LINES
    if len(lines) > limit + 1:
        lines[limit:] = [[Piece("same", f"… and {len(lines) - limit:,} more lines (--json has all)")]]
    return lines


def _shorten(line: str) -> str:
    if len(line) <= _MAX_LINE:
        return visible(line)
    start = head(line, _MAX_LINE)
    return f"{visible(start)}… ({len(line) - len(start):,} more characters)"


def _abridge(pieces: Sequence[Piece]) -> Iterator[Piece]:
    """Join neighbouring pieces of one kind, and cut long unchanged text down to the context beside each edit."""
    runs = [
        Piece(kind, "".join(piece.text for piece in run))
        for kind, run in groupby(pieces, lambda piece: piece.kind)
    ]
    for index, (kind, text) in enumerate(runs):
        keep_start = _CONTEXT if index > 0 else 0
        keep_end = _CONTEXT if index < len(runs) - 1 else 0
        if kind == "same" and len(runs) > 1 and len(text) > keep_start + keep_end + _CONTEXT:
            text = f"{head(text, keep_start)}…{tail(text, keep_end)}"
        yield Piece(kind, text)


def visible(text: str) -> str:
    """Spell out invisible characters, which can carry orders that a model reads and a person does not see."""
    return "".join(each if each.isprintable() or each in "\t\u3000" else ascii(each)[1:-1] for each in text)
