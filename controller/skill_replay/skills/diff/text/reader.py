"""Cut a Markdown file into instructions: headings, sentences, table rows and lines of code."""

import re
from bisect import bisect_right
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate, pairwise

from markdown_it.token import Token

from skill_replay.skills.diff.risks import FRONT_MATTER, INTRODUCTION
from skill_replay.skills.diff.text.blocks import read_blocks
from skill_replay.skills.diff.text.formatting import DATA_LANGUAGES, code_key
from skill_replay.skills.diff.text.instructions import Form, Instruction, SkillSection
from skill_replay.skills.diff.text.literals import CODE_SPAN
from skill_replay.skills.diff.text.sentences import NUMBERING, split_long, split_sentences
from skill_replay.skills.diff.text.wording import HAN

# A longer instruction is cut into pieces, which bounds the work on any one pair of instructions.
MAX_LENGTH = 800

_BELOW_ALL_HEADINGS = 9  # Text before the first heading has this level, so that it is no heading's parent.
_ESCAPE_OR_CODE = re.compile(rf"{CODE_SPAN.pattern}|\\(?=[_*\[\]<>#~&$+.-])")
_CHECKBOX = re.compile(r"^\[[ xX]\] ")
_TAG_LINE = re.compile(r"</?[\w-]+(?: [\w-]+=\"[^\"]*\")*>")
_COMMENT = re.compile(r"(?:^|\s)(?:#+|//) ")
# A line that starts like a sentence, with a capitalised word and a lower-case word, or with Chinese.
_PROSE_LINE = re.compile(rf"(?:[-*>#]+ |\d+\. )?\W{{0,3}}(?:[A-Z][a-z']*[,:]? [a-z]|[{HAN}])")
_IN_ORDER = re.compile(r"\bin (?:this |that |the following )?(?:order|sequence)\b|顺序|依次", re.IGNORECASE)
_SHELLS = ("bash", "sh", "shell", "zsh", "console", "powershell")
_MARKDOWN = ("markdown", "md")
_NOT_PROGRAMS = (*_SHELLS, *_MARKDOWN, *DATA_LANGUAGES, "", "text", "ini")
_DIAGRAM = re.compile(r"[│├└─]|\+-+ ")
_LIST_MARKER = re.compile(r"^(?:[-*+] |\d+[.)] )")


def read_instructions(file: str, text: str, first_line: int = 1) -> list[Instruction]:
    """Return the instructions in `text`, which starts at `first_line` of `file`."""
    introduction = SkillSection(file, INTRODUCTION, first_line, level=_BELOW_ALL_HEADINGS)
    reader = _InstructionReader(introduction, text.split("\n"), first_line)
    for previous, token in pairwise([Token("start", "", 0), *read_blocks(file, text)]):
        reader.read_token(token, previous)
    return reader.instructions


def read_descriptions(file: str, fields: Iterable[tuple[int, str]]) -> list[Instruction]:
    """Return the sentences of some fields of the front matter. Each field is given as its line and its text."""
    reader = _InstructionReader(SkillSection(file, FRONT_MATTER, 1, level=_BELOW_ALL_HEADINGS), [], 0)
    for line, text in fields:
        for _, sentence in split_sentences(text):
            reader.add(Form.SENTENCE, line, sentence)
    return reader.instructions


@dataclass(kw_only=True)
class _OpenList:
    """A list that the reader is inside."""

    procedure: str | None
    """The name of the procedure, if the order of the items matters."""
    forbidden: bool
    lead_in: Instruction | None
    item_number: str | None = None
    at_item_start: bool = False
    """Whether the next instruction is the first of its item."""


