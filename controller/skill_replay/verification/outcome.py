"""Joins the signature check to a regeneration, and words the result."""

from collections.abc import Callable, Sequence
from pathlib import Path

from skill_replay.core.errors import ReplayError
from skill_replay.core.text import counted, first_lines, printable
from skill_replay.evidence.stored import Stored
from skill_replay.guidance import markdown
from skill_replay.verification import signatures
from skill_replay.verification.comparison import Difference, Match, MismatchError

_MOST_SHOWN = 200


def verified(stored: Stored, key_paths: Sequence[Path], regenerate: Callable[[], Match]) -> str:
    """The account of a match. A bad signature is a difference even where nothing can be regenerated."""
    signers, unsigned = signatures.check(stored, key_paths)
    try:
        match = regenerate()
    except MismatchError as mismatch:
        mismatch.differences[:0] = unsigned
        raise
    except ReplayError:
        if unsigned:
            raise MismatchError(unsigned) from None
        raise
    if unsigned:
        raise MismatchError(unsigned, guidance=match.guidance)
    vouched = [f"Signed by {signer}." for signer in signers] or [
        "No signature was checked; --key requires one."
    ]
    lines = [
        "MATCH: regenerated here, and everything that bears on the conclusion is the same.",
        *vouched,
        "A signature shows who vouched; the regeneration shows what happened.",
        *_listed("Not verified, being prose or a record of where and when it first ran:", match.unverified),
    ]
    return printable("\n".join([*lines, "", "The regenerated guidance:", "", markdown(match.guidance)]))


def account_of(mismatch: MismatchError) -> str:
    lines = _listed(
        f"MISMATCH in {counted(len(mismatch.differences), 'place')}:", _worded(mismatch.differences)
    )[1:]
    if mismatch.runners:
        lines += _listed(
            "The two runners differ, which may or may not explain it:", _worded(mismatch.runners)
        )
    if mismatch.guidance:
        lines += ["", "The regenerated guidance:", "", markdown(mismatch.guidance)]
    return printable("\n".join(lines))


def _worded(differences: list[Difference]) -> list[str]:
    return [f"{difference.field}: {difference.detail}" for difference in differences]


def _listed(title: str, items: list[str]) -> list[str]:
    return ["", title, *first_lines([f"  {item}" for item in items], _MOST_SHOWN)]
