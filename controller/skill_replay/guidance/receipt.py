"""Guidance for one receipt: a pure function of its checks."""

import re

from skill_replay.core.digests import sha256
from skill_replay.core.text import counted, markdown_code
from skill_replay.guidance import advice
from skill_replay.guidance.advice import Changes, Guidance, Observation, Step
from skill_replay.guidance.records import Record, is_skill_run, member, record, reference, undelivered
from skill_replay.guidance.render import markdown, section
from skill_replay.programs.tasks.engineering import skill_eval_engineering as engineering

LIMITATIONS = (
    "The receipt does not prove that the producer was isolated, that the two arms are comparable, or that the "
    "result generalises beyond these checks.",
    "It is no acceptance: it approves no pull request and starts no run.",
    "The inputs and protocol digests are kept as given, not authenticated. Reconcile the receipt with the frozen "
    "protocol and the original evidence before claiming a comparison.",
    "Seeded inputs defeat a program that memorises cases, but not an author who retries until the inputs suit.",
)

# How a check failed, as the end of "The candidate …".
FAILURES = {
    "wrong_answer": "gave a wrong answer",
    "raised": "raised an exception",
    "did_not_load": "did not load",
    "crashed": "ended without answering",
    "time_limit": "reached the time limit",
    "memory_limit": "reached the memory limit",
    "bad_answer": "sent an answer that is not bounded plain data",
}


def replay(receipt: object) -> Guidance:
    """What to do next, given a receipt as parsed JSON. Any guidance stored in it is ignored."""
    if is_skill_run(receipt):
        from skill_replay.guidance import skill_receipt

        gap = undelivered(receipt)
        return _no_evidence(receipt, gap, skill_receipt.LIMITATIONS) if gap else skill_receipt.advise(receipt)
    if gap := undelivered(receipt):
        return _no_evidence(receipt, gap, LIMITATIONS)
    baseline, candidate = record(receipt, "baseline"), record(receipt, "candidate")
    changes = advice.compare(baseline.assertions, candidate.assertions)
    gaps = [arm.gap for arm in (baseline, candidate) if arm.gap]
    if changes["uncompared"] and not gaps:
        gaps.append(
            f"The arms do not have the same checks: {len(changes['uncompared'])} could not be compared."
        )
    both = [arm.reference for arm in (baseline, candidate) if arm.reference]
    task_id = member(receipt, "provenance", "task_id")
    seen = Observation(
        case=task_id if isinstance(task_id, str) else "the task", changes=changes, evidence_refs=both
    )

    failing = [
        _inspect(receipt, candidate, check, change)
        for change in ("regressed", "still_failing", "uncompared")
        for check in changes[change]
        if candidate.assertions.get(check) is False
    ]
    steps = [*failing, *_explain(receipt, failing), *_closing_steps(changes, gaps, both)]
    return advice.assemble(_headline(changes, gaps), [seen], steps, gaps, LIMITATIONS)


def _no_evidence(receipt: object, gap: str, limitations: tuple[str, ...]) -> Guidance:
    message = member(receipt, "error", "message")
    action = "Find out why, mend that, and ask for a new replay."
    if isinstance(message, str):  # In a preview these are a stranger's words, so they are quoted as such.
        action = f'Mend what the receipt states as the cause: "{message}"'
    references = (
        reference(receipt, "error") or reference(receipt, "qualification") or reference(receipt, "verdict")
    )
    step = Step(kind="obtain_valid_evidence", check=None, action=action, evidence_refs=references)
    return advice.assemble(
        "Inconclusive: there is no valid evidence about either arm", [], [step], [gap], limitations
    )


def _headline(changes: Changes, gaps: list[str]) -> str:
    regressed, failing, improved = (len(changes[c]) for c in ("regressed", "still_failing", "improved"))
    also = f"; {improved} improved" if improved else ""
    if regressed:
        return f"The candidate regressed on {counted(regressed, 'check')}" + (
            f"{also}, which does not cancel that" if improved else ""
        )
    if failing:
        return f"The candidate still fails {counted(failing, 'check')}{also}"
    if gaps:
        return "The evidence is incomplete, so the arms cannot be compared"
    if improved:
        return f"The candidate improved on {counted(improved, 'check')} and regressed on none"
    return "Covered artifact checks are unchanged; no improvement was observed"


