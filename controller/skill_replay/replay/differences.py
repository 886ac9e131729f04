"""Compares a stated document with a regenerated one, without ever repeating the stated one's prose."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import zip_longest

Shape = dict[str, "Shape"]
"""The pointers of `evidence.claims` as a tree. An empty one takes everything."""

_ABSENT = object()
_TOKEN = re.compile(r"[\w.+/-]{1,128}", re.ASCII)  # A name, digest or version, but no sentence.


@dataclass(frozen=True)
class Difference:
    field: str
    detail: str

    def __str__(self) -> str:
        return f"{self.field}: {self.detail}"


def between(stated: object, regenerated: object, pointers: Iterable[str]) -> list[Difference]:
    shape = _shape(pointers)
    return [*_differences(_pick(stated, shape), _pick(regenerated, shape), "")] if shape else []


def fields(document: object, pointers: Iterable[str], *, covered: bool) -> dict[str, object]:
    """The parts of `document` that the pointers cover, or else those that they do not, by their own pointers."""
    return {path: value for path, value, taken in _split(document, _shape(pointers), "") if taken == covered}


def of_values(stated: object, regenerated: object, path: str) -> list[Difference]:
    return [*_differences(stated, regenerated, path)]


def name(key: str) -> str:
    return key if _TOKEN.fullmatch(key) else "(another key)"


def shown(value: object) -> str:
    match value:
        case None | bool():
            return {None: "null", True: "true", False: "false"}[value]
        case int() | float() | str() if _TOKEN.fullmatch(str(value)):
            return str(value)
    kinds: dict[type, str] = {object: "nothing", dict: "an object", list: "a list"}
    return kinds.get(type(value), "other text")


def _shape(pointers: Iterable[str]) -> Shape:
    root: Shape = {}
    for pointer in pointers:
        node = root
        for step in pointer.split("/")[1:]:
            node = node.setdefault(step, {})
    return root


def _pick(value: object, shape: Shape) -> object:
    if isinstance(value, dict) and shape:
        if "#" in shape:
            return dict.fromkeys(value, "present")
        return {key: _pick(value[key], inner) for key, inner in shape.items() if key in value}
    return [_pick(item, shape["*"]) for item in value] if isinstance(value, list) and "*" in shape else value


def _split(value: object, shape: Shape, path: str) -> Iterator[tuple[str, object, bool]]:
    if isinstance(value, dict) and shape.keys() - {"#"}:
        for key, inner in value.items():
            yield from (
                _split(inner, shape[key], f"{path}/{key}")
                if key in shape
                else [(f"{path}/{name(key)}", inner, False)]
            )
    elif isinstance(value, list) and "*" in shape:
        for index, item in enumerate(value):
            yield from _split(item, shape["*"], f"{path}/{index}")
    else:
        yield path, value, True


def _differences(stated: object, regenerated: object, path: str) -> Iterator[Difference]:
    """Every leaf that differs. `1` differs from `true`."""
    if isinstance(stated, dict) and isinstance(regenerated, dict):
        for key in regenerated | stated:
            yield from _differences(
                stated.get(key, _ABSENT), regenerated.get(key, _ABSENT), f"{path}/{name(key)}"
            )
    elif isinstance(stated, list) and isinstance(regenerated, list):
        for index, (theirs, ours) in enumerate(zip_longest(stated, regenerated, fillvalue=_ABSENT)):
            yield from _differences(theirs, ours, f"{path}/{index}")
    elif stated != regenerated or isinstance(stated, bool) != isinstance(regenerated, bool):
        yield Difference(path, f"stated {shown(stated)}, regenerated {shown(regenerated)}")
