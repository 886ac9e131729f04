"""The command line. Each command is a thin module here, imported only when it is used."""

import importlib
import io
import os
import signal
import sys

import click

from skill_replay import __version__
from skill_replay.core.errors import ReplayError
from skill_replay.core.failures import as_failure
from skill_replay.core.files import NO_SPACE
from skill_replay.core.text import printable
from skill_replay_sandbox.outcomes import NEEDS_LINUX, SandboxError

EXIT_INCONCLUSIVE = 1
EXIT_FINDING = 3

# Each job: its title, an example, and its commands.
_JOBS = [
    (
        "Replay evidence (a reviewer with a commit and a digest)",
        "run --repository OWNER/NAME --commit SHA --sha256 HEX --output out",
        {
            "run": "Replay one bundle and write a receipt.",
            "preview": "Show a receipt or report, as text or as a page.",
            "explain": "Rerun one check and show what each arm did.",
            "doctor": "Check that this host can sandbox, and say how to mend it.",
        },
    ),
    (
        "Check a receipt (a second reviewer who doubts it)",
        "verify out/replay.json --git .",
        {
            "verify": "Regenerate a receipt or report and compare.",
            "sign": "Vouch for a receipt or report with your key.",
        },
    ),
    (
        "Change a skill (an author deciding whether to publish)",
        "eval skills/notes --model NAME --output run",
        {
            "diff": "Show what a draft lost from its base.",
            "revise": "Ask a model for a revision, and check what it claims.",
            "cases": "Have a model write test cases, or choose them from transcripts.",
            "eval": "Run the old skill and the draft on the same cases.",
            "blame": "Find the edit that made a case regress.",
        },
    ),
    (
        "Prepare evidence (an operator with programs or a run)",
        "pack old.py new.py --output bundle.json",
        {
            "pack": "Bundle two programs, two sample files or a skill run.",
            "report": "Regrade a whole run and say whether the change helped.",
            "task": "List, write, qualify and import trusted tasks.",
        },
    ),
]
_NAMES = [name for _, _, commands in _JOBS for name in commands]


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return _NAMES

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _NAMES:
            return None
        command: click.Command = importlib.import_module(f"{__name__}.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, example, commands in _JOBS:
            with formatter.section(title):
                formatter.write_dl([(name.ljust(7), summary) for name, summary in commands.items()])
                formatter.write(f"  $ skill-replay {example}\n")

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except (ReplayError, SandboxError, KeyboardInterrupt) as error:
            raise click.ClickException(printable(as_failure(error).message)) from None
        except OSError as error:
            if error.errno in NO_SPACE:
                # If standard output is what is full, Python would fail again when it flushes that at exit.
                os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
                raise click.ClickException(printable(as_failure(error).message)) from None
            if not error.filename:
                raise
            raise click.ClickException(printable(f"Cannot use {error.filename}: {error.strerror}.")) from None
        except ModuleNotFoundError as error:
            if error.name in ("fcntl", "resource", "termios"):
                raise click.ClickException(NEEDS_LINUX) from None
            raise


def _keep_interrupt(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops a Ctrl-C that lands in a finalizer. It would drop one sent from here too, so a timer sends it."""
    if lost.exc_type is KeyboardInterrupt:
        # As SIGTERM, since a background job ignores SIGINT.
        signal.signal(signal.SIGALRM, lambda *_: signal.raise_signal(signal.SIGTERM))
        signal.setitimer(signal.ITIMER_REAL, 0.05)
    else:
        sys.__unraisablehook__(lost)


@click.group(
    "skill-replay",
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Exit codes: 0 done, 1 could not do it, 2 wrong usage, 3 a finding.",
)
@click.version_option(__version__, prog_name="skill-replay")
def main() -> None:
    """Did this change to an AI agent's skill help, and can somebody else check that?"""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Ends as tidily as Ctrl-C does.
    sys.unraisablehook = _keep_interrupt
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
