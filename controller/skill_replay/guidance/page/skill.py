"""The page for a skill report: its conclusion, and which evidence follows it."""

from skill_replay.core.text import counted
from skill_replay.guidance.page import charts, skill_evidence
from skill_replay.guidance.page.parts import Figure, Page, grouped, texts
from skill_replay.guidance.skill import Report, advise, figures

_KIND = "Skill report"
_BASIS = "The gate and the scores are the file's own word. The advice was worked out again from them."
_TONES = {"pass": "good", "needs_review": "warn", "fail": "bad"}
_TRUST = {
    "high": "The scores are well founded, for this model and these cases.",
    "medium": "Take this result as a sign, not as proof.",
    "low": "Do not rely on these scores.",
}


def build(report: Report) -> Page:
    guidance = advise(report)
    if "gate" not in report:  # Only the older summary fields, whose scores rest on nothing that can be shown.
        facts = texts({"Status": report.get("status")})
        basis = "Its summary scores are not shown, since nothing in the file supports them. They are in the raw JSON."
        return Page("page.html", _KIND, "", "unknown", guidance, basis, facts=facts)
    arms = report["case_reports"]
    rows = skill_evidence.cases(report["cases"], arms) if arms else []
    calls, decision = skill_evidence.calls(arms), report["gate"]["decision"]
    return Page(
        "skill.html",
        kind=_KIND,
        subject=" · ".join(filter(None, [report["draft"]["name"], arms and report["settings"]["model"]])),
        tone="unknown" if decision == "pass" and not _graded(report) else _TONES[decision],
        guidance=guidance,
        basis=_BASIS,
        reasons=report["gate"]["reasons"],
        trust=_trust(report) if _graded(report) else [],
        figures=_figures(report, calls) if arms else [],
        interval=_interval(report) if _graded(report) else None,
        bar=coverage(calls),
        facts=_facts(report),
        anchors={f"/cases/{index}": row.anchor for index, row in enumerate(rows)}
        | {"/preservation/risks": "preservation"},
        evidence={
            "cases": grouped(rows),
            "calls": calls,
            "files": skill_evidence.files(rows),
            "journal": skill_evidence.journal(rows),
            "preservation": report["preservation"] if report["bases"] else None,
            "warnings": report["warnings"],
            "judge": report["judge"],
            "isolation": report["isolation"],
        },
    )


def coverage(calls: skill_evidence.Calls) -> charts.Bar | None:
    """Counted from the calls themselves."""
    counts = {mode: sum(use.total for use in uses) for mode, uses in calls.items()}
    caption = "A surrogate call was recorded and answered, never sent." if counts["surrogate"] else ""
    return charts.bar("Tool calls", counts, caption)


def _graded(report: Report) -> bool:
    return bool(report["case_reports"] and report["difference"])


def _trust(report: Report) -> list[str]:
    said_by_the_gate = "low_confidence" in report["gate"]["codes"]
    return [_TRUST[report["confidence"]], *([] if said_by_the_gate else report["confidence_reasons"])]


def _figures(report: Report, calls: skill_evidence.Calls) -> list[Figure]:
    delta = Figure("Score delta", "Ungraded")
    if _graded(report):
        means = f"mean {report['baseline_mean']:.2f} → {report['candidate_mean']:.2f}"
        delta = Figure(delta.label, _signed(report["score_delta"]), means)
    executed = Figure("Execution coverage", "No calls")
    if total := sum(use.total for uses in calls.values() for use in uses):
        ran = sum(use.total for use in calls["executed"])
        share = f"{ran / total:.0%}"
        if 0 < ran < total:  # Nearly all must not read as all.
            share = {"0%": "<1%", "100%": ">99%"}.get(share, share)
        executed = Figure(executed.label, share, f"{ran:,} of {counted(total, 'call')} really ran")
    graded = f"{counted(report['difference']['count'], 'case')} graded" if _graded(report) else ""
    return [delta, executed, Figure("Confidence", report["confidence"].capitalize(), graded)]


def _signed(value: float) -> str:
    """One that is not zero never looks it."""
    return f"{value:+.2f}" if abs(value) >= 0.005 else f"{value:+.1g}" if value else "0.00"


def _interval(report: Report) -> charts.Interval:
    difference = report["difference"]
    return charts.interval(
        "Difference in score",
        report["score_delta"],
        difference["interval"],
        can_tell=difference["can_tell"] is True,
        label=lambda score: f"{score:+g}",
        caption=figures(report)[0],
    )


def _facts(report: Report) -> dict[str, str]:
    settings, ran = report["settings"], bool(report["case_reports"])
    agent, judge = (sum(report["tokens"][who].values()) for who in ("agent", "judge"))
    return texts(
        {
            "Status": report["status"],
            "Error": report["error"] and report["error"]["code"],
            "Candidate type": report["candidate_type"],
            "Base": report["base_description"],
            "Model": ran and settings["model"],
            "Judge": report["judge"]["needed"] and settings["judge_model"],
            "Repeats": ran and str(settings["repeats"]),
            "Tokens": ran and f"{agent:,} for the agent, {judge:,} for the judge",
            "Draft SHA-256": report["draft"]["sha256"],
            "Base SHA-256": "\n".join(base["sha256"] for base in report["bases"]),
            "Cases SHA-256": report["cases_sha256"],
        }
    )
