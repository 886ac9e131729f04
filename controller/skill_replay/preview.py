"""Presents a stored result, as text or as a page. Nothing here runs or verifies anything, or needs Linux."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from skill_replay.core.errors import ReplayError
from skill_replay.core.files import write_atomic
from skill_replay.evidence.stored import Format, Stored
from skill_replay.guidance import pairs_markdown, skill_markdown
from skill_replay.guidance.receipt import findings_markdown

_AS_TEXT: dict[Format, Callable[[dict[str, Any]], str]] = {
    Format.PROGRAM_RECEIPT: findings_markdown,
    Format.SKILL_RECEIPT: findings_markdown,
    Format.PAIRS_REPORT: pairs_markdown.report_markdown,
    Format.SKILL_REPORT: skill_markdown.report_markdown,
}


def as_text(stored: Stored) -> str:
    """Markdown, with the guidance worked out again."""
    return _AS_TEXT[stored.format](_readable(stored))


def write_page(stored: Stored, path: Path) -> None:
    """Replaces an earlier page, and nothing else. The file that was read is JSON, so it is never one."""
    from skill_replay.guidance import page

    signature = page.SIGNATURE.encode()
    try:
        earlier = path.is_symlink() or path.exists()
        if earlier and not _begins_with(path, signature):
            raise ReplayError(
                "output_exists", f"{path} already exists and is not a review page. Choose another name."
            )
    except OSError as error:
        raise ReplayError("unwritable_output", f"Cannot write {path}: {error.strerror}.") from None
    write_atomic(path, page.render(_readable(stored)), replace=earlier)


def _begins_with(path: Path, signature: bytes) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(signature)) == signature


def _readable(stored: Stored) -> dict[str, Any]:
    """Guidance reads the other formats whatever they hold, but a full skill report must pass its schema."""
    if stored.format is Format.SKILL_REPORT and "gate" in stored.document:
        from skill_replay.evidence import schema

        schema.validate(stored.document, "skill-report", "the skill report", "malformed_report")
    return stored.document
