"""Each denial has its exact errno, beside a control in which the same call works without the filter."""

import errno

import pyseccomp

from skill_replay_sandbox.outcomes import Answer
from support.programs import call, unfiltered

PRELUDE = """
import ctypes
libc = ctypes.CDLL(None, use_errno=True)
def syscall(name, *arguments):
    if libc.syscall(n[name], *(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments)) < 0:
        raise OSError(ctypes.get_errno(), name)
"""
NUMBERS = {
    name: pyseccomp.resolve_syscall(pyseccomp.Arch.NATIVE, name)
    for name in ("ptrace", "keyctl", "io_uring_setup", "memfd_create", "shmget", "unshare", "prctl", "msgget")
}
DENIED = {
    "fork": "os.fork() or os._exit(0)",
    "spawn": "os.posix_spawn(sys.executable, ['python3', '-S', '-c', ''], os.environ)",
    "inet": "import socket; socket.socket(socket.AF_INET)",
    "unix": "import socket; socket.socket(socket.AF_UNIX)",
    "netlink": "import socket; socket.socket(socket.AF_NETLINK, socket.SOCK_RAW)",
    "datagram pair": "import socket; socket.socketpair(type=socket.SOCK_DGRAM)",
    "descriptor passing": "import socket; a, b = socket.socketpair(); socket.send_fds(a, [b'x'], [0])",
    "signal": "os.kill(os.getppid(), 0)",
    "signal by file owner": "import fcntl; fcntl.fcntl(3, fcntl.F_SETOWN, os.getpid())",
    "another's limits": "import resource; resource.prlimit(os.getppid(), resource.RLIMIT_CORE)",
    "niceness": "os.setpriority(os.PRIO_PROCESS, 0, 19)",
    "affinity": "os.sched_setaffinity(0, os.sched_getaffinity(0))",
    "shared memory": "import mmap; mmap.mmap(-1, 4096)",
    "memfd": "syscall('memfd_create', b'x', 0)",
    "System V memory": "syscall('shmget', 0, 4096, 0o600)",
    "message queue": "syscall('msgget', 0, 0o600)",
    "larger pipe": "import fcntl; fcntl.fcntl(os.pipe()[0], 1031, 1 << 17)",
    "file times": "os.utime('/tmp')",
    "attributes": "os.listxattr('/tmp')",
    "parent-death signal": "syscall('prctl', 1, 0)",
    "unshare": "syscall('unshare', 0x400)",
}
# A host may refuse these for its own reasons, so the control shows only that they reach the kernel.
DENIED_TWICE = {
    "ptrace": "syscall('ptrace', 2, 999, 0, 0)",
    "keyring": "syscall('keyctl', 0, -1, 0)",
    "io_uring": "syscall('io_uring_setup', 0, 0)",
    "terminal injection": "import fcntl, termios; fcntl.ioctl(0, termios.TIOCSTI, b'x')",
    "vsock": "import socket; socket.socket(40, 0xF)",
}


def errors(attempts):
    return (
        PRELUDE
        + f"""
seen = {{}}
for name, attempt in {attempts!r}.items():
    try:
        exec(attempt, globals() | locals())
        seen[name] = 0
    except OSError as error:
        seen[name] = error.errno
return seen"""
    )


def test_the_filter_refuses_each_call(setting):
    attempts = DENIED | DENIED_TWICE
    seen = setting.call(errors(attempts), NUMBERS)
    assert seen == Answer(dict.fromkeys(attempts, errno.ENOSYS))


def test_each_call_works_without_the_filter(setting):
    seen = setting.call(errors(DENIED | DENIED_TWICE), NUMBERS, host=unfiltered(setting.host)).value
    assert {name: seen[name] for name in DENIED} == dict.fromkeys(DENIED, 0)
    assert [name for name in DENIED_TWICE if seen[name] == errno.ENOSYS] == []


def test_ordinary_programs_have_what_they_need(setting):
    body = """
        import asyncio, concurrent.futures, datetime, decimal, hashlib, logging, secrets, sqlite3, ssl, tempfile
        import uuid, zlib
        async def one():
            await asyncio.sleep(0)
            return 1
        with tempfile.TemporaryDirectory() as folder, open(folder + "/note", "w") as file:
            file.write("é")
        print("世界", file=open(os.devnull, "w"))
        logging.warning("%s %s", uuid.uuid4(), datetime.datetime.now())
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            return asyncio.run(one()) + sum(pool.map(abs, [1, -2])), sys.stdin.read()
    """
    assert setting.call(body) == Answer((4, ""))


def test_a_program_cannot_reach_the_supervisors_calls(host):
    body = "import socket; a, b = socket.socketpair(); a.send(b'x'); return b.recvmsg(1)[0]"
    assert "OSError" in call(host, body).exception_types
    assert call(unfiltered(host), body) == Answer(b"x")
