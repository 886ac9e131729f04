"""A review as Markdown, conclusion first. Every string in it is treated as somebody else's text."""

import re
from collections.abc import Iterable, Sequence

from skill_replay.core.text import markdown_code, markdown_text, one_line
from skill_replay.results.comparison import quoted
from skill_replay.results.conclusion import Conclusion, Observation, Step
from skill_replay.views.review import Code, Line, Review, Section

_MOST_LISTED = 40  # Of any one list, so that the result fits a step summary whatever it is given.
_TITLE = re.compile("(?<= )“([^”]{1,400})”")
_LABELS = {
    "regressed": "Regressed",
    "still_failing": "Still failing",
    "uncompared": "Uncompared",
    "improved": "Improved",
    "unchanged_passing": "Unchanged passing",
}


def document(review: Review) -> str:
    facts = [f"- {label}: {markdown_code(str(value))}" for label, value in review.facts.items() if value]
    if review.facts.get("Verdict") == "PASS":
        facts[0] += " (both arms were replayed; this is no judgement of either)"
    return _joined([findings(review.conclusion, review.sections), _titled(review.kind, facts)])


def findings(conclusion: Conclusion, sections: Sequence[Section] = ()) -> str:
    """The headline and what to do next, then what was seen and what it does not show."""
    steps = [f"{number}. {_step(step)}" for number, step in enumerate(conclusion.next_steps, 1)]
    return _joined(
        [
            f"# {markdown_text(conclusion.headline)}",
            markdown_text(conclusion.meaning),
            "\n".join(_bullets(conclusion.reasons)),
            *map(markdown_text, conclusion.figures),
            _titled("Warnings", _bullets(conclusion.warnings)),
            _titled("What to do next", steps),
            _titled("What changed", [line for seen in conclusion.observations for line in _observed(seen)]),
            _titled("Missing evidence", _bullets(conclusion.missing_evidence)),
            *map(_section, sections),
            _titled("What this does not show", _bullets(conclusion.limitations)),
        ]
    )


def _joined(blocks: Iterable[str]) -> str:
    return "\n\n".join(block.strip() for block in blocks if block) + "\n"


def _titled(title: str, *lists: list[str]) -> str:
    return "\n\n".join([f"## {title}", *map(_first, filter(None, lists))]) if any(lists) else ""


def _first(lines: list[str]) -> str:
    more = [f"\n… and {len(lines) - _MOST_LISTED:,} more in the JSON."] if len(lines) > _MOST_LISTED else []
    return "\n".join([*lines[:_MOST_LISTED], *more])


def _section(section: Section) -> str:
    return _titled(section.title, [*map(_line, section.lines)], _table(section.table))


def _bullets(texts: Iterable[str]) -> list[str]:
    return [f"- {_prose(text)}" for text in texts]


def _line(pieces: Line) -> str:
    return "- " + _sentence(pieces)


def _sentence(pieces: Line) -> str:
    return " ".join(markdown_code(each) if isinstance(each, Code) else markdown_text(each) for each in pieces)


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    def cell(text: str) -> str:
        return markdown_code(text) if isinstance(text, Code) and "|" not in text else markdown_text(text, 200)

    lines = [f"| {' | '.join(map(cell, row))} |" for row in rows]
    return [lines[0], "|---" * len(rows[0]) + "|", *lines[1:]] if rows[1:] else []


def _prose(text: str) -> str:
    """With each check's title as code, since escapes would make its pattern read as another one in a terminal."""
    pieces = enumerate(_TITLE.split(one_line(text, 2000)))
    return "".join(
        markdown_code(each)
        if at % 2
        else " " * each.startswith(" ") + markdown_text(each) + " " * (each[1:].endswith(" "))
        for at, each in pieces
    )


def _step(step: Step) -> str:
    # Guidance that the first release stored quotes the check's name instead.
    parts = [_prose(step.action.replace(f' "{step.check}" ', f" {quoted(step.check or '')} "))]
    if step.command:
        parts.append(markdown_code(step.command))
    if step.evidence_refs:
        parts.append(f"See {_names(step.evidence_refs)}.")
    return " ".join(parts)


def _observed(observation: Observation) -> list[str]:
    case = markdown_text(observation.case, 200)
    titles = observation.titles
    return [
        f"- {label} in {'case ' * case.isdigit()}{case} ({len(checks):,}): {_names(checks)}"
        for change, label in _LABELS.items()
        if (checks := [titles.get(name, name) for name in observation.changes.get(change, ())])
    ]


def _names(names: Sequence[str]) -> str:
    more = [f"and {len(names) - _MOST_LISTED:,} more"] if len(names) > _MOST_LISTED else []
    return ", ".join([*(markdown_code(name[:200]) for name in names[:_MOST_LISTED]), *more])
