"""The system's programs, as the sandbox sees them."""

import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from skill_replay.core.environments.model import Package
from skill_replay.core.errors import ReplayError
from skill_replay.core.text import one_line
from skill_replay_sandbox.workspace.profile import SYSTEM_PATH, is_system


def in_sandbox(name: str) -> Path | None:
    """The file that a workspace runs for this command. A link into /opt or a snap leads nowhere there."""
    found = None if "/" in name else shutil.which(name, path=SYSTEM_PATH)
    return real if found and is_system(real := Path(found).resolve()) else None


def find(name: str) -> Package:
    if file := in_sandbox(name):
        return Package("program", name, _version(file), pinned=False)
    problem = (
        "is installed outside /usr/bin, where the sandbox cannot see it"
        if shutil.which(name)
        else "is missing"
    )
    raise ReplayError(
        "missing_program",
        f"The environment needs the program {one_line(name, 60)}, which {problem}. Install it from the "
        "system's packages, with apt-get or the like.",
    )


def _version(file: Path) -> str:
    """The version of the Debian package that owns the file. The program itself is never run on the host."""
    with suppress(OSError, subprocess.SubprocessError):
        # A package may list the file under /bin, which is a link to /usr/bin.
        owners = _query("--search", str(file), str(file).removeprefix("/usr")).splitlines()
        if owner := next((line.partition(": ")[0] for line in owners if "diversion " not in line), None):
            return _query("--show", "--showformat=${Version}", owner)
    return ""


def _query(*arguments: str) -> str:
    command = ["/usr/bin/dpkg-query", *arguments]
    return subprocess.run(command, env={}, capture_output=True, text=True, timeout=60).stdout
