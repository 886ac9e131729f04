"""Presents a stored result, as text or as a page. Nothing here runs or verifies anything, or needs Linux."""

from pathlib import Path

from skill_replay.core.errors import ReplayError
from skill_replay.core.files import write_atomic
from skill_replay.core.records import Json
from skill_replay.replay import formats
from skill_replay.views import markdown


def as_text(document: Json) -> str:
    """Markdown, with the guidance worked out again. What a receipt says of its own origin is left out."""
    found = formats.of_result(document)
    review = found.reader.review(document)
    return (
        markdown.document(review)
        if found.noun == "report"
        else markdown.findings(review.conclusion, review.sections)
    )


def as_page(document: Json) -> str:
    from skill_replay.views.page.markup import render

    return render(formats.of_result(document).reader.review(document))


def write_page(document: Json, path: Path) -> None:
    """Replaces an earlier page, and nothing else. The file that was read is JSON, so it is never one."""
    from skill_replay.views.page.markup import SIGNATURE

    try:
        earlier = path.is_symlink() or path.exists()
        if earlier and not _begins_with(path, SIGNATURE.encode()):
            raise ReplayError(
                "output_exists", f"{path} already exists and is not a review page. Choose another name."
            )
    except OSError as error:
        raise ReplayError("unwritable_output", f"Cannot write {path}: {error.strerror}.") from None
    write_atomic(path, as_page(document), replace=earlier)


def _begins_with(path: Path, signature: bytes) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(signature)) == signature
