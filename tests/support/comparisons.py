"""Comparisons made of bare outcomes, for the gate."""

import random
from collections import Counter
from dataclasses import replace
from statistics import fmean

from skill_replay.results import race
from skill_replay.results.comparison import Attempt, Both, Case, Check, Comparison
from skill_replay.results.gate import confidence, gate


def scored(baseline=(1, 1, 1), candidate=(1, 1, 1), **more):
    attempts = Both(baseline, candidate).map(
        lambda arm: tuple(Attempt(n, {}, score=s) for n, s in enumerate(arm, 1))
    )
    return Case("1", (), attempts, len(baseline), **more)


def of(cases, calls=(1, 0, 0), **more):
    """The first attempt makes all the calls: so many executed, surrogate and blocked."""
    first, *others = cases[0].attempts.baseline
    first = replace(first, calls=dict(zip(("executed", "surrogate", "blocked"), calls, strict=True)))
    attempts = cases[0].attempts._replace(baseline=(first, *others))
    return Comparison((replace(cases[0], attempts=attempts), *cases[1:]), of_skills=True, **more)


def decide(comparison, status="complete"):
    return gate(comparison, status, confidence(comparison, status))


def attempt(number, held, **more):
    outcomes = {f"check {index}": passed for index, passed in enumerate(held, 1)}
    return Attempt(number, outcomes, **{"score": round(fmean(held), 6)} | more)


def raced(make, cases, checks, repeats=None, **more):
    """Runs what the race asks for. `make(case, arm, number)` gives an attempt."""
    names = tuple(Check(f"check {index}") for index in range(1, checks + 1))
    found = [Case(str(case), names, Both((), ()), repeats or race.FIRST) for case in range(cases)]
    while True:
        for index, case in enumerate(found):
            if numbers := range(len(case.attempts.baseline) + 1, case.planned + 1):
                arms = [(*ran, *(make(index, arm, n) for n in numbers)) for arm, ran in case.attempts.items()]
                found[index] = replace(case, attempts=Both(*arms))
        comparison = Comparison(tuple(found), of_skills=True, racing=not repeats, **more)
        found = list((comparison := comparison if repeats else race.ruled(comparison)).cases)
        if all(case.complete for case in found):
            return comparison


def simulate(chances, trials, **more):
    """`chances` has, for each case and arm, the chance that each check passes."""
    draw, seen = random.Random(2026).random, Counter()

    def make(case, arm, number):
        return attempt(number, [draw() < chance for chance in Both(*chances[case]).of(arm)])

    for _ in range(trials):
        comparison = raced(make, len(chances), len(chances[0][0]), **more)
        seen[decide(comparison).decision] += 1
        seen["gain"] += bool(comparison.counts["improved"])
        seen["attempts"] += sum(2 * case.planned for case in comparison.cases)
    return {name: seen[name] / trials for name in ("fail", "needs_review", "pass", "gain", "attempts")}
