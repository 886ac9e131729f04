"""Reads the receipt of a skill run, which may hold anything."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from statistics import fmean

from skill_replay.core.records import Json, plain, salvaged
from skill_replay.core.text import counted, one_line
from skill_replay.evidence.claims import Claims, each
from skill_replay.evidence.receipt import FILE, ArmRecord, arm_record
from skill_replay.results import advice, gate, race
from skill_replay.results.comparison import (
    ARMS,
    Attempt,
    Both,
    Case,
    Check,
    Comparison,
    Dispute,
    Gap,
    both,
    mean,
)
from skill_replay.skills.attempts.report_records import MODEL_WRITTEN
from skill_replay.skills.playback.records import (
    AttemptRecord,
    CaseRecord,
    DifferingFile,
    SkillReceipt,
    assertion_name,
)
from skill_replay.views import packages
from skill_replay.views.review import Code, Line, Review, Section, outside_writes

LIMITATIONS = (
    "The receipt cannot prove that a model made these calls or gave these answers, that either skill led to them, "
    "or that they were not picked from more. It shows what the recorded calls do.",
    "Judge scores and the answers to web and other outside reads are retained, and not re-verified. They count "
    "for nothing here.",
    "The skills, the reasons for any loss and the descriptions of third-party tools are the bundle's word.",
    "It is no acceptance: it approves no pull request, publishes no skill and starts no run.",
)
CLAIMS = Claims(
    pin="bundle_sha256",
    identity=(
        *each(
            "", "schema_version verdict error rules_version bundle_sha256 provenance qualification/verdict"
        ),
        *each("/artifacts/*", "arm sha256 skills"),
        *each("/cases/*", "id checks/*/name checks/*/type needs_judge source_run model_written"),
        *each("/attempts/*", "case arm repeat judge"),
    ),
    # An attempt's files are left out, since their bytes may hold a date.
    behaviour=("/artifacts/*/result/assertions", *each("/attempts/*", "stopped not_reproduced")),
    derived=("/artifacts/*/result/passed", "/results_sha256"),
    heuristics={
        "preservation": ("/preservation",),
        "tools": (*each("/attempts/*", "calls reclassified writes"), "/cases/*/ungraded"),
        "gate": (*each("/attempts/*", "ending writes"), *each("/gate", "decision codes")),
    },
    may_vary=(
        *each("", "repository evidence_commit evidence_commit_reachable trusted_cases/skill_beside"),
        *each("", "qualification/controls qualification/isolation artifacts/*/result/failures"),
        *each("", "environment other_versions"),
    ),
    must_hold=("/qualification/isolation",),
    never_verified=(
        "that a model made the calls; the judge's scores and outside answers (as in the bundle)",
    ),
)
# The types of check that look only at the recorded calls or the final answer.
_OF_THE_RECORD = (
    *("output_matches", "output_has", "output_fits", "assertion"),
    *("tool_called", "tool_not_called", "call_count", "call_order", "calls_fit"),
)
CALLS = {
    "executed": "executed again",
    "mocked": "mocked",
    "retained": "with a retained answer",
    "surrogate": "surrogate",
    "blocked": "blocked",
    "not_replayed": "not replayed",
}

_STOPS = {
    "did_not_load": "its skill does not fit in a workspace",
    "time_limit": "it reached the time limit",
    "memory_limit": "it tried to send more than can be kept",
    "crashed": "it destroyed its workspace",
}
_DIFFERENCES = {
    "bytes": "has other bytes than recorded",
    "not_produced": "was recorded, but not produced here",
    "not_recorded": "was produced here, but not recorded",
}
_RESTS_ON = {
    "file_matches": "It reads a file that the replayed calls left.",
    "output_matches": "It reads the final answer, which is the bundle's word.",
    "tool_called": "It reads the calls, which are the bundle's word.",
    "tool_not_called": "It reads the calls, which are the bundle's word.",
    "command": "It runs a command over the files that the replayed calls left, which could sway it.",
}
_BASELINE = {
    "baseline": "The baseline is the skill beside the trusted cases.",
    "one_base": "Only one of the baseline's skills is confirmed by the skill beside the trusted cases.",
    "candidate": "The baseline is unconfirmed: the skill beside the trusted cases is the candidate.",
    "other": "The baseline is NOT the skill beside the trusted cases. Find out what it is before you compare.",
}
_ADD_CHECKS = (
    'Add "checks" to the cases in evals.json, such as {"type": "file_matches", "path": "notes.md", "pattern": '
    '"Decision"}. Merge them to the trusted branch, then run eval and pack again.'
)
WITHHELD = "(name withheld)"


def review(document: Json) -> Review:
    receipt, found, sections, decided = salvaged(document, SkillReceipt), Comparison(), [], None
    if not (conclusion := receipt.without_evidence(document, LIMITATIONS)):
        found = comparison(receipt)
        if receipt.has_gate:
            status: gate.Status = (
                "complete" if all(c.complete for c in found.cases if c.checks) else "partial"
            )
            decided = gate.gate(found, status, gate.confidence(found, status))
        conclusion, sections = advice.conclude(found, decided=decided), list(_sections(receipt, found))
    details = {
        "Trusted cases": receipt.trusted_cases and receipt.trusted_cases.file,
        "Cases SHA-256": receipt.provenance and receipt.provenance.cases_sha256,
        **{
            f"{str(a.arm).capitalize()} skill SHA-256": ", ".join(a.skills) or "No skill"
            for a in receipt.artifacts[:2]
        },
    }
    return Review(
        "Receipt of a skill run",
        document,
        found,
        conclusion,
        delivered=receipt.verdict == "PASS",
        sections=sections,
        facts=receipt.origin,
        details=details | receipt.trusted,
        controls=receipt.controls,
        isolation=receipt.qualification.isolation,
        worked_out={"gate": plain(decided)} if decided else {},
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
        found, gaps=(*gaps, *_gaps(receipt, found)), limitations=tuple(_limitations(receipt, found))
    )


def _case(number: int, case: CaseRecord, attempts: Both[tuple[Attempt, ...]], planned: int) -> Case:
    where, inspect = f"{FILE}#/cases/{number - 1}", f"Compare their calls for case {number} in the bundle."
    checks = tuple(
        Check(
            one_line(check.name),
            inspect,
            _RESTS_ON.get(check.type, ""),
            (f"{where}/checks/{index}",),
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
        checks = [one_line(check.name) for check in receipt.cases[attempt.case - 1].checks] if held else []
        outcomes = {
            name: held[assertion_name(attempt.case, n, attempt.repeat)] for n, name in enumerate(checks, 1)
        }
        by_case[attempt.case].append(
            Attempt(
                attempt.repeat,
                outcomes,
                score=mean([*outcomes.values()]) if receipt.has_gate else None,
                ending=attempt.ending,
                writes=attempt.writes,
                stopped=_STOPS.get(attempt.stopped or ""),
                calls={
                    kind: count if 0 <= (count := attempt.calls.get(kind, 0)) < 10**9 else 0 for kind in CALLS
                },
                disputes=tuple(_disputes(attempt, checks, outcomes)),
                notes=tuple(_notes(attempt)),
                reference=f"{FILE}#/attempts/{index}",
            )
        )
    return by_case


def _disputes(attempt: AttemptRecord, checks: list[str], outcomes: Mapping[str, bool]) -> Iterator[Dispute]:
    for number in attempt.not_reproduced:
        name = checks[number - 1] if 1 <= number <= len(checks) else "?"
        said, seen = ("failed", "passes") if outcomes.get(name) else ("passed", "fails")
        yield Dispute(f'"{name}" was recorded as {said}, and {seen} here.', name)
    for call in attempt.reclassified:
        yield Dispute(f"call {call.call + 1} was recorded as {call.recorded}, and is {call.mode} here.")


def _notes(attempt: AttemptRecord) -> Iterator[str]:
    yield _calls(attempt.calls)
    yield from (f"{file.path or WITHHELD} {_how(file)}." for file in attempt.differing_files)
    if judge := attempt.judge:
        yield f"Judged, and not re-verified: {judge.met} of {judge.expectations} expectations met."


def _how(file: DifferingFile) -> str:
    return _DIFFERENCES.get(file.difference, "differs")


def _calls(counts: Mapping[str, int]) -> str:
    kinds = ", ".join(f"{counts[kind]:,} {label}" for kind, label in CALLS.items() if counts.get(kind))
    return f"Tool calls: {kinds or 'none'}."


def _named(cases: Iterable[Case | CaseRecord]) -> str:
    return one_line(", ".join(case.id for case in cases), 400)


def _gaps(receipt: SkillReceipt, found: Comparison) -> Iterator[Gap]:
    checked = [case for case in found.cases if case.checks]
    if not checked:
        yield Gap("No case has checks, and only checks can be graded without a model.", _ADD_CHECKS)
    elif unchecked := _named(case for case in found.cases if not case.checks):
        yield Gap(
            f"These cases have no checks, so a regression in them would not show: {unchecked}.", _ADD_CHECKS
        )
    for what in dict.fromkeys(what for case in receipt.cases for what in case.ungraded):
        names = _named(case for case in receipt.cases if what in case.ungraded)
        yield Gap(
            f"Left ungraded in case {names}: {what}.", "Grade it with the suite's own runner, or rewrite it."
        )
    cure = "Finish the run with eval --resume, and pack it again."
    if suspect := [case for case in checked if case.ruling and case.ruling.state == "suspect"]:
        yield Gap(f"The run was stopped while these cases were still suspect: {_named(suspect)}.", cure)
    if partial := [case for case in checked if not case.complete]:
        yield Gap(f"The bundle leaves out attempts at these cases: {_named(partial)}.", cure)
    if varied := [case for case in checked if case.complete and case.changes["uncompared"]]:
        cure = "Read the attempts that disagree. A check that comes and goes shows neither a gain nor a loss."
        yield Gap(
            f"A check came and went, or had too few attempts to tell, in these cases: {_named(varied)}.", cure
        )
    if receipt.has_one_skill and found.counts["improved"]:
        cure = "Run eval again with the skill from before the change as the base."
        yield Gap("Both arms have the same skill, so no change to it can have caused the improvement.", cure)
    if not receipt.preservation or receipt.preservation.unexplained is None:
        yield Gap(
            "The skills are too large or intricate to be compared for losses.",
            "Split the change to the skill.",
        )


def _limitations(receipt: SkillReceipt, found: Comparison) -> Iterator[str]:
    yield from LIMITATIONS
    if receipt.skill_beside != "baseline":
        yield f"The trusted checkout does not show the baseline to be the skill in use. {_baseline(receipt, found)}"
    if receipt.repeats is not None and receipt.repeats < 3:
        yield f"Models are noisy, and each arm has only {counted(receipt.repeats, 'attempt')} at a case."
    types = Counter(check.type for case in receipt.cases for check in case.checks)
    if recorded := sum(types[kind] for kind in _OF_THE_RECORD):
        yield (
            f"For {recorded} of {counted(types.total(), 'check')}, the only evidence is the recorded calls or final "
            "answer, which the bundle's author could have written to suit."
        )
    if types["command"] or types["program"]:
        yield "A command check runs over the agent's files, which could sway it."
    if types["tool_called"] + types["call_count"] and found.calls["blocked"]:
        yield "Some calls were blocked. A tool_called check counts those too, so it can pass when nothing was done."
    if found.calls["mocked"]:
        yield "Mocked calls got the answers that the trusted cases give, and not those of a real service."
    yield from packages.unpinned(receipt.environment)
    if found.calls["surrogate"]:
        yield "Surrogate calls were recorded, never sent. They show what the agent meant, not that it would work."
    if names := _named(case for case in receipt.cases if case.needs_judge):
        yield f"The prose expectations of these cases need a judge, and were not graded here: {names}."
    if names := _named(case for case in receipt.cases if case.source_run):
        yield f"The draft was written from these cases, so they are not independent evidence: {names}."
    if names := _named(case for case in receipt.cases if case.model_written):
        yield f"{MODEL_WRITTEN}: {names}."


def _sections(receipt: SkillReceipt, found: Comparison) -> Iterator[Section]:
    yield Section("replayed", "What was replayed", [[line] for line in _replayed(receipt, found)])
    yield packages.section(receipt.environment)
    yield outside_writes(found)
    ids = dict(enumerate((case.id for case in found.cases), 1))
    files = Counter((ids.get(each.case), file) for each in receipt.attempts for file in each.differing_files)
    lines: list[Line] = [
        [f"In case {case},", Code(file.path or WITHHELD), f"{_how(file)} ({counted(times, 'time')})."]
        for (case, file), times in files.items()
    ]
    yield Section("files", "Files that differ from the record", lines)
    lines = [
        [
            f"{risk.kind.replace('_', ' ').capitalize()} at {risk.file or WITHHELD} line {risk.line},",
            "with a reason in the bundle." if risk.explained else "unexplained.",
        ]
        for risk in (receipt.preservation.risks if receipt.preservation else ())
    ]
    yield Section("preservation", "Preservation", lines)


def _baseline(receipt: SkillReceipt, found: Comparison) -> str:
    alone = (
        "The baseline is no skill at all, and none"
        if found.new_skill
        else "The baseline is unconfirmed: no skill"
    )
    return _BASELINE.get(receipt.skill_beside, f"{alone} lies beside the trusted cases.")


def _replayed(receipt: SkillReceipt, found: Comparison) -> Iterator[str]:
    file = receipt.trusted_cases.file if receipt.trusted_cases else "?"
    size = f"{counted(len(receipt.attempts), 'attempt')} at {counted(len(receipt.cases), 'case')}"
    yield f"{size}, from {file}. No model was called, and nothing was sent."
    yield _calls(found.calls)
    if others := one_line(", ".join(receipt.other_versions), 400):
        yield f"These have another version here than the bundle records: {others}."
    yield _baseline(receipt, found)
    if found.counts and not any(each.not_reproduced or each.stopped for each in receipt.attempts):
        yield "Every recorded check outcome was reproduced."
    judged = [
        (each.arm, each.judge.score)
        for each in receipt.attempts
        if each.judge and each.judge.score is not None
    ]
    scores = {arm: [score for side, score in judged if side == arm and 0 <= score <= 1] for arm in ARMS}
    if means := [f"{arm} {fmean(values):.2f}" for arm, values in scores.items() if values]:
        yield f"Mean judged score, retained and not re-verified: {', '.join(means)}."
