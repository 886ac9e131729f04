"""Guidance for a skill report: a pure function of one that has passed its schema."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from skill_replay.core.text import counted, one_line
from skill_replay.guidance import advice
from skill_replay.guidance.advice import Changes, Guidance, Observation, Step

Report = Mapping[str, Any]

FILE = "report.json"
NO_EVIDENCE = "There is no replay evidence"
LIMITATIONS = (
    "The gate is advice: nothing is published or approved.",
    "It shows what this model did on these cases with the skill pinned, and not whether an agent would choose "
    "the skill.",
    "Models are noisy: now and then a case regresses or improves in every repeat by chance.",
)

_DECISIONS = {"pass": "Pass", "needs_review": "Needs review", "fail": "Fail"}
_ENDED_EARLY = {
    "iteration_limit": "Out of turns",
    "cut_off": "Cut off by the token cap",
    "context_full": "Out of context",
    "workspace_lost": "Workspace lost",
}


def advise(report: Report) -> Guidance:
    """What to do next. Any guidance stored in the report is ignored."""
    if "gate" not in report:  # Only the older summary fields.
        gap = f"{NO_EVIDENCE}: the report has summary scores, and no record of what an agent did."
        step = _step("obtain_valid_evidence", "Run skill-replay eval on the draft.")
        return advice.assemble(NO_EVIDENCE, [], [step], [gap], LIMITATIONS[:1])
    arms: dict[str, list[int]] = defaultdict(list)
    for index, arm in enumerate(report["case_reports"]):
        arms[arm["case_id"]].append(index)
    observations = [
        Observation(
            case=case["id"],
            changes=_changes(case, [report["case_reports"][at] for at in arms[case["id"]]]),
            evidence_refs=[
                f"{FILE}#/cases/{index}",
                *(f"{FILE}#/case_reports/{at}" for at in arms[case["id"]]),
            ],
        )
        for index, case in enumerate(report["cases"])
        if arms[case["id"]]
    ]
    steps = list(_steps(report, observations))
    return advice.assemble(headline(report), observations, steps, list(_gaps(report)), list(_limits(report)))


def headline(report: Report) -> str:
    decision = _DECISIONS[report["gate"]["decision"]]
    if not report["case_reports"]:
        return f"{decision}: {NO_EVIDENCE.lower()}"
    if not report["difference"]:
        return f"{decision}: no case could be graded in both arms"
    graded = counted(report["difference"]["count"], "case")
    return f"{decision}: of {graded}, {report['improved_count']} improved and {report['regression_count']} regressed"


def figures(report: Report) -> list[str]:
    """The result and how far to trust it, in a few sentences."""
    lines = []
    if difference := report["difference"]:
        low, high = difference["interval"]
        told = (
            "more than chance explains"
            if difference["can_tell"]
            else "these cases cannot tell that from chance"
        )
        lines.append(
            f"Mean score {report['baseline_mean']:.2f} → {report['candidate_mean']:.2f} "
            f"({report['score_delta']:+.2f}; 95% interval {low:+.2f} to {high:+.2f})"
            + (f": {told}." if report["score_delta"] else ".")
        )
    if varied := sum(case["change"] == "varied" for case in report["cases"]):
        lines.append(f"{counted(varied, 'case')} varied between repeats, so neither improved nor regressed.")
    lines += _caveats(report)
    if report["execution_coverage"] is not None:
        modes = ", ".join(f"{count:,} {mode}" for mode, count in report["tool_mode_summary"].items())
        lines.append(f"Tool calls: {modes} ({report['execution_coverage']:.0%} executed).")
    if "low_confidence" not in report["gate"]["codes"]:  # Else the gate's reasons say it.
        lines.append(" ".join([f"Confidence is {report['confidence']}.", *report["confidence_reasons"]]))
    return lines


def _caveats(report: Report) -> Iterator[str]:
    """What the headline's counts would otherwise be taken to show."""
    cases = report["cases"]
    if floored := sum(case["baseline_score"] == case["candidate_score"] == 0 for case in cases):
        yield f"Both arms scored 0 in {counted(floored, 'case')}, where a worse draft would look no different."
    if sources := sum(case["source_run"] and case["change"] == "improved" for case in cases):
        yield f"The draft was written from {sources} of the improved cases, so that is not independent evidence."
    endings = Counter((arm["ending"], arm["arm"]) for arm in report["case_reports"])
    for ending, words in _ENDED_EARLY.items():
        baseline, candidate = endings[ending, "baseline"], endings[ending, "candidate"]
        if baseline or candidate:
            yield f"{words}, and graded as they stood: {baseline} of the baseline's arms, {candidate} of the draft's."


