"""`skill-replay eval`."""

import math
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from skill_replay.cli import EXIT_FINDING, EXIT_INCONCLUSIVE, options
from skill_replay.cli.bases import base_options
from skill_replay.cli.cases import cases_from_history, history_options
from skill_replay.cli.options import PATH
from skill_replay.cli.progress import progress
from skill_replay.cli.report import show_report
from skill_replay.core.text import one_line, printable

if TYPE_CHECKING:
    from skill_replay.skills.cases.model import CaseSet
    from skill_replay.skills.source.bases import BaseChoice

_SAME_SKILL = (
    "The draft is the same as its base, so any difference between the arms is chance. "
    "If the change is already on the default branch, name the revision before it with --base-ref."
)


@click.command("eval", context_settings={"show_default": True})
@click.argument("draft", type=PATH)
@base_options
@click.option(
    "--output", metavar="RUN", required=True, type=PATH, help="A folder for the run and its report."
)
@click.option(
    "--cases",
    "cases_file",
    metavar="PATH",
    type=PATH,
    help="A file or folder of cases. [default: the suite in DRAFT/evals]",
)
@history_options
@click.option("--reasons", "reasons_file", metavar="FILE", type=PATH, help="Intended losses, as for diff.")
@click.option(
    "--tools", "tool_lists", metavar="FILE", type=PATH, multiple=True, help="An MCP tool list. Repeatable."
)
@click.option("--mcp-config", metavar="FILE", type=PATH, help="MCP servers whose read-only tools really run.")
@click.option("--model", metavar="NAME", help="The agent's model.")
@options.api
@options.effort
@click.option("--judge-model", metavar="NAME", help="The judge. [default: --model]")
@click.option("--temperature", metavar="T", type=click.FloatRange(0, 2), help="The agent's, in both arms.")
@click.option(
    "--max-iterations",
    metavar="N",
    type=click.IntRange(1, 200),
    default=20,
    help="Turns of tool calls in one attempt.",
)
@click.option(
    "--repeats",
    metavar="N",
    type=click.IntRange(1, 100),
    default=3,
    help="Attempts at each case in each arm.",
)
@click.option("--jobs", metavar="N", type=click.IntRange(1, 64), default=4, help="Attempts to run at once.")
@click.option("--resume", is_flag=True, help="Continue RUN, keeping its finished attempts.")
@options.python
def command(
    draft: Path,
    base: "BaseChoice",
    output: Path,
    cases_file: Path | None,
    history: tuple[Path, ...],
    source_runs: tuple[str, ...],
    reasons_file: Path | None,
    tool_lists: tuple[Path, ...],
    mcp_config: Path | None,
    model: str | None,
    api: str | None,
    effort: str | None,
    judge_model: str | None,
    temperature: float | None,
    max_iterations: int,
    repeats: int,
    jobs: int,
    resume: bool,
    python: Path,
) -> None:
    """Run the base and DRAFT on the same cases, and advise whether to publish.

    Workspace tools run in a sandbox. Mail, pushes and other outside writes are recorded, never sent.
    Exits with 3 unless the gate is pass.

    \b
    $ export OPENAI_BASE_URL=http://127.0.0.1:8080/v1
    $ skill-replay eval skills/notes --model NAME --output run
    """
    from skill_replay.skills.attempts.records import Settings
    from skill_replay.skills.diff import compare, read_reasons
    from skill_replay.skills.diff.reasons import idle_entries, own_reasons
    from skill_replay.skills.live.apis import default_api
    from skill_replay.skills.live.evaluation import Request, evaluate
    from skill_replay.skills.live.gather import already_mined, gather_cases, require_apart
    from skill_replay.skills.source.bases import resolve_bases
    from skill_replay.skills.source.documents import load_skill
    from skill_replay.views.terminal import summary

    if source_runs and not history:
        raise click.UsageError("--source-run needs --history.")
    if temperature is not None and math.isnan(temperature):
        raise click.UsageError("--temperature must be a number from 0 to 2.")
    private = [draft, *base.paths, output, *history, *filter(None, [cases_file, reasons_file, mcp_config])]
    require_apart([draft, *base.paths], private)
    skill = load_skill(draft)
    bases = resolve_bases(draft, base)
    click.echo(f"Base: {bases.description}")
    reasons = own_reasons(read_reasons(reasons_file), draft, skill, bases) if reasons_file else ()
    idle = idle_entries(reasons, compare(bases.skills, skill, reasons).risks) if reasons else ()

    def mine() -> "CaseSet":
        return (
            already_mined(output) if resume else cases_from_history(skill, bases.skills, history, source_runs)
        )

    case_set = gather_cases(draft, cases_file, mine if history else None)
    same = [(old.digest, old.executable) for old in bases.skills] == [(skill.digest, skill.executable)]
    _warn([*skill.warnings, *idle, *([_SAME_SKILL] if same else [])])

    settings = Settings(
        model, judge_model or model, temperature, max_iterations, repeats, api or default_api(), effort
    )
    request = Request(
        skill,
        bases,
        reasons,
        case_set,
        settings,
        tool_lists,
        mcp_config,
        output,
        python,
        jobs,
        resume,
        private,
    )
    with progress("Evaluating") as update:
        report, earlier = evaluate(request, update, _warn)
    show_report(printable(f"{summary(report.conclusion)}Report: {output / 'report.md'}\n"), earlier)
    if not report.document["passed"]:
        raise SystemExit(EXIT_FINDING if report.delivered else EXIT_INCONCLUSIVE)


def _warn(warnings: Sequence[str]) -> None:
    for warning in warnings:  # `print` finds the stream by which the progress bar makes room for a line.
        print(f"Warning: {one_line(warning, 400)}", file=sys.stderr)
