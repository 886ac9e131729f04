"""Reads a grader's INTERFACE, PROGRAM_FILE and LIMITS. It is imported only for a grader that sets one."""

import ast
import re
from collections.abc import Mapping

from skill_replay.core.files import MIB
from skill_replay.programs.grading.catalogue import Entry
from skill_replay.programs.grading.grader_code import BrokenGraderError
from skill_replay.programs.grading.task import Settings
from skill_replay_sandbox.limits import Limits
from skill_replay_sandbox.wire import decoding_seconds

CEILINGS = {
    "cpu_seconds": 120,
    "wall_seconds": 240,
    "memory_bytes": 4096 * MIB,
    "scratch_bytes": 512 * MIB,
    "answer_bytes": 64 * MIB,
    "check_answer_bytes": 256 * MIB,
    "check_answer_values": 10_000_000,
}
# For all the checks of one program. Two programs then take 20 minutes at worst, and the workflow allows 30.
PROGRAM_SECONDS = 600
# A command starts an interpreter or a compiler of its own, and so needs more than a function does.
_WORKSPACE = {"cpu_seconds": 10, "wall_seconds": 20, "memory_bytes": 1024 * MIB, "scratch_bytes": 64 * MIB}
_PART = r"\w[\w.+-]{0,99}"


def read(entry: Entry, grader: Mapping[str, object], checks: int) -> Settings:
    interface, limits = grader.get("INTERFACE"), grader.get("LIMITS")
    if interface not in ("objects", "workspace"):
        _require_own(entry, grader, "INTERFACE", 'must be "objects" or "workspace", or be left out')
        interface = None
    if not isinstance(limits, dict) or not limits.keys() & CEILINGS.keys():
        if limits != {}:
            _require_own(entry, grader, "LIMITS", f"must be a dict of some of {', '.join(CEILINGS)}")
        limits = {}
    if not interface and not limits:
        return Settings()

    limits = (_WORKSPACE if interface == "workspace" else {}) | _limits(entry, limits)
    worst = Limits(**limits)
    # A workspace's wall time is all its time. A function's leaves out queueing, which its own threads can cause.
    seconds = worst.wall_seconds
    if interface != "workspace":  # Answers are decoded too, and in two steps where they hold objects.
        seconds += worst.cpu_seconds + decoding_seconds(worst.check_answer_values) * (2 if interface else 1)
    if seconds * checks > PROGRAM_SECONDS:
        raise _broken(
            entry,
            "LIMITS",
            f"let one program take {seconds * checks:g} s, in {checks} checks of {seconds:g} s, and the ceiling is "
            f"{PROGRAM_SECONDS} s. Lower cpu_seconds and wall_seconds there, or merge some checks",
        )
    if interface != "workspace":
        return Settings("objects" if interface else "function", limits=limits)
    file = grader.get("PROGRAM_FILE")
    if not isinstance(file, str) or not re.fullmatch(f"(?:{_PART}/){{0,9}}{_PART}", file, re.ASCII):
        raise _broken(
            entry, "PROGRAM_FILE", 'must name the program\'s file in the workspace, such as "main.js"'
        )
    return Settings("workspace", file, limits)


def _limits(entry: Entry, asked: dict[str, int]) -> dict[str, int]:
    for name, value in asked.items():
        if name not in CEILINGS:
            raise _broken(entry, "LIMITS", f"has no {name!r}. It has: {', '.join(CEILINGS)}")
        # Sizes can only be raised, since our own code in the sandbox needs room too.
        timed = name.endswith("_seconds")
        lowest = 1 if timed else getattr(Limits, name)
        if type(value) not in ((int, float) if timed else (int,)) or not lowest <= value <= CEILINGS[name]:
            number = "a number" if timed else "an integer"
            raise _broken(entry, "LIMITS", f"needs {number} from {lowest:,} to {CEILINGS[name]:,} for {name}")
    implied = {}
    if "cpu_seconds" in asked:
        implied["wall_seconds"] = 2 * asked["cpu_seconds"]
    if "answer_bytes" in asked:
        implied["check_answer_bytes"] = max(asked["answer_bytes"], Limits.check_answer_bytes)
    return implied | asked


def _require_own(entry: Entry, grader: Mapping[str, object], name: str, rule: str) -> None:
    """A grader that reads the name keeps a constant of its own there, as one from before these settings may."""
    if name in grader and not _lines(entry, name, ast.Load):
        raise _broken(entry, name, rule)


def _broken(entry: Entry, name: str, reason: str) -> BrokenGraderError:
    return BrokenGraderError(entry, min(_lines(entry, name, ast.Store), default=1), f"{name} {reason}")


def _lines(entry: Entry, name: str, use: type[ast.expr_context]) -> list[int]:
    names = (node for node in ast.walk(ast.parse(entry.grader)) if isinstance(node, ast.Name))
    return [node.lineno for node in names if node.id == name and isinstance(node.ctx, use)]
