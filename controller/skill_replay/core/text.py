"""Keeps other people's text inert in a terminal, a log or Markdown."""

import re

# Controls, bidirectional overrides, line separators and lone surrogates; newline and tab are left alone.
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)
# GitHub Actions obeys `::name` at the start of a log line and `##[name]` anywhere in one.
_WORKFLOW_COMMAND = re.compile(r"^([^\S\n]*:)(?=:)|(##)(?=\[)", re.MULTILINE)
# Punctuation that Markdown or GitHub could act on: markup anywhere, a list marker at the start,
# and the marks that make a bare address a link. An underscore inside a word is inert.
_MARKUP = re.compile(
    r"([\\`*\[\]<>|~&#$@]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|:(?=//)|(?<=www)\.)|^(\d+)([.)])(?= |$)",
    re.IGNORECASE,
)


def printable(text: str) -> str:
    """`text` with everything that a terminal or an Actions log would obey made visible instead."""
    text = _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)
    return _WORKFLOW_COMMAND.sub(lambda found: f"{found[0]}\\", text)


def one_line(text: str, limit: int = 200) -> str:
    """`text` as one printable line of about `limit` characters at most."""
    line = " ".join(text.split())
    return printable(line if len(line) <= limit else line[: limit - 1] + "…")


def markdown_text(text: str, limit: int = 2000) -> str:
    """`text` as one line of Markdown that renders as itself, in a table cell too."""
    return _MARKUP.sub(r"\2\\\1\3", one_line(text, limit))


def markdown_code(text: str) -> str:
    """`text` as a code span that it cannot close. Not for table cells, where `|` still counts."""
    line = one_line(text, 2000)
    ticks = "`" * max([1, *(len(run) + 1 for run in re.findall("`+", line))])
    return f"{ticks} {line} {ticks}" if "`" in line or not line else f"`{line}`"


def first_lines(lines: list[str], most: int) -> list[str]:
    """The first `most` of `lines`, and then how many are left out."""
    return [*lines[:most], f"  and {len(lines) - most:,} more"] if len(lines) > most else lines


def counted(number: int, noun: str) -> str:
    """`1 check`, `1,640 checks`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
