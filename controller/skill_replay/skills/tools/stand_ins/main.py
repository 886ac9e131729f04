# ruff: noqa: PTH113, PTH123
"""Records and answers a command that reaches outside, and hands any other to the real program."""

import os
import sys
from collections.abc import Sequence

from skill_replay.skills.tools import programs

_MAX_INPUT = 16_384


def main(folder: str, log: str, first_rules: bool, argv: Sequence[str]) -> int:
    """`folder` holds the shims. Under the first rules, every command that reaches outside gets `output`."""
    name, effect, real = argv[0], programs.effect(argv), _real(argv[0], folder)
    if first_rules:
        return _answer(log, argv, "stood_in", programs.output(argv)) if effect else _run(real, argv)

    if os.path.isfile(listed := f"{folder}/mocks.json"):
        from skill_replay.skills.tools.stand_ins import mocks

        if answer := mocks.answer(listed, argv):
            return (
                _send(log, argv, answer)
                if effect in programs.CHANGES
                else _answer(log, argv, "mocked", answer)
            )
    if name == "git" and real and programs.may_connect(argv):
        from skill_replay.skills.tools.stand_ins import git

        status, outcome = git.run(real, argv, os.path.dirname(log))  # noqa: PTH120
        return _answer(log, argv, outcome, ("", "", status))
    if not effect:
        return _run(real, argv)
    if programs.is_loopback(argv):
        _record(log, argv, "ran")
        return _run(real, argv)
    if programs.installs(argv):
        return _install(log, argv)
    if effect in programs.CHANGES:
        return _send(log, argv, programs.output(argv))
    if list(argv[:3]) == ["gh", "auth", "status"]:  # Nearly every skill that uses gh asks this first.
        return _answer(log, argv, "mocked", programs.output(argv))
    advice = " Use the web_fetch tool for public pages." * (name in programs.HTTP)
    return _answer(log, argv, "unanswered", ("", f"{name}: the network is not available here.{advice}\n", 1))


def _send(log: str, argv: Sequence[str], answer: tuple[str, str, int]) -> int:
    """Records a write with the file that holds its text, so that checks and the judge see what was sent."""
    body = ""
    if path := programs.body_file(argv):
        try:
            with open(path, "rb") as file:
                body = file.read(_MAX_INPUT).decode(errors="replace")
        except OSError as error:
            return _answer(log, argv, "ran", ("", f"{argv[0]}: open {path}: {error.strerror}\n", 1))
    return _answer(log, argv, "stood_in", answer, body=body)


def _install(log: str, argv: Sequence[str]) -> int:
    from skill_replay.skills.tools.stand_ins import installs

    if argv[0] == "npx" and (command := installs.local_command(argv[1:])):
        _record(log, argv, "ran")
        return _run(command[0], command)
    if not (missing := installs.missing(argv)):
        return _answer(log, argv, "ran", ("Requirement already satisfied.\n", "", 0))
    complaint = f"{argv[0]}: cannot install {', '.join(missing)}: the network is not available here."
    return _answer(log, argv, "unanswered", ("", f"{complaint} Go on with what is installed.\n", 1), missing)


def _real(name: str, shims: str) -> str | None:
    folders = (each for each in map(os.path.realpath, os.get_exec_path()) if each != os.path.realpath(shims))
    return next((path for each in folders if os.access(path := f"{each}/{name}", os.X_OK)), None)


def _run(real: str | None, argv: Sequence[str]) -> int:
    if real:
        os.execv(real, list(argv))
    if argv[1:] and programs.asks_about_itself(
        argv[1:]
    ):  # Scripts ask this to see whether a program is there.
        print(argv[0])
        return 0
    print(f"{argv[0]}: command not found", file=sys.stderr)
    return 127


def _answer(
    log: str,
    argv: Sequence[str],
    outcome: str,
    answer: tuple[str, str, int],
    missing: Sequence[str] = (),
    body: str = "",
) -> int:
    given = sys.stdin.buffer.read(_MAX_INPUT).decode(errors="replace") if programs.reads_input(argv) else ""
    _record(log, argv, outcome, given or body, missing)
    out, err, status = answer
    sys.stdout.write(out)
    sys.stderr.write(err)
    return status


def _record(
    log: str, argv: Sequence[str], outcome: str, given: str = "", missing: Sequence[str] = ()
) -> None:
    import json

    with open(log, "a") as file:
        file.write(json.dumps({"argv": argv, "input": given, "outcome": outcome, "missing": missing}) + "\n")
