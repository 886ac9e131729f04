"""Every difference between two skills, whether or not it is a risk.

Each file is cut into passages (`passages`), and the two sequences are aligned (`matching`). What does not align is
a change. This knows no vocabulary and judges nothing: it ignores only line breaks and spacing within prose.
"""

from skill_replay.skills.diff.changes.listing import list_changes
from skill_replay.skills.diff.changes.model import Change, Hunk, Piece
from skill_replay.skills.diff.changes.size import Size, SizeChange, size_change

__all__ = ["Change", "Hunk", "Piece", "Size", "SizeChange", "list_changes", "size_change"]