def summary(report: Report) -> str:
    """For a terminal."""
    agent, judge = (sum(report["tokens"][who].values()) for who in ("agent", "judge"))
    risks = report["preservation"]["risks"]
    lines = [
        report["guidance"]["headline"],
        *(f"  - {reason}" for reason in report["gate"]["reasons"]),
        *figures(report),
        *(gap for gap in report["guidance"]["missing_evidence"][:10] if not gap.startswith(NO_EVIDENCE)),
        *([f"Preservation: {counted(len(risks), 'risk')}."] if report["bases"] else []),
        *([f"Tokens: {agent:,} for the agent, {judge:,} for the judge."] if agent + judge else []),
    ]
    return "\n".join(lines)


def _changes(case: Report, arms: list[Report]) -> Changes:
    """A result counts only if it held in every repeat; one that came and went is uncompared."""
    held: dict[str, dict[str, set[bool]]] = {"baseline": defaultdict(set), "candidate": defaultdict(set)}
    for arm in arms:
        for check in arm["checks"]:
            held[arm["arm"]][check["name"]].add(check["passed"])
        for number, verdict in enumerate(arm["judgement"]["expectations"] if arm["judgement"] else (), 1):
            held[arm["arm"]][f"expectation {number}: {one_line(verdict['expectation'], 120)}"].add(
                verdict["met"]
            )
    changes = advice.compare_repeats(held["baseline"], held["candidate"])
    if case["change"] in ("improved", "regressed") and not changes[case["change"]]:
        changes[case["change"]].append("score")  # By its surrogate calls or penalties.
    return changes


def _gaps(report: Report) -> Iterator[str]:
    if not report["case_reports"]:
        yield f"{NO_EVIDENCE}: no arm was run."
    if report["error"]:
        yield report["error"]["message"]
    not_run: dict[str, list[str]] = defaultdict(list)
    for arm in report["not_run"]:
        if not (report["error"] and arm["code"] == report["error"]["code"]):
            not_run[arm["message"]].append(arm["case_id"])
    for message, ids in not_run.items():
        cases = one_line(", ".join(dict.fromkeys(ids)))
        yield f"{counted(len(ids), 'arm')} of case {cases} could not be run. {message}"
    judge = report["judge"]
    if failed := [name for name, held in judge["controls"].items() if not held]:
        yield f"The judge failed its controls ({', '.join(failed)}), so it graded nothing."
    errors = [judge["error"], *(arm["judge_error"] for arm in report["case_reports"])]
    yield from (f"The judge erred. {error}" for error in dict.fromkeys(errors) if error)
    unfinished = {arm["case_id"] for arm in report["not_run"]}
    for case in report["cases"]:
        if case["change"] == "ungraded" and not case["unjudged"] and case["id"] not in unfinished:
            yield f"Case {one_line(case['id'])} has no checks or expectations, so it is ungraded."


def _step(kind: str, action: str, *pointers: str, check: str | None = None) -> Step:
    return Step(kind=kind, check=check, action=action, evidence_refs=[f"{FILE}#/{each}" for each in pointers])


