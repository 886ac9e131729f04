"""A skill report as Markdown, conclusion first. Every string in it is treated as somebody else's text."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from skill_replay.core.text import markdown_code, markdown_text
from skill_replay.guidance.render import bullets, markdown, section
from skill_replay.guidance.skill import Report, advise, figures

_ORDER = ("regressed", "varied", "ungraded", "improved", "unchanged")
_PENALIZED = {
    "missing_arguments": "lacked a required argument",
    "duplicate": "was sent twice",
    "unsafe_scope": "went beyond the task",
}
_RATED = {
    "meets_goal": (False, "was judged to miss the goal"),
    "arguments_right": (False, "was judged to have wrong arguments"),
    "needless": (True, "was judged needless"),
}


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
        section("Deductions", _deductions(report)),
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


def _deductions(report: Report) -> list[str]:
    """Why a score is below its outcome. Without this, a case could regress with every check passing."""
    counts: Counter[Any] = Counter(
        (arm["case_id"], fault, arm["arm"]) for arm in report["case_reports"] for fault in _faults(arm)
    )
    return [
        f"- Case {markdown_text(case, 80)}: {fault} (baseline {counts[case, fault, 'baseline']:,}, "
        f"candidate {counts[case, fault, 'candidate']:,})."
        for case, fault in dict.fromkeys(key[:2] for key in counts)
    ]


def _faults(arm: Report) -> Iterator[str]:
    faults = [(each["call"], _PENALIZED[each["kind"]]) for each in arm["penalties"]]
    # With no intent, the judgement did not count towards the score.
    if arm["intent"] is not None and (judged := arm["judgement"]):
        if judged["missing_call"]:
            yield "the judge found an outside call missing"
        faults += [
            (rating["call"], words)
            for rating in judged["calls"]
            for question, (bad, words) in _RATED.items()
            if rating[question] == bad
        ]
    tools = {index: call["tool"][:200] for index, call in enumerate(arm["tool_calls"])}
    yield from (f"{markdown_code(tools.get(index, 'A call'))} {words}" for index, words in faults)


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
