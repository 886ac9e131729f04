"""Compares a program's answers with the reference's, outside the sandbox, by the rules of evalplus 0.3.1."""

import json
import math
import reprlib
from typing import Any


class Digest(str):
    """The digest of an expected answer that is too large to keep, or that holds a complex number."""


# JSON has none of these types, so each is written as an object with one key.
TAGS: dict[str, Any] = {
    "tuple": tuple,
    "set": set,
    "dict": dict,
    "complex": lambda parts: complex(*parts),
    "int": lambda digits: int(digits, 16),
    "bytes": bytes.fromhex,
    "digest": Digest,
}


def untagged(tagged: dict[str, Any]) -> object:
    ((tag, value),) = tagged.items()
    return TAGS[tag](value)


def compare(function: Any, cases: str, oracle: str, tolerance: float, seconds: float) -> None:
    """`cases` is a JSON array of [arguments, expected]. The batches grow, so that a wrong program stops early."""
    remaining, size = json.loads(cases, object_hook=untagged), 4
    while remaining:
        batch, remaining, size = remaining[:size], remaining[size:], min(4 * size, 128)
        digested = [type(expected) is Digest for _, expected in batch]
        answers = function([arguments for arguments, _ in batch], digested, oracle, seconds)
        for (arguments, expected), answer in zip(batch, answers, strict=True):
            if not tolerance and is_floats(expected):
                tolerance = 1e-6  # As in evalplus, it then holds for the rest of the inputs.
            assert answer == expected or accepted(oracle, tolerance, arguments, answer, expected), (
                f"for the arguments {shown(arguments)}, expected {shown(expected)} and got {shown(answer)}"
            )


def accepted(oracle: str, tolerance: float, arguments: Any, answer: Any, expected: Any) -> bool:
    """Whether an answer that differs from the reference's is right too."""
    match oracle:
        case "root":
            terms = (factor * math.pow(answer, power) for power, factor in enumerate(arguments[0]))
            return isinstance(answer, int | float) and abs(sum(terms)) <= tolerance
        case "anything" if answer is not None:
            return True
        case "or_zero" if answer == 0:
            return True
        case "or_pyramid" if isinstance(answer, int | float):
            edge, height = arguments
            if abs(answer - round(edge**2 + 2 * edge * math.sqrt((edge / 2) ** 2 + height**2))) <= tolerance:
                return True
        case "or_padded_digits":
            width = max(len(str(number)) for number in arguments)
            digits = zip(*(str(number).zfill(width) for number in arguments), strict=True)
            if answer == sum(abs(int(left) - int(right)) for left, right in digits):
                return True
    return bool(tolerance) and type(answer) is type(expected) and is_close(answer, expected, tolerance)


def is_floats(value: object) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and all(isinstance(item, float) for item in value)
    return isinstance(value, float)


def is_close(answer: Any, expected: Any, tolerance: float) -> bool:
    if isinstance(answer, list | tuple) and isinstance(expected, list | tuple):
        pairs = zip(answer, expected, strict=False)
        return len(answer) == len(expected) and all(is_close(*pair, tolerance) for pair in pairs)
    if not isinstance(answer, int | float) or not isinstance(expected, int | float):
        return False
    return answer == expected or abs(answer - expected) <= tolerance + 1e-7 * abs(expected) < math.inf


def shown(value: object) -> str:
    show = reprlib.Repr()
    show.maxlist = show.maxtuple = show.maxset = show.maxdict = 30
    show.maxstring = show.maxlong = show.maxother = 200
    return f"an answer with the digest {value}" if type(value) is Digest else show.repr(value)
