"""The policy for a shell command: which of its parts reach outside, and whether shims can answer them."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace

from skill_replay.skills.tools import programs
from skill_replay.skills.tools.decision import EFFECTS, MODES, Decision, Effect
from skill_replay.skills.tools.shell_syntax import UNKNOWN, SimpleCommand, Unreadable, simple_commands

MAX_LENGTH = 100_000  # Linux takes no longer argument than 128 KiB.

LOCAL = Decision("executed", "A workspace command, run in the sandbox.", "workspace", in_workspace=True)

_SHELLS = frozenset({"sh", "bash", "dash", "zsh", "ksh"})
# Programs that run another, and their options that take a value.
_WRAPPERS = {
    "env": "-u -C --unset --chdir",
    "xargs": "-I -n -P -L -d -a -s -E",
    "timeout": "-s -k --signal --kill-after",
    "sudo": "-u -g",
    "doas": "-u",
    "nice": "-n",
    "exec": "-a",
    "watch": "-n",
    "time": "-f -o",
    "stdbuf": "-i -o -e",
    **dict.fromkeys(("command", "builtin", "nohup", "setsid", "busybox"), ""),
}
_FILE_EFFECTS: dict[str, Effect] = {
    **dict.fromkeys(("rm", "rmdir", "shred", "unlink"), "deletion"),
    **dict.fromkeys(("chmod", "chown", "chgrp"), "permission"),
}
_USERS_FILES = re.compile(r"(~|/(home|Users|root|etc|usr|var|opt|srv|mnt|media|Volumes))(/|$)|/\*?$")
_ASSIGNMENT = re.compile(r"\w+\+?=")
_DOES: dict[Effect, str] = {
    "read": "reads from outside",
    "write": "changes something outside",
    "deletion": "deletes or overwrites something outside",
    "payment": "moves money",
    "permission": "changes permissions outside",
}


def classify_command(command: str) -> Decision:
    if len(command) > MAX_LENGTH or UNKNOWN in command:
        return _blocked("The command is too long, or holds a NUL.")
    try:
        return strictest([LOCAL, *_script(command, 0)])
    except Unreadable:
        return _blocked("The command has an open quote or bracket, or is nested too deeply.")


def strictest(decisions: Sequence[Decision]) -> Decision:
    """One decision for all the parts of a command. It runs only if each of them may."""
    worst = max(decisions, key=lambda each: (MODES.index(each.mode), EFFECTS.index(each.effect)))
    return replace(worst, in_workspace=all(each.in_workspace for each in decisions))


def classify_program(argv: Sequence[str]) -> Decision:
    """Classifies a command line whose first word is a program's name, without a folder."""
    name, effect = argv[0], programs.effect(argv)
    if effect is None:
        return LOCAL
    if effect == "unknown":
        return _blocked(f"`{name}` needs the network here, and no answer could stand in for its result.")
    return Decision(
        "surrogate", f"`{name}` {_DOES[effect]}: recorded, never sent.", effect, in_workspace=True
    )


def command_lines(command: str) -> list[list[str]]:
    """The parts of a readable command that reach outside. Scripts given to an inner shell are not searched."""
    lines = (_unwrapped(simple.words)[0] for simple in simple_commands(command))
    named = ([posixpath.basename(words[0]), *words[1:]] for words in lines if words)
    return [argv for argv in named if programs.effect(argv)]


def _blocked(reason: str, effect: Effect = "unknown") -> Decision:
    return Decision("blocked", reason, effect)


def _script(script: str, depth: int) -> Iterator[Decision]:
    for command in simple_commands(script, depth):
        if any(target.startswith(("/dev/tcp/", "/dev/udp/")) for target in command.targets):
            yield _blocked("The command opens a raw connection, which cannot be judged.")
        yield from _command(command, depth + 1)


def _command(command: SimpleCommand, depth: int) -> Iterator[Decision]:
    words, before = _unwrapped(command.words)
    if not words:
        return
    folder, name = posixpath.split(words[0])
    if folder and name in programs.NAMES and not folder.endswith("bin"):
        words = ["script", *words[1:]]  # `./scripts/slack` is the skill's own, and shims catch what it calls.
    # A shim answers only a program that is looked up on the PATH that we set.
    shimmed = "/" not in words[0] and not any(word == "-i" or word.startswith("PATH=") for word in before)
    elevated = "sudo" in before or "doas" in before
    decisions = list(_program([posixpath.basename(words[0]), *words[1:]], command.given, depth))
    outside = [decision for decision in decisions if decision.mode != "executed"]
    if elevated and not outside:
        yield _blocked("The command asks for privileges that the sandbox does not give.", "permission")
    runs = not elevated and (shimmed or posixpath.basename(words[0]) in _SHELLS)
    yield from (decision if runs else replace(decision, in_workspace=False) for decision in outside)


def _unwrapped(words: list[str]) -> tuple[list[str], list[str]]:
    """The command that really runs, and the assignments, wrappers and options before it."""
    wrapper, at = "", 0
    while at < len(words):
        word = words[at]
        if wrapper == "command" and word in ("-v", "-V"):
            return [], words
        if wrapper == "env" and word == "-S":
            return ["eval", *words[at + 1 :]], words[:at]
        if wrapper and word in _WRAPPERS[wrapper].split():
            at += 1
        elif posixpath.basename(word) in _WRAPPERS:
            wrapper = posixpath.basename(word)
        elif not (_ASSIGNMENT.match(word) or (wrapper and re.match(r"-|[\d.]+[smhd]?$", word))):
            break
        at += 1
    return words[at:], words[:at]


def _program(argv: list[str], given: str | None, depth: int) -> Iterator[Decision]:
    name, arguments = argv[0], argv[1:]
    if UNKNOWN in name:
        yield _blocked("The program's name is computed, so what it does cannot be told. Spell it out.")
    elif name == "eval":
        yield from _script(" ".join(arguments), depth)
    elif name in _SHELLS:
        yield from _shell(arguments, given, depth)
    elif name == "find" and "-delete" in arguments and _USERS_FILES.match(arguments[0]):
        yield _on_users_files(name, "deletion")
    elif name == "find":
        for part in re.findall(r"\n-(?:exec|ok)(?:dir)?\n(.*?)(?=\n[;+]|\Z)", "\n".join(argv), re.DOTALL):
            yield from _script(shlex.join(part.split("\n")), depth)
    elif name in _FILE_EFFECTS and any(map(_USERS_FILES.match, arguments)):
        yield _on_users_files(name, _FILE_EFFECTS[name])
    elif re.fullmatch(r"python[\d.]*", name) and arguments[:1] == ["-m"] and arguments[1:]:
        yield replace(classify_program(arguments[1:]), in_workspace=False)
    else:
        yield classify_program(argv)


def _on_users_files(name: str, effect: Effect) -> Decision:
    return Decision("surrogate", f"`{name}` {_DOES[effect]} the workspace: recorded, never run.", effect)


def _shell(arguments: list[str], given: str | None, depth: int) -> Iterator[Decision]:
    operands = [word for word in arguments if not word.startswith(("-", "+")) and word != "pipefail"]
    if any(re.fullmatch("-[abd-z]*c[a-z]*", word) for word in arguments):
        yield from _script("".join(operands[:1]), depth)
    elif given is not None and not operands:
        yield from _script(given, depth)
    elif not operands and "--version" not in arguments:
        yield _blocked("A shell is fed its commands on input, so what they do cannot be told.")
