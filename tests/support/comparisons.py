"""Comparisons made of bare scores, for the gate."""

from dataclasses import replace

from skill_replay.results.comparison import Attempt, Both, Case, Comparison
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
