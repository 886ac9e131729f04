"""One untrusted program, given a fresh process and an untouched scratch space for each check."""

import socket
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Self

from skill_replay_sandbox.bubblewrap import Sandbox
from skill_replay_sandbox.channel import greeter, socket_pair
from skill_replay_sandbox.conversation import Conversation
from skill_replay_sandbox.host import Host
from skill_replay_sandbox.watch import Watch


class Lane:
    """A sandbox in which processes follow each other, never two at once. It starts on first use.

    It is kept only while each process ends normally and leaves the scratch space untouched. Otherwise it is
    thrown away, and the next process gets a new one.
    """

    def __init__(self) -> None:
        self._running: Sandbox | None = None
        self._host: Host | None = None
        self._busy = False

    @contextmanager
    def process(self, host: Host) -> Iterator[Conversation]:
        """A conversation with a fresh process that has loaded nothing yet. Afterwards that process is dead."""
        if self._busy:
            raise RuntimeError("A lane holds one process at a time.")
        if host != self._host:  # Its limits or its packages differ.
            self.close()
        with ExitStack() as stack:
            channel, watch = self._fork(host, stack)
            self._busy, reusable = True, False
            try:
                conversation = Conversation(channel, watch, host.limits)
                yield conversation
                reusable = not conversation.ended and self._ended_clean()
            finally:
                self._busy = False
                if not reusable:
                    watch.kill()
                    self.close()

    def close(self) -> None:
        if self._running:
            self._running.close()
        self._running = None

    def _fork(self, host: Host, stack: ExitStack) -> tuple[socket.socket, Watch]:
        reused = self._running is not None
        sandbox = self._running = self._running or Sandbox(host.bubblewrap, host.profile())
        self._host = host
        try:
            channel, theirs = socket_pair()
            stack.enter_context(channel)
            with theirs:
                socket.send_fds(sandbox.channel, [b"+"], [theirs.fileno()], socket.MSG_NOSIGNAL)
            return channel, stack.enter_context(closing(Watch(greeter(channel), host.limits)))
        except OSError:
            error = sandbox.failed_to_start()
            self.close()
            if reused:  # Untrusted code has run here, so only a new sandbox can show that the fault is ours.
                return self._fork(host, stack)
            raise error from None

    def _ended_clean(self) -> bool:
        """Tells the supervisor to end the process. Returns whether the scratch space is untouched."""
        assert self._running
        control = self._running.channel
        with suppress(OSError):
            control.send(b"-", socket.MSG_NOSIGNAL)
            return control.recv(1) == b"+"
        return False


class Program:
    """Its checks run in `lane`, which stays open for the next program. Without one, it has a lane to itself."""

    def __init__(self, host: Host, source: bytes, entry_point: str, lane: Lane | None = None) -> None:
        self.host, self.source, self._entry_point = host, source, entry_point
        self._lane, self._borrowed = lane or Lane(), lane is not None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if not self._borrowed:
            self._lane.close()

    @contextmanager
    def check(self, *, tracebacks: bool = False, adapter: bytes = b"") -> Iterator[Conversation]:
        """A conversation with the freshly loaded program. Afterwards its process is dead."""
        with self._lane.process(self.host) as conversation:
            conversation.load(self.source, self._entry_point, tracebacks, adapter)
            yield conversation
