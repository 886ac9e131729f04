"""Guidance as Markdown. Every string in it is treated as somebody else's text."""

from collections.abc import Iterable

from skill_replay.core.text import markdown_code, markdown_text
from skill_replay.guidance.advice import Guidance, Observation, Step

_MOST_LISTED = 40  # Of any one list, so that the result fits a step summary whatever it is given.
_LABELS = {
    "regressed": "Regressed",
    "still_failing": "Still failing",
    "uncompared": "Uncompared",
    "improved": "Improved",
    "unchanged_passing": "Unchanged passing",
}


def markdown(guidance: Guidance) -> str:
    """The headline and what to do next, then what was seen and what it does not show."""
    steps = [f"{number}. {_step(step)}" for number, step in enumerate(guidance["next_steps"], 1)]
    return (
        "\n".join(
            [
                f"# {markdown_text(guidance['headline'])}\n",
                section("What to do next", steps),
                section(
                    "What changed", [line for seen in guidance["observations"] for line in _observed(seen)]
                ),
                section("Missing evidence", bullets(guidance["missing_evidence"])),
                section("What this does not show", bullets(guidance["limitations"])),
            ]
        )
        .replace("\n\n\n", "\n\n")
        .rstrip()
        + "\n"
    )


def section(title: str, lines: list[str]) -> str:
    """A titled list of Markdown lines, or nothing if there are none."""
    if not lines:
        return ""
    more = [f"\n… and {len(lines) - _MOST_LISTED:,} more in the JSON."] if len(lines) > _MOST_LISTED else []
    return "\n".join([f"## {title}\n", *lines[:_MOST_LISTED], *more]) + "\n"


def bullets(texts: Iterable[str]) -> list[str]:
    return [f"- {markdown_text(text)}" for text in texts]


def _step(step: Step) -> str:
    parts = [markdown_text(step["action"])]
    if check := step["check"]:  # Escapes would make its pattern read as another one in a terminal.
        before, quoted, after = step["action"].partition(f' "{check}" ')
        if quoted:
            parts = [markdown_text(before), markdown_code(check), markdown_text(after)]
    if command := step.get("command"):
        parts.append(markdown_code(command))
    if step["evidence_refs"]:
        parts.append(f"See {_names(step['evidence_refs'])}.")
    return " ".join(parts)


def _observed(observation: Observation) -> list[str]:
    case = markdown_text(observation["case"], 200)
    return [
        f"- {label} in {'case ' * case.isdigit()}{case} ({len(checks):,}): {_names(checks)}"
        for change, label in _LABELS.items()
        if (checks := observation["changes"].get(change))
    ]


def _names(names: list[str]) -> str:
    more = [f"and {len(names) - _MOST_LISTED:,} more"] if len(names) > _MOST_LISTED else []
    return ", ".join([*(markdown_code(name[:200]) for name in names[:_MOST_LISTED]), *more])
