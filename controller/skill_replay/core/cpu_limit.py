"""Ends a computation of the controller's own that somebody else's input has made endless."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn


class OutOfTime(BaseException):
    """No Exception, so that no handler on its way can take it for a fault of the input."""


@contextmanager
def cpu_limit(seconds: float) -> Iterator[None]:
    """Raises OutOfTime in the block. Python gives signals to the main thread alone, and Windows has no timer."""
    if threading.current_thread() is not threading.main_thread() or not hasattr(signal, "setitimer"):
        yield
        return

    def stop(*_: object) -> NoReturn:
        raise OutOfTime(f"it used more than {seconds:g} s of CPU time")

    before = signal.signal(signal.SIGPROF, stop)
    # It repeats, since an exception that lands in a finaliser is swallowed.
    signal.setitimer(signal.ITIMER_PROF, seconds, min(seconds, 1))
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)
