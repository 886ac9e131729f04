"""Marks the words in which two texts differ."""

import re
from itertools import groupby
from typing import NamedTuple

from rapidfuzz.distance import Indel

# A Latin word or any other single character, since Chinese has no spaces to split at.
_TOKEN = re.compile(r"[A-Za-z0-9\u00c0-\u024f]+|.", re.DOTALL)
_LONGEST = 8000  # Characters. Aligning is quadratic.
_LEAST_ALIKE = 0.5  # Below this, what the texts share is chance, and marking the rest is noise.


class Span(NamedTuple):
    text: str
    changed: bool


class Diff(NamedTuple):
    old: list[Span]
    new: list[Span]


def diff(old: str, new: str) -> Diff | None:
    """None where the texts are too long or too unlike for marks to help."""
    if max(len(old), len(new)) > _LONGEST:
        return None
    before, after = _TOKEN.findall(old), _TOKEN.findall(new)
    words = ([token for token in tokens if not token.isspace()] for tokens in (before, after))
    if Indel.normalized_similarity(*words) < _LEAST_ALIKE:
        return None
    steps = Indel.opcodes(before, after)
    return Diff(
        _spans([("".join(before[step.src_start : step.src_end]), step.tag) for step in steps]),
        _spans([("".join(after[step.dest_start : step.dest_end]), step.tag) for step in steps]),
    )


def _spans(pieces: list[tuple[str, str]]) -> list[Span]:
    """A space or a mark that two changes share by chance would only chop them up, so it counts as changed."""
    changed = [
        tag != "equal" or (0 < at < len(pieces) - 1 and not any(map(str.isalnum, text)))
        for at, (text, tag) in enumerate(pieces)
    ]
    runs = groupby(zip(pieces, changed, strict=True), lambda each: each[1])
    spans = (Span("".join(text for (text, _), _ in run), differs) for differs, run in runs)
    return [Span(text, differs and text not in " \n") for text, differs in spans if text]
