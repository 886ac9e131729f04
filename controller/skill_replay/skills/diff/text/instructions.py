"""The instruction, which is the unit that a comparison works on, and the section that holds it."""

from collections.abc import Hashable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from skill_replay.skills.diff.text.lexicon import Role
from skill_replay.skills.diff.text.literals import find_literals
from skill_replay.skills.diff.text.phrase import Phrase, parse_phrase
from skill_replay.skills.diff.text.sentences import NUMBERING
from skill_replay.skills.diff.text.wording import word_count

# The terms that a line such as "Never do the following:" may have beside its negation.
_VAGUE_TERMS = parse_phrase("following things actions mistakes common 做 以下 事项 事情 行为 操作").terms
# A heading that starts with one of these words names a situation, as "On Windows" does.
_SITUATION_WORDS = ("on", "in", "for", "during", "after")
_YES = ("yes", "✓", "✔", "✅", "是")
_BOLD = ("**", "__")


class Form(Enum):
    """The kind of Markdown that an instruction was written as."""

    HEADING = auto()
    SENTENCE = auto()
    ROW = auto()
    CODE = auto()
    ASIDE = auto()
    """A comment in code, or the header row of a table."""


@dataclass(frozen=True, eq=False)
class SkillSection:
    """The text from one heading to the next. Two sections with the same heading are still different sections."""

    file: str
    heading: str
    line: int
    level: int
    parent: "SkillSection | None" = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Instruction:
    """A heading, sentence, table row or line of code at one place in a skill. Instructions compare by identity."""

    form: Form
    section: SkillSection
    line: int
    text: str
    block: int
    """The first line of the paragraph, list, table or fence that holds the instruction."""
    forbidden: bool
    """Whether the instruction starts an item of a list under "Never:" or the like."""
    procedure: str | None
    """If the instruction starts a step, a name that all steps of the same procedure share."""
    number: str | None
    """The number of the step or heading, as written."""
    frames: tuple["Instruction", ...]
    """The lead-ins and headings that the instruction stands under, starting with the nearest."""
    is_program: bool = False
    """Whether the instruction is in a block of source code or a diagram, rather than of commands or settings."""
    fence: Hashable = None
    """In a block of code other than shell commands, the `code_key` of the whole block."""

    @cached_property
    def phrase(self) -> Phrase:
        """The words of the instruction, without a leading number such as "Step 2"."""
        numbering = None if self.form is Form.CODE else NUMBERING.match(self.text)
        return parse_phrase(self.text[numbering.end() :] if numbering else self.text)

    @cached_property
    def literals(self) -> tuple[str, ...]:
        """The text that has to be typed exactly. A line of code is one literal."""
        return (self.text,) if self.form is Form.CODE else find_literals(self.text)

    @property
    def cells(self) -> list[str]:
        return self.text.strip("|").split("|") if self.form is Form.ROW else []

    @property
    def ticks(self) -> tuple[int, ...]:
        """The columns in which a table row says yes."""
        return tuple(column for column, cell in enumerate(self.cells) if cell.strip(" *").lower() in _YES)

    @cached_property
    def key(self) -> tuple[object, ...]:
        """A key that is equal for instructions that differ only in markup, case, spacing and numbering."""
        if self.form is Form.CODE:
            return (self.text,)
        words = (word for word in self.phrase.words if word.role is not Role.BREAK or word.written.isalpha())
        # The space after a number keeps "1 2" apart from "12".
        letters = "".join(f"{word.written} " if word.role is Role.NUMBER else word.written for word in words)
        return (letters, self.literals, self.ticks, self.forbidden, self.form is Form.HEADING)

    @property
    def is_title(self) -> bool:
        """Whether the instruction is a heading, a table's header or a comment, which only labels other text."""
        return self.form in (Form.HEADING, Form.ASIDE)

    @property
    def is_label(self) -> bool:
        """Whether the instruction is a few words in bold, which introduce the text that follows."""
        is_bold = self.text.startswith(_BOLD) and self.text.rstrip(".:").endswith(_BOLD)
        return is_bold and word_count(self.phrase.terms) <= 4

    @property
    def is_lead_in(self) -> bool:
        """Whether the instruction ends with a colon, and so introduces a list or an example."""
        return self.text.rstrip("*_").endswith((":", "："))

    @property
    def forbids_list(self) -> bool:
        """Whether the instruction is a line such as "Never:", which negates each item of the list under it."""
        introduces = self.is_lead_in or self.form is Form.HEADING or self.text.endswith(_BOLD)
        return (
            introduces
            and self.phrase.terms <= _VAGUE_TERMS
            and bool(self.phrase.with_role(Role.NOT))
            and not self.phrase.with_role(Role.IF)
        )

    @cached_property
    def states_condition(self) -> bool:
        """Whether the instruction is a heading or lead-in that says when or where: "If it fails:", "On Windows"."""
        words = self.phrase.words
        if not (self.phrase.terms and (self.is_lead_in or self.form is Form.HEADING)):
            return False
        following = [word.written for word in words[1:3] if word.role is not Role.NOT]
        if following[:1] == ["to"]:  # "When to use" and "When not to use" name a topic.
            return False
        return words[0].written in _SITUATION_WORDS or bool(self.phrase.with_role(Role.IF, Role.UNLESS))

    @property
    def is_binding(self) -> bool:
        """Whether the instruction explicitly demands, forbids or restricts, or is listed as forbidden."""
        return self.forbidden or self.phrase.is_binding
