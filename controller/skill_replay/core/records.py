"""Converts between parsed JSON and our frozen, typed records."""

from typing import Any, TypeVar

import msgspec

from skill_replay.core.errors import ReplayError

Json = dict[str, Any]
"""A JSON object as it is parsed or written. It stays inside the reader or the writer of a format."""

_Record = TypeVar("_Record")


def typed(document: object, kind: type[_Record], what: str, code: str) -> _Record:
    """`document` as a `kind`. Unknown keys are ignored, and 3.0 is an integer, as in JSON Schema."""
    try:
        return msgspec.convert(document, kind, strict=False)
    except (msgspec.ValidationError, UnicodeError):  # msgspec's own message would quote the document.
        raise ReplayError(code, f"Cannot read {what}: a field is missing, or has the wrong type.") from None


def plain(record: object) -> Json:
    """The inverse of `typed`."""
    document: Json = msgspec.to_builtins(record)
    return document
