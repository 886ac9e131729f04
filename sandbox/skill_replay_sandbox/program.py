"""One untrusted program, given a fresh process and a clean scratch space for each check."""

import socket
import struct
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Self

from skill_replay_sandbox.bubblewrap import Sandbox
from skill_replay_sandbox.conversation import Conversation
from skill_replay_sandbox.host import Host
from skill_replay_sandbox.watch import Watch

_PATIENCE_SECONDS = 60  # For our own code in the sandbox, which needs milliseconds.
_CREDENTIALS = struct.Struct("iII")  # Process, user, group.


class Program:
    """With `supervised`, checks share a sandbox while it stays clean; a single check is faster without."""

    def __init__(self, host: Host, source: bytes, entry_point: str, *, supervised: bool) -> None:
        self._host, self._source, self._entry_point = host, source, entry_point
        self._supervised = supervised
        self._running: tuple[Sandbox, socket.socket] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._discard()

    @contextmanager
    def check(self, *, tracebacks: bool = False) -> Iterator[Conversation]:
        """A conversation with the freshly loaded program. Afterwards its process is dead."""
        with ExitStack() as stack:
            channel, watch = self._fresh_process(stack)
            reusable = False
            try:
                conversation = Conversation(channel, watch, self._host.limits)
                conversation.load(self._source, self._entry_point, tracebacks)
                yield conversation
                reusable = self._supervised and not conversation.ended and self._ended_clean()
            finally:
                if not reusable:
                    watch.kill()
                    self._discard()

    def _fresh_process(self, stack: ExitStack) -> tuple[socket.socket, Watch]:
        reused = self._running is not None
        sandbox, channel = self._running = self._running or self._launch()
        try:
            if self._supervised:
                control, (channel, theirs) = channel, socket_pair()
                stack.enter_context(channel)
                with theirs:
                    socket.send_fds(control, [b"+"], [theirs.fileno()], socket.MSG_NOSIGNAL)
            return channel, stack.enter_context(closing(Watch(greeter(channel), self._host.limits)))
        except OSError:
            error = sandbox.failed_to_start()
            self._discard()
            if reused:  # An earlier check ran here, so only a new sandbox can show that the fault is ours.
                return self._fresh_process(stack)
            raise error from None

    def _launch(self) -> tuple[Sandbox, socket.socket]:
        profile, preamble = self._host.profile(supervised=self._supervised)
        ours, theirs = socket_pair()
        with theirs, ExitStack() as on_failure:
            on_failure.enter_context(ours)
            ours.sendall(preamble)
            sandbox = Sandbox(self._host.bubblewrap, profile, theirs)
            on_failure.pop_all()
        return sandbox, ours

    def _ended_clean(self) -> bool:
        """Has the supervisor end the check's process. True if the scratch space is untouched."""
        assert self._running
        _, control = self._running
        with suppress(OSError):
            control.send(b"-", socket.MSG_NOSIGNAL)
            return control.recv(1) == b"+"
        return False

    def _discard(self) -> None:
        for part in self._running or ():
            part.close()
        self._running = None


def socket_pair() -> tuple[socket.socket, socket.socket]:
    ours, theirs = socket.socketpair()
    ours.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
    ours.settimeout(_PATIENCE_SECONDS)
    return ours, theirs


def greeter(channel: socket.socket) -> int:
    """The host's id for the process that greets us, as the kernel gives it."""
    greeting, credentials, _, _ = channel.recvmsg(1, socket.CMSG_SPACE(_CREDENTIALS.size))
    pid: int = _CREDENTIALS.unpack(credentials[0][2])[0] if greeting == b"+" else 0
    if pid <= 0:
        raise ConnectionError
    return pid
