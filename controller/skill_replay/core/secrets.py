"""Finds likely secrets by their shape. A finding says where one is, and never what it is."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from skill_replay.core.text import one_line

_NAME = r"(?:password|passwd|secret|token|(?:api|access|secret|private)[_-]?key)"
_SHAPES = {
    kind: re.compile(pattern)
    for kind, pattern in {
        "a private key": r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----",
        "an AWS access key": r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
        "a GitHub token": r"\b(?:gh[pousr]_[A-Za-z0-9]{36,255}|github_pat_\w{22,255})",
        "a GitLab token": r"\bglpat-[\w-]{20,255}",
        "a Slack token": r"\bxox[abeprs]-[A-Za-z0-9-]{10,255}|hooks\.slack\.com/services/[\w/]{24,255}",
        "a Google API key": r"\bAIza[\w-]{35}",
        "a Stripe key": r"\b[rs]k_live_[A-Za-z0-9]{16,255}",
        "a package or model hub token": r"\b(?:(?:npm|hf)_[A-Za-z0-9]{34,255}|pypi-AgE[\w-]{40,255})",
        "a model API key": r"(?<![\w-])sk-(?=[\w-]{0,255}\d)[\w-]{20,255}",
        "a signed web token": r"(?<![\w-])eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]{8}",
        "a password in an address": r"://[^\s/:@]{0,100}:(?P<value>[^\s/@]{3,200})@",
        "an authorization header": r"(?i)\b(?:bearer|authorization: basic) (?P<mixed>[\w.~+/=-]{16,255})",
        "a password or key": rf"(?i){_NAME}\\?[\"']?[ \t]{{0,8}}[:=][ \t]{{0,8}}\\?[\"']?"
        r"(?P<mixed>[^\s\"'\\,;&]{8,255})",
    }.items()
}
_SHORTEST = 8  # No shape fits a shorter line.
_SECRET_KEY = re.compile(rf"{_NAME}\Z", re.IGNORECASE)
_PLACEHOLDER = re.compile(
    r"example|placeholder|redacted|changeme|your[_-]|<\w+>|x{5}|\*{3}|\.{3}|…|^(?:password|pass|secret)$",
    re.IGNORECASE,
)
_CODE = re.compile(r"^[$<{%]|[(\[]")  # A variable, a template or a call holds no secret itself.


@dataclass(frozen=True)
class Finding:
    kind: str
    place: str
    """A path of keys and indexes, such as `/evals/0/prompt`; empty for plain text."""
    line: int
    """Within that text."""

    def __str__(self) -> str:
        return (
            f"{self.kind} at {self.place}, line {self.line}"
            if self.place
            else f"{self.kind} at line {self.line}"
        )


def find_secrets(document: object, known: Sequence[str] = ()) -> list[Finding]:
    """In text, bytes, or a JSON value with its keys. `known` are secrets to look for exactly."""
    # A short one is a local server's dummy, which would be found everywhere.
    return list(dict.fromkeys(_walk(document, "", [secret for secret in known if len(secret) >= 12])))


def _walk(value: object, place: str, known: Sequence[str]) -> Iterator[Finding]:
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, str):
        yield from _in_text(value, place, known)
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from _walk(item, f"{place}/{index}", known)
    elif isinstance(value, dict):
        for key, item in value.items():
            in_key = list(_in_text(str(key), f"{place}/*", known))
            inner = f"{place}/*" if in_key else f"{place}/{one_line(str(key), 80)}"
            found = in_key + list(_walk(item, inner, known))
            if not found and isinstance(item, str) and _SECRET_KEY.search(str(key)):
                found = list(_in_text(f"secret={item}", inner, known))
            yield from found


def _in_text(text: str, place: str, known: Sequence[str]) -> Iterator[Finding]:
    for number, line in enumerate(text.split("\n"), 1):
        if len(line) < _SHORTEST:
            continue
        if any(secret in line for secret in known):
            yield Finding("a key in use here", place, number)
        elif kind := next(
            (kind for kind, shape in _SHAPES.items() if any(map(_real, shape.finditer(line)))), ""
        ):
            yield Finding(kind, place, number)


def _real(found: re.Match[str]) -> bool:
    groups = found.groupdict()
    value = groups.get("value") or groups.get("mixed") or found[0]
    if _PLACEHOLDER.search(value) or _CODE.search(value):
        return False
    # After a mere label, only letters mixed with digits count: prose and identifiers follow labels too.
    return "mixed" not in groups or bool(re.search(r"\d", value) and re.search("[A-Za-z]", value))
