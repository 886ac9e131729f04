"""What the arms of a skill run did, arranged for reading: by case and side by side, with like repeats as one."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from skill_replay.guidance.page.parts import STATES, Cell, Row
from skill_replay.guidance.pairs_summary import ARMS

Record = Mapping[str, Any]

_SHOWN = ("score", "penalties", "ending", "answer", "checks", "judge_error", "tool_calls")


class Alike(NamedTuple):
    """A thing that came out the same in one or more repeats."""

    repeats: str
    value: Any


class Criterion(NamedTuple):
    name: str
    note: str
    baseline: Cell
    candidate: Cell


class Use(NamedTuple):
    """The calls of one tool that had one mode for one reason."""

    tool: str
    reason: str
    baseline: int
    candidate: int

    @property
    def total(self) -> int:
        return self.baseline + self.candidate


class Sides(NamedTuple):
    """Something of one case, as each arm left it."""

    case: Row
    name: str
    arms: Mapping[str, Sequence[Alike]]

    @property
    def texts(self) -> list[str]:
        """Of a file: the two that can be held against each other, if each arm left exactly one."""
        texts = [found[0].value["text"] for found in self.arms.values() if len(found) == 1]
        return texts if len(texts) == len(ARMS) and all(texts) else []


Calls = dict[str, list[Use]]


def cases(listed: Iterable[Record], arms: Iterable[Record]) -> list[Row]:
    """One row for each case, in the order given."""
    by_case: dict[str, dict[str, list[Record]]] = defaultdict(lambda: {name: [] for name in ARMS})
    for arm in arms:
        by_case[arm["case_id"]][arm["arm"]].append(arm)
    rows = []
    for index, case in enumerate(listed):
        ran = by_case.pop(case["id"], None) or {name: [] for name in ARMS}
        name = f"{case['id']} · {case['name']}" if case["name"] not in ("", case["id"]) else case["id"]
        detail = {
            "case": case,
            "arms": ran,
            "criteria": _criteria(ran),
            "attempts": {side: _alike((arm, _attempt(arm)) for arm in each) for side, each in ran.items()},
        }
        baseline, candidate = (_score(case[f"{side}_score"], ran[side]) for side in ARMS)
        rows.append(Row(f"case-{index}", name, case["change"], baseline, candidate, detail))
    return rows


def calls(arms: Iterable[Record]) -> Calls:
    counts = Counter(
        (call["mode"], call["tool"], call["reason"], arm["arm"]) for arm in arms for call in arm["tool_calls"]
    )
    by_mode: Calls = {"executed": [], "surrogate": [], "blocked": []}
    for mode, tool, reason in sorted({key[:3] for key in counts}):
        by_mode[mode].append(Use(tool, reason, *(counts[mode, tool, reason, side] for side in ARMS)))
    return by_mode


def files(rows: Iterable[Row]) -> list[Sides]:
    """Each path that an arm of a case changed."""
    found = []
    for row in _worst_first(rows):
        by_path: dict[str, dict[str, list[tuple[Record, Any]]]] = defaultdict(lambda: defaultdict(list))
        for side, arms in row.detail["arms"].items():
            for arm in arms:
                for artifact in arm["artifacts"]:
                    by_path[artifact["path"]][side].append((arm, artifact))
        found += [
            Sides(row, path, {side: _alike(left[side]) for side in ARMS})
            for path, left in sorted(by_path.items())
        ]
    return found


def journal(rows: Iterable[Row]) -> list[Sides]:
    """For each case with any, what the arms meant to change outside."""
    found = []
    for row in _worst_first(rows):
        meant = {
            side: _alike((arm, arm["side_effects"]) for arm in arms if arm["side_effects"])
            for side, arms in row.detail["arms"].items()
        }
        tools = {effect["tool"] for side in meant.values() for alike in side for effect in alike.value}
        if tools:
            found.append(Sides(row, ", ".join(sorted(tools)), meant))
    return found


def _worst_first(rows: Iterable[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: list(STATES).index(row.state))


def _score(score: float | None, arms: Sequence[Record]) -> Cell:
    if not arms:
        return Cell("Not run", "unknown")
    return Cell(*STATES["ungraded"]) if score is None else Cell(f"{score:.2f}")


def _attempt(arm: Record) -> Record:
    judged = arm["judgement"] or {"expectations": [], "calls": [], "missing_call": False}
    return {key: arm[key] for key in _SHOWN} | {
        "files_left_out": arm["files_left_out"],
        "expectations": judged["expectations"],
        "missing_call": judged["missing_call"],
        "ratings": {rating["call"]: rating for rating in judged["calls"]},
    }


def _alike(found: Iterable[tuple[Record, Any]]) -> list[Alike]:
    same: dict[str, tuple[list[str], Any]] = {}
    for arm, value in found:
        same.setdefault(json.dumps(value), ([], value))[0].append(str(arm["repeat"]))
    return [
        Alike(f"Repeat{'s' * (len(repeats) > 1)} {', '.join(repeats)}", value)
        for repeats, value in same.values()
    ]


def _criteria(ran: Mapping[str, Sequence[Record]]) -> list[Criterion]:
    held: dict[tuple[str, str], dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for side, arms in ran.items():
        for arm in arms:
            for name, note, passed in _results(arm):
                held[name, note][side].append(passed is True)
    return [Criterion(*key, *(_held(sides[side]) for side in ARMS)) for key, sides in held.items()]


def _results(arm: Record) -> Iterator[tuple[str, str, object]]:
    for check in arm["checks"]:
        yield check["name"], "the agent's files could sway it" if check["swayable"] else "", check["passed"]
    for verdict in arm["judgement"]["expectations"] if arm["judgement"] else ():
        yield verdict["expectation"], "judged by a model", verdict["met"]


def _held(results: Sequence[bool]) -> Cell:
    if not results:
        return Cell("No result", "unknown")
    tone = "good" if all(results) else "warn" if any(results) else "bad"
    return Cell(f"{sum(results):,} of {len(results):,}", tone)
