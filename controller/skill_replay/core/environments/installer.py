"""Runs pip or npm on the host."""

import os
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from skill_replay.core.environments.model import failed

SECONDS = 1200


@dataclass(frozen=True)
class Installer:
    folder: Path
    """The environment that is being built."""
    scratch: Path
    log: Path
    """An installer's output may name a private registry, so it goes here and into no message."""

    def run(self, name: str, command: Sequence[str | Path], causes: Sequence[tuple[str, str]]) -> None:
        """Each of `causes` is a pattern in the output of a failure, and our own words for it."""
        # No package is installed for the host, so a setting that demands a virtual environment does not apply.
        variables = os.environ | {"TMPDIR": str(self.scratch), "PIP_REQUIRE_VIRTUALENV": "false"}
        with self.log.open("wb") as log:
            try:
                status = subprocess.run(
                    command,
                    cwd=self.scratch,
                    env=variables,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    umask=0o022,  # The sandbox may run as another user.
                    timeout=SECONDS,
                ).returncode
            except subprocess.TimeoutExpired:
                raise failed(f"{name} took more than {SECONDS} s. Its output is in {self.log}.") from None
        if status:
            output = self.log.read_text(errors="replace")
            known = (
                found.expand(words) for pattern, words in causes if (found := re.search(pattern, output))
            )
            raise failed(f"{next(known, f'{name} failed.')} {name}'s output is in {self.log}.")
        self.log.unlink()
