"""Runs a skill's inline commands on the bench, where Claude Code would run them in its own sandbox.

The program gets a SKILL.md in which each command is wrapped in a tag that means nothing to it. It fills in its own
variables and sends the text to the model, and the relay then puts each command's output in the tag's place.
"""

import re
from collections.abc import Callable

_WRITTEN = re.compile(r"```!\s*\n(.*?)\n?```|(?<!\S)!`([^`\n]+)`", re.DOTALL)
_TAG = "skill-replay-command"
_TAGGED = re.compile(f"<{_TAG}>(.*?)</{_TAG}>", re.DOTALL)


def tagged(text: str) -> str:
    return _WRITTEN.sub(lambda found: f"<{_TAG}>{found[1] or found[2]}</{_TAG}>", text)


class Commands:
    def __init__(self, run: Callable[[str], str]) -> None:
        self._run = run
        self._filled: dict[str, str] = {}  # Every later request repeats the text, and must not run it again.

    def filled(self, text: str) -> str:
        if text not in self._filled:
            self._filled[text] = _TAGGED.sub(lambda found: self._run(found[1]).strip(), text)
        return self._filled[text]
