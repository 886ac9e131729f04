"""Find the lost text that did not direct the agent: further reading, remarks to other authors, and samples.

An author who deletes such text leaves the agent's orders as they were, so the loss is only a note. Text that demands or
forbids something is no aside, unless it is a part of a sample.
"""

import posixpath
import re
from collections.abc import Iterator

from skill_replay.skills.diff.pair_losses import LossMap
from skill_replay.skills.diff.rules.edit import RuleContext
from skill_replay.skills.diff.text.instructions import Form, Instruction
from skill_replay.skills.diff.text.lexicon import CONDITION_ROLES

# An entry in a list of further reading is a link, a path or a name in bold, with a few words about it.
_LINK_FIRST = re.compile(
    r"[*_`]*+(?:\[[^\]]*+\]\((?P<link>[^)]*+)\)|(?P<path>[\w.-]++/[\w./-]++))[*_`]*+(?:$|:| [-–—] )"
)
_ENTRY = re.compile(rf"{_LINK_FIRST.pattern}|\*\*[^*]++\*\*(?::| [-–—] )")
_READING_LIST = re.compile(
    r"(?:(?:additional|further|related|external|useful|more|other) )?(?:resources|references|reading|links)"
    r"|related skills|see also|learn more|参考(?:资料|链接)?",
    re.IGNORECASE,
)
_OWN_FOLDERS = ("references/", "assets/")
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


def is_sample(instruction: Instruction, *, is_safeguard: bool) -> bool:
    """Return whether an instruction is part of a worked example. A revision often exchanges one for another."""
    if _SAMPLE.search(instruction.section.file):
        return True
    if is_safeguard and instruction.fence is None:
        return False
    # The title of the document may name a topic, such as "Sample sizes".
    labels = (
        each
        for each in (instruction, *instruction.frames)
        if each.is_lead_in or (each.is_title and each.section.level > 1)
    )
    return any(_SAMPLE.search(label.text) for label in labels)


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
    """Return whether the instruction is under a heading such as "Resources", and nothing tells the agent to read it."""
    if not _READING_LIST.fullmatch(instruction.section.heading) or instruction.form is not Form.SENTENCE:
        return False
    lead_ins = [frame for frame in instruction.frames if frame.is_lead_in]
    has_condition = any(each.phrase.with_role(*CONDITION_ROLES) for each in (instruction, *lead_ins))
    if has_condition or instruction.procedure or any(each.phrase.is_rule for each in lead_ins):
        return False
    if any(posixpath.basename(each) in context.file_names for each in instruction.literals):
        return False
    # The title of a page may read as an order: "Build your first plugin".
    return not instruction.phrase.is_rule or _ENTRY.match(instruction.text) is not None
