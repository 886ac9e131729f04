"""What a draft lost from its bases, found without a model.

Both sides are cut into instructions (`text`), each old one is paired with what became of it
(`alignment`), and each pair is read for a change of meaning (`rules`).
The result depends on nothing but the skills and the reasons: no clock, no disk and no hash order, so a second
machine gets the same one.
"""

from skill_replay.skills.diff.comparison import compare
from skill_replay.skills.diff.reasons import Reason, parse_reasons, read_reasons
from skill_replay.skills.diff.risks import Preservation, Risk

__all__ = ["Preservation", "Reason", "Risk", "compare", "parse_reasons", "read_reasons"]

RULES_VERSION = 2
"""Raise it in any release that could find other risks in the same two skills."""
