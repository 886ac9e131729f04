"""Reduce data and code to what they say, so that running a formatter over them changes nothing."""

import json
import re
import tomllib
from collections.abc import Hashable, Iterator
from itertools import islice

import yaml

DATA_LANGUAGES = ("json", "toml", "yaml", "yml")
_MAX_DATA_CHARACTERS = 1_000_000
_MAX_VALUES = 100_000  # YAML's aliases let a short text stand for any number of values.
_MAX_TOML_DOTS = 100  # On one line. tomllib takes quadratic time and memory for a key with many parts.
_COMMENT = re.compile(r"(?:^| )#(.*)", re.MULTILINE)
# Formatters change the spacing, the quotes, and the commas and semicolons at the ends of lines.
_CODE_TOKEN = re.compile(r"\w+|[^\w\s\"',;]")
_LONE_PARAMETER = re.compile(r"\((\w+)\)(?= ?=>)")

DataValue = tuple[tuple[str | int, ...], str]
"""A value in a document, after the keys and list positions that lead to that value."""


def data_values(text: str, language: str) -> set[DataValue] | None:
    """Return every value of a JSON, TOML or YAML text, or None if it is in another language or cannot be parsed."""
    if language not in DATA_LANGUAGES or len(text) > _MAX_DATA_CHARACTERS:
        return None
    try:
        document = _parse(text, language)
        values = list(islice(_values(document, ()), _MAX_VALUES))
    except (ValueError, OverflowError, RecursionError, yaml.YAMLError):
        return None
    return set(values) if len(values) < _MAX_VALUES else None


def _parse(text: str, language: str) -> object:
    if language == "json":
        return json.loads(text)
    if language != "toml":
        return list(yaml.load_all(text, yaml.BaseLoader))
    if any(line.count(".") > _MAX_TOML_DOTS for line in text.split("\n")):
        raise ValueError("A key may be too deep.")
    return tomllib.loads(text)


def _values(node: object, path: tuple[str | int, ...]) -> Iterator[DataValue]:
    if isinstance(node, dict) and node:
        for key, value in node.items():
            yield from _values(value, (*path, key))
    elif isinstance(node, list) and node:
        for position, value in enumerate(node):
            yield from _values(value, (*path, position))
    else:
        yield path, repr(" ".join(node.split()) if isinstance(node, str) else node)


def comment_words(text: str, language: str) -> list[str]:
    """Return the words of a text's comments, which an agent reads although a parser does not."""
    return [] if language == "json" else re.findall(r"\w+", " ".join(_COMMENT.findall(text)))


def code_key(text: str, language: str) -> Hashable:
    """Return a key that is equal for blocks of code or data that differ only in their formatting."""
    values = data_values(text, language)
    if values is not None:
        return frozenset(values), tuple(comment_words(text, language))
    return " ".join(_CODE_TOKEN.findall(_LONE_PARAMETER.sub(r"\1", _without_wrapping(text))))


def _without_wrapping(text: str) -> str:
    """Remove the parentheses that a formatter puts round an expression when it spreads it over several lines."""
    characters = list(text)
    opened = []
    for match in re.finditer("[()]", text):
        at = match.start()
        if match[0] == "(":
            opened.append(at)
        elif opened and text[(start := opened.pop()) - 1 : start + 2] == " (\n":
            characters[start] = characters[at] = " "
    return "".join(characters)
