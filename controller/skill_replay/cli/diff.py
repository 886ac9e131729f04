"""`skill-replay diff`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from skill_replay.cli import EXIT_FINDING
from skill_replay.cli.bases import base_options

if TYPE_CHECKING:
    from skill_replay.skills.source.bases import BaseChoice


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
    from skill_replay.skills.diff import read_reasons
    from skill_replay.skills.diff.survey import survey
    from skill_replay.skills.diff.terminal import describe_survey

    reasons = read_reasons(reasons_file) if reasons_file else ()
    found = survey(draft, base, reasons)
    for warning in found.warnings(reasons):
        click.echo(f"Warning: {one_line(warning, 400)}", err=True)
    if as_json:
        click.echo(f"Base: {found.base}", err=True)
    click.echo(json_bytes(found.to_json()) if as_json else describe_survey(found), nl=not as_json)
    if not all(risk.explained for risk in found.risks):
        raise SystemExit(EXIT_FINDING)
