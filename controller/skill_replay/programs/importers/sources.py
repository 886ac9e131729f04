"""What every importer does with a problem's Python: it is parsed and copied here, and never run."""

import ast
import re
import warnings
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from skill_replay.core.errors import ReplayError
from skill_replay.programs import jsonl
from skill_replay.programs.authoring import folders
from skill_replay.programs.bundle import MAX_SOURCE_BYTES
from skill_replay.programs.grading.catalogue import MAX_GRADER_BYTES

_BAD_ANSWERS = {"returns_none": "None", "returns_text": '"a wrong answer"'}
_BAD = "# fails: {checks}\n\n\ndef {entry_point}(*arguments, **keywords):\n    return {answer}\n"


@dataclass(frozen=True)
class Code:
    lines: list[str]
    statements: list[ast.stmt]

    def span(self, statement: ast.stmt) -> slice:
        first = min(node.lineno for node in [statement, *getattr(statement, "decorator_list", ())])
        return slice(first - 1, statement.end_lineno)


@dataclass(frozen=True)
class Reference:
    """A problem's prompt, and the solution that the file gives for it."""

    name: str
    prompt: str
    source: str  # The prompt and then the solution.
    entry_point: str

    def files(self, grader: str, failed_by: dict[str, str]) -> folders.Files:
        """The task's files. `failed_by` names, for each check, the bad control that must fail it."""
        if len(grader.encode()) > MAX_GRADER_BYTES:
            raise ReplayError(
                "too_large",
                f"The grader of {self.name} would exceed the limit of {MAX_GRADER_BYTES:,} bytes.",
            )
        files = {folders.GRADER: grader, "controls/good.py": self.source}
        for control, answer in _BAD_ANSWERS.items():
            if checks := ", ".join(check for check in failed_by if failed_by[check] == control):
                bad = _BAD.format(checks=checks, entry_point=self.entry_point, answer=answer)
                files[f"controls/{control}.py"] = bad
        return files


def reference(line: jsonl.Line, prompt_key: str) -> Reference:
    prompt, solution, entry_point = texts(line, prompt_key, "canonical_solution", "entry_point")
    statements = parse(line, prompt + solution, f"`{prompt_key}` with its `canonical_solution`").statements
    if not entry_point.isidentifier() or not any(entry_point in bound(s) for s in statements):
        raise line.error("Its `entry_point` must name a function that its prompt or solution defines.")
    if len((prompt + solution).encode()) > MAX_SOURCE_BYTES:
        raise line.error(f"A solution may have {MAX_SOURCE_BYTES:,} bytes.", "too_large")
    return Reference(line.task_id, prompt, prompt + solution, entry_point)


def texts(line: jsonl.Line, *keys: str) -> list[str]:
    if lacking := [key for key in keys if not isinstance(line.fields.get(key), str)]:
        raise line.error(f"A problem needs text under these keys too: {', '.join(lacking)}.")
    return [str(line.fields[key]) for key in keys]


def parse(line: jsonl.Line, text: str, what: str) -> Code:
    try:
        return code(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise line.error(f"Its {what} is not valid Python.") from None


def code(text: str) -> Code:
    with warnings.catch_warnings(action="ignore"):  # Such as for "\d", which is not ours to mend.
        return Code(re.split(r"\r\n?|\n", text), ast.parse(text).body)


def mentioned(statement: ast.stmt) -> set[str]:
    return {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}


def bound(statement: ast.stmt) -> set[str]:
    """The names that a top-level statement may define or change. `*` stands for any."""
    match statement:
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            return {name}
        case ast.ImportFrom("__future__"):
            return {"*"}
    aliases = (node for node in ast.walk(statement) if isinstance(node, ast.alias))
    return mentioned(statement) | {alias.asname or alias.name.partition(".")[0] for alias in aliases}


def literal(text: str) -> str:
    """`text` as a string literal that a reviewer can read line by line."""
    escaped = (c if c == "\n" or (c.isprintable() and c != "\\") else ascii(c)[1:-1] for c in text)
    return "'''\\\n" + re.sub(r"'(?=''|'?\Z)", r"\\'", "".join(escaped)) + "'''"


@cache
def template(name: str) -> str:
    return (Path(__file__).with_name("templates") / f"{name}.py").read_text("utf-8")
