"""The socket over which we talk to a sandboxed process, and by which the kernel tells us who that is."""

import socket
import struct

_PATIENCE_SECONDS = 60  # How long we wait for our own code in the sandbox, which needs milliseconds.
_CREDENTIALS = struct.Struct("iII")  # Process, user, group.


def socket_pair() -> tuple[socket.socket, socket.socket]:
    ours, theirs = socket.socketpair()
    ours.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
    ours.settimeout(_PATIENCE_SECONDS)
    return ours, theirs


def greeter(channel: socket.socket) -> int:
    """Waits for the greeting, and returns its sender's process id on the host, which the kernel attaches."""
    greeting, credentials, _, _ = channel.recvmsg(1, socket.CMSG_SPACE(_CREDENTIALS.size))
    pid: int = _CREDENTIALS.unpack(credentials[0][2])[0] if greeting == b"+" else 0
    if pid <= 0:
        raise ConnectionError
    return pid