@dataclass
class _InstructionReader:
    """Collects instructions from markdown-it's tokens. Its methods count lines from 0, as the tokens do."""

    section: SkillSection
    lines: list[str]
    first_line: int
    instructions: list[Instruction] = field(default_factory=list)
    lists: list[_OpenList] = field(default_factory=list)
    """The open lists, from the outermost to the innermost."""
    headings: list[Instruction] = field(default_factory=list)
    """The headings above the current line, from the outermost to the innermost."""
    block: int = 0
    fence: Hashable = None
    in_program: bool = False

    def read_token(self, token: Token, previous: Token) -> None:
        start = token.map[0] if token.map else 0
        if token.map and token.level == 0:
            self.block = start
        match token.type:
            case "bullet_list_open" | "ordered_list_open":
                self._open_list(start, is_numbered=token.type == "ordered_list_open")
            case "bullet_list_close" | "ordered_list_close":
                self.lists.pop()
            case "list_item_open":
                self.lists[-1].item_number = token.info or None
                self.lists[-1].at_item_start = True
            case "inline" if previous.type == "heading_open":
                self._read_heading(token.content, int(previous.tag[1]), start)
            case "inline" if previous.type == "paragraph_open":
                self._read_paragraph(token.content, start)
            case "tr_open":
                self.add(Form.ASIDE if previous.type == "thead_open" else Form.ROW, start, self.lines[start])
            case "fence":
                self.block = start
                language = token.info.strip().lower().partition(" ")[0]
                self._read_fence(token.content, language, start)

    def add(self, form: Form, line: int, text: str, procedure: str | None = None) -> None:
        """Add `text` as an instruction in the current section and list, unless it has no letter or digit."""
        text = " ".join((text if form is Form.CODE else _without_escapes(text)).split())
        if not re.search(r"[^\W_]", text):
            return
        number = None
        if form in (Form.HEADING, Form.SENTENCE) and (numbering := NUMBERING.match(text)):
            # The numbered headings under one heading are a procedure, and so are the numbered sentences.
            number = "".join(filter(None, numbering.groups()))
            parent = self.section.parent if form is Form.HEADING else self.section
            procedure = f"{form.name} under {parent.line if parent else 0}"
        forbidden = False
        if self.lists and self.lists[-1].at_item_start:
            current = self.lists[-1]
            procedure = current.procedure or procedure
            number = current.item_number or number
            forbidden = current.forbidden
            current.at_item_start = False
        lead_ins = [each.lead_in for each in reversed(self.lists) if each.lead_in]
        frames = (*lead_ins, *reversed(self.headings))
        for index, piece in enumerate(split_long(text, MAX_LENGTH)):
            instruction = Instruction(
                form=form,
                section=self.section,
                line=self.first_line + line,
                text=piece,
                block=self.block,
                forbidden=forbidden,
                procedure=procedure if index == 0 else None,
                number=number,
                frames=frames,
                fence=self.fence,
                is_program=self.in_program,
            )
            self.instructions.append(instruction)

    def _open_list(self, start: int, *, is_numbered: bool) -> None:
        previous = self.instructions[-1] if self.instructions else None
        lead_in = previous if previous and previous.is_lead_in else None
        # Bullets after "Do these in order:" are steps too.
        is_procedure = is_numbered or (lead_in is not None and _IN_ORDER.search(lead_in.text) is not None)
        opened = _OpenList(
            procedure=f"list {start}" if is_procedure else None,
            forbidden=previous is not None and previous.forbids_list,
            lead_in=lead_in if lead_in and lead_in.form is Form.SENTENCE else None,
        )
        self.lists.append(opened)

    def _read_heading(self, title: str, level: int, line: int) -> None:
        parent: SkillSection | None = self.section
        while parent and parent.level >= level:
            parent = parent.parent
        name = " ".join(re.sub(r"\*\*|`", "", title).split())[:200] or "(untitled)"
        self.section = SkillSection(self.section.file, name, self.first_line + line, level, parent)
        self.headings = [heading for heading in self.headings if heading.section.level < level]
        count = len(self.instructions)
        self.add(Form.HEADING, line, title)
        if len(self.instructions) > count:
            self.headings.append(self.instructions[count])

    def _read_paragraph(self, content: str, start: int) -> None:
        lines = [line.strip() for line in _CHECKBOX.sub("", content).split("\n")]
        # A line such as <rules> sets text apart, as a blank line does.
        tag_lines = [index for index, line in enumerate(lines) if _TAG_LINE.fullmatch(line)]
        for previous_tag, next_tag in pairwise([-1, *tag_lines, len(lines)]):
            first = previous_tag + 1
            part = lines[first:next_tag]
            line_ends = list(accumulate(len(line) + 1 for line in part))
            for offset, sentence in split_sentences("\n".join(part)):
                self.add(Form.SENTENCE, start + first + bisect_right(line_ends, offset), sentence)

    def _read_fence(self, content: str, language: str, start: int) -> None:
        """Read a fenced block. Shell commands form a procedure, and prose in a fence is read as sentences."""
        procedure = f"fence {start}" if language in _SHELLS else None
        # In a shell, a line break or a quote changes what a command does.
        self.fence = None if language in _SHELLS else code_key(content, language)
        self.in_program = language not in _NOT_PROGRAMS or _DIAGRAM.search(content) is not None
        for line, text in _join_continued_lines(content, start + 1):
            if language in _MARKDOWN or (language in ("", "text") and _PROSE_LINE.match(text)):
                for _, sentence in split_sentences(_LIST_MARKER.sub("", text)):
                    self.add(Form.SENTENCE, line, sentence)
            else:
                code, *comment = _COMMENT.split(text, maxsplit=1)
                self.add(Form.CODE, line, code, procedure)
                self.add(Form.ASIDE, line, "".join(comment))
        self.fence, self.in_program = None, False


def _without_escapes(text: str) -> str:
    """Remove the backslashes that a formatter puts before punctuation. Those in code spans are real."""
    return _ESCAPE_OR_CODE.sub(lambda match: "" if match[0] == "\\" else match[0], text)


def _join_continued_lines(code: str, first_line: int) -> Iterator[tuple[int, str]]:
    """Yield each line of `code` with its number. A line that ends in a backslash is joined with the next line."""
    parts: list[str] = []
    for number, line in enumerate(map(str.strip, code.split("\n")), first_line):
        parts.append(line.removesuffix("\\"))
        if not line.endswith("\\"):
            yield number - len(parts) + 1, " ".join(parts)
            parts = []
