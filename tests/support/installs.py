"""Two ways for `scripts/install` to succeed in a job that has no network."""

import hashlib
import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path

from support.workflow import ROOT

# It stands in for pip. It links the checkout that the job names, so that checkout's controller is what runs.
_PIP = """
import pathlib, sys

if "--editable" in sys.argv:
    root = sys.argv[sys.argv.index("--editable") + 1]
    pathlib.Path(__file__).with_name("skill_replay.pth").write_text(f"{root}/controller\\n{root}/sandbox\\n")
    command = pathlib.Path(sys.executable).with_name("skill-replay")
    command.write_text(f"#!{sys.executable}\\nfrom skill_replay.cli import main\\nraise SystemExit(main())\\n")
    command.chmod(0o755)
"""


def wheels():
    """A folder of the locked wheels for the system's Python, for a real install. They are downloaded once."""
    lock = ROOT / ".github/requirements/runtime.txt"
    python = Path("/usr/bin/python3").resolve()
    folder = Path(sys.prefix, f"wheels-{python.name}-{hashlib.sha256(lock.read_bytes()).hexdigest()[:12]}")
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=sys.prefix) as scratch:
            pip = [sys.executable, "-m", "pip", "--python", python, "download", "--quiet"]
            subprocess.run([*pip, "--only-binary=:all:", "-r", lock, "--dest", f"{scratch}/all"], check=True)
            Path(scratch, "all").rename(folder)
    return folder


def ready_environment(folder):
    """Makes an environment that borrows the tests' own packages, so that installing into a copy takes no time."""
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/python*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    (packages / "pip.py").write_text(_PIP)
    (folder / "bin/pip").touch(0o755)
    return folder
