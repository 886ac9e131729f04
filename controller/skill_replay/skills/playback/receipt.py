"""Replays a skill bundle, and fills in its receipt. Of the bundle's text, only plain file names get there."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from skill_replay.core.cpu_limit import OutOfTime, cpu_limit
from skill_replay.core.digests import canonical_sha256
from skill_replay.core.errors import ReplayError
from skill_replay.evidence import runner
from skill_replay.evidence.receipt import Receipt
from skill_replay.guidance.skill_receipt_records import CALL_KINDS, assertion_name
from skill_replay.programs.grading.qualification import require_isolation
from skill_replay.results.comparison import ARMS, Arm
from skill_replay.skills import diff as preservation
from skill_replay.skills.attempts import controls
from skill_replay.skills.attempts.checks import check_name
from skill_replay.skills.attempts.records import Call
from skill_replay.skills.cases.model import Case, CaseSet
from skill_replay.skills.playback import trusted
from skill_replay.skills.playback.attempt import (
    ReplayedAttempt,
    Stage,
    deadlines,
    replay_attempt,
    require_responsive,
)
from skill_replay.skills.playback.bundle import SkillBundle, from_document
from skill_replay.skills.source.documents import Skill
from skill_replay_sandbox.workspace import probe
from skill_replay_sandbox.workspace.profile import WorkspaceHost

ARM_SECONDS = 480
PRESERVATION_CPU_SECONDS = 90
MOST_LISTED = 20  # Of one attempt's files and calls.
MOST_RISKS = 100

_PLAIN_NAME = re.compile(r"[\w./-]{1,100}")


def replay_bundle(document: Any, cases: Path | None, python: Path, receipt: Receipt) -> None:
    # 1. The cases are chosen by digest from the trusted side, so a bundle can neither bring nor drop a check.
    bundle = from_document(document)
    receipt["provenance"] = {"cases_sha256": bundle.cases_sha256, "repeats": bundle.settings.repeats}
    found = trusted.find_cases(cases, bundle.cases_sha256)
    case_set = found.case_set
    bundle.require_fit(case_set)
    receipt["trusted_source"] = runner.source_of(found.folder)
    receipt["trusted_cases"] = {"file": found.shown, "skill_beside": _which(found.skill_beside(), bundle)}
    receipt["cases"] = [_case(case) for case in case_set.cases]

    # 2. The sandbox is shown to isolate here, with the cases out of its sight.
    host = WorkspaceHost.find(python)
    receipt["runner"] = runner.describe(host)
    qualification = receipt["qualification"]
    qualification["isolation"] = probe.isolation(host, [found.file])
    require_isolation(qualification["isolation"])

    # 3. The checks are shown to fail an agent that does nothing, so that vacuous ones yield no score.
    outcomes = controls.do_nothing(host, case_set)
    idle = controls.passed_idly(case_set, outcomes)
    held = {assertion_name(case, n, 1): ok for case, each in outcomes.items() for n, ok in enumerate(each, 1)}
    qualification |= {"verdict": "FAIL" if idle else "PASS", "controls": {"do_nothing": _result(held, {})}}
    controls.require_qualified(idle)

    # 4. Both arms or neither. Each has its own time, so neither can spend the other's.
    receipt |= _both_arms(host, bundle, case_set) | {"preservation": _preservation(bundle)}


def _both_arms(host: WorkspaceHost, bundle: SkillBundle, case_set: CaseSet) -> dict[str, Any]:
    artifacts, attempts = [], []
    for arm in ARMS:
        assertions, stops = dict[str, bool](), dict[str, str]()
        for replayed in _replay_arm(host, bundle, case_set, arm):  # Each may be large, so none is kept.
            attempts.append(_attempt(replayed))
            assertions |= (held := _assertions(replayed))
            stops |= dict.fromkeys(held, replayed.stopped) if replayed.stopped else {}
        skills = bundle.skills(arm)
        identity = {"arm": arm, "sha256": _identity(skills), "skills": [skill.digest for skill in skills]}
        artifacts.append(identity | {"result": _result(assertions, stops)})
    return {"artifacts": artifacts, "attempts": attempts}


def _replay_arm(
    host: WorkspaceHost, bundle: SkillBundle, case_set: CaseSet, arm: Arm
) -> Iterator[ReplayedAttempt]:
    recordings = [attempt for attempt in bundle.attempts if attempt.key.arm == arm]
    timed_out = False
    for recording, deadline in zip(recordings, deadlines(ARM_SECONDS, len(recordings)), strict=True):
        case = case_set.cases[recording.key.number - 1]
        stage = Stage(case, bundle.skills(arm), bundle.catalogue(case), bundle.reads)
        replayed = replay_attempt(replace(host, deadline=deadline), stage, recording)
        timed_out |= replayed.stopped == "time_limit"
        yield replayed
    if timed_out:
        require_responsive(host)


def _identity(skills: Sequence[Skill]) -> str:
    """With the modes, which a skill's own digest leaves out."""
    return canonical_sha256([[skill.digest, sorted(skill.executable)] for skill in skills])


