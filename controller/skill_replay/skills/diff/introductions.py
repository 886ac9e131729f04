"""Text that only introduces a skill, or a list, gives no order. Putting such text in other words loses nothing.

A description decides when an agent loads the skill. Whether a rewritten one still does is for trigger cases to show,
and `eval` does not pass it without them. A description that was only cut short is still compared word by word.
"""

import re
from collections.abc import Iterator, Mapping

from skill_replay.skills.diff.alignment import Alignment
from skill_replay.skills.diff.pair_losses import LossMap
from skill_replay.skills.diff.risks import FRONT_MATTER, RiskKind
from skill_replay.skills.diff.stretches import Stretch
from skill_replay.skills.diff.text.instructions import Instruction
from skill_replay.skills.diff.text.lexicon import CONDITION_ROLES, Role
from skill_replay.skills.diff.text.phrase import all_terms
from skill_replay.skills.diff.text.wording import CHECKPOINTS, stems, word_count

_NEW_WORDS = 3  # A description with this many words that it did not have was rewritten.
_TRIGGERS = stems("use trigger invoke activate load apply fire ask say mention request 使用 触发")
_THIS_SKILL = re.compile(r"\bthis skill\b", re.IGNORECASE)


def reworded_introductions(
    alignment: Alignment, losses: LossMap, stretches: Mapping[Instruction, Stretch]
) -> Iterator[Instruction]:
    """Yield the old instructions that have a loss, but that only introduced something and were put in other words."""
    has_new_description = _is_description_rewritten(alignment, stretches)
    for old, loss in losses.items():
        if old.section.heading == FRONT_MATTER and loss.is_gone and _only_advertises(old, alignment):
            yield old
        if old.phrase.with_role(Role.NOT) or loss.kind is RiskKind.REVERSED_RULE:
            continue
        if old.section.heading == FRONT_MATTER:
            is_reworded = has_new_description
        elif loss.is_from_frame:
            is_reworded = bool(_THIS_SKILL.search(loss.detail))  # It now stands under "Use this skill when:".
        else:
            is_replaced = old in stretches and stretches[old].added > 0
            is_reworded = is_replaced and (
                _is_about_the_skill(old) or (loss.is_gone and _is_plain_lead_in(old))
            )
        if is_reworded:
            yield old


def _is_description_rewritten(alignment: Alignment, stretches: Mapping[Instruction, Stretch]) -> bool:
    old, new = (
        [each for each in side if each.section.heading == FRONT_MATTER]
        for side in (alignment.old, alignment.new)
    )
    changed = [stretches[each] for each in old if each in stretches]
    gained = all_terms(each.phrase for each in new) - all_terms(each.phrase for each in old)
    return word_count(gained) >= _NEW_WORDS or (len(changed) > 1 and bool(gained))


def _only_advertises(sentence: Instruction, alignment: Alignment) -> bool:
    """Return whether a later sentence of a description neither says when to use the skill nor gives an order."""
    phrase = sentence.phrase
    is_trigger = bool(phrase.with_role(*CONDITION_ROLES) or phrase.terms & _TRIGGERS)
    return sentence is not alignment.old[0] and not (
        is_trigger or phrase.is_rule or phrase.with_role(Role.NOT)
    )


def _is_about_the_skill(instruction: Instruction) -> bool:
    """Match "This skill helps with…" and "Use this skill when…". An agent that reads them has already chosen it."""
    is_safeguard = instruction.is_binding or not CHECKPOINTS.isdisjoint(instruction.phrase.terms)
    return bool(_THIS_SKILL.search(instruction.text)) and not is_safeguard


def _is_plain_lead_in(instruction: Instruction) -> bool:
    """Match "Run the following:". The list or the code after such a line is compared by itself."""
    phrase = instruction.phrase
    says_more = instruction.is_binding or phrase.with_role(*CONDITION_ROLES) or phrase.terms & CHECKPOINTS
    return instruction.is_lead_in and not says_more
