"""Turns problems in the HumanEval format into tasks. Their code is parsed here, and never run."""

import ast
import io
import tokenize

from skill_replay.programs import jsonl
from skill_replay.programs.authoring import folders
from skill_replay.programs.importers import sources
from skill_replay.programs.importers.sources import Code, bound, mentioned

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


def files(line: jsonl.Line) -> folders.Files:
    (test,) = sources.texts(line, "test")
    reference, tests = sources.reference(line, "prompt"), sources.parse(line, test, "`test`")
    if not any("check" in bound(statement) for statement in tests.statements):
        raise line.error("Its `test` must define `check(candidate)`.")
    program, tests = sources.code(reference.source), _without_own_call(tests)
    grader = _grader(reference.name, reference.prompt, reference.entry_point, program, tests)
    return reference.files(grader, {"tests": "returns_none"})


def _without_own_call(tests: Code) -> Code:
    """Some files end their tests with `check(function)`, a call that the grader makes itself."""
    lines = list(tests.lines)
    for statement in reversed(tests.statements):
        match statement:
            case ast.Expr(ast.Call(ast.Name("check"))) if not statement.col_offset:
                del lines[tests.span(statement)]
    return sources.code("\n".join(lines))


def _grader(name: str, prompt: str, entry_point: str, reference: Code, tests: Code) -> str:
    helpers = _helpers(reference, tests, entry_point)
    parts = ["\n".join(reference.lines[reference.span(statement)]) for statement in helpers]
    code = "\n\n\n".join([*dict.fromkeys(parts), "\n".join(tests.lines).strip("\n")])
    statements = [*helpers, *tests.statements]
    # The harness runs everything in one namespace, where the function's own name means the candidate too.
    by_name = any(entry_point in mentioned(statement) for statement in statements)
    defined = {name for s in statements if isinstance(s, ast.FunctionDef) for name in bound(s)} - {
        entry_point
    }
    return _GRADER.format(
        name=name,
        code=_made_private(code, {name for name in defined if name.startswith("check_")}),
        prompt=sources.literal(prompt),
        entry_point=entry_point,
        binding=f'    globals()["{entry_point}"] = candidate\n' if by_name else "",
    )


def _helpers(reference: Code, tests: Code, entry_point: str) -> list[ast.stmt]:
    """What the tests need of the reference program. The grader has its own copy, which no sample can replace."""
    others = {s: bound(s) for s in reference.statements if entry_point not in bound(s)}
    needed = {"*"}.union(*map(mentioned, tests.statements))
    chosen: set[ast.stmt] = set()
    while more := {s for s, names in others.items() if names & needed} - chosen:
        chosen |= more
        needed.update(*map(mentioned, more))
    return [statement for statement in others if statement in chosen]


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
