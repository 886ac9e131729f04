"""Opens a stored receipt or report, which is untrusted text like any other file."""

from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import Any

from skill_replay.core import strict_json
from skill_replay.core.errors import ReplayError
from skill_replay.core.files import MIB, read_bounded

MAX_BYTES = 64 * MIB


class Format(Enum):
    PROGRAM_RECEIPT = "engineering-cloud-replay-v1"
    SKILL_RECEIPT = "skill-run-replay-v1"
    PAIRS_REPORT = "pairs-report-v1"
    SKILL_REPORT = "skill-report-v1"


RECEIPTS = (Format.PROGRAM_RECEIPT, Format.SKILL_RECEIPT)


@dataclass(frozen=True)
class Stored:
    path: Path
    data: bytes
    format: Format
    document: dict[str, Any]


def read(path: Path) -> Stored:
    what = "the receipt or report"
    if path.is_dir():
        raise ReplayError(
            "unreadable_file", "That is a folder. Name the replay.json or report.json inside it."
        )
    data = read_bounded(path, MAX_BYTES, what)
    document = strict_json.parse(data, what)
    return Stored(path, data, _format(document), document)


def _format(document: object) -> Format:
    if isinstance(document, dict):
        if "schema_version" not in document and document.keys() >= {"passed", "status"}:
            return Format.SKILL_REPORT  # Only the older summary fields.
        for known in Format:
            if document.get("schema_version") == known.value:
                if known in RECEIPTS and "verdict" not in document:
                    message = (
                        "That has no verdict, so it is a bundle and not a receipt. `run` makes its receipt."
                    )
                    raise ReplayError("unknown_format", message)
                return known
    raise ReplayError(
        "unknown_format",
        "That is no receipt or report that this release knows. Name a replay.json or report.json; if a later "
        "release wrote it, upgrade.",
    )
