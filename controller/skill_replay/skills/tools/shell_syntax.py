"""Finds the simple commands in a shell script, without running or expanding anything.

This decides how a call is labelled and answered. It is no security boundary: whatever is missed here
still runs in the sandbox, which has no network.
"""

import re
from dataclasses import dataclass, field

from skill_replay.skills.tools import FIRST_RULES, RULES_VERSION

UNKNOWN = "\0"
"""Stands in a word for whatever only the running shell could know."""

MAX_DEPTH = 20

_BLANK = re.compile(r"(?:[ \t\r]|\\\n)+|#[^\n]*")
_REDIRECT = re.compile(r"\d*(<<<|<<-?|&>>?|[<>]&|>>|>\||<>|[<>](?!\())[ \t]*")
_PLAIN = re.compile(r"[^ \t\r\n;&|()<>\\'\"$`]+")
_QUOTED_PLAIN = re.compile(r'[^\\"$`]+')
_VARIABLE = re.compile(r"\$(?:\w+|[@*#?$!-])")
_HOME = re.compile(r"\$(?:HOME\b|\{HOME\})")
_SINGLE = re.compile(r"'([^']*+)'|\$'((?:[^'\\]|\\.)*+)'", re.DOTALL)
_BACKTICKS = re.compile(r"`((?:[^`\\]|\\.)*+)`", re.DOTALL)
_ARITHMETIC = re.compile(r"\d*(?:<<|>>|[<>](?!\())")  # In `$((…))` these shift and compare.
_SUBSCRIPT = re.compile(r"(?:\$|\w++)\[[\w <>+*/%-]*+\]")  # So they do in `$[1<<2]` and `a[1<<2]=x`.
_LINE = re.compile(r"[^\n]*\n?")
_KEYWORDS = frozenset({"!", "{", "}", "if", "then", "elif", "else", "fi", "while", "until", "do", "done"})


class Unreadable(Exception):
    """A quote or bracket is left open, or the nesting is too deep."""


@dataclass
class SimpleCommand:
    words: list[str] = field(default_factory=list)
    targets: list[str] = field(default_factory=list)
    """The files that the command's redirections name."""
    given: str | None = None
    """Its here-document or here-string."""


def simple_commands(script: str, depth: int = 0, rules: int = RULES_VERSION) -> list[SimpleCommand]:
    """The commands in every pipeline, list, group and substitution, whether or not they would be reached."""
    scanner = _Scanner(script, depth, rules)
    scanner.script()
    return [command for command in scanner.found if command.words or command.targets]


