"""Finds the tool calls in the JavaScript that Codex records as one call of `exec`. Nothing is evaluated."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

MAX_SCRIPT = 1_000_000  # Characters.
_MAX_DEPTH = 32

_TOKEN = re.compile(
    r"""\s+|//.*|/\*(?s:.*?)(?:\*/|\Z)|("(?:[^"\\]|\\[\s\S])*+"?|'(?:[^'\\]|\\[\s\S])*+'?|`(?:[^`\\]|\\[\s\S])*+`?"""
    r"|-?\d[\w.]*|[\w$]+|\S)"
)
_ESCAPE = re.compile(r"\\(u\{[0-9a-fA-F]{1,5}\}|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|\r\n|[\s\S])")
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": "", "\r\n": ""}
# All that a script needs to make its calls and print their results as they came.
_PLAIN = frozenset("const let var await return text output JSON stringify Promise all allSettled".split())  # noqa: SIM905


@dataclass(frozen=True)
class Script:
    calls: list[tuple[str, object]]
    """Each tool's name and argument. An argument that is computed is None."""
    plain: bool
    """It does nothing but make these calls, so that what it printed is their results."""


class _Computed(Exception):
    """The value is not a literal."""


def read_script(source: str) -> Script:
    tokens = [token for token in _TOKEN.findall(source[:MAX_SCRIPT]) if token]
    reader, calls, plain = _Reader(tokens), [], len(source) <= MAX_SCRIPT
    declared: dict[str, int] = {}
    printed: list[int] = []
    while reader.at < len(tokens):
        match tokens[reader.at : reader.at + 4]:
            case ["tools", ".", name, "("]:
                reader.at += 4
                argument = {} if reader.ahead() == ")" else reader.literal((")", ","))
                calls.append((name, argument))
                plain &= argument is not None
            case ["const" | "let" | "var", name, "=", _]:
                reader.at += 3
                declared[name] = reader.at
                reader.names[name] = reader.literal((";", "const", "let", "await", "text", ""))
            case ["const" | "let" | "var", "[", _, _]:  # The results of `Promise.all`, in the calls' order.
                reader.at += 2
                while (name := reader.ahead()).isidentifier() or name == ",":
                    reader.at += 1
                    if name != ",":
                        declared[name], reader.names[name] = reader.at, None
                if tokens[reader.at : reader.at + 2] == ["]", "="]:
                    reader.at += 2
            case [token, *_]:
                reader.at += 1
                plain &= token in _PLAIN or token in reader.names or token in ".,;()[]"
                printed += [declared[token]] if token in declared else []
    return Script(calls, plain and printed == sorted(printed) and not {"stringify", "output"} <= {*tokens})


class _Reader:
    def __init__(self, tokens: list[str]) -> None:
        self._tokens = tokens
        self.at = 0
        self.names: dict[str, object] = {}

    def ahead(self) -> str:
        return self._tokens[self.at] if self.at < len(self._tokens) else ""

    def literal(self, endings: tuple[str, ...]) -> object:
        """The literal that starts here and is followed by one of `endings`. Otherwise None, and nothing is read."""
        start = self.at
        with suppress(_Computed):
            value = self._value(0)
            if self.ahead() in endings:
                return value
        self.at = start
        return None

    def _take(self) -> str:
        token, self.at = self.ahead(), self.at + 1
        return token

    def _value(self, depth: int) -> object:
        token = self._take()
        if depth > _MAX_DEPTH or not token:
            raise _Computed
        if token == "[":
            return [self._value(depth + 1) for _ in self._items("]")]
        if token == "{":
            return dict(self._member(depth + 1) for _ in self._items("}"))
        if token[0] in "\"'`":
            return _string(token)
        if re.fullmatch(r"true|false|null|-?(?:0|[1-9][0-9]{0,17})(?:\.[0-9]{1,17})?", token):
            return json.loads(token)
        return self._named(token)

    def _member(self, depth: int) -> tuple[str, object]:
        key = self._take()
        if self.ahead() != ":":
            return key, self._named(key)
        self.at += 1
        return _string(key) if key[0] in "\"'" else key, self._value(depth)

    def _named(self, name: str) -> object:
        """A variable's value serves once. Values that share their parts could swell without limit."""
        if (value := self.names.get(name)) is None:
            raise _Computed
        self.names[name] = None
        return value

    def _items(self, end: str) -> Iterator[None]:
        while self.ahead() != end:
            yield
            if self.ahead() != end and self._take() != ",":
                raise _Computed
        self.at += 1


def _string(token: str) -> str:
    if token[0] == "`" and "${" in _ESCAPE.sub("", token):
        raise _Computed

    def unescaped(found: re.Match[str]) -> str:
        code = found[1]
        return chr(int(code[1:].strip("{}"), 16)) if len(code) > 2 else _ESCAPED.get(code, code)

    text = _ESCAPE.sub(unescaped, token[1:-1])
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
