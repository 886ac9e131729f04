"""A skill report as Markdown, conclusion first. Every string in it is treated as somebody else's text."""

from collections import Counter
from typing import Any

from skill_replay.guidance.render import bullets, markdown, section
from skill_replay.guidance.skill import Report, advise, figures
from skill_replay.text import markdown_code, markdown_text

_ORDER = ("regressed", "varied", "ungraded", "improved", "unchanged")


def report_markdown(report: Report) -> str:
    """From a report that has passed its schema. The guidance is worked out again."""
    advised = markdown(advise(report))
    if "gate" not in report:
        return advised
    title, _, guidance = advised.partition("\n")
    advice, mark, limits = guidance.partition("\n## What this does not show\n")
    parts = [
        title,
        "\n".join(bullets(report["gate"]["reasons"])),
        *map(markdown_text, figures(report)),
        _subject(report),
        advice,
        section("Cases", _cases(report)),
        section("Calls that were not executed", _calls(report)),
        section("Preservation", _preservation(report)),
        section("Warnings", bullets(report["warnings"])),
        mark + limits,
    ]
    return "\n\n".join(part.strip() for part in parts if part.strip()) + "\n"


def _subject(report: Report) -> str:
    settings = report["settings"]
    text = (
        f"Draft: {markdown_text(report['draft']['name'])}. Base: {markdown_text(report['base_description'])}."
    )
    if report["case_reports"]:
        text += f" Model: {markdown_text(settings['model'] or '')}. Repeats: {settings['repeats']}."
    if report["judge"]["needed"]:
        standing = "qualified" if report["judge"]["qualified"] else "not qualified"
        text += f" Judge: {markdown_text(settings['judge_model'] or 'none')}, {standing}."
    return text


def _cases(report: Report) -> list[str]:
    if not report["case_reports"]:
        return []
    rows = [
        f"| {markdown_text(case['id'], 80)} | {_scores(case, 'baseline')} | {_scores(case, 'candidate')} "
        f"| {case['change']}{', unjudged' * case['unjudged']} |"
        for case in sorted(report["cases"], key=lambda case: _ORDER.index(case["change"]))
    ]
    return [
        "| Case | Baseline (each repeat) | Candidate (each repeat) | Change |",
        "|---|---|---|---|",
        *rows,
    ]


def _scores(case: Report, arm: str) -> str:
    if case[f"{arm}_score"] is None:
        return "ungraded"
    return f"{case[f'{arm}_score']:.2f} ({', '.join(f'{each:.2g}' for each in case[f'{arm}_scores'])})"


def _calls(report: Report) -> list[str]:
    counts: Counter[Any] = Counter(
        (call["mode"], call["tool"], call["reason"], arm["arm"])
        for arm in report["case_reports"]
        for call in arm["tool_calls"]
        if call["mode"] != "executed"
    )
    return [
        f"- {markdown_code(tool[:200])}, {mode} (baseline {counts[mode, tool, reason, 'baseline']:,}, "
        f"candidate {counts[mode, tool, reason, 'candidate']:,}). {markdown_text(reason)}"
        for mode, tool, reason in sorted({key[:3] for key in counts})
    ]


def _preservation(report: Report) -> list[str]:
    risks = [
        f"- {risk['kind'].replace('_', ' ').capitalize()}, {'explained' if risk['explained'] else 'unexplained'}, "
        f"at {markdown_code(risk['file'])} line {risk['line']}: {markdown_text(risk['text'], 300)}"
        for risk in report["preservation"]["risks"]
    ]
    return risks or (["No loss found."] if report["bases"] else [])
