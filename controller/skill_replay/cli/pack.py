from pathlib import Path

import click

from skill_replay.cli import options


@click.command("pack")
@click.argument("baseline", type=options.PATH)
@click.argument("candidate", type=options.PATH)
@click.option("--output", type=options.PATH, required=True, metavar="FILE", help="The bundle to write.")
@click.option("--force", is_flag=True, help="Replace the bundle if it exists.")
@click.option(
    "--task", default="engineering", show_default=True, metavar="NAME", help="The task that both solve."
)
@click.option("--task-id", metavar="ID", help="A label for this pair.  [default: the task's name]")
@options.inputs
@options.protocol
@options.tasks
def command(
    baseline: Path,
    candidate: Path,
    output: Path,
    force: bool,
    task: str,
    task_id: str | None,
    inputs: Path | None,
    protocol: Path | None,
    tasks: tuple[Path, ...],
) -> None:
    """Bundle two programs. The last line printed is the bundle's SHA-256.

    \b
    $ skill-replay pack old.py new.py --output artifacts/skill-eval-cloud/bundle.json --force
    """
    from skill_replay.digests import sha256
    from skill_replay.errors import ReplayError
    from skill_replay.evidence import packing
    from skill_replay.files import write_atomic
    from skill_replay.grading.catalogue import Catalogue
    from skill_replay.grading.task import load

    if output.exists() and not force:
        raise ReplayError("output_exists", f"{output} already exists. Add --force to replace it.")
    provenance = packing.provenance(load(Catalogue(tasks).named(task)), task_id, inputs, protocol)
    data = packing.pack(baseline, candidate, provenance)
    write_atomic(output, data, replace=force)
    click.echo(packing.REMINDER)
    click.echo(sha256(data))
