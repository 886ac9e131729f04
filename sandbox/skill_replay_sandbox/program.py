"""One untrusted program, given a fresh process and a clean scratch space for each check."""

import socket
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Self

from skill_replay_sandbox.bubblewrap import Sandbox
from skill_replay_sandbox.channel import greeter, socket_pair
from skill_replay_sandbox.conversation import Conversation
from skill_replay_sandbox.host import Host
from skill_replay_sandbox.watch import Watch


class Program:
    """With `supervised`, checks share a sandbox while it stays clean; a single check is faster without."""

    def __init__(self, host: Host, source: bytes, entry_point: str, *, supervised: bool) -> None:
        self.host, self.source, self._entry_point = host, source, entry_point
        self._supervised = supervised
        self._running: Sandbox | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._discard()

    @contextmanager
    def check(self, *, tracebacks: bool = False, adapter: bytes = b"") -> Iterator[Conversation]:
        """A conversation with the freshly loaded program. Afterwards its process is dead."""
        with ExitStack() as stack:
            channel, watch = self._fresh_process(stack)
            reusable = False
            try:
                conversation = Conversation(channel, watch, self.host.limits)
                conversation.load(self.source, self._entry_point, tracebacks, adapter)
                yield conversation
                reusable = self._supervised and not conversation.ended and self._ended_clean()
            finally:
                if not reusable:
                    watch.kill()
                    self._discard()

    def _fresh_process(self, stack: ExitStack) -> tuple[socket.socket, Watch]:
        reused = self._running is not None
        sandbox = self._running = self._running or Sandbox(
            self.host.bubblewrap, self.host.profile(supervised=self._supervised)
        )
        try:
            channel = sandbox.channel
            if self._supervised:
                channel, theirs = socket_pair()
                stack.enter_context(channel)
                with theirs:
                    socket.send_fds(sandbox.channel, [b"+"], [theirs.fileno()], socket.MSG_NOSIGNAL)
            return channel, stack.enter_context(closing(Watch(greeter(channel), self.host.limits)))
        except OSError:
            error = sandbox.failed_to_start()
            self._discard()
            if reused:  # An earlier check ran here, so only a new sandbox can show that the fault is ours.
                return self._fresh_process(stack)
            raise error from None

    def _ended_clean(self) -> bool:
        """Tells the supervisor to end the check's process. Returns whether the scratch space is untouched."""
        assert self._running
        control = self._running.channel
        with suppress(OSError):
            control.send(b"-", socket.MSG_NOSIGNAL)
            return control.recv(1) == b"+"
        return False

    def _discard(self) -> None:
        if self._running:
            self._running.close()
        self._running = None
