import os
from pathlib import Path

import pytest

from skill_replay_sandbox.host import Host

_OTHER = os.environ.get("SKILL_REPLAY_TEST_PYTHON")


@pytest.fixture(scope="session", params=["default", *(["other-python"] if _OTHER else [])])
def guest(request, host):
    """The sandbox with each Python at hand."""
    return host if request.param == "default" else Host.find(Path(_OTHER))
