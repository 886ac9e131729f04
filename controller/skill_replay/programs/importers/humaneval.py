"""Turns problems in the HumanEval format into tasks. Their code is parsed here, and never run."""

import ast
import io
import re
import tokenize
import warnings
from dataclasses import dataclass
from pathlib import Path

from skill_replay.core.errors import ReplayError
from skill_replay.programs import jsonl
from skill_replay.programs.authoring import folders
from skill_replay.programs.bundle import MAX_SOURCE_BYTES
from skill_replay.programs.grading.catalogue import MAX_GRADER_BYTES

MAX_PROBLEMS = 20_000

_FIELDS = ("prompt", "canonical_solution", "test", "entry_point")
_GRADER = '''\
"""The grader of {name}, imported from a file in the HumanEval format.

The prompt and the tests are that file's, under its own licence. They run outside the sandbox: read them first.
"""

{code}


PROMPT = {prompt}
REQUEST = PROMPT
ENTRY_POINT = "{entry_point}"


def check_tests(candidate):
    """Inspect the program against the examples in the prompt, and then against the problem's tests."""
{binding}    check(candidate)
'''
_BAD = "# fails: tests\n\n\ndef {entry_point}(*arguments, **keywords):\n    return None\n"


@dataclass(frozen=True)
class Imported:
    problems: int
    written: int  # The others were there already, just as they would have been written.


@dataclass(frozen=True)
class _Code:
    lines: list[str]
    statements: list[ast.stmt]

    def span(self, statement: ast.stmt) -> slice:
        first = min(node.lineno for node in [statement, *getattr(statement, "decorator_list", ())])
        return slice(first - 1, statement.end_lineno)


def import_file(path: Path, root: Path) -> Imported:
    """Writes nothing unless every problem is sound."""
    tasks: dict[str, folders.Files] = {}
    first_seen: dict[str, str] = {}
    for line in jsonl.read(path):
        if not folders.is_name(name := line.task_id):
            raise line.error(f"Its `task_id` must be {folders.NAME_RULE}; a `/` becomes `-`.")
        if (first := first_seen.setdefault(name.casefold(), line.place)) != line.place:
            raise line.error(f"It names the task {name}, as {first} does. Keep one.")
        if len(tasks) == MAX_PROBLEMS:
            raise line.error(f"A file may hold {MAX_PROBLEMS:,} problems.", "too_large")
        tasks[name] = _files(line)
    if not tasks:
        raise ReplayError("no_problems", f"{path} holds no problems.")
    return Imported(len(tasks), len(folders.write(root, tasks)))


def _files(line: jsonl.Line) -> folders.Files:
    if lacking := [field for field in _FIELDS if not isinstance(line.fields.get(field), str)]:
        raise line.error(f"A problem needs text under these keys too: {', '.join(lacking)}.")
    prompt, solution, test, entry_point = (str(line.fields[field]) for field in _FIELDS)
    reference = _parse(line, prompt + solution, "`prompt` with its `canonical_solution`")
    if not entry_point.isidentifier() or not any(entry_point in _bound(s) for s in reference.statements):
        raise line.error("Its `entry_point` must name a function that its prompt or solution defines.")
    tests = _parse(line, test, "`test`")
    if not any("check" in _bound(statement) for statement in tests.statements):
        raise line.error("Its `test` must define `check(candidate)`.")
    grader = _grader(line.task_id, prompt, entry_point, reference, _without_own_call(tests))
    if len((prompt + solution).encode()) > MAX_SOURCE_BYTES or len(grader.encode()) > MAX_GRADER_BYTES:
        reason = f"A solution may have {MAX_SOURCE_BYTES:,} bytes, and a grader {MAX_GRADER_BYTES:,}."
        raise line.error(reason, "too_large")
    return {
        folders.GRADER: grader,
        "controls/good.py": prompt + solution,
        "controls/returns_none.py": _BAD.format(entry_point=entry_point),
    }


def _parse(line: jsonl.Line, text: str, what: str) -> _Code:
    try:
        return _code(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise line.error(f"Its {what} is not valid Python.") from None


def _code(text: str) -> _Code:
    with warnings.catch_warnings(action="ignore"):  # Such as for "\d", which is not ours to mend.
        return _Code(re.split(r"\r\n?|\n", text), ast.parse(text).body)


def _without_own_call(tests: _Code) -> _Code:
    """Some files end their tests with `check(function)`, a call that the grader makes itself."""
    lines = list(tests.lines)
    for statement in reversed(tests.statements):
        match statement:
            case ast.Expr(ast.Call(ast.Name("check"))) if not statement.col_offset:
                del lines[tests.span(statement)]
    return _code("\n".join(lines))


def _grader(name: str, prompt: str, entry_point: str, reference: _Code, tests: _Code) -> str:
    helpers = _helpers(reference, tests, entry_point)
    parts = ["\n".join(reference.lines[reference.span(statement)]) for statement in helpers]
    code = "\n\n\n".join([*dict.fromkeys(parts), "\n".join(tests.lines).strip("\n")])
    statements = [*helpers, *tests.statements]
    # The harness runs everything in one namespace, where the function's own name means the candidate too.
    by_name = any(entry_point in _mentioned(statement) for statement in statements)
    defined = {name for s in statements if isinstance(s, ast.FunctionDef) for name in _bound(s)} - {
        entry_point
    }
    return _GRADER.format(
        name=name,
        code=_made_private(code, {name for name in defined if name.startswith("check_")}),
        prompt=_literal(prompt),
        entry_point=entry_point,
        binding=f'    globals()["{entry_point}"] = candidate\n' if by_name else "",
    )


def _helpers(reference: _Code, tests: _Code, entry_point: str) -> list[ast.stmt]:
    """What the tests need of the reference program. The grader has its own copy, which no sample can replace."""
    others = {s: _bound(s) for s in reference.statements if entry_point not in _bound(s)}
    needed = {"*"}.union(*map(_mentioned, tests.statements))
    chosen: set[ast.stmt] = set()
    while more := {s for s, names in others.items() if names & needed} - chosen:
        chosen |= more
        needed.update(*map(_mentioned, more))
    return [statement for statement in others if statement in chosen]


def _mentioned(statement: ast.stmt) -> set[str]:
    return {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}


def _bound(statement: ast.stmt) -> set[str]:
    """The names that a top-level statement may define or change. `*` stands for any."""
    match statement:
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            return {name}
        case ast.ImportFrom("__future__"):
            return {"*"}
    aliases = (node for node in ast.walk(statement) if isinstance(node, ast.alias))
    return _mentioned(statement) | {alias.asname or alias.name.partition(".")[0] for alias in aliases}


def _made_private(code: str, names: set[str]) -> str:
    """Puts `_` before each of `names`: in a grader, a function named check_something is a check."""
    if not names:
        return code
    lines = code.split("\n")
    for token in reversed(list(tokenize.generate_tokens(io.StringIO(code).readline))):
        if token.type == tokenize.NAME and token.string in names:
            row, column = token.start
            lines[row - 1] = f"{lines[row - 1][:column]}_{lines[row - 1][column:]}"
    return "\n".join(lines)


def _literal(text: str) -> str:
    """`text` as a string literal that a reviewer can read line by line."""
    escaped = (c if c == "\n" or (c.isprintable() and c != "\\") else ascii(c)[1:-1] for c in text)
    return "'''\\\n" + re.sub(r"'(?=''|'?\Z)", r"\\'", "".join(escaped)) + "'''"
