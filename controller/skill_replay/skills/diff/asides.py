"""Find the lost text that did not direct the agent: further reading, remarks to other authors, and samples.

An author who deletes such text leaves the agent's orders as they were, so the loss is only a note. Text that demands or
forbids something is never an aside, wherever it stands.
"""

import posixpath
import re
from collections.abc import Iterator

from skill_replay.skills.diff.pair_losses import LossMap
from skill_replay.skills.diff.rules.edit import RuleContext
from skill_replay.skills.diff.text.instructions import Form, Instruction
from skill_replay.skills.diff.text.lexicon import CONDITION_ROLES

# An entry in a list of further reading is an address or a path, with a few words about it.
_LINK_FIRST = re.compile(
    r"[*_`]*+(?:\[[^\]]*+\]\((?P<link>[^)]*+)\)|(?P<path>[\w.-]++/[\w./-]++))[*_`]*+(?:$|:| [-–—] )"
)
_ADDRESS_LAST = re.compile(r"[^:`]{1,60}:[*_]*+ <?https?://\S++")
_READING_LIST = re.compile(
    r"(?:\w++ ){0,2}?(?:resources|references|reading|links|sources|see also|learn more)|参考(?:资料|链接)?",
    re.IGNORECASE,
)
_OWN_FOLDERS = ("references/", "assets/", "examples/", "templates/", "scripts/")
# A comment in Markdown, or the label of a part that a web page folds away.
_MARKUP = re.compile(r"<!--.*|.*-->|(?:<details> ?)?<summary>.*</summary>")
_SAMPLE = re.compile(r"(?<![a-z])(?:example|sample|fixture)s?(?![a-z])", re.IGNORECASE)


def dropped_asides(losses: LossMap, context: RuleContext) -> Iterator[Instruction]:
    """Yield the old instructions that have a loss, but that were only further reading or a remark."""
    for old, loss in losses.items():
        if old.form is Form.CODE or old.is_binding:
            continue
        is_reading = _lists_an_absent_file(old, context) or _is_further_reading(old, context)
        if _MARKUP.fullmatch(old.text) or (loss.is_gone and is_reading):
            yield old


def is_sample(instruction: Instruction) -> bool:
    """Return whether an instruction is part of a worked example. A revision often exchanges one for another."""
    if _SAMPLE.search(instruction.section.file):
        return True
    stands_under_example = any(
        _SAMPLE.search(frame.text)
        for frame in (instruction, *instruction.frames)
        if frame.is_title or frame.is_lead_in
    )
    return stands_under_example and (instruction.fence is not None or not instruction.is_binding)


def is_index_entry(instruction: Instruction) -> bool:
    """Match "[Setup](setup.md) - How to begin"."""
    return _LINK_FIRST.match(instruction.text) is not None


def _lists_an_absent_file(instruction: Instruction, context: RuleContext) -> bool:
    """Return whether the instruction is an entry for one of the skill's own files, and the base had no such file."""
    entry = _LINK_FIRST.match(instruction.text)
    target = (entry["link"] or entry["path"] or "").removeprefix("./") if entry else ""
    name = posixpath.basename(target.partition("#")[0])
    return target.startswith(_OWN_FOLDERS) and name not in context.file_names


def _is_further_reading(instruction: Instruction, context: RuleContext) -> bool:
    """Return whether the instruction only lists something outside the skill, and nothing tells the agent to read it."""
    text, lead_ins = instruction.text, [frame for frame in instruction.frames if frame.is_lead_in]
    if any(each.is_binding or each.phrase.with_role(*CONDITION_ROLES) for each in (instruction, *lead_ins)):
        return False
    if (entry := _LINK_FIRST.match(text)) and (entry["link"] or "").startswith(("https://", "http://")):
        return instruction.procedure is None
    if _READING_LIST.fullmatch(instruction.section.heading):
        names_a_file = any(posixpath.basename(each) in context.file_names for each in instruction.literals)
        return not (names_a_file or (instruction.phrase.is_imperative and not _ADDRESS_LAST.fullmatch(text)))
    return False
