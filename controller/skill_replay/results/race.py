"""Decides under noise, and spends attempts only where they decide something.

A pair is the attempt with one number in each arm. Every case gets two pairs, and one more while it looks worse.

Why identical skills `fail` at most 1% of the time. Each pair, with x from the baseline and y from the draft,
multiplies an e-value by (1 + g(x)) (1 - g(y)), where g is increasing, lies within ±0.9, and is chosen from earlier
pairs only. If attempts are independent and the draft is no worse, the mean of g(x) is at most that of g(y), so the
factor's mean is at most 1. A mean of such e-values is one too. By Ville's inequality it ever reaches
cases / (0.01 × weight) with a chance of at most 0.01 × weight / cases, and a case's weights add up to at most 1.
That holds whenever the run stops, so also under a budget and over any number of resumes. The other constants affect
only power and cost; tests/benchmarks/gate_error_rates.py measures those.

A case has two views. One uses only its checks, so a replay with no model works out the same. The other adds the
judge and the penalties.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from statistics import fmean

from skill_replay.results.comparison import Attempt, Both, Case, Comparison, Ruling
from skill_replay.results.statistics import chance_of_at_least, shuffled_p

FIRST = 2
"""The pairs that every case gets."""
RECHECK = 4
"""The pairs that every case gets if the first ones hint at a small loss everywhere."""
MOST = 25

FALSE_FAIL = 0.01
_FALSE_DOUBT = 0.2  # An e-value that passes only this bound is sent to review.
_HINT, _BROAD_LOSS = (
    0.2,
    0.04,
)  # The p-values for a small loss everywhere, on the first pairs and on the recheck.
_GAIN_IN_SEVERAL, _GAIN_IN_ONE = 0.036, 0.014  # Together, at most 5% of false gains.
_IMAGINED = Both(0.7, 0.1)  # One pair that was never run, which shapes the first bets.

_Pairs = Sequence[Both[float]]


@dataclass(frozen=True)
class _View:
    """One way to look at a case: a score, and the single results that could be lost while it stays level."""

    weight: float
    score: _Pairs
    parts: dict[str, _Pairs]


@dataclass(frozen=True)
class _Standing:
    failed: bool = False
    doubtful: bool = False
    suspect: bool = False
    """Another pair is worth its price."""


def ruled(comparison: Comparison) -> Comparison:
    """The same comparison, with the race's word on each case and on how many attempts it should have."""
    cases = comparison.cases
    standings = [[_standing(view, len(cases)) for view in _views(case)] for case in cases]
    gained, nothing_works = _gained(cases), 2 * sum(case.floored for case in cases) > len(cases)
    rulings = []
    for case, (by_checks, judged) in zip(cases, standings, strict=True):
        suspect = by_checks.suspect or (judged.suspect and not by_checks.failed)
        suspect &= not (nothing_works and case.floored)
        unfinished = case.only_draft_unfinished and len(_pairs(case)) < RECHECK
        if by_checks.failed or judged.failed:
            rulings.append((Ruling("regressed", _culprits(case)), by_checks.suspect))
        elif suspect or by_checks.doubtful or judged.doubtful:
            rulings.append((Ruling("suspect" if suspect else "doubtful"), suspect))
        else:
            # A new skill passes only with a gain, so there an apparent one is worth more attempts.
            promising = comparison.new_skill and not gained and _ahead(case, len(_pairs(case)))
            rulings.append((Ruling("gained" if gained else "unproven"), unfinished or promising))
    racing = any(more for _, more in rulings)
    failed = any(by_checks.failed for by_checks, _ in standings)
    recheck = not (racing or failed) and any(_broad_p(cases, FIRST, of) <= _HINT for of in _measures(cases))

    def planned(case: Case, more: bool) -> int:
        begun = max((each.number for arm in case.attempts for each in arm), default=0)
        paired = len(_pairs(case))
        return max(FIRST, min(MOST, max(begun, paired + more, RECHECK if recheck and case.graded else 0)))

    return replace(
        comparison,
        cases=tuple(
            replace(case, ruling=ruling, planned=planned(case, more))
            for case, (ruling, more) in zip(cases, rulings, strict=True)
        ),
    )


def broad_loss(comparison: Comparison) -> bool:
    """Whether the draft is a little worse everywhere. Identical skills get this at most 4% of the time."""
    cases = comparison.cases
    return _broad_p(cases, FIRST, _score) <= _HINT and _broad_p(cases, RECHECK, _score) <= _BROAD_LOSS


def _pairs(case: Case) -> list[Both[Attempt]]:
    """In order, up to the first that lacks a graded attempt."""
    before, after = case.attempts.map(
        lambda arm: {each.number: each for each in arm if each.score is not None}
    )
    numbers = takewhile(lambda number: number in before and number in after, range(1, MOST + 1))
    return [Both(before[number], after[number]) for number in numbers]


def _score(case: Case, attempt: Attempt) -> float:
    return attempt.score or 0.0


def _share(case: Case, attempt: Attempt) -> float:
    """Of the checks that need no judge, the share that passed."""
    held = [attempt.outcomes.get(check.name, False) for check in case.checks if not check.judged]
    return round(fmean(held), 6) if held else 0.0


def _is_judged(case: Case) -> bool:
    """Whether its scores say anything that its checks do not."""
    differs = (_score(case, each) != _share(case, each) for arm in case.attempts for each in arm)
    return any(check.judged for check in case.checks) or any(differs)


