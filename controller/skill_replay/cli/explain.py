from pathlib import Path

import click

from skill_replay.cli import options


@click.command("explain")
@click.argument("path", type=options.PATH, metavar="BUNDLE")
@click.argument("check")
@options.tasks
@options.python
def command(path: Path, check: str, tasks: tuple[Path, ...], python: Path) -> None:
    """Rerun one check on both arms, and show the input, the answers and the diff of the sources.

    It prints the programs' own text, so it is for your terminal and not for a CI log.

    \b
    $ skill-replay explain artifacts/skill-eval-cloud/bundle.json stream_error
    """
    from skill_replay.core import strict_json
    from skill_replay.core.errors import ReplayError
    from skill_replay.evidence import ingress
    from skill_replay.guidance.records import is_skill_run
    from skill_replay.programs import bundle as bundles
    from skill_replay.programs.grading import explanation
    from skill_replay.programs.grading.catalogue import Catalogue
    from skill_replay.programs.grading.qualification import require_isolation
    from skill_replay.replay.run import trusted_task
    from skill_replay_sandbox.host import Host
    from skill_replay_sandbox.probe import isolation

    document = strict_json.parse(ingress.fetch(ingress.Origin(file=path), None)[0], "the bundle")
    if is_skill_run(document):
        raise ReplayError(
            "not_programs",
            "That is the bundle of a skill run, and explain reruns two programs. `skill-replay run --bundle FILE "
            "--output DIR` names each failing check. The calls and final answers are under `attempts` in the "
            "bundle, and the author's report.html shows them side by side.",
        )
    bundle = bundles.from_document(document)
    task = trusted_task(bundle, Catalogue(tasks))
    chosen = explanation.find_check(task, check)
    host = Host.find(python)
    require_isolation(isolation(host))
    click.echo(explanation.explain(host, task, chosen, bundle))
