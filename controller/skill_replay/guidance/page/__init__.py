"""The review page: any stored result as one HTML file that works offline and verifies nothing.

Each format has a module that builds a `Page` from the shared parts, and a template of the same name that lays
out its evidence with the shared macros. A new format adds those two files and a line to `_BUILDERS`.
"""

from collections.abc import Callable, Mapping
from typing import Any

from skill_replay.core.errors import ReplayError
from skill_replay.guidance.page import markup, pairs, receipt, skill, skill_receipt
from skill_replay.guidance.page.markup import SIGNATURE
from skill_replay.guidance.page.parts import Page

__all__ = ["SIGNATURE", "render"]

_BUILDERS: dict[str, Callable[[Mapping[str, Any]], Page]] = {
    "engineering-cloud-replay-v1": receipt.build,
    "pairs-report-v1": pairs.build,
    "skill-report-v1": skill.build,
    "skill-run-replay-v1": skill_receipt.build,
}


def render(document: object) -> str:
    """The page for a receipt or report, given as parsed JSON. Raises ReplayError where there can be none."""
    if not isinstance(document, dict) or not (build := _builder(document)):
        raise ReplayError("unknown_format", "That is no receipt or report that this release has a page for.")
    try:
        return markup.write(build(document), document)
    except markup.MISSHAPEN as error:
        raise ReplayError(
            "malformed_report",
            "Cannot make a page of that report: a field is missing or of the wrong type. Use the file as it "
            "was written.",
        ) from error


def _builder(document: Mapping[str, Any]) -> Callable[[Mapping[str, Any]], Page] | None:
    if "schema_version" not in document and document.keys() >= {"passed", "status"}:
        return skill.build  # Only the older summary fields.
    return _BUILDERS.get(str(document.get("schema_version")))
