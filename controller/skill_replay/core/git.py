"""Reads a repository's objects and refs. Nothing here fetches, or runs a program that its configuration names."""

import hashlib
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from skill_replay.core.errors import ReplayError

_ENVIRONMENT = {
    "GIT_NO_REPLACE_OBJECTS": "1",  # A replace ref would let one commit's name stand for another's content.
    "GIT_NO_LAZY_FETCH": "1",  # A partial clone must not go to the network.
    "GIT_ALLOW_PROTOCOL": "",  # The same for an older git, which would run the configured ssh or helper.
    "GIT_TERMINAL_PROMPT": "0",
}


def _start(repository: Path, *arguments: str) -> "subprocess.Popen[bytes]":
    # Inside a git hook these would point at the hook's repository, whatever -C says.
    inherited = {
        name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_WORK_TREE")
    }
    try:
        return subprocess.Popen(
            ["git", "-c", "core.fsmonitor=false", "-C", repository, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=inherited | _ENVIRONMENT,
        )
    except FileNotFoundError:
        raise ReplayError("git_missing", "git is not installed. Install it and try again.") from None


def output(repository: Path, *arguments: str) -> str | None:
    """What a git command prints, less its final newline, or None if it fails."""
    process = _start(repository, *arguments)
    printed, _ = process.communicate()
    return os.fsdecode(printed).removesuffix("\n") if process.returncode == 0 else None


def difference(folder: Path, old: str, new: str) -> bytes:
    """A patch between two folders inside `folder`, whose names become its prefixes. No setting of the user's counts."""
    settings = (
        "-c",
        "core.autocrlf=false",
        "-c",
        "core.fileMode=true",
        "-c",
        "core.attributesFile=/dev/null",
    )
    flags = (
        "--no-index",
        "--no-prefix",
        "--binary",
        "--no-renames",
        "--no-ext-diff",
        "--no-textconv",
        "--no-color",
    )
    return _start(folder, *settings, "diff", *flags, "--unified=3", old, new).communicate()[0]


def revision(folder: Path, *paths: str) -> str | None:
    """The commit that holds `folder`, or its `paths`, byte for byte and with no other file.

    The files are hashed here, since `git status` would run the repository's filters and its file monitor.
    """
    if not (head := output(folder, "rev-parse", "--verify", "--quiet", "HEAD")):
        return None
    listing = output(folder, "--literal-pathspecs", "ls-tree", "-r", "-z", head, "--", *(paths or "."))
    entries = (line.split("\t", 1) for line in (listing or "").split("\0") if line)
    committed = {folder / path: details.split() for details, path in entries}
    pending = [folder / path for path in paths or "."]
    try:
        while pending:
            if (path := pending.pop()) in committed:
                mode, kind, object_id = committed.pop(path)
                if not matches(path, mode, kind, object_id):
                    return None
            elif path.is_dir() and not path.is_symlink():
                pending += [each for each in path.iterdir() if each.name not in (".git", "__pycache__")]
            else:
                return None
    except OSError:
        return None
    return head if listing and not committed else None


def matches(path: Path, mode: str, kind: str, object_id: str) -> bool:
    """Whether `path` is as a line of `ls-tree` says. May raise OSError."""
    if kind == "commit":  # A submodule.
        return not any(path.iterdir()) or revision(path) == object_id
    if mode == "120000":
        data = os.fsencode(os.readlink(path))  # noqa: PTH115 (a Path would drop a final slash)
    elif path.is_symlink() or not path.is_file() or bool(path.stat().st_mode & 0o100) != (mode == "100755"):
        return False
    else:
        data = path.read_bytes()
    algorithm = "sha1" if len(object_id) == 40 else "sha256"
    return hashlib.new(algorithm, b"blob %d\0%b" % (len(data), data)).hexdigest() == object_id


class Blobs:
    """Reads any number of files through one git process."""

    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdin and process.stdout
        self._requests, self._replies = process.stdin, process.stdout

    def read(self, name: str, limit: int, what: str) -> bytes | None:
        """The blob `name` (an object id or `COMMIT:PATH`), or None if it is not a blob."""
        kind, size = self._ask("info", name)
        if kind != b"blob":
            return None
        if size > limit:
            raise ReplayError(
                "too_large", f"Cannot read {what}: it is larger than the limit of {limit:,} bytes."
            )
        self._ask("contents", name)
        return self._replies.read(size + 1)[:-1]

    def _ask(self, command: str, name: str) -> tuple[bytes, int]:
        try:
            os.write(self._requests.fileno(), os.fsencode(f"{command} {name}\n"))
        except BrokenPipeError:
            return b"missing", 0
        match self._replies.readline().split():
            case [_, kind, size] if size.isdigit():
                return kind, int(size)
        return b"missing", 0


@contextmanager
def blobs(repository: Path) -> Iterator[Blobs]:
    with _start(repository, "cat-file", "--batch-command") as process:
        yield Blobs(process)
