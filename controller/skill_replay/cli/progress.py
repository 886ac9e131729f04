"""A progress bar on stderr, shown only on a terminal."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from skill_replay.core.text import one_line

Update = Callable[[int, int, str], None]


@contextmanager
def progress(title: str) -> Iterator[Update]:
    """Yields `update(done, total, note)`."""
    if not sys.stderr.isatty():
        yield lambda done, total, note: None
        return

    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    columns = (
        TextColumn(title),
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn("{task.description}", markup=False),
        TimeRemainingColumn(),
    )
    # With no refresh thread, the caller is free to fork.
    with Progress(*columns, console=Console(stderr=True), transient=True, auto_refresh=False) as bar:
        row = bar.add_task("", total=None)
        yield lambda done, total, note: bar.update(
            row, completed=done, total=total, description=note, refresh=True
        )


def warn(warnings: Sequence[str]) -> None:
    for warning in warnings:  # `print` finds the stream by which the progress bar makes room for a line.
        print(f"Warning: {one_line(warning, 400)}", file=sys.stderr)