def _which(beside: Skill | None, bundle: SkillBundle) -> str:
    """The baseline is the author's word too, and the trusted checkout may be able to confirm it."""
    if beside is None:
        return "none"
    if _identity([beside]) == _identity(bundle.bases):
        return "baseline"
    if any(_identity([beside]) == _identity([base]) for base in bundle.bases):
        return "one_base"
    return "candidate" if _identity([beside]) == _identity([bundle.draft]) else "other"


def _case(case: Case) -> dict[str, Any]:
    checks = [{"name": check_name(n, check), "type": check.type} for n, check in enumerate(case.checks, 1)]
    return {"id": case.id, "checks": checks, "needs_judge": case.needs_judge, "source_run": case.source_run}


def _result(assertions: dict[str, bool], stops: dict[str, str]) -> dict[str, Any]:
    return {
        "passed": bool(assertions) and all(assertions.values()),
        "assertions": assertions,
        "failures": {name: stops.get(name, "wrong_answer") for name, held in assertions.items() if not held},
    }


def _assertions(replayed: ReplayedAttempt) -> dict[str, bool]:
    key = replayed.recording.key
    numbered = enumerate(replayed.checks, 1)
    return {assertion_name(key.number, number, key.repeat): check.passed for number, check in numbered}


def _attempt(replayed: ReplayedAttempt) -> dict[str, Any]:
    recording, files = replayed.recording, replayed.differing_files
    kinds = Counter(map(_kind, replayed.calls))
    kinds["not_replayed"] = len(recording.calls) - len(replayed.calls)
    return {
        "case": recording.key.number,
        "arm": recording.key.arm,
        "repeat": recording.key.repeat,
        "stopped": replayed.stopped,
        "calls": {kind: kinds[kind] for kind in CALL_KINDS},
        "not_reproduced": replayed.not_reproduced,
        "reclassified": [
            {"call": index, "recorded": recording.calls[index].mode, "mode": replayed.calls[index].mode}
            for index in replayed.reclassified[:MOST_LISTED]
        ],
        "differing_files": [
            {"path": _plain(path), "difference": files[path]} for path in [*files][:MOST_LISTED]
        ],
        "differing_file_count": len(files),
        "judge": recording.judgement
        and {
            "reverified": False,
            "score": recording.judged_score,
            "met": sum(each.met for each in recording.judgement.expectations),
            "expectations": len(recording.judgement.expectations),
        },
    }


def _kind(call: Call) -> str:
    """An outside read is not executed here, so declaring a tool read-only earns no coverage."""
    return "retained" if call.mode == "executed" and not call.in_workspace else call.mode


def _plain(name: str) -> str | None:
    return name if _PLAIN_NAME.fullmatch(name) else None


def _preservation(bundle: SkillBundle) -> dict[str, Any] | None:
    """None where the skills are past what can be compared, which is their own result."""
    try:
        with cpu_limit(PRESERVATION_CPU_SECONDS):
            found = preservation.compare(bundle.bases, bundle.draft, bundle.reasons)
    except (ReplayError, OutOfTime):
        return None
    listed = sorted(found.risks, key=lambda risk: risk.explained)[:MOST_RISKS]
    return {
        "explained": len(found.risks) - len(found.unexplained),
        "unexplained": len(found.unexplained),
        "risks": [
            {
                "kind": risk.kind.value,
                "file": _plain(risk.file),
                "line": risk.line,
                "explained": risk.explained,
            }
            for risk in listed
        ],
    }
