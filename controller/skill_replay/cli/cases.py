"""`skill-replay cases`, and the history options that `eval` shares."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from skill_replay.cli.bases import base_options
from skill_replay.cli.progress import progress
from skill_replay.core.errors import ReplayError
from skill_replay.core.text import counted, one_line, printable

if TYPE_CHECKING:
    from skill_replay.skills.cases.model import CaseSet
    from skill_replay.skills.source.bases import BaseChoice
    from skill_replay.skills.source.documents import Skill


def history_options(function: Callable[..., None]) -> Callable[..., None]:
    """Adds `--history` and `--source-run`, passed on as `history` and `source_runs`."""
    history = click.option(
        "--history",
        metavar="PATH",
        multiple=True,
        type=click.Path(path_type=Path),
        help="Transcripts to choose cases from: a file or a folder. Repeatable.",
    )
    source_runs = click.option(
        "--source-run",
        "source_runs",
        metavar="ID",
        multiple=True,
        help="A run or session that the draft was written from. Repeatable.",
    )
    return history(source_runs(function))


def cases_from_history(
    draft: "Skill", bases: Sequence["Skill"], history: Sequence[Path], source_runs: Sequence[str]
) -> "CaseSet":
    """Selects with a progress bar, and says what was read. The caller shows the set's warnings."""
    from skill_replay.skills.cases.history.selection import select_cases

    with progress("Reading history") as update:
        selection = select_cases(draft, bases, history, source_runs, update)
    click.echo(selection.summary)
    return selection.case_set


@click.command("cases")
@click.argument("draft", type=click.Path(path_type=Path))
@base_options
@history_options
@click.option(
    "--output",
    metavar="FILE",
    required=True,
    type=click.Path(path_type=Path),
    help="The evals.json to create.",
)
def command(
    draft: Path, base: "BaseChoice", history: tuple[Path, ...], source_runs: tuple[str, ...], output: Path
) -> None:
    """Choose up to 10 test cases for DRAFT from accepted runs in agent transcripts.

    Reads Claude Code and Codex sessions, ATIF, OpenAI chat logs and skill-history-v1. Calls no model.

    \b
    $ skill-replay cases skills/notes --history ~/.claude/projects --output skills/notes/evals/evals.json
    """
    from skill_replay.skills.cases.formats.evals import write_cases
    from skill_replay.skills.source.bases import resolve_bases
    from skill_replay.skills.source.documents import load_skill

    if not history:
        raise click.UsageError("Missing option '--history'.")
    if output.exists():  # Said now, and not after a long read.
        raise ReplayError("output_exists", f"{output} already exists. Choose another output.")
    skill = load_skill(draft)
    bases = resolve_bases(draft, base)
    click.echo(f"Base: {bases.description}")
    chosen = cases_from_history(skill, bases.skills, history, source_runs)
    write_cases(output, chosen.cases, skill.name)
    for case in chosen.cases:
        click.echo(f"  {case.id} from {one_line(case.run)}\n    {one_line(case.reason, 500)}")
    for warning in chosen.warnings:
        click.echo(f"Warning: {printable(warning)}", err=True)
    click.echo(printable(f"Wrote {counted(len(chosen.cases), 'case')} to {output}."))
    click.echo("Read them before you commit them: they quote your transcripts. Add checks where you can.")
