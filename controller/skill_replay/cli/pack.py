from pathlib import Path

import click

from skill_replay.cli import options


@click.command("pack")
@click.argument("baseline", type=options.PATH)
@click.argument("candidate", type=options.PATH)
@click.option("--samples", is_flag=True, help="Both are JSON Lines files of samples; write a run's folder.")
@click.option(
    "--output", type=options.PATH, required=True, metavar="PATH", help="The bundle or run to write."
)
@click.option("--force", is_flag=True, help="Replace the bundle if it exists.")
@click.option("--task", metavar="NAME", help="The task that both solve.  [default: engineering]")
@click.option("--task-id", metavar="ID", help="A label for this pair.  [default: the task's name]")
@options.inputs
@options.protocol
@options.tasks
def command(
    baseline: Path,
    candidate: Path,
    samples: bool,
    output: Path,
    force: bool,
    task: str | None,
    task_id: str | None,
    inputs: Path | None,
    protocol: Path | None,
    tasks: tuple[Path, ...],
) -> None:
    """Bundle two programs, or two files of samples.

    The last line printed is the SHA-256 of the bundle, or of the run's manifest.

    \b
    $ skill-replay pack old.py new.py --output artifacts/skill-eval-cloud/bundle.json --force
    $ skill-replay pack --samples old.jsonl new.jsonl --tasks tasks --output run
    """
    if samples and (force or task is not None or task_id is not None):
        raise click.UsageError("--samples takes no --force, --task or --task-id: each sample names its task.")
    if not samples and any(
        path.name.lower().endswith((".jsonl", ".jsonl.gz")) for path in (baseline, candidate)
    ):
        raise click.UsageError("To pack files of samples, add --samples.")

    from skill_replay.campaign import packing as runs
    from skill_replay.digests import sha256
    from skill_replay.errors import ReplayError
    from skill_replay.evidence import packing
    from skill_replay.files import write_atomic
    from skill_replay.grading.catalogue import Catalogue
    from skill_replay.grading.task import load

    if samples:
        packed = runs.pack((baseline, candidate), output, Catalogue(tasks), inputs, protocol)
        click.echo("\n".join([*packed.describe(), packing.REMINDER, packed.sha256]))
        return
    if output.exists() and not force:
        raise ReplayError("output_exists", f"{output} already exists. Add --force to replace it.")
    if output.resolve() in (baseline.resolve(), candidate.resolve()):
        raise click.UsageError("--output names one of the two programs.")
    trusted = load(Catalogue(tasks).named("engineering" if task is None else task))
    data = packing.pack(baseline, candidate, packing.provenance(trusted, task_id, inputs, protocol))
    write_atomic(output, data, replace=force)
    click.echo(packing.REMINDER)
    click.echo(sha256(data))
