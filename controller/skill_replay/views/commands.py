"""Puts real paths into the commands that steps suggest.

Stored guidance must be the same on every machine, so its commands say `BUNDLE`, `RUN` and `--tasks DIR`.
"""

import os
import re
import shlex
from dataclasses import dataclass, replace
from pathlib import Path

from skill_replay.core.text import one_line
from skill_replay.evidence.ingress import BUNDLE_PATH
from skill_replay.results.conclusion import Step
from skill_replay.views.review import Review

_COMMAND = re.compile(r"(skill-replay \w+) (BUNDLE|RUN)(/\S+)?( .*?)??( --tasks DIR)?")


@dataclass(frozen=True)
class Places:
    """Where things are for whoever typed the command. None is not known."""

    evidence: Path | None = None
    """The bundle, or the folder of the run."""
    tasks: tuple[Path, ...] | None = None


UNKNOWN = Places()


def placed(review: Review, places: Places) -> Review:
    """The review with commands that can be pasted. Where a path is not known, the step says what to fill in."""
    commit = str(review.facts.get("Evidence commit"))
    steps = tuple(_placed(step, places, commit) for step in review.conclusion.next_steps)
    return replace(review, conclusion=replace(review.conclusion, next_steps=steps))


def _placed(step: Step, places: Places, commit: str) -> Step:
    if not (found := _COMMAND.fullmatch(step.command or "")):
        return step
    start, stand_in, within, rest, needs_tasks = found.groups("")
    notes = []
    path = places.evidence and _word(places.evidence / within.lstrip("/"))
    if not path and stand_in == "BUNDLE" and re.fullmatch("[0-9a-f]{40}", commit):
        path = f"bundle-{commit[:12]}.json"
        start = f"git show {commit}:{BUNDLE_PATH} > {path} && {start}"
        notes.append("It needs a clone that has the evidence commit.")
    elif not path:
        path = stand_in + within
        notes.append("RUN is the folder of the run." if stand_in == "RUN" else "BUNDLE is the bundle's file.")
    tasks = [_word(folder) for folder in places.tasks or () if needs_tasks]
    if needs_tasks and (places.tasks is None or None in tasks):
        tasks = ["DIR"]
        notes.append("DIR is the folder of your trusted tasks.")
    command = f"{start} {path}{rest}" + "".join(f" --tasks {folder}" for folder in tasks)
    return replace(step, action=" ".join([step.action, *notes]), command=command)


def _word(path: Path) -> str | None:
    """The path as one word of a command. None if it would not survive being shown on one line."""
    text = f"./{path}" if str(path).startswith("-") else str(path)
    if one_line(text, 500) != text:
        return None
    home = os.path.expanduser("~/")  # noqa: PTH111 - `Path.home` raises for a user who has none.
    # A page may be passed on, and need not name its author's account.
    return (
        f"~/{shlex.quote(text.removeprefix(home))}"
        if home != "/" and text.startswith(home)
        else shlex.quote(text)
    )
