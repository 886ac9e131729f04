"""Tasks written in a test's own words."""

import textwrap

from skill_replay.programs.grading.catalogue import Catalogue
from skill_replay.programs.grading.grade import run_control
from skill_replay.programs.grading.task import load


def make_task(folder, grader, good="", suffix=".py", bad=None):
    """Unless a bad control is given, the task has one that only lets it load."""
    grader = textwrap.dedent(grader)
    first = grader.partition("def check_")[2].partition("(")[0]
    (controls := folder / "example/controls").mkdir(parents=True)
    (controls.parent / "grader.py").write_text(f'REQUEST = "Write it."\n{grader}')
    (controls / f"good{suffix}").write_text(textwrap.dedent(good))
    (controls / f"bad{suffix}").write_bytes((bad or f"# fails: {first}\n").encode())
    return load(Catalogue([folder]).named("example"))


def failed(host, task, source=None, *names):
    """How `source`, by default the good control, fails each of the named checks, by default all."""
    source = task.good.source if source is None else textwrap.dedent(source).encode()
    outcomes = run_control(host, task, source, [task.checks[name] for name in names or task.checks])
    return {name: outcome.kind.value for name, outcome in outcomes.items() if outcome.failure}
