"""`report.md` for many pairs: the guidance, the figures, and what identifies the run."""

from skill_replay.core.text import markdown_code
from skill_replay.guidance.pairs import advise
from skill_replay.guidance.pairs_summary import ARMS, Summary, stated_ks, summarise
from skill_replay.guidance.records import member
from skill_replay.guidance.render import markdown, section

_FACTS = {
    "Verdict": ("verdict",),
    "Error": ("error", "code"),
    "Repository": ("repository",),
    "Evidence commit": ("evidence_commit",),
    "Manifest SHA-256": ("manifest_sha256",),
    "Results SHA-256": ("results_sha256",),
    "Controller revision": ("controller_revision",),
}
_COUNTS = {
    "refused": "Empty, oversized or not text (counted as failing)",
    "ungraded": "Not replayed (not counted)",
    "disputed": "Judged otherwise by the producer",
}


def report_markdown(report: object) -> str:
    """Recomputed from the pairs, so it serves for a report that nobody has verified too."""
    summary = summarise(report, stated_ks(report))
    parts = [
        markdown(advise(report, summary)),
        section("Figures", _table(summary)),
        section("Report", _facts(report)),
    ]
    return "\n".join(part for part in parts if part)


def _table(summary: Summary) -> list[str]:
    if not summary.tasks:
        return []
    arms = [summary.arm(arm) for arm in ARMS]
    ks = summary.ks if summary.compared else ()
    rows = [
        ["", "Baseline", "Candidate"],
        ["---", "---:", "---:"],
        ["Samples passed", *(f"{arm['passed']:,} of {arm['total']:,}" for arm in arms)],
        *([f"`pass@{k}`", *(_share(arm["pass_at_k"][str(k)]) for arm in arms)] for k in ks),
        *(
            [label, *(f"{arm[name]:,}" for arm in arms)]
            for name, label in _COUNTS.items()
            if any(a[name] for a in arms)
        ),
    ]
    return [f"| {' | '.join(row)} |" for row in rows]


def _share(value: float | None) -> str:
    return "too few samples" if value is None else f"{value:.1%}"


def _facts(report: object) -> list[str]:
    facts = {label: member(report, *keys) for label, keys in _FACTS.items()}
    if facts["Evidence commit"]:
        facts["Commit is on the repository's own branches or tags"] = member(
            report, "evidence_commit_reachable"
        )
    lines = [f"- {label}: {markdown_code(value)}" for label, value in facts.items() if isinstance(value, str)]
    if facts["Verdict"] == "PASS":
        lines[0] += " (every sample was replayed; this is no judgement of either arm)"
    return lines
