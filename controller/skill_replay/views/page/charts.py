"""The geometry of the two drawings, in percent of their width.

They are SVG, whose positions are attributes: the page's policy allows no inline style.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from skill_replay.results.statistics import Paired

_THINNEST = 1.5  # So that one regression in ten thousand can still be seen.
_REACHES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0)


class Segment(NamedTuple):
    state: str
    size: int
    start: float
    width: float


@dataclass(frozen=True)
class Bar:
    title: str
    segments: Sequence[Segment]
    caption: str


@dataclass(frozen=True)
class Interval:
    title: str
    low: float
    mean: float
    high: float
    ends: tuple[str, str]
    """The labels of the axis, whose middle is zero."""
    tone: str
    caption: str


def bar(title: str, counts: Mapping[str, int], caption: str = "") -> Bar | None:
    """Shares of a whole, by state. Nothing counted is no bar, not an empty one."""
    if not (total := sum(counts.values())):
        return None
    widths = {state: max(100 * count / total, _THINNEST) for state, count in counts.items() if count}
    scale, start, segments = 100 / sum(widths.values()), 0.0, []
    for state, width in widths.items():
        segments.append(Segment(state, counts[state], round(start, 2), round(width * scale, 2)))
        start += width * scale
    return Bar(title, segments, caption)


def interval(title: str, difference: Paired, label: Callable[[float], str], caption: str) -> Interval:
    """A difference between -1 and 1. It takes a colour only if chance does not explain it."""
    mean, bounds = difference.mean, difference.interval
    reach = next((reach for reach in _REACHES if reach >= max(map(abs, bounds))), 1.0)
    low, high, middle = (round(50 + 50 * max(-1, min(1, value / reach)), 2) for value in (*bounds, mean))
    tone = ("good" if mean > 0 else "bad") if difference.can_tell else "plain"
    return Interval(title, low, middle, high, (label(-reach), label(reach)), tone, caption)
