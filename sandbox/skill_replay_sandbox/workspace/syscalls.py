"""The workspace's allow-list: a graded program's, and what shells and their programs need besides.

Still refused: every socket but a connected pair, namespaces, mounts, ptrace, keyrings, io_uring, memfd,
System V and anonymous shared memory, extended attributes, and any change to another process's limits.
"""

import fcntl
import os
import socket
import termios

from skill_replay_sandbox.seccomp import PROGRAM, Where, allow, allow_values

_CLONE_NAMESPACES = 0x7E02_0000
_PR_SET_NAME, _PR_GET_NAME, _PR_CAPBSET_READ = 15, 16, 23

WORKSPACE = (
    *PROGRAM,
    # Processes. Signals reach only this sandbox's own, and never its first.
    *allow("clone", Where(0, 0, mask=_CLONE_NAMESPACES)),
    *allow("fork vfork execveat waitid kill tkill tgkill rt_sigpending"),
    *allow("setsid getsid setpgid getpgid getpgrp getresuid getresgid capget getpriority getcpu"),
    *allow("setuid setgid setresuid setresgid"),  # `make` sets its own again. The sandbox has no others.
    *allow("sched_getparam sched_getscheduler sched_get_priority_min sched_get_priority_max"),
    *allow("setpriority", Where(0, os.PRIO_PROCESS), Where(1, 0)),
    *allow_values("prctl", 0, _PR_SET_NAME, _PR_GET_NAME, _PR_CAPBSET_READ),
    *allow("timer_create timer_settime timer_gettime timer_delete eventfd2 epoll_create"),
    # Files.
    *allow("creat mknod mknodat utime utimes utimensat chown fchown lchown fchownat"),
    *allow("getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr"),
    *allow("sendfile copy_file_range fadvise64 preadv pwritev flock"),
    *allow_values("fcntl", 1, fcntl.F_GETLK, fcntl.F_SETLK, fcntl.F_SETLKW),  # SQLite needs them.
    *allow_values("ioctl", 1, termios.FIONREAD, termios.TIOCGWINSZ),
    # Node talks to its children over socket pairs.
    *allow("shutdown getpeername"),
    *allow("getsockopt", Where(1, socket.SOL_SOCKET)),
)