class _Scanner:
    def __init__(self, text: str, depth: int, rules: int) -> None:
        self.text = text
        self.at = 0
        self.depth = depth
        self.rules = rules
        self.found: list[SimpleCommand] = []
        self.documents: list[tuple[SimpleCommand, str, bool, str]] = []

    def script(self, *, nested: bool = False, runs: bool = True) -> None:
        """Reads to the end or, if `nested`, to its bracket. Where not `runs`, only substitutions count."""
        self._descend()
        command = self._start(runs)
        open_cases = 0
        in_pattern = False
        while self.at < len(self.text):
            if self._match(_BLANK):
                continue
            char = self.text[self.at]
            if command.words[:1] == ["[["] and command.words[-1] != "]]" and char in "&|()<>":
                self.at += 1
            elif not runs and self.rules > FIRST_RULES and self._match(_ARITHMETIC):
                continue
            elif redirect := self._match(_REDIRECT):
                self._redirect(command, redirect[1])
            elif char in ";&|()\n":
                in_pattern |= open_cases > 0 and self.text.startswith((";;", ";&"), self.at)
                self.at += 1
                if char == "\n":
                    self._read_documents()
                elif in_pattern:
                    in_pattern = char != ")"
                elif char == "(":
                    self.script(nested=True, runs=runs and not self.text.startswith("(", self.at))
                elif char == ")":
                    if not nested:
                        raise Unreadable
                    break
                command = self._start(runs)
            elif (word := self._word()) == "esac" and not command.words:
                open_cases, in_pattern = open_cases - 1, False
            elif word == "in" and command.words[:1] == ["case"]:
                open_cases, in_pattern = open_cases + 1, True
            elif word == "{" and command.words[:1] == ["function"]:
                command = self._start(runs)
            elif not in_pattern and (command.words or word not in _KEYWORDS):
                command.words.append(word)
        else:
            if nested:
                raise Unreadable
        self.depth -= 1

    def _descend(self) -> None:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise Unreadable

    def _start(self, runs: bool) -> SimpleCommand:
        command = SimpleCommand()
        if runs:
            self.found.append(command)
        return command

    def _match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := pattern.match(self.text, self.at):
            self.at = found.end()
        return found

    def _take(self, *prefixes: str) -> bool:
        taken = next((prefix for prefix in prefixes if self.text.startswith(prefix, self.at)), "")
        self.at += len(taken)
        return bool(taken)

    def _redirect(self, command: SimpleCommand, operator: str) -> None:
        start = self.at
        target = self._word()
        if operator == "<<<":
            command.given = target
        elif operator.startswith("<<"):
            self.documents.append((command, target, self.text[start : self.at] == target, operator))
        else:
            command.targets.append(target)

    def _read_documents(self) -> None:
        for command, end, expands, operator in self.documents:
            lines = []
            while (line := self._match(_LINE)) and line[0] and self._as_ending(line[0], operator) != end:
                lines.append(line[0])
            command.given = "".join(lines)
            if expands:
                inner = _Scanner(command.given, self.depth, self.rules)
                inner._quoted(closer=None)
                self.found += inner.found
        self.documents.clear()

    def _as_ending(self, line: str, operator: str) -> str:
        """Only `<<-` lets the last line of a here-document be indented, and only by tabs."""
        if self.rules == FIRST_RULES:
            return line.strip()
        return line.rstrip("\r\n").lstrip("\t" if operator == "<<-" else "")

    def _word(self) -> str:
        parts: list[str] = []
        while self.at < len(self.text):
            if self.rules > FIRST_RULES and not parts and (found := self._match(_SUBSCRIPT)):
                parts.append(found[0])
            elif found := self._match(_PLAIN):
                parts.append(found[0])
                if found[0].endswith("=") and self._take("("):  # An array.
                    self.script(nested=True, runs=False)
            elif found := self._match(_SINGLE):
                parts.append(found[1] or found[2] or "")
            elif self._take("'"):
                raise Unreadable
            elif self._take('"'):
                parts.append(self._quoted('"'))
            elif self._take("\\"):
                parts.append(self.text[self.at : self.at + 1].strip("\n"))
                self.at += 1
            elif self._take("<(", ">("):
                self.script(nested=True)
                parts.append(UNKNOWN)
            elif self.text[self.at] in "$`":
                parts.append(self._expansion())
            else:
                break
        return "".join(parts)

    def _quoted(self, closer: str | None) -> str:
        parts: list[str] = []
        while self.at < len(self.text):
            if closer and self._take(closer):
                return "".join(parts)
            char = self.text[self.at]
            if char in "$`":
                parts.append(self._expansion())
            elif char == "\\":
                pair = self.text[self.at : self.at + 2]
                parts.append(pair[1:] if pair[1:] in '"\\$`' else pair)
                self.at += 2
            elif closer != "}" and (found := self._match(_QUOTED_PLAIN)):
                parts.append(found[0])
            else:
                self.at += 1
        if closer:
            raise Unreadable
        return ""

    def _expansion(self) -> str:
        if self._match(_HOME):
            return "~"
        if self._take("$("):
            self.script(nested=True, runs=not self.text.startswith("(", self.at))  # `$((` is arithmetic.
        elif self._take("${"):
            self._descend()
            self._quoted("}")
            self.depth -= 1
        elif found := self._match(_BACKTICKS):
            self.found += simple_commands(re.sub(r"\\([`$\\])", r"\1", found[1]), self.depth, self.rules)
        elif self._take("`"):
            raise Unreadable
        elif not self._match(_VARIABLE):
            self.at += 1
            return "$"
        return UNKNOWN
