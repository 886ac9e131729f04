"""Finds the program in a sample that is a function's body, a whole program or a chat reply. Nothing is run.

A sample that compiles as its key says is never changed. docs/reports.md states the rule for the others.
"""

import re
import symtable
import textwrap
import warnings
from collections.abc import Iterator

from skill_replay.programs.pairs.manifest import Reshaped
from skill_replay.programs.syntax import compiles

_MOST_BLOCKS = 50
_FENCE = re.compile(r"^[ \t]*(?:```|~~~)", re.MULTILINE)
_ENDS_A_LINE = re.compile(r"(?<=[^`\n])```\w{0,20}\r?$", re.MULTILINE)  # A fence with no line of its own.
_CODE_LINE = re.compile(r"^(#!|//|/\*)|[;{}][ \t]*\r?$", re.MULTILINE)
_DOCSTRING_INDENT = re.compile(r":\s*?\n([ \t]+)[rR]?(?:\"\"\"|''')")


def python_program(written: str, text: str, prompt: str, entry_point: str) -> tuple[str, Reshaped | None]:
    """The program, and how it was found. `written` is `text` as its key says that it should be read."""
    with warnings.catch_warnings(action="ignore"):  # Such as for "\d", which is not ours to mend.
        if not compiles(written):
            for program, how in _readings(text.removeprefix("\ufeff"), prompt, entry_point):
                if compiles(program):
                    return program, how
    return written, None


def other_program(written: str, text: str) -> tuple[str, Reshaped | None]:
    """For a language that we cannot compile: the longest fenced block, if only prose comes before the first."""
    opening, *blocks = _blocks(text) or [""]
    if blocks and not _CODE_LINE.search(opening):
        return max(blocks, key=len), "fenced"
    return written, None


def _readings(text: str, prompt: str, entry_point: str) -> Iterator[tuple[str, Reshaped]]:
    """What the text may be, the likeliest first."""
    if compiles(whole := textwrap.dedent(text)) and entry_point in _defined(whole):
        yield whole, "program"
    yield from ((program, "body") for program in _as_body(text, prompt, entry_point))
    yield from _from_blocks(_blocks(text), prompt, entry_point)
    yield from _from_blocks(_blocks(_ENDS_A_LINE.sub(r"\n\g<0>", text)), prompt, entry_point)


def _from_blocks(blocks: list[str], prompt: str, entry_point: str) -> Iterator[tuple[str, Reshaped]]:
    modules = [code for code in map(textwrap.dedent, blocks) if code.strip() and compiles(code)]
    for code in reversed(modules):
        if entry_point in _defined(code):
            yield _with_definitions(code, [prompt, *modules]), "fenced"
            yield code, "fenced"
    for block in reversed(blocks):
        if re.search(r"\b(return|yield)\b", block) and not compiles(block):
            yield from ((program, "fenced") for program in _as_body(block, prompt, entry_point))
    if modules and not entry_point:  # The task runs the file, and calls no function in it.
        yield max(modules, key=len), "fenced"


def _as_body(text: str, prompt: str, entry_point: str) -> Iterator[str]:
    """The prompt and then `text`: as it is, with its first line indented, and with every line indented anew."""
    if not prompt or not entry_point or text.lstrip("\r\n").startswith(f"def {entry_point}("):
        return
    opening, indent = prompt.rstrip() + "\n", ["    ", *_DOCSTRING_INDENT.findall(prompt)][-1]
    yield prompt + text if text[:1].isspace() else opening + indent + text
    yield opening + textwrap.indent(textwrap.dedent(text), indent)


def _blocks(text: str) -> list[str]:
    """The text before the first fence, which is code if the request opened the fence, and then each fenced block."""
    if not (first := _FENCE.search(text)):
        return []
    from markdown_it import MarkdownIt

    tokens = MarkdownIt("zero").enable(["fence", "code", "list"]).disable("inline").parse(text)
    return [text[: first.start()], *[t.content for t in tokens if t.type == "fence"][-_MOST_BLOCKS:]]


def _with_definitions(code: str, others: list[str]) -> str:
    """Puts before `code` each of `others` that defines a name which it uses and lacks, such as an import."""
    for other in reversed(others):
        if compiles(other) and _defined(other) & (_used(_scope(code)) - _defined(code)):
            if not compiles(joined := f"{other}\n{code}"):
                break
            code = joined
    return code


def _scope(code: str) -> symtable.SymbolTable:
    return symtable.symtable(code.removeprefix("\ufeff"), "sample", "exec")


def _defined(code: str) -> set[str]:
    return {
        name.get_name() for name in _scope(code).get_symbols() if name.is_assigned() or name.is_imported()
    }


def _used(scope: symtable.SymbolTable) -> set[str]:
    """The global names that are read in `scope`, or in one inside it."""
    here = {name.get_name() for name in scope.get_symbols() if name.is_global() and name.is_referenced()}
    return here.union(*map(_used, scope.get_children()))
