"""Python packages: a requirements.txt, installed from wheels for the sandbox's interpreter."""

import re
import shutil
import sys
from importlib import metadata, util
from pathlib import Path

from skill_replay.core.environments.installer import Installer
from skill_replay.core.environments.model import Package, failed, invalid
from skill_replay_sandbox import packages
from skill_replay_sandbox.interpreter import EXECUTABLE, Interpreter

# A name, extras, versions, a marker and hashes. pip would run the setup.py of a path or an address, and an
# option could turn source builds back on or read a file that no digest covers.
_REQUIREMENT = re.compile(
    r"(?P<name>[A-Za-z0-9][\w.-]*+) ?(?:\[[\w., -]*+\])? ?(?P<versions>[(<>=!~][\w.*+!<>=~,() ]*+)?"
    r"""(?:;(?:[\w.'"<>=!~() ]|(?<! )-)*+)?(?: ?--hash[= ]\w+:[0-9a-fA-F]+)*""",
    re.ASCII,
)
_EXACT = re.compile(r"\(?===? ?[\w.+!]+\)? ?")
# pip names the host's interpreter in a script's first line, or in its first three if the path is awkward.
_LAUNCHER = re.compile(rb"\A#!(?:/bin/sh\n'''exec' .*\n' '''|.*python.*)\n")
_CAUSES = (
    (
        r"NewConnectionError|ProxyError|SSLError|ConnectTimeout",
        "pip could not reach its index. Check its settings.",
    ),
    (
        r"No matching distribution found for ([\w.-]+)",
        r"pip found no wheel of \1 in that version for the sandbox's Python. Check its name and version; "
        "a package that comes only as source cannot be used.",
    ),
    (r"ResolutionImpossible", "the Python requirements conflict. Loosen one."),
    (
        r"DO NOT MATCH THE HASHES|--require-hashes mode",
        "a Python package lacks its hash, or does not match it.",
    ),
    (r"no such option: --python", "pip is older than 22.3. Upgrade it."),
)


def read(text: str) -> list[str]:
    """The requirements in a requirements.txt, in a form that does not depend on how it was saved."""
    found, pending = set(), ""
    for number, written in enumerate([*text.removeprefix("\ufeff").splitlines(), ""], 1):
        line = re.sub(r"(^|\s)#.*", "", written).strip()
        pending += line.removesuffix("\\") + " "
        if not line.endswith("\\"):
            requirement, pending = " ".join(pending.split()), ""
            if requirement and not _REQUIREMENT.fullmatch(requirement):
                raise invalid(
                    f"line {number} of the Python requirements is not a package's name and version. Paths, "
                    "addresses and options are refused: list each package, and set an index in pip's own settings."
                )
            found.add(requirement)
    return sorted(found - {""})


def install(requirements: list[str], interpreter: Interpreter, installer: Installer) -> list[Package]:
    listing, target = installer.scratch / "requirements.txt", installer.folder / packages.site(interpreter)
    listing.write_text("\n".join(requirements))
    options = ["--only-binary=:all:", "--no-user", "--no-input", "--disable-pip-version-check"]
    command = [
        "--python",
        interpreter.files[EXECUTABLE],
        "install",
        *options,
        "--target",
        target,
        "-r",
        listing,
    ]
    installer.run("pip", [*_pip(), *map(str, command)], _CAUSES)
    for script in filter(Path.is_file, target.glob("bin/*")):
        script.write_bytes(_LAUNCHER.sub(b"#!/usr/bin/env python3\n", script.read_bytes()))
        script.rename(installer.folder / packages.PROGRAMS / script.name)
    parsed = filter(None, map(_REQUIREMENT.fullmatch, requirements))
    pinned = {_normal(each["name"]) for each in parsed if _EXACT.fullmatch(each["versions"] or "")}
    return [
        Package("python", name := _normal(each.name), each.version, name in pinned)
        for each in metadata.distributions(path=[str(target)])
    ]


def _pip() -> list[str]:
    if util.find_spec("pip"):
        return [sys.executable, "-m", "pip"]
    if found := shutil.which("pip3") or shutil.which("pip"):  # pipx and uv leave pip out of our own.
        return [found]
    raise failed("pip is not installed. Install it: `sudo apt-get install python3-pip`.")


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
