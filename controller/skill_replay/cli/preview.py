from pathlib import Path

import click

from skill_replay.cli import options

NOTICE = "Presentation preview of supplied receipt; no new verification performed."


@click.command("preview")
@click.argument("file", type=options.PATH, metavar="RECEIPT_OR_REPORT")
@click.option(
    "--html",
    "page",
    type=options.PATH,
    metavar="PAGE",
    help="Write a self-contained review page instead. Only an earlier page is ever replaced.",
)
def command(file: Path, page: Path | None) -> None:
    """Show a receipt or report, with guidance recomputed from its checks. Runs and verifies nothing.

    \b
    $ skill-replay preview replay.json
    $ skill-replay preview run/report.json --html review.html
    """
    from skill_replay.core.text import printable
    from skill_replay.evidence.stored import read
    from skill_replay.replay import preview

    document = read(file).document
    if page is None:
        click.echo(f"{NOTICE}\n\n{preview.as_text(document)}", nl=False)
    else:
        preview.write_page(document, page)
        click.echo(f"{NOTICE}\n\nWrote {printable(str(page))}")
