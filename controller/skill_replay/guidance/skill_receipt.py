"""Guidance for the receipt of a skill run: a pure function of its checks.

The disposition, the changes and the kinds of step rest only on what every honest replay reproduces. What may
differ between runners, such as a file's bytes or the skill in the checkout, reaches only the prose.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from skill_replay.core.text import counted, one_line
from skill_replay.guidance import advice
from skill_replay.guidance import skill_receipt_records as records
from skill_replay.guidance.advice import Changes, Guidance, Observation, Step
from skill_replay.guidance.records import FILE, member, record, reference
from skill_replay.guidance.skill_receipt_records import ARMS, Criterion, count, listed, word

LIMITATIONS = (
    "The receipt cannot prove that a model made these calls or gave these answers, that either skill led to them, "
    "or that they were not picked from more. It shows what the recorded calls do.",
    "Judge scores and the answers to web and other outside reads are retained, and not re-verified. They count "
    "for nothing here.",
    "The skills, the reasons for any loss and the descriptions of third-party tools are the bundle's word.",
    "It is no acceptance: it approves no pull request, publishes no skill and starts no run.",
)
STOPS = {
    "did_not_load": "its skill does not fit in a workspace",
    "time_limit": "it reached the time limit",
    "memory_limit": "it tried to send more than can be kept",
    "crashed": "it destroyed its workspace",
}

_ADD_CHECKS = (
    'Add "checks" to the cases in evals.json, such as {"type": "file_matches", "path": "notes.md", "pattern": '
    '"Decision"}; the other types are output_matches, tool_called, tool_not_called and command. Merge them to the '
    "trusted branch, then run eval and pack again."
)
_BASELINE = {
    "baseline": "The baseline is the skill beside the trusted cases.",
    "one_base": "Only one of the baseline's skills is confirmed by the skill beside the trusted cases.",
    "candidate": "The baseline is unconfirmed: the skill beside the trusted cases is the candidate.",
    "other": "The baseline is NOT the skill beside the trusted cases. Find out what it is before you compare.",
}
_UNCONFIRMED = "The baseline is unconfirmed: no skill lies beside the trusted cases."
_NEW_SKILL = "The baseline is no skill at all, and none lies beside the trusted cases."
_MORE = "obtain_valid_evidence"


def advise(receipt: object) -> Guidance:
    """For a receipt that was delivered and qualified."""
    arms = [record(receipt, arm) for arm in ARMS]
    criteria = list(records.criteria(receipt, *arms))
    both = [arm.reference for arm in arms if arm.reference]
    ids = [word(case, "id") for case in listed(receipt, "cases")]
    changes: dict[int, Changes] = {each.case: {change: [] for change in advice.CHANGES} for each in criteria}
    for each in criteria:
        changes[each.case][each.change].append(each.name)
    observations = [
        Observation(case=ids[case - 1], changes=found, evidence_refs=[f"{FILE}#/cases/{case - 1}", *both])
        for case, found in changes.items()
    ]
    disputed = list(_disputed(receipt))
    wanted = list(_wanted(receipt, criteria, ids))
    gaps = [arm.gap for arm in arms if arm.gap and criteria] + [gap for gap, _ in wanted]
    if disputed:
        gaps.insert(0, "The run's own record is not what its calls do here, so do not rely on its report.")
    steps = [
        *disputed,
        *_inspections(criteria, ids, "regressed", both),
        *_losses(receipt),
        *_inspections(criteria, ids, "still_failing", both),
        *_inspections(criteria, ids, "uncompared", both),
        *_stops(receipt),
        *(_step(_MORE, cure, both) for cure in dict.fromkeys(cure for _, cure in wanted)),
    ]
    seen = Counter(each.change for each in criteria)
    steps += _closing(receipt, seen, bool(gaps), both)
    headline = _headline(receipt, seen, bool(gaps), len(disputed))
    return advice.assemble(headline, observations, steps, gaps, list(_limits(receipt, criteria)))


def baseline_standing(receipt: object) -> str:
    beside = word(receipt, "trusted_cases", "skill_beside")
    new = not listed(records.numbered(listed(receipt, "artifacts"), 1), "skills")
    return _BASELINE.get(beside, _NEW_SKILL if new else _UNCONFIRMED)


def _step(kind: str, action: str, references: Sequence[str], check: str | None = None) -> Step:
    return Step(kind=kind, check=check, action=action, evidence_refs=list(references))


def _headline(receipt: object, seen: Counter[str], gaps: bool, disputed: int) -> str:
    improved = f"; {seen['improved']} improved" if seen["improved"] else ""
    if seen["regressed"]:
        found = f"The candidate regressed on {counted(seen['regressed'], 'check')}"
        found += improved and f"{improved}, which does not cancel that"
    elif seen["still_failing"]:
        found = f"The candidate still fails {counted(seen['still_failing'], 'check')}{improved}"
    elif not seen:
        found = "No case has checks, so nothing could be graded without a model"
    elif gaps:
        found = "The evidence is incomplete, so the arms cannot be compared"
    elif improved:
        found = f"The candidate improved on {counted(seen['improved'], 'check')} and regressed on none"
    else:
        found = "Covered artifact checks are unchanged; no improvement was observed"
    contradicted = [f"The replay contradicts {counted(disputed, 'recorded outcome')}"] if disputed else []
    return ". ".join([found, *contradicted, *caveats(receipt)])


def caveats(receipt: object) -> list[str]:
    """What no check shows, and must still stand in the headline."""
    risks = count(receipt, "preservation", "unexplained")
    found = {
        "Both arms have the same skill": _has_one_skill(receipt),
        f"The draft has {counted(risks, 'unexplained preservation risk')}": risks,
        "The baseline is not the trusted skill": member(receipt, "trusted_cases", "skill_beside") == "other",
    }
    return [text for text, applies in found.items() if applies]


def _has_one_skill(receipt: object) -> bool:
    digests = [member(each, "sha256") for each in listed(receipt, "artifacts")]
    return len(digests) == 2 and bool(digests[0]) and digests[0] == digests[1]


def _disputed(receipt: object) -> Iterator[Step]:
    held = {arm: record(receipt, arm).assertions for arm in ARMS}
    for attempt in records.attempts(receipt):
        where, checks = records.place(receipt, attempt), listed(records.case_of(receipt, attempt), "checks")
        for number in listed(attempt["not_reproduced"]):
            name = word(records.numbered(checks, number), "name")
            key = records.assertion_name(count(attempt["case"]), count(number), count(attempt["repeat"]))
            passes = held.get(word(attempt["arm"]), {}).get(key)
            said, seen = ("failed", "passes") if passes else ("passed", "fails")
            action = (
                f'Not reproduced in {where}: "{name}" was recorded as {said}, and {seen} here. The calls may depend '
                "on the clock or on a program that one machine lacks, or the record was edited."
            )
            yield _step("inspect_unreproduced_check", action, [attempt.reference], name)
        for call in listed(attempt["reclassified"]):
            action = f"Not reproduced in {where}: {records.reclassification(call)}"
            yield _step("inspect_reclassified_call", action, [attempt.reference])


def _inspections(criteria: list[Criterion], ids: list[str], change: str, both: list[str]) -> Iterator[Step]:
    for each in criteria:
        if each.change == change and False in each.candidate:
            action = (
                f'In case {ids[each.case - 1]}, the candidate passed "{each.name}" in {sum(each.candidate)} of '
                f"{counted(len(each.candidate), 'repeat')}, and the baseline in {sum(each.baseline)} of "
                f"{len(each.baseline)}. Compare their calls for case {each.case} in the bundle."
            )
            yield _step("inspect_failed_check", action, [*both[-1:], each.reference], each.name)


def _losses(receipt: object) -> Iterator[Step]:
    if risks := count(receipt, "preservation", "unexplained"):
        action = (
            f"The draft has {counted(risks, 'preservation risk')} with no reason given. Restore what was lost, or give "
            "reasons with --reasons. The diff command shows the text."
        )
        yield _step("explain_loss", action, reference(receipt, "preservation"))


def _stops(receipt: object) -> Iterator[Step]:
    for attempt in records.attempts(receipt):
        if why := STOPS.get(word(attempt["stopped"])):
            action = f"The attempt of {records.place(receipt, attempt)} fails all its checks, since {why}."
            yield _step("inspect_stopped_attempt", action, [attempt.reference])


def _wanted(receipt: object, criteria: list[Criterion], ids: list[str]) -> Iterator[tuple[str, str]]:
    """Each gap in the evidence, with its cure."""

    def cases(numbers: Sequence[int]) -> str:
        return one_line(", ".join(ids[number - 1] for number in dict.fromkeys(numbers)), 400)

    if not criteria:
        yield "No case has checks, and only checks can be graded without a model.", _ADD_CHECKS
    elif unchecked := sorted(set(range(1, len(ids) + 1)) - {each.case for each in criteria}):
        yield (
            f"These cases have no checks, so a regression in them would not show: {cases(unchecked)}.",
            _ADD_CHECKS,
        )
    if partial := [each.case for each in criteria if not each.complete]:
        cure = "Finish the run with eval --resume, and pack it again."
        yield f"The bundle leaves out attempts at these cases: {cases(partial)}.", cure
    if varied := [each.case for each in criteria if each.complete and each.change == "uncompared"]:
        cure = "Read the attempts that disagree. A check that comes and goes shows neither a gain nor a loss."
        yield f"A check passed in only some of one arm's repeats, in these cases: {cases(varied)}.", cure
    if _has_one_skill(receipt) and any(each.change == "improved" for each in criteria):
        cure = "Run eval again with the skill from before the change as the base."
        yield "Both arms have the same skill, so no change to it can have caused the improvement.", cure
    if not isinstance(member(receipt, "preservation"), dict):
        yield (
            "The skills are too large or intricate to be compared for losses.",
            "Split the change to the skill.",
        )


def _closing(receipt: object, seen: Counter[str], gaps: bool, both: list[str]) -> list[Step]:
    if seen["improved"]:
        action = (
            f"Review the {counted(seen['improved'], 'check')} that improved, and read the recorded calls in the "
            f"bundle. {baseline_standing(receipt)} To see whether a model really does this, run eval yourself."
        )
        return [_step("review_improvement", action, both)]
    if gaps or set(seen) != {"unchanged_passing"}:
        return []
    covered = counted(seen["unchanged_passing"], "covered check")
    uncovered = f"Both arms pass all {covered}. Review the claims that these do not cover."
    justify = "A claim of benefit needs a justified case that tells the arms apart, not a rerun of these."
    return [
        _step("review_uncovered_claims", uncovered, both),
        _step("justify_discriminating_task", justify, both),
    ]


def _limits(receipt: object, criteria: list[Criterion]) -> Iterator[str]:
    yield from LIMITATIONS
    if member(receipt, "trusted_cases", "skill_beside") != "baseline":
        yield "The trusted checkout does not confirm that the baseline is the skill in use."
    if (repeats := count(receipt, "provenance", "repeats")) < 3:
        yield f"Models are noisy, and each arm has only {counted(repeats, 'repeat')}."
    types = Counter(each.type for each in criteria)
    if recorded := types["output_matches"] + types["tool_called"] + types["tool_not_called"]:
        yield (
            f"For {recorded} of {counted(len(criteria), 'check')}, the only evidence is the recorded calls or final "
            "answer, which the bundle's author could have written to suit."
        )
    if types["command"]:
        yield "A command check runs over the agent's files, which could sway it."
    if types["tool_called"] and records.calls(receipt)["blocked"]:
        yield "Some calls were blocked. A tool_called check counts those too, so it can pass when nothing was done."
    if records.calls(receipt)["surrogate"]:
        yield "Surrogate calls were recorded, never sent. They show what the agent meant, not that it would work."
    marks = {
        "needs_judge": "The prose expectations of these cases need a judge, and were not graded here",
        "source_run": "The draft was written from these cases, so they are not independent evidence",
    }
    for mark, meaning in marks.items():
        if ids := [word(case, "id") for case in listed(receipt, "cases") if member(case, mark)]:
            yield f"{meaning}: {one_line(', '.join(ids), 400)}."
