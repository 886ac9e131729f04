"""What a draft lost, as a diff of words."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from rapidfuzz.distance import Indel

# An ASCII word or any other single character, since Chinese has no spaces to split at.
_TOKEN = re.compile(r"[A-Za-z0-9\u00c0-\u024f]+|.", re.DOTALL)
_LONGEST = 4000  # Aligning is quadratic. Our own reports quote half as much at most.
_LEAST_ALIKE = 0.5  # Below this, marking the shared words is noise.


class Span(NamedTuple):
    text: str
    changed: bool


class Risk(NamedTuple):
    record: Mapping[str, Any]
    old: Sequence[Span]
    new: Sequence[Span]


def risks(preservation: Mapping[str, Any]) -> list[Risk]:
    return [Risk(risk, *_diff(risk["text"], risk["nearest"] or "")) for risk in preservation["risks"]]


def _diff(old: str, new: str) -> tuple[list[Span], list[Span]]:
    if new and max(len(old), len(new)) <= _LONGEST:
        before, after = _TOKEN.findall(old), _TOKEN.findall(new)
        if Indel.normalized_similarity(before, after) >= _LEAST_ALIKE:
            steps = Indel.opcodes(before, after)
            return (
                _spans([("".join(before[step.src_start : step.src_end]), step.tag) for step in steps]),
                _spans([("".join(after[step.dest_start : step.dest_end]), step.tag) for step in steps]),
            )
    return [Span(old, False)], [Span(new, False)] if new else []


def _spans(pieces: list[tuple[str, str]]) -> list[Span]:
    return [Span(text, tag != "equal") for text, tag in pieces if text]
