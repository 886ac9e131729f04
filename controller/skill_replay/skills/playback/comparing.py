"""Reads the receipt of a skill run into a `Comparison`. Its records may be missing, or contradict each other."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from skill_replay.core.text import counted, one_line
from skill_replay.evidence.receipt import FILE, ArmRecord, arm_record
from skill_replay.results import race
from skill_replay.results.comparison import (
    Attempt,
    Both,
    Case,
    Check,
    Comparison,
    Dispute,
    Gap,
    both,
    mean,
    quoted,
)
from skill_replay.skills.playback.records import (
    AttemptRecord,
    CaseRecord,
    CheckRecord,
    SkillReceipt,
    assertion_name,
)
from skill_replay.skills.playback.wording import CALLS, limitations, named, notes, rests_on

_STOPS = {
    "did_not_load": "its skill does not fit in a workspace",
    "time_limit": "it reached the time limit",
    "memory_limit": "it tried to send more than can be kept",
    "crashed": "it destroyed its workspace",
}
_ADD_CHECKS = (
    'Add "checks" to the cases in evals.json, such as {"type": "file_matches", "path": "notes.md", "pattern": '
    '"Decision"}. Merge them to the trusted branch, then run eval and pack again.'
)


def comparison(receipt: SkillReceipt) -> Comparison:
    arms = both(lambda arm: arm_record(receipt.artifacts, arm))
    attempts = both(lambda arm: _attempts(receipt, arm, arms.of(arm)))
    cases = tuple(
        _case(number, case, Both(*(tuple(arm[number]) for arm in attempts)), receipt.repeats or 0)
        for number, case in enumerate(receipt.cases, 1)
    )
    risks = max(0, receipt.preservation.unexplained or 0 if receipt.preservation else 0)
    warnings = {
        "Both arms have the same skill": receipt.has_one_skill,
        f"The draft has {counted(risks, 'unexplained preservation risk')}": risks,
        "The baseline is not the trusted skill": receipt.skill_beside == "other",
    }
    found = Comparison(
        cases,
        warnings=tuple(text for text, applies in warnings.items() if applies),
        references=tuple(arm.reference for arm in arms if arm.reference),
        of_skills=True,
        racing=receipt.repeats is None,
        new_skill=not (receipt.artifacts and receipt.artifacts[0].skills),
        unexplained_risks=risks,
    )
    found = race.ruled(found) if found.racing else found
    faults = (record.gap or _misfit(receipt, arm, record) for arm, record in arms.items())
    gaps = [Gap(fault) for fault in faults if fault and found.counts]
    return replace(
        found, gaps=(*gaps, *_gaps(receipt, found)), limitations=tuple(limitations(receipt, found))
    )


def _case(number: int, case: CaseRecord, attempts: Both[tuple[Attempt, ...]], planned: int) -> Case:
    where = f"{FILE}#/cases/{number - 1}"
    inspect = (
        "Compare the attempts in the bundle" + f", where it is case {number}" * (case.id != str(number)) + "."
    )
    checks = tuple(
        Check(
            one_line(check.name),
            inspect,
            rests_on(check.type),
            (f"{where}/checks/{index}",),
            words=check.title,
        )
        for index, check in enumerate(case.checks)
    )
    return Case(
        one_line(case.id),
        checks,
        attempts,
        planned,
        (where,),
        source_run=case.source_run,
        needs_judge=case.needs_judge,
        should_trigger=case.should_trigger,
    )


def _misfit(receipt: SkillReceipt, arm: str, record: ArmRecord) -> str | None:
    """Says so unless the arm has exactly one outcome for each check of each attempt, or else some could go unseen."""
    own = [each for each in receipt.attempts if each.arm == arm]
    held, cases = record.result.assertions if record.result else {}, dict(enumerate(receipt.cases, 1))
    sizes = {number: len({one_line(check.name) for check in case.checks}) for number, case in cases.items()}
    # The count comes first, so that a forged file cannot make us build millions of names.
    fits = sum(sizes.get(each.case, 0) for each in own) == len(held) and held.keys() == {
        assertion_name(each.case, check + 1, each.repeat)
        for each in own
        for check in range(sizes.get(each.case, 0))
    }
    whole = fits and all(sizes[number] == len(case.checks) for number, case in cases.items())
    return None if whole else f"The {arm} record does not have one outcome for each check of each attempt."


def _attempts(receipt: SkillReceipt, arm: str, record: ArmRecord) -> defaultdict[int, list[Attempt]]:
    """One arm's, by the number of their case."""
    held = record.result.assertions if record.result and not _misfit(receipt, arm, record) else {}
    by_case = defaultdict(list)
    for index, attempt in enumerate(receipt.attempts):
        if attempt.arm != arm or not 1 <= attempt.case <= len(receipt.cases):
            continue
        checks = receipt.cases[attempt.case - 1].checks if held else ()
        outcomes = {
            one_line(check.name): held[assertion_name(attempt.case, number, attempt.repeat)]
            for number, check in enumerate(checks, 1)
        }
        by_case[attempt.case].append(
            Attempt(
                attempt.repeat,
                outcomes,
                score=mean([*outcomes.values()]) if receipt.has_gate else None,
                ending=attempt.ending,
                writes=attempt.writes,
                triggered=attempt.triggered,
                stopped=_STOPS.get(attempt.stopped or ""),
                calls={
                    kind: count if 0 <= (count := attempt.calls.get(kind, 0)) < 10**9 else 0 for kind in CALLS
                },
                disputes=tuple(_disputes(attempt, checks, outcomes)),
                notes=tuple(notes(attempt)),
                reference=f"{FILE}#/attempts/{index}",
            )
        )
    return by_case


