from pathlib import Path

import click

from skill_replay.cli import options


@click.command("pack")
@click.argument("baseline", type=options.PATH, required=False)
@click.argument("candidate", type=options.PATH, required=False)
@click.option(
    "--samples", is_flag=True, help="Both are JSON or JSON Lines files of samples; write a run's folder."
)
@click.option("--verbatim", is_flag=True, help="With --samples: do not look for a body or a fenced program.")
@click.option(
    "--run", type=options.PATH, metavar="RUN", help="Instead of two files: a folder that eval wrote."
)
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
    baseline: Path | None,
    candidate: Path | None,
    samples: bool,
    verbatim: bool,
    run: Path | None,
    output: Path,
    force: bool,
    task: str | None,
    task_id: str | None,
    inputs: Path | None,
    protocol: Path | None,
    tasks: tuple[Path, ...],
) -> None:
    """Bundle two programs, two files of samples, or a skill run.

    The last line printed is the SHA-256 of the bundle, or of the run's manifest.

    \b
    $ skill-replay pack old.py new.py --output artifacts/skill-eval-cloud/bundle.json --force
    $ skill-replay pack --samples old.jsonl new.jsonl --tasks tasks --output run
    $ skill-replay pack --run run --output artifacts/skill-eval-cloud/bundle.json --force
    """
    from skill_replay.programs import packing

    if verbatim and not samples:
        raise click.UsageError("--verbatim goes with --samples. Program files are always packed as they are.")
    if run:
        if baseline or samples or inputs or protocol or tasks or task is not None or task_id is not None:
            raise click.UsageError("--run takes only --output and --force: the run holds all the rest.")
        if run.resolve() in output.resolve().parents and output.exists() and output.name != "bundle.json":
            raise click.UsageError("--output names one of the run's own files.")
        from skill_replay.skills.playback.packing import pack

        skill_run = pack(run)
        click.echo("\n".join([*skill_run.notes, packing.write(skill_run.data, output, force=force)]))
        return
    if not (baseline and candidate):
        raise click.UsageError("Name a BASELINE and a CANDIDATE, or a skill run with --run.")
    if samples and (force or task is not None or task_id is not None):
        raise click.UsageError("--samples takes no --force, --task or --task-id: each sample names its task.")
    endings = (".jsonl", ".jsonl.gz", ".json.gz", *[".json"] * (task is None))
    if not samples and any(path.name.lower().endswith(endings) for path in (baseline, candidate)):
        raise click.UsageError("To pack files of samples, add --samples.")

    from skill_replay.programs.grading.catalogue import Catalogue
    from skill_replay.programs.grading.task import load
    from skill_replay.programs.pairs import packing as runs

    if samples:
        packed = runs.pack(
            (baseline, candidate), output, Catalogue(tasks), inputs, protocol, verbatim=verbatim
        )
        click.echo("\n".join([*packed.describe(), packing.REMINDER, packed.sha256]))
        return
    if output.resolve() in (baseline.resolve(), candidate.resolve()):
        raise click.UsageError("--output names one of the two programs.")
    trusted = load(Catalogue(tasks).named("engineering" if task is None else task))
    data = packing.pack((baseline, candidate), trusted, task_id, inputs, protocol)
    click.echo(packing.write(data, output, force=force))
