"""The formats of case files. Each has one module here, whose reader returns a `CaseSet`."""

from pathlib import Path

from skill_replay.skills.cases.formats import evals
from skill_replay.skills.cases.model import CaseSet


def read_cases(path: Path) -> CaseSet:
    """The cases in `path`, with their input files read. Raises unless every case is sound."""
    return evals.read(path)
