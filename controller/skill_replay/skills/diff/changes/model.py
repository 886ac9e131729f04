"""One difference between two skills, and its words."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from rapidfuzz.distance import Indel

from skill_replay.core.records import Json
from skill_replay.skills.diff.text.wording import HAN

# A word, a Chinese character or a mark, with the spaces before it.
_TOKEN = re.compile(rf"\s*+(?:[{HAN}]|[^\W{HAN}]++|#++|\S)|\s+")
_MAX_TOKEN_PAIRS = 4_000_000  # Past this, the two texts are shown whole.


class Piece(NamedTuple):
    kind: Literal["same", "removed", "added"]
    text: str


class Place(NamedTuple):
    file: str
    line: int


@dataclass(frozen=True)
class Hunk:
    """Putting the base's `old` lines in place of the draft's `new` lines undoes what changed in them.

    Lines count from 1, in `documents.decode(data).split("\\n")`. An empty range stands before its `start`.
    Changes that share a line have the same hunk. Any other two hunks do not overlap.
    """

    file: str
    old: range
    new: range


@dataclass(frozen=True)
class Change:
    kind: Literal["added", "removed", "reworded", "moved"]
    old: str | None
    new: str | None
    """The text, unwrapped. Moved text may be reworded too. What is not text is described in brackets."""
    old_place: Place | None
    new_place: Place | None
    hunks: tuple[Hunk, ...] = ()
    """All its lines; for a move, where it left and where it arrived. A binary file or a mode has none."""
    base: str = ""
    """In a merge, the name of the base that it is a change from."""

    @property
    def place(self) -> Place:
        """In the draft, or in the base if the text was removed."""
        place = self.new_place or self.old_place
        assert place
        return place

    @property
    def file(self) -> str:
        return self.place.file

    @property
    def line(self) -> int:
        return self.place.line

    @cached_property
    def pieces(self) -> tuple[Piece, ...]:
        """The change word by word. Without the added pieces it reads `old`, and without the removed, `new`."""
        old, new = self.old or "", self.new or ""
        before, after = (_TOKEN.findall(old), _TOKEN.findall(new)) if old and new else ([], [])
        if not 0 < len(before) * len(after) <= _MAX_TOKEN_PAIRS:
            return (Piece("same", old),) if old == new else _replaced(old, new)
        pieces: list[Piece] = []
        removed = added = ""
        steps = Indel.opcodes(before, after)
        for at, step in enumerate(steps, 1):
            was, now = (
                "".join(before[step.src_start : step.src_end]),
                "".join(after[step.dest_start : step.dest_end]),
            )
            # A lone "a" or comma that two rewritten runs share by chance would only chop them up.
            is_chance = 1 < at < len(steps) and len(was.encode()) <= 3 and removed and added
            if step.tag != "equal" or is_chance:
                removed, added = removed + was, added + now
            else:
                pieces += (*_replaced(removed, added), Piece("same", was))
                removed = added = ""
        return (*pieces, *_replaced(removed, added))

    def to_json(self) -> Json:
        old_file, old_line = self.old_place or (None, None)
        document = {"kind": self.kind, "file": self.file, "line": self.line, "old": self.old, "new": self.new}
        return (
            document
            | {"old_file": old_file, "old_line": old_line}
            | ({"base": self.base} if self.base else {})
        )


def _replaced(old: str, new: str) -> tuple[Piece, ...]:
    shared = " " if old.startswith(" ") and new.startswith(" ") else ""
    pieces = Piece("same", shared), Piece("removed", old[len(shared) :]), Piece("added", new[len(shared) :])
    return tuple(piece for piece in pieces if piece.text)
