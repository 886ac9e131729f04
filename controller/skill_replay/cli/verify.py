from pathlib import Path

import click

from skill_replay.cli import EXIT_FINDING, options


@click.command("verify")
@click.argument("file", type=options.PATH, metavar="RECEIPT_OR_REPORT")
@options.bundle
@options.git
@options.repository
@click.option(
    "--run", type=options.PATH, metavar="RUN", help="For a many-pair report: the folder of its run."
)
@click.option(
    "--key",
    "keys",
    type=options.PATH,
    multiple=True,
    metavar="PUBLIC_KEY",
    help="Also require this key's signature.",
)
@options.inputs
@options.protocol
@options.tasks
@options.cases
@options.python
def command(
    file: Path,
    bundle: Path | None,
    clone: Path | None,
    repository: str | None,
    run: Path | None,
    keys: tuple[Path, ...],
    inputs: Path | None,
    protocol: Path | None,
    tasks: tuple[Path, ...],
    cases: Path | None,
    python: Path,
) -> None:
    """Regenerate a receipt or report here, and compare all that bears on its conclusion.

    Exit 0 is a match, 3 a difference, and 1 means that it could not be regenerated.

    \b
    $ skill-replay verify replay.json --git . --key reviewer.pub
    $ skill-replay verify run/report.json --run run --tasks tasks
    """
    options.require_one(bundle=bundle, git=clone, repository=repository, run=run)
    if run and (inputs or protocol):
        raise click.UsageError("--inputs and --protocol go with a receipt, not with --run.")

    from skill_replay.cli.progress import progress
    from skill_replay.core.errors import ReplayError
    from skill_replay.evidence.ingress import Origin
    from skill_replay.evidence.stored import Format, read
    from skill_replay.programs.pairs import verification as reports
    from skill_replay.programs.pairs.regrade import Effort
    from skill_replay.replay.run import Trust
    from skill_replay.verification import outcome, receipts
    from skill_replay.verification.comparison import Match, MismatchError

    stored, trust = read(file), Trust(tasks, python, cases=cases)

    if stored.format is Format.SKILL_REPORT:
        raise ReplayError(
            "not_regenerable",
            "A skill report rests on a model's calls, which cannot be regenerated. `pack --run` and `run` replay "
            "it without the model, and give a receipt that can be verified.",
        )
    if (stored.format is Format.PAIRS_REPORT) != bool(run):
        raise click.UsageError("A report needs --run; a receipt needs --bundle, --git or --repository.")

    def regenerate() -> Match:
        if run:
            with progress("Verify") as update:
                return reports.verify(stored.document, run, trust, Effort(progress=update))
        held = {"inputs": inputs, "protocol": protocol}
        return receipts.verify(stored.document, Origin(bundle, clone, repository), trust, held)

    try:
        click.echo(outcome.verified(stored, keys, regenerate).rstrip())
    except MismatchError as mismatch:
        click.echo(outcome.account_of(mismatch).rstrip())
        raise SystemExit(EXIT_FINDING) from None