def _disputes(
    attempt: AttemptRecord, checks: Sequence[CheckRecord], outcomes: Mapping[str, bool]
) -> Iterator[Dispute]:
    for number in attempt.not_reproduced:
        check = checks[number - 1] if 1 <= number <= len(checks) else CheckRecord("?", "")
        name = one_line(check.name)
        said, seen = ("failed", "passes") if outcomes.get(name) else ("passed", "fails")
        yield Dispute(f"{quoted(check.title)} was recorded as {said}, and {seen} here.", name)
    for call in attempt.reclassified:
        yield Dispute(f"call {call.call + 1} was recorded as {call.recorded}, and is {call.mode} here.")


def _gaps(receipt: SkillReceipt, found: Comparison) -> Iterator[Gap]:
    checked = [case for case in found.cases if case.checks]
    if not checked:
        yield Gap("No case has checks, and only checks can be graded without a model.", _ADD_CHECKS)
    elif unchecked := named(case for case in found.cases if not case.checks):
        yield Gap(
            f"These cases have no checks, so a regression in them would not show: {unchecked}.", _ADD_CHECKS
        )
    for what in dict.fromkeys(what for case in receipt.cases for what in case.ungraded):
        names = named(case for case in receipt.cases if what in case.ungraded)
        yield Gap(
            f"Left ungraded in case {names}: {what}.", "Grade it with the suite's own runner, or rewrite it."
        )
    cure = "Finish the run with eval --resume, and pack it again."
    if suspect := [case for case in checked if case.ruling and case.ruling.state == "suspect"]:
        yield Gap(f"The run was stopped while these cases were still suspect: {named(suspect)}.", cure)
    if partial := [case for case in checked if not case.complete]:
        yield Gap(f"The bundle leaves out attempts at these cases: {named(partial)}.", cure)
    open_cases = [case for case in checked if case.complete and case.changes["uncompared"]]
    if varied := [case for case in open_cases if _came_and_went(case)]:
        cure = "Read the attempts that disagree. A check that comes and goes shows neither a gain nor a loss."
        yield Gap(f"A check came and went in these cases: {named(varied)}.", cure, varied[0].references[0])
    if few := [case for case in open_cases if not _came_and_went(case)]:
        cure = "To show that a rise is a gain, run eval with --repeats 5, and pack it again."
        text = f"A check rose, but over too few attempts to rule out chance, in these cases: {named(few)}."
        yield Gap(text, cure, few[0].references[0])
    if receipt.has_one_skill and found.counts["improved"]:
        cure = "Run eval again with the skill from before the change as the base."
        yield Gap("Both arms have the same skill, so no change to it can have caused the improvement.", cure)
    if not receipt.preservation or receipt.preservation.unexplained is None:
        yield Gap(
            "The skills are too large or intricate to be compared for losses.",
            "Split the change to the skill.",
        )


def _came_and_went(case: Case) -> bool:
    return any(len(set(arm)) > 1 for name in case.changes["uncompared"] for arm in case.outcomes(name))
