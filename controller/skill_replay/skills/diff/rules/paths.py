"""Recognise a corrected path: an edit that changes where a file is sought, and not which file is meant."""

import posixpath
import re
from collections.abc import Mapping

from skill_replay.skills.diff.alignment import InstructionPair
from skill_replay.skills.diff.neighbours import NAME, Names
from skill_replay.skills.diff.rules.edit import RuleContext
from skill_replay.skills.diff.text.sequences import is_subsequence

# A path may start with a variable or a placeholder, as in ${ROOT}/scripts/run.py and <skill>/run.py.
_WORD = re.compile(r"(?:\$\{?\w++\}?|\{\w++\}|<[\w-]++>)?[\w./~#@-]*[\w/]|\w")
_NAME_OR_OPERATOR = re.compile(rf"(?:--?)?{NAME.pattern}|[<>=!&|$%]")
_EXTENSION = re.compile(r"\.[a-z][a-z0-9]{0,7}$")
_DOCUMENTS_AND_SCRIPTS = (".md", ".py", ".sh", ".js", ".mjs", ".ts")
_NAMESPACED = re.compile(r"(?<![\w/.])/[\w-]++:([\w-]++)")
_LINK_TARGET = re.compile(r"\]\(([^\s()]++)\)")


def corrected_path(pair: InstructionPair, context: RuleContext) -> str | None:
    """Describe the correction, if corrected paths and names are the only difference within `pair`."""
    if pair.new is None or not pair.is_new_text or pair.old.forbidden != pair.new.forbidden:
        return None
    old, new = pair.old.text, pair.new.text
    return (
        _other_place(old, new, context.file_names)
        or _followed_rename(old, new, context.names)
        or _gained_namespace(old, new)
    )


def _gained_namespace(old_text: str, new_text: str) -> str | None:
    """Find a text that now calls a plugin's command by its full name.

    Old: Start with `/plan`.
    New: Start with `/kit:plan`.
    """
    full_name = _NAMESPACED.search(new_text)
    if full_name and old_text != new_text and _NAMESPACED.sub(r"/\1", new_text) == old_text:
        return f"/{full_name[1]} became {full_name[0]}."
    return None


def _followed_rename(old_text: str, new_text: str, names: Names) -> str | None:
    """Find a text that follows the renaming of a skill, a folder or a file in the same change.

    Old: For styling, use the `native-ui` skill.
    New: For styling, use the `expo-ui` skill.
    """
    if not names.gone:
        return None
    old_words, new_words = (_NAME_OR_OPERATOR.findall(text) for text in (old_text, new_text))
    if len(old_words) != len(new_words):
        return None
    swaps = [(old, new) for old, new in zip(old_words, new_words, strict=True) if old != new]
    if swaps and all(old in names.gone and new in names.present for old, new in swaps):
        return f"{swaps[0][0]} became {swaps[0][1]}."
    return None


def _other_place(old_text: str, new_text: str, file_names: Mapping[str, str]) -> str | None:
    """Find a text that seeks the same file in another place.

    Old: Read reference/api.md first.
    New: Read references/api.md first.
    """
    old_words, new_words = _WORD.findall(old_text), _WORD.findall(new_text)
    if _WORD.sub("", old_text).replace("`", "") != _WORD.sub("", new_text).replace("`", ""):
        return None
    if len(old_words) != len(new_words):
        return None
    swaps = [(old, new) for old, new in zip(old_words, new_words, strict=True) if old != new]
    links = set(_LINK_TARGET.findall(old_text))
    if swaps and all(_is_correction(old, new, file_names, is_link=old in links) for old, new in swaps):
        return f"{swaps[0][0]} became {swaps[0][1]}."
    return None


def _is_correction(old: str, new: str, file_names: Mapping[str, str], *, is_link: bool) -> bool:
    if old.startswith("//") or new.startswith("//"):  # This is the rest of an address, after "https:".
        return _is_same_page(old, new)
    old, new = old.partition("#")[0], new.partition("#")[0]
    old_name, new_name = posixpath.basename(old), posixpath.basename(new)
    if old_name != new_name:
        # The old name is no file of the draft, and the new name is one.
        return bool(_EXTENSION.search(old_name) and not file_names.get(old_name) and file_names.get(new_name))
    # Another folder for a file such as config.yaml can mean another file: staging's, and not production's.
    is_same_file = is_link or old_name in file_names or old_name.endswith(_DOCUMENTS_AND_SCRIPTS)
    shorter, longer = sorted((old.lstrip("./"), new.lstrip("./")), key=len)
    return is_same_file or bool(_EXTENSION.search(old_name) and f"/{longer}".endswith(f"/{shorter}"))


def _is_same_page(old: str, new: str) -> bool:
    """Return whether a page only moved deeper into the same part of its site, as pages of documentation do."""
    before, after = (address.strip("/").split("/") for address in (old, new))
    # On a site such as GitHub, the first two folders say whose page it is.
    return (
        len(before) > 3
        and ".." not in after
        and before[:3] == after[:3]
        and before[-1] == after[-1]
        and is_subsequence(before, after)
    )
