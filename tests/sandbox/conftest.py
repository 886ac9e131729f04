"""Every setting in which containment must hold: root or not, each bubblewrap and each guest Python at hand."""

import ctypes
import multiprocessing
import os
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from skill_replay_sandbox.host import Host
from support import programs, workspaces

ORDINARY_USER = 54321

_SETTINGS = {"default": {}}
if os.geteuid() == 0:
    _SETTINGS["ordinary-user"] = {"user": ORDINARY_USER}
_OTHERS = {name: os.environ.get(f"SKILL_REPLAY_TEST_{name.upper()}") for name in ("python", "bwrap")}
if any(_OTHERS.values()):
    _SETTINGS["other-versions"] = _OTHERS


@dataclass(frozen=True)
class Setting:
    host: Host
    user: int | None

    def run(self, action):
        """`action()`, as this setting's user."""
        if not self.user:
            return action()
        context = multiprocessing.get_context("fork")
        results, sender = context.Pipe(duplex=False)

        def as_user():
            os.setgroups([])
            os.setgid(self.user)
            os.setuid(self.user)
            ctypes.CDLL(None).prctl(4, 1)  # PR_SET_DUMPABLE, as for a process that began as this user.
            sender.send(action())

        child = context.Process(target=as_user)
        child.start()
        sender.close()
        result = results.recv()  # First, since a large one does not fit in the pipe.
        child.join()
        return result

    def call(self, body, *arguments, host=None):
        return self.run(lambda: programs.call(host or self.host, body, *arguments))


@pytest.fixture(scope="session", params=_SETTINGS)
def setting(request, host):
    chosen = _SETTINGS[request.param]
    if chosen.get("python"):
        host = Host.find(Path(chosen["python"]))
    return Setting(replace(host, bubblewrap=chosen.get("bwrap") or host.bubblewrap), chosen.get("user"))


@pytest.fixture
def roomy(host):
    """A workspace's host, with the usual limits."""
    return workspaces.like(host)
