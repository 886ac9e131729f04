"""`skill-replay revise`."""

from pathlib import Path

import click

from skill_replay.cli import EXIT_FINDING


@click.command("revise")
@click.argument("skills", metavar="SKILL...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--reason", metavar="TEXT", required=True, help="What should change, and why.")
@click.option("--model", metavar="NAME", required=True, help="A model at OPENAI_BASE_URL.")
@click.option("--output", metavar="DIR", required=True, type=click.Path(path_type=Path), help="A new folder.")
def command(skills: tuple[Path, ...], reason: str, model: str, output: Path) -> None:
    """Ask a model to revise SKILL, or to merge several, and check what it claims.

    The model must declare what it changes or drops. Exits with 3 if the draft lost anything else.

    \b
    $ skill-replay revise skills/notes --reason "Add a summary step" --model NAME --output drafts/notes
    """
    from skill_replay.core.text import counted, one_line, printable
    from skill_replay.skills.diff import report
    from skill_replay.skills.live.model import Model
    from skill_replay.skills.live.revise.contract import revise
    from skill_replay.skills.live.revise.folder import REASONS, new_folder, write_revision
    from skill_replay.skills.source.bases import BaseChoice, resolve_bases

    if not reason.strip():
        raise click.UsageError("--reason must say what should change.")
    bases = resolve_bases(output, BaseChoice(paths=skills))
    client = Model(model)
    with new_folder(output, skills) as folder:
        revised = revise(bases.skills, reason, client, output.absolute().name)
        write_revision(revised, folder, skills[0])

    result = revised.preservation
    for warning in revised.draft.warnings:
        click.echo(f"Warning: {warning}", err=True)
    click.echo(printable(f"Wrote {output}, with the model's reasons in {output / REASONS}."))
    click.echo(f"The model says: {one_line(result.change_reason or '', 1000)}")
    for claim in revised.false_claims:
        click.echo(claim)
    if result.unexplained:
        click.echo(
            f"The model did not declare {counted(len(result.unexplained), 'risk')}, unexplained below."
        )
    click.echo(f"\n{report.describe(result, bases.description)}")
    if result.unexplained:
        raise SystemExit(EXIT_FINDING)
