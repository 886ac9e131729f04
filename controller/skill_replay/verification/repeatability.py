"""Makes a program agree with itself before a receipt or report is accused of misstating it."""

import time
from collections.abc import Callable

from skill_replay.core.errors import ReplayError

_RERUNS = 5  # A program that flips one coin agrees with itself six times in 3% of tries.
_RERUN_SECONDS = 60
_MOST_NAMED = 5


def require_repeatable(what: str, rerun: Callable[[], list[str]]) -> None:
    """`rerun` replays once more, and names each place that differs from our first replay of `what`."""
    deadline = time.monotonic() + _RERUN_SECONDS
    for _ in range(_RERUNS):
        if varied := rerun():
            raise ReplayError(
                "not_repeatable",
                f"A program does not agree with itself on a second run, so {what} can be neither confirmed "
                f"nor faulted. It varied at {', '.join(varied[:_MOST_NAMED])}. It may use the clock or real "
                "randomness, or run close to a limit.",
            )
        if time.monotonic() > deadline:
            return
