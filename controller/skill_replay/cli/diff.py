"""`skill-replay diff`, and the reading of reasons that `eval` shares."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from skill_replay.cli import EXIT_FINDING
from skill_replay.cli.bases import base_options

if TYPE_CHECKING:
    from skill_replay.skills.diff import Reason
    from skill_replay.skills.source.bases import BaseChoice, Bases
    from skill_replay.skills.source.documents import Skill


def own_reasons(
    reasons: Sequence["Reason"], draft: Path, skill: "Skill", bases: "Bases"
) -> tuple["Reason", ...]:
    """Entries may name the skill by its folder, as a report on many skills does. In a merge they name a base."""
    from skill_replay.skills.diff.reasons import by_name
    from skill_replay.skills.source.documents import skill_folder

    return tuple(by_name(reasons, skill.name, [] if bases.skills[1:] else [skill_folder(draft) or draft]))


@click.command("diff")
@click.argument("draft", type=click.Path(path_type=Path))
@base_options
@click.option(
    "--reasons",
    "reasons_file",
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="A YAML list of intended losses, each naming its section or text.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
def command(draft: Path, base: "BaseChoice", reasons_file: Path | None, as_json: bool) -> None:
    """Show what DRAFT lost from its base, worst first. Needs no model.

    DRAFT is a skill, or a folder of many. Exits with 3 if a risk has no reason.

    \b
    $ skill-replay diff skills/notes --base old/notes
    $ skill-replay diff skills --reasons reasons.yaml
    """
    from skill_replay.core.files import json_bytes
    from skill_replay.core.text import one_line
    from skill_replay.skills.diff import compare, many, read_reasons, report
    from skill_replay.skills.diff.reasons import idle_entries
    from skill_replay.skills.source.bases import resolve_bases
    from skill_replay.skills.source.documents import load_skill

    reasons = read_reasons(reasons_file) if reasons_file else ()
    if many.holds_many(draft):
        survey = many.survey(draft, base, reasons)
        document, text, description = survey.to_json(), report.describe_many(survey), survey.base
        risks = [risk for each in survey.skills for risk in each.preservation.risks]
        warnings = [f"{each.path}: {warning}" for each in survey.skills for warning in each.warnings]
    else:
        skill = load_skill(draft)
        bases = resolve_bases(draft, base)
        own = own_reasons(reasons, draft, skill, bases)
        result, description = compare(bases.skills, skill, own), bases.description
        document, text = result.to_json(), report.describe(result, description)
        risks, warnings = list(result.risks), list(skill.warnings)

    for warning in [*warnings, *idle_entries(reasons, risks)]:
        click.echo(f"Warning: {one_line(warning, 400)}", err=True)
    if as_json:
        click.echo(f"Base: {description}", err=True)
        click.echo(json_bytes(document), nl=False)
    else:
        click.echo(text)
    if not all(risk.explained for risk in risks):
        raise SystemExit(EXIT_FINDING)