def _inspect(receipt: object, candidate: Record, check: str, change: str) -> Step:
    kind = candidate.failures.get(check)
    how = FAILURES.get(kind, "failed") if isinstance(kind, str) else "failed"
    baseline = {"regressed": "passed", "still_failing": "failed too", "uncompared": "has no valid result"}[
        change
    ]
    criterion = reference(receipt, "criteria", check) or reference(receipt, "provenance", "grader_sha256")
    return Step(
        kind="inspect_failed_check",
        check=check,
        action=f"On {check} the candidate {how}; the baseline {baseline}. {_advice(receipt, check)}",
        evidence_refs=[candidate.reference or "", *criterion],
    )


def _built_in(receipt: object) -> bool:
    return bool(member(receipt, "provenance", "request_sha256") == sha256(engineering.REQUEST.encode()))


def _advice(receipt: object, check: str) -> str:
    """The built-in task's advice is ours. Any other task's is the receipt's word, and is quoted as such."""
    stated = member(receipt, "criteria", check, "advice")
    if (_built_in(receipt) or stated is None) and (function := vars(engineering).get(f"check_{check}")):
        return " ".join((function.__doc__ or "").split())
    if isinstance(stated, str) and stated:
        return f'The grader advises: "{stated}"'
    return "Inspect the candidate against this check in the frozen grader."


def _explain(receipt: object, failing: list[Step]) -> list[Step]:
    if not failing:
        return []
    check = failing[0]["check"] or ""
    name = check if re.fullmatch("[A-Za-z0-9_]+", check) else "CHECK"
    return [
        Step(
            kind="explain_check",
            check=None,
            action="To see a failing input and each arm's answer, run this at your own terminal:",
            command=f"skill-replay explain BUNDLE {name}" + ("" if _built_in(receipt) else " --tasks DIR"),
            evidence_refs=[],
        )
    ]


def _closing_steps(changes: Changes, gaps: list[str], both: list[str]) -> list[Step]:
    def step(kind: str, action: str) -> Step:
        return Step(kind=kind, check=None, action=action, evidence_refs=both)

    steps = []
    if gaps:
        steps.append(
            step("obtain_valid_evidence", "Ask for a replay that gives both arms the same, valid checks.")
        )
    if improved := len(changes["improved"]):
        action = (
            f"Review the {counted(improved, 'check')} that improved against the frozen protocol. One pair of "
            "programs on one task does not show that the change helps in general."
        )
        steps.append(step("review_improvement", action))
    if steps or changes["regressed"] or changes["still_failing"]:
        return steps
    count = counted(len(changes["unchanged_passing"]), "covered check")
    return [
        step(
            "review_uncovered_claims",
            f"Both arms pass all {count}. Review the claims that these do not cover.",
        ),
        step(
            "justify_discriminating_task",
            "A claim of benefit needs a justified task that tells the arms apart, not a rerun of this one.",
        ),
    ]


def receipt_markdown(receipt: dict[str, object]) -> str:
    """`replay.md`: the guidance, then what identifies the run."""
    facts = {
        "Verdict": receipt["verdict"],
        "Error": member(receipt, "error", "code"),
        "Repository": receipt["repository"],
        "Evidence commit": receipt["evidence_commit"],
        "Commit is on the repository's own branches or tags": (
            receipt["evidence_commit"] and receipt["evidence_commit_reachable"]
        ),
        "Read from the checkout, since the raw host was busy or down": (
            receipt.get("evidence_source") == "checkout_fallback" and "yes"
        ),
        "Bundle SHA-256": receipt["bundle_sha256"],
        "Results SHA-256": receipt["results_sha256"],
        "Controller revision": receipt["controller_revision"],
    }
    lines = [f"- {label}: {markdown_code(str(value))}" for label, value in facts.items() if value]
    if receipt["verdict"] == "PASS":
        lines[0] += " (both replays were delivered; this is no judgement of either arm)"
    return f"{findings_markdown(receipt)}\n{section('Receipt', lines)}"


def findings_markdown(receipt: object) -> str:
    """The guidance, worked out again, and for a skill run what was replayed."""
    advised = markdown(replay(receipt))
    if not is_skill_run(receipt):
        return advised
    from skill_replay.guidance.skill_receipt_markdown import details

    return "\n".join([advised, *details(receipt)])
