from pathlib import Path

import click

from skill_replay.cli import options

NOTICE = "Presentation preview of supplied receipt; no new verification performed."


@click.command("preview")
@click.argument("file", type=options.PATH, metavar="RECEIPT_OR_REPORT")
def command(file: Path) -> None:
    """Show a receipt or report, with guidance recomputed from its checks. Runs and verifies nothing.

    \b
    $ skill-replay preview replay.json
    """
    from skill_replay import guidance
    from skill_replay.evidence import results

    stored = results.read(file)
    click.echo(f"{NOTICE}\n\n{guidance.markdown(guidance.replay(stored.document))}", nl=False)
