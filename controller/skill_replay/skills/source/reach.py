"""Work out which of a skill's files an agent can come to, starting from SKILL.md.

There are two answers, because a mistake costs something different to each caller:

- `reachable` says yes when in doubt. The gate uses it, since a wrong "no" would let an untested change pass.
- `led_to` needs a file to be named. `diff` uses it, since a wrong "yes" fails a change to a file that nobody reads.

Every file that an agent is led to is also reachable.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from urllib.parse import unquote

from skill_replay.skills.source.documents import MAIN, Skill, text_of

_STANDARD_FOLDERS = ("scripts/", "references/", "assets/")  # The specification tells agents to look in these.
_NAME = re.compile(r"[\w-]+(?:\.[\w-]+)*")
_PROSE = (".md", ".markdown", ".mdx", ".txt", ".rst")
_CODE = re.compile(
    r".*\.(?:py|sh|bash|zsh|[cm]?[jt]sx?|rb|pl|psm?1|bat|cmd|php|lua|r|go|rs|java|kt|swift|c|h|cpp|cs)",
    re.IGNORECASE,
)
_PACKAGE_LIST = re.compile(
    r"package(?:-lock)?\.json|pnpm-lock\.yaml|requirements.*\.txt|pyproject\.toml|go\.(?:mod|sum)|.*\.lock"
)
# Most projects have files with these names, so the name alone usually means the user's file and not the skill's.
_COMMON_STEMS = ("license", "readme", "changelog")
_PATH = re.compile(r"[\w./-]++", re.ASCII)
# In Python and JavaScript, a file is loaded only by an import, by a path, or by its name in quotes.
_HAS_IMPORTS = re.compile(r".*\.(?:py|[cm]?[jt]sx?)")
_LOADING = re.compile(
    r"^[ \t]*+(?:import|from) [^\n(]*+(?:\([^()]*+)?|(?<![\w.-])[\w.-]*+/[\w./-]++|[\"'][\w.-]++[\"']|-m [\w.]++",
    re.ASCII | re.MULTILINE,
)
# A folder that is named in words ("the rules folder"), or by a pattern ("rules/*.md", "rules/api-<name>.md").
_FOLDER = re.compile(
    r"(?<![\w./-])([\w./-]++)(?:[`*\"']{0,2} (?:sub)?(?:folder|director)|(?=\*[./*]|[{<$\[]))", re.ASCII
)


def is_prose(path: str) -> bool:
    """Return whether `path` names a Markdown or text file. A requirements.txt is data, not prose."""
    return path.lower().endswith(_PROSE) and not _PACKAGE_LIST.fullmatch(posixpath.basename(path))


def is_script(path: str, skill: Skill) -> bool:
    """Return whether `path` names a program, a part of one, or the list of its packages."""
    if is_prose(path):
        return False
    is_code = bool(_CODE.fullmatch(path)) or _PACKAGE_LIST.fullmatch(posixpath.basename(path)) is not None
    return (
        is_code
        or path.startswith("scripts/")
        or path in skill.executable
        or skill.files.get(path, b"").startswith(b"#!")
    )


def reachable(skill: Skill) -> set[str]:
    """Return the files that an agent might open or run. Any word that could mean a file or its folder counts."""
    by_name: dict[str, list[str]] = {}
    for path in skill.files:
        for name in _names_for(path):
            by_name.setdefault(name, []).append(path)
    reached = {path for path in skill.files if path.startswith(_STANDARD_FOLDERS)}
    reached |= skill.executable | led_to(skill)
    unread = list(reached)
    while unread:
        text = unquote(text_of(skill.files[unread.pop()]) or "").lower()
        named = {path for name in _names_in(text) for path in by_name.pop(name, ())}
        named |= {path for path in skill.files.keys() - reached if _is_spelled_out(path, text)}
        unread += named - reached
        reached |= named
    return reached


def _is_spelled_out(path: str, text: str) -> bool:
    """Say whether the text has a file's whole name, or a pattern such as `*.yaml` that covers the file.

    The name need not stand apart as a word, since Chinese has no spaces and Markdown's emphasis uses underscores.
    """
    name = posixpath.basename(path).lower()
    extension = posixpath.splitext(name)[1]
    return bool(extension) and (name in text or f"*{extension}" in text)


def _names_for(path: str) -> Iterable[str]:
    """List the words that could lead to a file: its name, the folders above it, and its name as a module."""
    *folders, name = path.lower().split("/")
    stem, extension = posixpath.splitext(name)
    # "The license" or "read me" in a sentence does not lead to LICENSE.txt, but `import helpers` leads to helpers.py.
    stems = [] if extension in (".md", ".txt") and stem in _COMMON_STEMS else [stem]
    # A name with a space in it is sought by its last word.
    return [words[-1] for each in (*folders, name, *stems) if (words := _NAME.findall(each))]


def _names_in(text: str) -> set[str]:
    names = set(_NAME.findall(text.lower()))
    return names | {part for name in names for part in name.split(".")}


def led_to(skill: Skill, *, through_folders: bool = True) -> set[str]:
    """Return SKILL.md, the files that SKILL.md names, the files that those files name, and so on.

    A file is named by its path or by the end of its path. A script may also name a file as a module. Naming a folder
    leads to every file in that folder, unless `through_folders` is false.
    """
    index = _FileIndex(skill)
    reached, unread = {MAIN}, [MAIN]
    while unread:
        source = unread.pop()
        in_code = is_script(source, skill)
        if in_code and source.startswith("tests/"):
            continue  # What a test reads is its input, and not an agent's.
        text = _plain(text_of(skill.files[source]) or "")
        named = set(index.take_files(text, source, in_code=in_code))
        if through_folders:
            named.update(index.take_folders(text))
        unread += sorted(named - reached)
        reached |= named
    return reached


def loaded_by(skill: Skill, scripts: Mapping[str, str]) -> set[str]:
    """Return the files of `skill` that some scripts name. Each script is given as its path and some of its lines."""
    index = _FileIndex(skill)
    return {
        path
        for source, code in scripts.items()
        for path in index.take_files(_plain(code), source, in_code=True)
    }


def _plain(text: str) -> str:
    return unquote(text).lower().replace("\\_", "_").replace("\\", "/")


class _FileIndex:
    """Looks files up by the names that a text may use. Each entry is given out once, which keeps the work linear."""

    def __init__(self, skill: Skill) -> None:
        files = skill.files
        self._by_path = {path.lower(): path for path in files}
        names = {posixpath.basename(path) for path in self._by_path}
        self._last_parts = names | {posixpath.splitext(name)[0] for name in names}
        self._by_ending: dict[str, list[str]] = defaultdict(list)
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        self._by_folder_and_stem: dict[tuple[str, str], list[str]] = defaultdict(list)
        self._by_folder: dict[str, list[str]] = defaultdict(list)
        self._by_unusual_name: dict[str, list[str]] = defaultdict(list)
        for lowered, path in ((path.lower(), path) for path in files):
            *folders, name = lowered.split("/")
            stem = posixpath.splitext(name)[0]
            if not _PATH.fullmatch(lowered):  # The path has a space, or a letter outside ASCII.
                self._by_unusual_name[name].append(path)
            if is_script(path, skill):
                module = [*folders, stem] if stem not in ("__init__", "index") or not folders else folders
                self._by_stem[module[-1]].append(path)
                self._by_folder_and_stem["/".join(module[:-1]), module[-1]].append(path)
            elif (
                not stem.isalnum()
            ):  # The word "benchmark" does not mean benchmark.md, but "api-keys" means a file.
                self._by_stem[stem].append(path)
            for ending in _endings(lowered):
                if "/" in ending:
                    self._by_ending[ending].append(path)
                    self._by_ending[posixpath.splitext(ending)[0]].append(path)
                elif stem not in _COMMON_STEMS:
                    self._by_ending[ending].append(path)
            # Naming the folder of the tests does not send an agent to read their inputs.
            for folder in () if lowered.startswith("tests/fixtures/") else folders:
                self._by_folder[folder].append(path)

    def take_files(self, text: str, source: str, *, in_code: bool) -> Iterator[str]:
        """Yield the files that `text`, the lower-case content of the file `source`, names one by one."""
        for word in {word.rstrip(".") for word in _PATH.findall(text)}:
            if word.rstrip("/").rpartition("/")[2].lstrip(".") in self._last_parts:
                yield from self._files_at(word, posixpath.dirname(source.lower()))
            # "scripts.build" and "error-handling" can mean a file, but a plain word cannot.
            if not (word.isalnum() or in_code):
                yield from self._by_stem.pop(re.split("[./]", word)[-1], ())
        for module in _modules_in(text, source) if in_code else ():
            yield from self._modules_called(module, posixpath.dirname(source.lower()))
        for name in [name for name in self._by_unusual_name if name in text]:
            yield from self._by_unusual_name.pop(name)

    def _modules_called(self, name: str, folder: str) -> list[str]:
        """Return the files that a script in `folder` may mean by a module's name. A file beside it comes first."""
        if (folder, name) not in self._by_folder_and_stem:
            return self._by_stem.pop(name, [])
        beside, self._by_folder_and_stem[folder, name] = self._by_folder_and_stem[folder, name], []
        return beside

    def _files_at(self, word: str, folder: str) -> list[str]:
        """Return the file at a path. If there is none, return the files whose paths end as `word` does."""
        candidates = [posixpath.normpath(posixpath.join(folder, word)), *_endings(word)]
        exact = next((self._by_path[each] for each in candidates if each in self._by_path), None)
        return [exact] if exact else self._by_ending.pop(word.lstrip("./"), [])

    def take_folders(self, text: str) -> Iterator[str]:
        """Yield the files in each folder that `text` names as a whole."""
        folders = {word.rstrip(".") for word in _PATH.findall(text) if "/" in word}
        for word in _FOLDER.findall(text):
            folders.add(posixpath.dirname(word) if word.endswith(("-", "_")) else word)
        for folder in folders:
            yield from self._by_folder.pop(posixpath.basename(folder.rstrip("/")), ())


def _modules_in(code: str, path: str) -> list[str]:
    """Return the words by which the script at `path` may load another file."""
    loading = " ".join(_LOADING.findall(code)) if _HAS_IMPORTS.fullmatch(path) else code
    return sorted(set(re.findall(r"[\w-]++", loading, re.ASCII)))


def _endings(path: str) -> list[str]:
    """Return "a/b/c", "b/c" and "c" for the path "a/b/c". Only the last few parts of a very deep path count."""
    parts = path.split("/")[-12:]
    return ["/".join(parts[start:]) for start in range(len(parts))]
