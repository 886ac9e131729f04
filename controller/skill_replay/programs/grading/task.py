"""Loads one trusted task: its grader's checks, and its controls."""

import inspect
import re
import sys
import types
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Literal

from skill_replay.core.digests import sha256
from skill_replay.core.errors import ReplayError
from skill_replay.core.files import read_bounded
from skill_replay.evidence.receipt import Criterion
from skill_replay.programs.bundle import MAX_SOURCE_BYTES
from skill_replay.programs.grading.catalogue import Entry
from skill_replay.programs.grading.grader_code import (
    GRADER_ERRORS,
    BrokenGraderError,
    line_of,
    raised,
    running_grader,
)

_PREFIX = "check_"
_FAILS_IN_PYTHON = r"(?im)^[ \t]*#[ \t]*fails[ \t]*:(.*)"
# Any run of punctuation may open a comment in some language, and another may close it.
_FAILS_ELSEWHERE = r"(?im)^[ \t]*[^\w\s]+[ \t]*fails[ \t]*:([\w, \t]*)"


@dataclass(frozen=True)
class Check:
    name: str
    function: Callable[..., object]
    takes_draw: bool
    advice: str
    line: int


@dataclass(frozen=True)
class Control:
    name: str
    source: bytes
    must_fail: tuple[str, ...]  # Empty for the good control.


@dataclass(frozen=True)
class Settings:
    """How a grader's checks meet a program."""

    interface: Literal["function", "objects", "workspace"] = "function"
    program_file: str = "program.py"
    limits: Mapping[str, int] = field(default_factory=dict)  # Fields of the sandbox's `Limits`.


@dataclass(frozen=True)
class Needs:
    """The files that name a task's packages, and the programs that it needs."""

    python: Path | None = None
    node: Path | None = None
    programs: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.python or self.node or self.programs)


@dataclass(frozen=True)
class Task:
    entry: Entry
    request: str
    entry_point: str  # Empty for a workspace task that names none.
    prompt: str | None  # The code that a sample's `completion` continues.
    checks: dict[str, Check]
    good: Control
    bad: tuple[Control, ...]
    settings: Settings
    needs: Needs
    adapter: bytes  # The source of a class `Adapter` that wraps the function in the sandbox, or empty.

    @property
    def request_sha256(self) -> str:
        return sha256(self.request.encode())

    @property
    def criteria(self) -> dict[str, Criterion]:
        """Where each check stands and what it advises, as receipts and reports record it."""
        return {
            name: Criterion(self.entry.file, check.line, check.advice) for name, check in self.checks.items()
        }


def load(entry: Entry) -> Task:
    grader = _execute(entry)
    request, entry_point, prompt = (grader.get(name) for name in ("REQUEST", "ENTRY_POINT", "PROMPT"))
    if not isinstance(request, str) or not request.strip():
        raise BrokenGraderError(entry, 1, "it must set REQUEST to the text that both arms were given")
    if entry_point is None and grader.get("INTERFACE") == "workspace":
        entry_point = ""
    elif not isinstance(entry_point, str) or not entry_point.isidentifier():
        raise BrokenGraderError(entry, 1, "it must set ENTRY_POINT to the name of the function to call")
    if not isinstance(prompt, str | None):
        raise BrokenGraderError(entry, 1, "PROMPT must be a string")
    if not isinstance(adapter := grader.get("SANDBOX_ADAPTER", ""), str):
        raise BrokenGraderError(entry, 1, "SANDBOX_ADAPTER must be a string")
    found = (_check(entry, name, value) for name, value in grader.items() if name.startswith(_PREFIX))
    checks = {check.name: check for check in found if check}
    if not checks:
        raise BrokenGraderError(entry, 1, "it has no checks. Define a function named check_something")
    settings = Settings()
    if "INTERFACE" in grader or "LIMITS" in grader:
        from skill_replay.programs.grading.settings import read

        settings = read(entry, grader, len(checks))
    good, *bad = _controls(entry, checks, Path(settings.program_file).suffix)
    needs = _needs(entry, settings)
    return Task(
        entry, request, entry_point, prompt, checks, good, tuple(bad), settings, needs, adapter.encode()
    )


