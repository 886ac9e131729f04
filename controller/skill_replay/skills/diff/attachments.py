"""Read and match the files of two skills, and find the links that the draft broke."""

import posixpath
import re
from collections.abc import Iterator, Sequence, Set
from urllib.parse import unquote

from skill_replay.skills.diff.risks import Risk, RiskKind
from skill_replay.skills.diff.text.instructions import Form, Instruction
from skill_replay.skills.diff.text.literals import CODE_SPAN, is_example
from skill_replay.skills.source.documents import MAIN, Skill, belongs, text_of
from skill_replay.skills.source.reach import is_prose as is_prose

_OWN_FOLDERS = ("references/", "scripts/", "assets/")
_LINK = re.compile(r"\]\(<?([^\s()<>#?:]++)[)#>? ]")
_LINK_LABEL = re.compile(r"\[[^\[\]]*+\]\(")
_NAMED_SKILL = re.compile(r"`/?[\w:-]++`(?:'s)? skill\b")
_PLACEHOLDER = re.compile(r"[\[{*$]")
_PATH = re.compile(r"[\w./-]++", re.ASCII)
# Ways in which authors write "the folder of this skill".
_SKILL_FOLDER = re.compile(r"\$\{?\w{0,20}SKILL\w{0,20}\}?/|\{baseDir\}/")


def prose_of(skill: Skill, path: str) -> str | None:
    """Return the text of a file that is compared instruction by instruction, or None for any other file."""
    if path == MAIN:
        return skill.body
    return text_of(skill.files[path]) if is_prose(path) else None


def same_content(one: bytes, other: bytes | None) -> bool:
    """Return whether two files are equal, apart from the line ends and final newlines of text."""
    return one == other or (other is not None and _content(one) == _content(other))


def has_harmful_line_ends(path: str, data: bytes) -> bool:
    """Return whether a file has CRLF line ends, and is a script that a shell or the kernel then cannot run."""
    return b"\r\n" in data and (data.startswith(b"#!") or path.endswith((".sh", ".bash", ".zsh")))


def _content(data: bytes) -> str | bytes:
    text = text_of(data)
    return data if text is None else text.rstrip("\n")


def moved_files(base: Skill, draft: Skill) -> dict[str, str]:
    """Return the new path of each file that left its old path, and whose content is now at another path."""
    arrived = {_content(data): path for path, data in draft.files.items() if base.files.get(path) != data}
    moves = {}
    for path, data in base.files.items():
        if path not in draft.files and (new_path := arrived.get(_content(data))):
            moves[path] = new_path
    return moves


def file_names(base: Skill, draft: Skill) -> dict[str, str]:
    """Map the old and the present name of each file to its present name. A deleted file's name maps to ""."""
    paths = {path: "" for path in base.files if path not in draft.files}
    paths |= moved_files(base, draft)
    paths |= {path: path for path in draft.files}
    return {posixpath.basename(old): posixpath.basename(new) for old, new in paths.items()}


def link_risks(
    bases: Sequence[Skill],
    draft: Skill,
    old: Sequence[Instruction],
    new: Sequence[Instruction],
    other_skills: Set[str],
) -> Iterator[Risk]:
    """Yield a risk for each mention of a file that the draft deleted, and each new link to a file that never was."""
    base_files = {path for base in bases for path in base.files}
    old_mentions = {posixpath.basename(target) for each in old for target, _ in _mentioned_paths(each)}
    reported = set()
    for instruction in new:
        file = instruction.section.file
        for target, is_link in _mentioned_paths(instruction):
            paths = _resolve(target, file)
            if target in reported or any(path in draft.files for path in paths):
                continue
            is_foreign = _is_in_another_skill(instruction, target, other_skills, is_link=is_link)
            is_new = posixpath.basename(target) not in old_mentions and not is_foreign
            if paths & base_files or (is_new and _means_own_file(instruction, target, is_link=is_link)):
                reported.add(target)
                yield Risk(
                    kind=RiskKind.BROKEN_LINK,
                    file=file,
                    line=instruction.line,
                    section=instruction.section.heading,
                    text=instruction.text,
                    nearest=None,
                    detail=f"the draft has no {target}",
                )


def _is_in_another_skill(
    instruction: Instruction, target: str, other_skills: Set[str], *, is_link: bool
) -> bool:
    """Return whether a path leads through another skill's folder, or is a bare path beside another skill's name."""
    folders = [] if target.startswith(_OWN_FOLDERS) else target.split("/")[:-1]
    if not other_skills.isdisjoint(folders):
        return True
    quoted = (literal.strip("/") for literal in instruction.literals)
    return not is_link and (
        not other_skills.isdisjoint(quoted) or bool(_NAMED_SKILL.search(instruction.text))
    )


def _resolve(target: str, file: str) -> set[str]:
    """Return the paths that `target` may mean: one from the skill's folder, and one from the folder of `file`."""
    return {posixpath.normpath(posixpath.join(folder, target)) for folder in ("", posixpath.dirname(file))}


def _means_own_file(instruction: Instruction, target: str, *, is_link: bool) -> bool:
    """Return whether `target` clearly means a file of the skill, rather than a file in the user's project."""
    if instruction.form is Form.CODE or target.startswith("/") or _PLACEHOLDER.search(target):
        return False
    if not is_link and is_example(target, instruction.text):
        return False
    # Outside SKILL.md, a bare path is often an example, as in a guide to writing skills.
    in_main = instruction.section.file == MAIN
    looks_like_own = is_link or (in_main and target.startswith(_OWN_FOLDERS) and is_prose(target))
    return looks_like_own and all(map(belongs, _resolve(target, instruction.section.file)))


def _mentioned_paths(instruction: Instruction) -> Iterator[tuple[str, bool]]:
    """Yield each possible path in an instruction, and whether that path is a Markdown link to a file."""
    for target in _LINK.findall(CODE_SPAN.sub("code", instruction.text)):
        link = _SKILL_FOLDER.sub("", unquote(target))
        yield link, bool(posixpath.splitext(link)[1])
    # A link's label is not where the link leads.
    for word in _PATH.findall(_SKILL_FOLDER.sub("", _LINK_LABEL.sub("(", instruction.text))):
        path = word.rstrip(".")
        if "." in path or "/" in path:
            yield path, False
