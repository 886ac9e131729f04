"""Read the instructions of the bases and of the draft, within the limits on their size."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from typing import NoReturn

from skill_replay.core.errors import ReplayError
from skill_replay.core.files import MIB
from skill_replay.skills.diff import attachments, front_matter
from skill_replay.skills.diff.text.instructions import Instruction
from skill_replay.skills.diff.text.reader import read_descriptions, read_instructions
from skill_replay.skills.diff.text.sentences import sentence_keys
from skill_replay.skills.source.documents import MAIN, Skill

# The limits on the prose files that differ. They apply once to the draft, and once to all bases together.
MAX_CHARACTERS = MIB
MAX_LINES = 30_000
MAX_INSTRUCTIONS = 20_000
# An unchanged file, or one outside the skill, may hold text that left another. This much of such files is aligned.
_MAX_ALIGNED_CHARACTERS = MIB // 8
# Beyond that limit, this many more characters are searched for whole sentences only.
_MAX_SEARCHED_CHARACTERS = 2 * MIB


def unchanged_files(bases: Sequence[Skill], draft: Skill) -> set[str]:
    """Return the draft's files that some base has, and that are the same in every base that has them."""
    unchanged = set()
    for path, data in draft.files.items():
        versions = [base.files[path] for base in bases if path in base.files]
        if versions and all(attachments.same_content(version, data) for version in versions):
            unchanged.add(path)
    return unchanged


def read_changed(skills: Sequence[Skill], unchanged: Collection[str]) -> list[list[Instruction]]:
    """Return, for each skill, the instructions of its description and of its prose files other than `unchanged`."""
    files_by_skill = [
        _prose(skill, (path for path in skill.files if path not in unchanged)) for skill in skills
    ]
    texts = [text for files in files_by_skill for text in files.values()]
    if sum(map(len, texts)) > MAX_CHARACTERS or sum(text.count("\n") for text in texts) > MAX_LINES:
        _refuse_size()
    instructions = [_read_skill(skill, files) for skill, files in zip(skills, files_by_skill, strict=True)]
    if sum(map(len, instructions)) > MAX_INSTRUCTIONS:
        _refuse_size()
    return instructions


def _read_skill(skill: Skill, files: dict[str, str]) -> list[Instruction]:
    instructions = read_descriptions(MAIN, front_matter.descriptions(skill))
    first_body_line = 1 + skill.text.count("\n") - skill.body.count("\n")
    for path, text in files.items():
        instructions += read_instructions(path, text, first_body_line if path == MAIN else 1)
    return instructions


def read_what_fits(skill: Skill, paths: Iterable[str]) -> tuple[list[Instruction], set[str]]:
    """Return the instructions of as many of `paths` as can be aligned, and the `sentence_keys` of the rest."""
    instructions = []
    too_long = []
    room = _MAX_ALIGNED_CHARACTERS
    for path, text in _prose(skill, paths).items():
        if len(text) <= room:
            room -= len(text)
            # A file that is only searched for lost text is no reason to refuse the change.
            with suppress(ReplayError):
                instructions += read_instructions(path, text)
        else:
            too_long.append(text)
    keys = sentence_keys("\n\n".join(too_long)[:_MAX_SEARCHED_CHARACTERS]) - {""}
    return instructions[:MAX_INSTRUCTIONS], keys


def _prose(skill: Skill, paths: Iterable[str]) -> dict[str, str]:
    """Return the text of each prose file among `paths`, starting with SKILL.md."""
    ordered = sorted(paths, key=lambda path: (path != MAIN, path))
    return {path: text for path in ordered if (text := attachments.prose_of(skill, path))}


def _refuse_size() -> NoReturn:
    raise ReplayError(
        "too_large",
        f"The changed prose is past the limit of {MAX_CHARACTERS:,} characters, {MAX_LINES:,} lines and "
        f"{MAX_INSTRUCTIONS:,} instructions. Split the change.",
    )
