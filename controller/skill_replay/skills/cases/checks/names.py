"""A check's stored name, and the words in which a reader is told of it."""

import re

from skill_replay.core.text import one_line
from skill_replay.skills.cases.checks import (
    Check,
    Command,
    FileExists,
    FileMatches,
    OutputMatches,
    ToolCalled,
    ToolNotCalled,
    check_json,
)

# Stored files name the types of evals.json by their keys. Any other check is named by its description.
_NAMED_BY_KEYS = (
    "file_matches",
    "output_matches",
    "tool_called",
    "tool_not_called",
    "command",
    "file_exists",
)
_STORED = re.compile(r"\d+\. (?P<type>\S*) ?(?P<keys>.*)")
_WITH_PATTERN = re.compile(r"(?P<subject>.*?) ?(?<!\S)/(?P<pattern>.*?)/?")  # A long name is cut short.


def check_name(number: int, check: Check) -> str:
    """The name that is stored, such as `2. file_matches draft.md /^# /`."""
    if check.type not in _NAMED_BY_KEYS or (isinstance(check, FileExists) and check.created):
        return one_line(f"{number}. {check.description}", 160)
    texts = {key: value for key, value in check_json(check).items() if isinstance(value, str)}
    words = (f"/{value}/" if key == "pattern" else value for key, value in texts.items())
    return one_line(" ".join([f"{number}.", *["not"] * check.negate, *words]), 160)


def check_words(check: Check) -> str:
    """What a reader is told, such as `draft.md matches /^# /`. It is stored beside the name."""
    return one_line(check.description, 300)


def reworded(name: str) -> str:
    """For a file of the first release, which stored only the name of a check. Nothing but wording rests on this."""
    if not (stored := _STORED.fullmatch(one_line(name, 400))):
        return name
    split = _WITH_PATTERN.fullmatch(keys := stored["keys"])
    subject, pattern = (split["subject"], split["pattern"]) if split else (keys, "")
    by_type: dict[str, Check] = {
        "file_matches": FileMatches(subject, pattern),
        "output_matches": OutputMatches(pattern),
        "tool_called": ToolCalled(subject, pattern),
        "tool_not_called": ToolNotCalled(subject, pattern),
        "command": Command(keys),
    }
    return check.description if (check := by_type.get(stored["type"])) else name
