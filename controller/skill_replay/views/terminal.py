"""A conclusion in a few lines, for a command whose full report is in a file."""

from skill_replay.core.text import first_lines, one_line
from skill_replay.results.conclusion import Conclusion

_MOST_SHOWN = 40


def summary(conclusion: Conclusion) -> str:
    lines = [
        conclusion.headline,
        *conclusion.reasons,
        *filter(None, [conclusion.meaning]),
        *conclusion.figures,
        *first_lines([*conclusion.warnings, *conclusion.missing_evidence], _MOST_SHOWN),
        *(f"Next: {step.action}" for step in conclusion.next_steps[:1]),
        *(
            f"{step.action.removesuffix('.')}: {step.command}"
            for step in conclusion.next_steps
            if step.kind == "find_cause"
        ),
    ]
    reasons = range(1, len(conclusion.reasons) + 1)
    return "".join(f"{'  - ' * (at in reasons)}{one_line(line, 1000)}\n" for at, line in enumerate(lines))
