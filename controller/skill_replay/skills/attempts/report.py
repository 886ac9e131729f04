"""A run's report: a pure function of its plan and its results."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from skill_replay import output
from skill_replay.core.errors import Problem
from skill_replay.guidance.skill import advise
from skill_replay.guidance.skill_markdown import report_markdown
from skill_replay.results.statistics import paired
from skill_replay.skills import diff as preservation
from skill_replay.skills.attempts import gate, scores
from skill_replay.skills.attempts.plan import Plan
from skill_replay.skills.attempts.records import Attempt, Results
from skill_replay.skills.attempts.scores import Comparison, mean
from skill_replay.skills.attempts.tokens import Tokens
from skill_replay.skills.source.documents import Skill
from skill_replay.skills.tools.decision import MODES
from skill_replay_sandbox.workspace.profile import ROOT

Report = dict[str, Any]

MAX_ARTIFACTS = 200  # For each attempt. Its own record lists them all.

_UNFINISHED = Problem("not_finished", "The run ended before this attempt did. Continue it with --resume.")


def write_report(folder: Path, report: Report) -> Path | None:
    """Returns where a different, earlier report was moved to."""
    return output.write_report(report, report_markdown(report), folder)


def build_report(plan: Plan, results: Results) -> Report:
    """As `skill-report.schema.json` describes it."""
    by_case = results.by_case()
    cases = list(enumerate(plan.case_set.cases, 1))
    comparisons = [scores.compare(case, plan.tools[number - 1], by_case[number]) for number, case in cases]
    judge_needed = any(scores.needs_judge(case, by_case[number]) for number, case in cases)
    attempts = [results.attempts[key] for key in sorted(results.attempts)]
    preserved = preservation.compare(plan.bases, plan.draft, plan.reasons)
    modes = Counter(call.mode for attempt in attempts for call in attempt.calls)
    evidence = gate.Evidence(
        _status(plan, results),
        comparisons,
        {mode: modes[mode] for mode in MODES},
        judge_unqualified=judge_needed and not (results.judge and results.judge.passed),
        unexplained_risks=len(preserved.unexplained),
        new_skill=not plan.bases,
    )
    decided, trust, graded = gate.gate(evidence), gate.confidence(evidence), evidence.graded
    error = results.failure or results.no_model
    report = {
        "schema_version": "skill-report-v1",
        "eval_version": "replay-v1",
        "mode": "replay",
        "candidate_type": plan.candidate_type,
        "status": evidence.status,
        "error": asdict(error) if error else None,
        "gate": {
            "decision": decided.decision,
            "reasons": list(decided.reasons),
            "codes": list(decided.codes),
        },
        "passed": decided.decision == "pass",
        "score_delta": evidence.delta,
        "baseline_mean": mean([sum(each.baseline) / len(each.baseline) for each in graded]),
        "candidate_mean": mean([sum(each.candidate) / len(each.candidate) for each in graded]),
        "improved_count": _count(graded, "improved"),
        "regression_count": _count(graded, "regressed"),
        "difference": paired([each.delta for each in graded]).to_json() if graded else None,
        "confidence": trust.level,
        "confidence_reasons": list(trust.reasons),
        "execution_coverage": evidence.share("executed"),
        "surrogate_coverage": evidence.share("surrogate"),
        "blocked_coverage": evidence.share("blocked"),
        "tool_mode_summary": dict(evidence.calls),
        "draft": _skill(plan.draft),
        "bases": [_skill(base) for base in plan.bases],
        "base_description": plan.base_description,
        "settings": plan.settings.to_json(),
        "cases_sha256": plan.case_set.digest,
        "judge": _judge(results, judge_needed),
        "isolation": dict(results.isolation),
        "tokens": {"agent": _total(attempt.tokens for attempt in attempts), "judge": _judge_tokens(results)},
        "warnings": [*plan.case_set.warnings, *dict.fromkeys(w for each in attempts for w in each.warnings)],
        "cases": [_case(each) for each in comparisons],
        "case_reports": [_attempt(attempt, comparisons[attempt.key.number - 1]) for attempt in attempts],
        "not_run": _not_run(plan, results),
        "preservation": preserved.to_json(),
    }
    plain: Report = json.loads(json.dumps(report))  # Tuples become lists, as in a report that was read back.
    return plain | {"guidance": advise(plain)}


def _status(plan: Plan, results: Results) -> gate.Status:
    if results.failure:
        return "replay_error"
    if results.no_model and not results.attempts:
        return "skipped_provider"
    return "complete" if len(results.attempts) == len(plan.keys) else "partial"


def _count(graded: Sequence[Comparison], change: str) -> int | None:
    return sum(each.change == change for each in graded) if graded else None


def _skill(skill: Skill) -> dict[str, Any]:
    return {"name": skill.name, "version": skill.version, "sha256": skill.digest}


def _judge(results: Results, needed: bool) -> dict[str, Any]:
    judge = results.judge if needed else None
    return {
        "needed": needed,
        "qualified": judge and judge.passed,
        "controls": dict(judge.controls) if judge else {},
        "error": judge and judge.error,
    }


def _total(counts: Iterable[Tokens]) -> dict[str, int]:
    return asdict(sum(counts, Tokens()))


def _judge_tokens(results: Results) -> dict[str, int]:
    spent = [results.judge, *(attempt.judgement for attempt in results.attempts.values())]
    return _total(each.tokens for each in spent if each)


def _case(compared: Comparison) -> dict[str, Any]:
    case = compared.case
    return {
        "id": case.id,
        "baseline_score": mean(compared.baseline),
        "candidate_score": mean(compared.candidate),
        "change": compared.change,
        "baseline_scores": compared.baseline,
        "candidate_scores": compared.candidate,
        "name": case.name,
        "prompt": case.prompt,
        "unjudged": compared.unjudged,
        "rests_on_surrogate": compared.rests_on_surrogate,
        "blocked_tools": compared.blocked_tools,
        "source_run": case.source_run,
        "acceptance_inferred": case.acceptance_inferred,
    }


def _attempt(attempt: Attempt, compared: Comparison) -> dict[str, Any]:
    record, score = asdict(attempt), compared.scores[attempt.key]
    journal = ("tool", "arguments", "mode", "effect", "intercepted")
    return {
        "id": attempt.key.id,
        "case_id": compared.case.id,
        "arm": attempt.key.arm,
        "repeat": attempt.key.repeat,
        "workspace_root": ROOT,
        "score": score.value,
        "outcome": score.outcome,
        "intent": score.intent,
        "penalties": [asdict(penalty) for penalty in score.penalties],
        **{key: record[key] for key in ("ending", "answer", "checks", "judgement", "judge_error", "tokens")},
        "tool_calls": record["calls"],
        "side_effects": [
            {"call": index, **{key: record["calls"][index][key] for key in journal}}
            for index, call in enumerate(attempt.calls)
            if call.decision.is_side_effect
        ],
        "artifacts": record["artifacts"][:MAX_ARTIFACTS],
        "files_left_out": attempt.files_left_out + len(attempt.artifacts[MAX_ARTIFACTS:]),
    }


def _not_run(plan: Plan, results: Results) -> list[dict[str, Any]]:
    otherwise = results.failure or results.no_model or _UNFINISHED
    return [
        {"id": key.id, "case_id": plan.case(key).id, "arm": key.arm, "repeat": key.repeat}
        | asdict(results.not_run.get(key, otherwise))
        for key in plan.keys
        if key not in results.attempts
    ]