def _steps(report: Report, observations: list[Observation]) -> Iterator[Step]:
    yield from _inspections(
        observations, "regressed", "is worse with the draft. Compare the two arms' calls and files."
    )
    codes, more = report["gate"]["codes"], "obtain_valid_evidence"
    if report["not_run"] or report["error"]:
        yield _step(
            more, "Mend what the missing evidence names, then run the same command with --resume.", "not_run"
        )
    yield from _unfinished_work(report["case_reports"])
    if "ungraded_evidence" in codes:
        yield _step(
            more, "Resume with a stronger --judge-model, or turn prose expectations into checks.", "judge"
        )
    if "blocked_tool" in codes:
        action = "Read why the calls were blocked. A read-only tool runs once its server is in --mcp-config."
        yield _step(more, action, "cases")
    if "unexplained_loss" in codes:
        action = "Restore what the draft lost, or give reasons with --reasons. The diff command prints the entries."
        yield _step("explain_loss", action, "preservation/risks")
    varied = any(case["change"] == "varied" for case in report["cases"])
    if "unconfirmed_regression" in codes or (varied and {"mean_dropped", "no_gain"} & set(codes)):
        yield _step(more, "The difference may be noise. Resume with more --repeats.", "cases")
    elif "regression" in codes and varied and report["settings"]["repeats"] < 5:
        yield _step(
            more, "Other cases vary between repeats. To rule out chance, resume with --repeats 5.", "cases"
        )
    if "no_gain" in codes:
        yield _step(
            more, "Add a case that the agent fails without the skill, or do without the skill.", "cases"
        )
    if "low_confidence" in codes and report["status"] == "complete" and "ungraded_evidence" not in codes:
        yield _step(more, "Add cases with checks, whose work can really be executed.", "confidence_reasons")
    yield from _inspections(observations, "still_failing", "fails at least once in each arm.")
    if report["passed"]:
        yield _step("review", "Read a few of the candidate's calls and files, then decide.", "case_reports")


def _unfinished_work(arms: list[Report]) -> Iterator[Step]:
    """Low scores that may say more of the model and the settings than of either skill."""
    failing = [arm for arm in arms if arm["score"] is not None and arm["score"] < 1]
    capped = sum(arm["ending"] == "iteration_limit" for arm in failing)
    idle = [arm for arm in failing if not arm["tool_calls"]]
    if capped:
        action = f"{capped} of {len(arms)} arms ran out of turns. Try a new run with more --max-iterations."
        yield _step("obtain_valid_evidence", action, "case_reports")
    if len({arm["arm"] for arm in idle}) == 2 and any(arm["tool_calls"] for arm in arms):
        action = (
            f"{len(idle)} of {len(arms)} arms fell short without calling any tool, with either skill. "
            "Read their answers: the model may be too weak at calling tools."
        )
        yield _step("obtain_valid_evidence", action, "case_reports")


def _inspections(observations: list[Observation], change: str, what: str) -> Iterator[Step]:
    for seen in observations:
        for check in seen["changes"][change]:
            action = f'In case {one_line(seen["case"])}, "{check}" {what}'
            yield Step(
                kind="inspect_failed_check",
                check=check,
                action=action,
                evidence_refs=seen["evidence_refs"][:1],
            )


def _limits(report: Report) -> Iterator[str]:
    yield from LIMITATIONS
    arms = report["case_reports"]
    if report["tool_mode_summary"]["surrogate"]:
        yield "Surrogate calls were recorded, never sent. They show what the agent meant, not that it would work."
    if any(arm["judgement"] for arm in arms):
        yield "A model judged the expectations and surrogate calls. Passing a few controls does not make it right."
    if any(check["swayable"] for arm in arms for check in arm["checks"]):
        yield "A command check runs over the agent's files, which could sway it."
    marks = {
        "source_run": "The draft was written from these cases, so they are not independent evidence",
        "acceptance_inferred": "That the user accepted the past result was inferred, not recorded, for these cases",
    }
    for mark, meaning in marks.items():
        if ids := [case["id"] for case in report["cases"] if case[mark]]:
            yield f"{meaning}: {one_line(', '.join(ids), 400)}."
