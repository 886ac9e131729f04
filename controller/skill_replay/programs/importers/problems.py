"""Recognises the format of each problem in a benchmark's file, and writes the tasks."""

import re
import shlex
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from skill_replay.core.errors import ReplayError
from skill_replay.core.text import counted, one_line
from skill_replay.programs import jsonl
from skill_replay.programs.authoring import folders
from skill_replay.programs.importers import bigcodebench, evalplus, humaneval
from skill_replay_sandbox.interpreter import DEFAULT_PYTHON

MAX_PROBLEMS = 20_000

_COMMON = {"task_id", "prompt", "canonical_solution", "entry_point"}
_HARMLESS = {"example_test"}  # The prompt's examples as code, which HumanEval-X gives but does not grade by.
_BEARS_ON_VERDICT = re.compile(
    r"(?:^|[_\W])(?:test|input|output|assert|assertion|expected|check|setup|import|oracle|[ar]?tol|tolerance|timeout|"
    r"limit)(?:s|cases?)?(?:$|[_\W\d])",
    re.IGNORECASE,
)
_WHERE_TESTS_RUN = {
    "HumanEval": "The file's tests will run outside the sandbox, as you, so read the graders first.",
    "EvalPlus": "The references ran in the sandbox. A program must pass both `base` and `plus`, as for the plus score.",
    "BigCodeBench": "The file's tests run in the sandbox beside the program, so their verdicts are marked swayable.",
}


@dataclass
class Imported:
    root: Path
    formats: Counter[str] = field(default_factory=Counter)
    written: int = 0
    left_out: dict[str, str] = field(default_factory=dict)  # Why each of these problems has no task.
    notes: list[str] = field(default_factory=list)
    unused_keys: set[str] = field(default_factory=set)

    def describe(self) -> list[str]:
        there = self.formats.total() - len(self.left_out) - self.written
        unused = one_line(", ".join(sorted(self.unused_keys)), 400)
        return [
            *(
                f"Read {counted(count, 'problem')} in the {name} format."
                for name, count in self.formats.items()
            ),
            f"Wrote {counted(self.written, 'task')} in {self.root}"
            + (f"; {there:,} already there." if there else "."),
            *(f"Left out {name}. {reason}" for name, reason in sorted(self.left_out.items())),
            *self.notes,
            *([f"These keys were not used: {unused}."] if unused else []),
            *(_WHERE_TESTS_RUN[name] for name in self.formats),
            f"Next, run:\n  skill-replay task qualify --tasks {shlex.quote(str(self.root))}",
        ]


def import_file(path: Path, root: Path, python: Path = DEFAULT_PYTHON) -> Imported:
    """Writes nothing unless every problem is well formed. One whose reference then fails is left out, and named."""
    imported, unanswered = Imported(root), []
    tasks: dict[str, folders.Files] = {}
    with_packages: dict[str, bigcodebench.Problem] = {}
    first_seen: dict[str, str] = {}
    for line in jsonl.read(path, keep_nan=True):
        if not folders.is_name(name := line.task_id):
            raise line.error(f"Its `task_id` must be {folders.NAME_RULE}; a `/` becomes `-`.")
        if (first := first_seen.setdefault(name.casefold(), line.place)) != line.place:
            raise line.error(f"It names the task {name}, as {first} does. Keep one.")
        if len(first_seen) > MAX_PROBLEMS:
            raise line.error(f"A file may hold {MAX_PROBLEMS:,} problems.", "too_large")
        if line.fields.keys() & {"base_input", "plus_input"}:
            _recognised(line, "EvalPlus", evalplus.FIELDS, imported)
            unanswered.append(problem := evalplus.read(line))
            if problem.oracle == "anything":
                imported.notes.append(
                    f"{name} shows little: evalplus accepts any answer, and we any but None."
                )
        elif bigcodebench.recognises(line):
            _recognised(line, "BigCodeBench", bigcodebench.FIELDS, imported)
            with_packages[name] = bigcodebench.read(line)
        else:
            _recognised(line, "HumanEval", {"test"}, imported)
            tasks[name] = humaneval.files(line)
    if not first_seen:
        raise ReplayError("no_problems", f"{path} holds no problems.")
    for name, files in evalplus.tasks(unanswered, python) if unanswered else ():
        if isinstance(files, ReplayError):
            imported.left_out[name] = files.message
        else:
            tasks[name] = files
    shared = _add_with_packages(with_packages, tasks, imported)
    if not tasks:
        name, reason = min(imported.left_out.items())
        raise ReplayError("no_problems", f"No problem in {path} can be a task. The first is {name}. {reason}")
    imported.written = len(folders.write(root, tasks, shared))
    return imported


def _add_with_packages(
    problems: dict[str, bigcodebench.Problem], tasks: dict[str, folders.Files], imported: Imported
) -> folders.Files:
    """Adds the problems to `tasks`, and returns the files that belong beside the task folders.

    They all get one environment, since a program may import a package that its own problem's reference does not.
    """
    tasks |= {name: problem.files for name, problem in problems.items()}
    modules = set().union(*(problem.modules for problem in problems.values()))
    text, lacking = bigcodebench.requirements(modules)
    if modules and (path := imported.root / folders.REQUIREMENTS).exists():
        imported.notes.append(f"The packages come from {path}, which was there already and is unchanged.")
        return {}
    for module in sorted(lacking):
        names = [name for name, problem in problems.items() if module in problem.modules]
        imported.notes.append(
            f"{folders.REQUIREMENTS} lacks {one_line(module)}, which is needed by {one_line(', '.join(names), 200)}."
        )
    if not text:
        return {}
    # Beside other tasks, a shared file would change their environment too.
    if {path.parent.name for path in imported.root.glob("*/controls")} <= problems.keys() >= tasks.keys():
        imported.notes.append(
            f"The packages in {imported.root / folders.REQUIREMENTS} are installed on first use."
        )
        return {folders.REQUIREMENTS: text}
    imported.notes.append(f"The packages in each task's {folders.REQUIREMENTS} are installed on first use.")
    tasks |= {name: tasks[name] | {folders.REQUIREMENTS: text} for name in problems}
    return {}


def _recognised(line: jsonl.Line, name: str, known: set[str], imported: Imported) -> None:
    """Counts the problem, and refuses it if it has a field that we would drop and that seems to be a test."""
    unknown = [key for key, value in line.fields.items() if value and key not in _COMMON | known]
    if bearing := [key for key in unknown if key not in _HARMLESS and _BEARS_ON_VERDICT.search(key)]:
        raise line.error(
            f"Its `{one_line(bearing[0])}` may bear on a verdict, and the {name} format has no such key. Only "
            "HumanEval, HumanEval+, MBPP+ and BigCodeBench can be imported. If the key does not matter, remove it.",
            "unknown_field",
        )
    imported.formats[name] += 1
    imported.unused_keys.update(unknown)
