"""Find what a draft skill lost from its bases, without a model.

A comparison has five steps:

1. `text` cuts both sides into instructions: headings, sentences, table rows and lines of code.
2. `alignment` pairs each old instruction with the most similar instruction of the draft.
3. `rules` checks each pair for a loss, such as "must" that became "may".
4. `clear_losses` and `rewrites` set aside the losses that may be only other wording. Those become notes, as do
   `asides`, which gave no order, and `updates`, which took nothing away.
5. `prose` and `comparison` group the losses into risks, apply the author's `reasons`, and rank the risks.

Only the files that an agent is led to take part. `files` and `data_files` compare those that are not prose. A change
that loses no instruction, such as a changed script or one of the `additions`, is a note and not a risk. So is an edit
that follows what the same change did to the skill's `neighbours`.

`lone_files` compares a file that is no part of a skill, such as AGENTS.md or a subagent, by the same steps.
`instruction_files` has the rules for imports and for text that moves between such files. `settings` compares a
plugin's hooks and manifest, and `suites` finds the cases that a change deletes.

Separately, `changes` lists every difference between two skills, whether or not the difference is a risk.
`survey` combines risks and changes for all that a change touches. `reports` and `records` present them.

The result depends only on the skills and the reasons. No clock, disk or hash order affects it, so a second
machine gets the same result.
"""

from skill_replay.skills.diff.base_reasons import read_new_reasons
from skill_replay.skills.diff.comparison import compare
from skill_replay.skills.diff.lone_files import compare_file
from skill_replay.skills.diff.neighbours import WholeChange
from skill_replay.skills.diff.reasons import Reason, parse_reasons, read_reasons
from skill_replay.skills.diff.risks import Preservation, Risk

__all__ = [
    "Preservation",
    "Reason",
    "Risk",
    "WholeChange",
    "compare",
    "compare_file",
    "parse_reasons",
    "read_new_reasons",
    "read_reasons",
]

RULES_VERSION = 3
"""Raise this version in any release that could find different risks in the same two skills."""