def _measures(cases: Sequence[Case]) -> list[Callable[[Case, Attempt], float]]:
    return [_share, _score] if any(map(_is_judged, cases)) else [_share]


def _views(case: Case) -> Iterator[_View | None]:
    pairs = _pairs(case)

    def stream(measure: Callable[[Attempt], float]) -> _Pairs:
        return [pair.map(measure) for pair in pairs]

    def parts(judged: bool) -> dict[str, _Pairs]:
        names = (check.name for check in case.checks if check.judged == judged)
        return {name: stream(lambda each: each.outcomes.get(name, False)) for name in names}  # noqa: B023

    checks = parts(judged=False)
    weight = 0 if not checks else 0.5 if case.needs_judge else 0.9
    yield _View(weight, stream(lambda each: _share(case, each)), checks) if pairs and checks else None
    if pairs and _is_judged(case):
        undeducted = stream(lambda each: _score(case, each) >= round(fmean(each.outcomes.values() or [0]), 6))
        yield _View(
            1 - weight, stream(lambda each: _score(case, each)), parts(judged=True) | {"": undeducted}
        )
    else:
        yield None


def _standing(view: _View | None, cases: int) -> _Standing:
    if view is None:
        return _Standing()
    whole, parts = _log_e(view.score), [_log_e(part) for part in view.parts.values()]
    mixed = [
        (math.exp(first) + fmean(map(math.exp, others))) / 2
        for first, *others in zip(whole, *parts, strict=True)
    ]
    if max(mixed) >= cases / (FALSE_FAIL * view.weight):
        return _Standing(failed=True)
    suspect = (_looks_worse(view.score) and whole[-1] > -2.5) or any(
        _drop(part) >= 0.5 and log_e[-1] > -1 for part, log_e in zip(view.parts.values(), parts, strict=True)
    )
    return _Standing(
        doubtful=mixed[-1] >= cases / (_FALSE_DOUBT * view.weight), suspect=suspect and len(whole) < MOST
    )


def _log_e(pairs: _Pairs) -> list[float]:
    """The logarithm of the e-value after each pair."""
    (before, after), squares, total, found = (
        _IMAGINED,
        _IMAGINED.baseline**2 + _IMAGINED.candidate**2,
        0.0,
        [],
    )
    for count, (x, y) in enumerate(pairs, 1):
        middle = (before + after) / (2 * count)
        slope = max((before - after) / count, 0.3) / (2 * (squares / (2 * count) - middle**2))
        bet_x, bet_y = (max(-0.9, min(0.9, slope * (score - middle))) for score in (x, y))
        found.append(total := total + math.log((1 + bet_x) * (1 - bet_y)))
        before, after, squares = before + x, after + y, squares + x * x + y * y
    return found


def _drop(pairs: _Pairs) -> float:
    return fmean(x - y for x, y in pairs)


def _looks_worse(pairs: _Pairs) -> bool:
    """Whether the loss may be large, given the spread, or the draft may have stopped working at all."""
    count, before, after = len(pairs), sum(x for x, _ in pairs), sum(y for _, y in pairs)
    within = sum(x * x + y * y for x, y in pairs) - (before**2 + after**2) / count
    spread = math.sqrt((within + 0.25) / (2 * count - 1))
    return _drop(pairs) + spread / math.sqrt(count) > 0.3 or after <= before / 2 + 0.5 - 0.1 * count + 1e-9


def _culprits(case: Case) -> frozenset[str]:
    """The checks that fell the most, in a case that has regressed."""
    rates = {check.name: case.outcomes(check.name) for check in case.checks}
    drops = {
        name: fmean(before) - fmean(after) for name, (before, after) in rates.items() if before and after
    }
    return frozenset(name for name, drop in drops.items() if drop >= max(0.25, max(drops.values()) / 2))


def _broad_p(cases: Sequence[Case], count: int, measure: Callable[[Case, Attempt], float]) -> float:
    """The chance of so large a total loss in the first `count` pairs, if the arms were alike."""
    scores = [
        Both(*([measure(case, pair[side]) for pair in pairs[:count]] for side in (0, 1)))
        for case in cases
        if len(pairs := _pairs(case)) >= count
    ]
    return shuffled_p(scores)


def _ahead(case: Case, count: int) -> bool:
    """Whether each of the draft's first `count` attempts scored above all of the baseline's."""
    pairs = [pair.map(lambda each: _score(case, each)) for pair in _pairs(case)[:count]]
    return 0 < count == len(pairs) and min(y for _, y in pairs) > max(x for x, _ in pairs)


def _gained(cases: Sequence[Case]) -> bool:
    """Whether the draft is ahead in more cases than chance explains, or in one for longer than it does."""
    chances = []
    for case in cases:
        pooled = sorted(_score(case, each) for pair in _pairs(case)[:FIRST] for each in pair)
        if (
            len(pooled) == 2 * FIRST and pooled[FIRST - 1] < pooled[FIRST]
        ):  # Only then could a shuffle put it ahead.
            chances.append(1 / math.comb(2 * FIRST, FIRST))
    enough = next(
        count for count in range(FIRST, MOST) if len(cases) / math.comb(2 * count, count) <= _GAIN_IN_ONE
    )
    several = chance_of_at_least(sum(_ahead(case, FIRST) for case in cases), chances) <= _GAIN_IN_SEVERAL
    return several or any(_ahead(case, enough) for case in cases)
