"""A comparison as text for a terminal or a log. Every quotation passes through `one_line`."""

from collections.abc import Iterator, Sequence

from rapidfuzz.distance import Prefix

from skill_replay.core.text import counted, one_line, printable
from skill_replay.skills.diff.reasons import Reason, entry_for, format_reasons
from skill_replay.skills.diff.risks import Kind, Preservation, Risk
from skill_replay.skills.diff.survey import Survey

_WIDTH = 300
_QUOTED_LINES = 4
_NAMED_SECTIONS = 40
_LIMIT = "This reads words, not meaning: it does not show that the draft behaves as the base did."


def describe(result: Preservation, base: str) -> str:
    entries = [entry_for(risk) for risk in result.unexplained]
    return "\n".join([f"Base: {base}", *_findings(result), *_ending(entries)])


def describe_survey(survey: Survey) -> str:
    if survey.unchanged is None:
        return describe(survey.skills[0].preservation, survey.base)
    lines = [
        f"Base: {survey.base}",
        f"{counted(len(survey.skills), 'skill')} with changes, {survey.unchanged:,} unchanged. {_tally(survey.risks)}",
    ]
    entries = []
    for skill in survey.skills:
        source = f" from {one_line(skill.base_path or '')}" if skill.status == "renamed" else ""
        lines += ["", f"== {one_line(skill.path)}: {skill.status}{source}"]
        if skill.status != "added":
            lines += _findings(skill.preservation)
        entries += [entry_for(risk, skill.path) for risk in skill.preservation.unexplained]
    return "\n".join([*lines, *_ending(entries)])


def _tally(risks: Sequence[Risk]) -> str:
    unexplained = sum(not risk.explained for risk in risks)
    if not risks:
        return "No loss found."
    return f"{counted(len(risks), 'risk')}, " + (
        f"{unexplained:,} unexplained." if unexplained else "all explained."
    )


def _findings(result: Preservation) -> Iterator[str]:
    yield _tally(result.risks)
    for number, risk in enumerate(result.risks, 1):
        yield ""
        yield from _risk(number, risk)
    groups = {
        "Dropped": result.dropped_sections,
        "Changed": result.changed_sections,
        "Preserved": result.preserved_sections,
    }
    if any(groups.values()):
        yield ""
    for title, names in groups.items():
        if names:
            shown = "; ".join(one_line(name, 80) for name in names[:_NAMED_SECTIONS])
            more = "; … (--json lists all)" if len(names) > _NAMED_SECTIONS else ""
            yield f"{title} sections ({len(names):,}): {shown}{more}"
    for note in result.notes:
        yield f"Note: {one_line(note, _WIDTH)}"


def _risk(number: int, risk: Risk) -> Iterator[str]:
    title = risk.kind.replace("_", " ").capitalize()
    section = f", in {one_line(risk.section, 80)}" if risk.section else ""
    yield f"{number}. {title}: {one_line(risk.detail, 160)}"
    yield f"   {one_line(risk.path)}:{risk.line}{section}"
    old, new = risk.text, risk.nearest or ""
    # In a long sentence, show the part where the two differ.
    skip = Prefix.similarity(old, new) - _WIDTH // 3
    if max(len(old), len(new)) > _WIDTH and skip > 0 and "\n" not in old:
        old, new = f"…{old[skip:]}", f"…{new[skip:]}"
    if risk.text != risk.file:
        yield from _quote("link:" if risk.kind is Kind.BROKEN_LINK else "old:", old)
    if new:
        yield from _quote("nearest:", new)
    if risk.reason:
        yield from _quote("reason:", risk.reason)


def _quote(label: str, text: str) -> Iterator[str]:
    lines = text.split("\n")
    if len(lines) > _QUOTED_LINES + 1:
        lines[_QUOTED_LINES:] = [f"… and {len(lines) - _QUOTED_LINES:,} more"]
    for at, line in enumerate(lines):
        yield f"   {'' if at else label:9}{one_line(line, _WIDTH)}"


def _ending(entries: Sequence[Reason]) -> Iterator[str]:
    yield ""
    if not entries:
        yield _LIMIT
        return
    yield "Restore each loss, or paste its entry into a file, give the reason, and pass --reasons FILE:"
    yield ""
    yield printable(format_reasons(dict.fromkeys(entries)).rstrip())
