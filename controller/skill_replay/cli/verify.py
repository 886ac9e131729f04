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
    Of a skill report, only the signatures can be checked.

    \b
    $ skill-replay verify replay.json --git . --key reviewer.pub
    $ skill-replay verify run/report.json --run run --tasks tasks
    """
    from skill_replay.cli.progress import progress
    from skill_replay.evidence.ingress import Origin
    from skill_replay.evidence.stored import read
    from skill_replay.evidence.trust import Trust
    from skill_replay.programs.pairs.regrade import Effort
    from skill_replay.replay import formats, verdict
    from skill_replay.replay.regeneration import ManyPairs, OneBundle
    from skill_replay.replay.verify import MismatchError
    from skill_replay.views.commands import Places

    stored, trust = read(file), Trust(tasks, python, cases=cases)
    kind = formats.of_result(stored.document)
    if kind.reader.CLAIMS:
        if (kind.noun == "report") != bool(run) or not (bundle or clone or repository or run):
            raise click.UsageError(
                "Say where the evidence is. A report needs --run; a receipt needs --bundle, --git or --repository."
            )
        options.require_one(bundle=bundle, git=clone, repository=repository, run=run)
    if run and (inputs or protocol):
        raise click.UsageError("--inputs and --protocol go with a receipt, not with --run.")
    try:
        if not kind.reader.CLAIMS:
            account = verdict.only_signed(stored, keys)
        elif run:
            with progress("Verify") as update:
                pairs = ManyPairs(run, trust, Effort(progress=update))
                account = verdict.verified(stored, keys, pairs, {}, Places(run, tasks))
        else:
            evidence = OneBundle(Origin(bundle, clone, repository), trust)
            held = {"inputs": inputs, "protocol": protocol}
            account = verdict.verified(stored, keys, evidence, held, Places(bundle, tasks))
    except MismatchError as mismatch:
        click.echo(verdict.account_of(mismatch).rstrip())
        raise SystemExit(EXIT_FINDING) from None
    click.echo(account.rstrip())