def _needs(entry: Entry, settings: Settings) -> Needs:
    python = entry.nearest("requirements.txt")
    if not settings.program_file.endswith((".js", ".mjs", ".cjs", ".ts")):
        return Needs(python)
    # Naming node brings it into the sandbox where it is not the system's own, as on GitHub's runners.
    return Needs(python, entry.nearest("package-lock.json", "package.json"), ("node",))


@lru_cache(maxsize=1)  # A report loads a grader afresh for each pair, and a task's pairs come together.
def _compiled(grader: bytes, file: str) -> types.CodeType:
    # optimize=0, or `python -O` would strip the assertions and pass everything.
    return compile(grader, file, "exec", dont_inherit=True, optimize=0)


def _execute(entry: Entry) -> dict[str, object]:
    module = types.ModuleType(f"grader_{entry.grader_sha256}")
    module.__file__ = str(entry.path)
    sys.modules[module.__name__] = module  # Dataclasses look their module up.
    try:
        code = _compiled(entry.grader, entry.file)
        with running_grader(seed=0):
            exec(code, vars(module))
    except GRADER_ERRORS as error:
        reason = f"loading it {raised(error, entry)}"
        raise BrokenGraderError(entry, line_of(error, entry) or 1, reason, error) from None
    defined: Counter[str] = Counter()
    for part in code.co_consts:
        if isinstance(part, types.CodeType) and part.co_name.startswith(_PREFIX):
            defined[part.co_name] += 1
            if defined[part.co_name] > 1:
                reason = f"{part.co_name} is defined twice, so the first would never run"
                raise BrokenGraderError(entry, part.co_firstlineno, reason)
    return vars(module)


def _check(entry: Entry, full_name: str, function: object) -> Check | None:
    if not isinstance(function, types.FunctionType) or function.__code__.co_filename != entry.file:
        return None  # An import, such as subprocess.check_output.
    code, name = function.__code__, full_name.removeprefix(_PREFIX)
    if not re.fullmatch(r"\w{1,100}", name, re.ASCII):
        reason = "a check's name must be 1 to 100 ASCII letters, digits or underscores"
    elif code.co_flags & (inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
        reason = f"{full_name} must be a plain function, with no yield or async"
    elif code.co_argcount not in (1, 2):
        reason = f"{full_name} must take the program's function, and then `draw` if it needs it"
    else:
        advice = " ".join((function.__doc__ or "").split())
        return Check(name, function, code.co_argcount == 2, advice, code.co_firstlineno)
    raise BrokenGraderError(entry, code.co_firstlineno, reason)


def _controls(entry: Entry, checks: dict[str, Check], suffix: str) -> list[Control]:
    """The good control, and then the bad ones."""
    found = (entry.path.parent / "controls").glob(f"*{suffix}")
    paths = [path for path in found if path.name[0] not in "._" and path.suffix == suffix]
    paths.sort(key=lambda path: (path.stem.casefold() != "good", path.name))
    if len(paths) < 2 or paths[0].stem.casefold() != "good":
        message = f"The task {entry.name} needs controls/good{suffix} and at least one bad control beside it."
        raise ReplayError("invalid_task", message)
    good, *bad = paths
    return [Control("good", _source(entry, good), ()), *(_bad_control(entry, path, checks) for path in bad)]


def _source(entry: Entry, path: Path) -> bytes:
    return read_bounded(path, MAX_SOURCE_BYTES, f"{entry.name}/controls/{path.name}")


def _bad_control(entry: Entry, path: Path, checks: dict[str, Check]) -> Control:
    source, file = _source(entry, path), f"{entry.name}/controls/{path.name}"
    pattern = _FAILS_IN_PYTHON if path.suffix == ".py" else _FAILS_ELSEWHERE
    lines = re.findall(pattern, "\n".join(source.decode("utf-8-sig", "replace").splitlines()))
    written = " ".join(lines).replace(",", " ").split()
    names = [name if name in checks else name.removeprefix(_PREFIX) for name in written]
    if not names:
        message = f"{file} must name the checks that it fails, in a comment such as `# fails: one, another`."
        raise ReplayError("invalid_task", message)
    if unknown := [name for name in names if name not in checks]:
        message = (
            f"{file} names checks that the grader lacks: {', '.join(unknown)}. It has: {', '.join(checks)}."
        )
        raise ReplayError("invalid_task", message)
    return Control(path.stem, source, tuple(dict.fromkeys(names)))
