"""Joins the signatures and files that a reviewer holds to a regeneration, and words the result."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from skill_replay.core.errors import ReplayError
from skill_replay.core.text import counted, first_lines, printable
from skill_replay.evidence import keys, signature
from skill_replay.evidence.stored import Stored
from skill_replay.programs.packing import file_digest
from skill_replay.replay.differences import Difference, fields
from skill_replay.replay.verify import Evidence, MismatchError, verify
from skill_replay.results.conclusion import Conclusion
from skill_replay.views.commands import Places
from skill_replay.views.markdown import findings

_MOST_SHOWN = 200
_NOT_REGENERABLE = (
    "A skill report rests on a model's calls, which cannot be regenerated, so only its signatures can be checked. "
    "What its calls do can be verified: `pack --run` and `run` replay them with no model, and give a receipt."
)


def verified(
    stored: Stored,
    key_paths: Sequence[Path],
    evidence: Evidence,
    held: Mapping[str, Path | None],
    places: Places,
) -> str:
    """The account of a match. `held` has the reviewer's own `inputs` and `protocol` files, where they have them."""
    signers, unsigned = _signatures(stored, key_paths)
    try:
        found, unheld = _reconcile(stored, held)
        match = verify(stored.document, evidence, unsigned + found, places)
    except MismatchError as mismatch:
        mismatch.differences[:] = dict.fromkeys(unsigned + mismatch.differences)
        raise
    except ReplayError:
        if unsigned:  # A bad signature is a difference even where nothing can be regenerated.
            raise MismatchError(unsigned) from None
        raise
    lines = [
        "MATCH: regenerated here, and "
        + (
            "every check is the same."
            if match.outdated
            else "everything that bears on the conclusion is the same."
        ),
        *(signers or ["No signature was checked; --key requires one."]),
        "A signature shows who vouched; the regeneration shows what happened.",
        *_listed("Made under older rules, and not compared:", match.outdated),
        *_listed(
            "Not verified, being prose or a record of where and when it first ran:", match.unverified + unheld
        ),
    ]
    return printable("\n".join([*lines, *_guidance(match.conclusion)]))


def only_signed(stored: Stored, key_paths: Sequence[Path]) -> str:
    """For a format that cannot be regenerated."""
    if not key_paths:
        raise ReplayError(
            "not_regenerable", f"Nothing was verified. {_NOT_REGENERABLE} To check a signature, give --key."
        )
    signers, unsigned = _signatures(stored, key_paths)
    if unsigned:
        raise MismatchError(unsigned)
    return "\n".join(
        ["SIGNED, and not regenerated: the file is as it was signed.", *signers, _NOT_REGENERABLE]
    )


def account_of(mismatch: MismatchError) -> str:
    lines = [
        *_listed(f"MISMATCH in {counted(len(mismatch.differences), 'place')}:", mismatch.differences)[1:],
        *_listed("The two runners differ, which may or may not explain it:", mismatch.runners),
        *_guidance(mismatch.conclusion),
    ]
    return printable("\n".join(lines))


def _signatures(stored: Stored, key_paths: Iterable[Path]) -> tuple[list[str], list[Difference]]:
    """A line for each key that signed, and a difference for each that did not."""
    signers, missing = [], []
    for key in [keys.public(path) for path in key_paths]:
        try:
            signature.require_signature(stored, key)
        except ReplayError as error:
            missing.append(Difference(f"signature by {keys.fingerprint(key)}", error.message))
        else:
            signers.append(f"Signed by {keys.fingerprint(key)}.")
    return signers, missing


def _reconcile(stored: Stored, held: Mapping[str, Path | None]) -> tuple[list[Difference], list[str]]:
    """A difference for each held file that has another digest, and a line for each digest with no file."""
    found, unheld = [], []
    for name, path in held.items():
        pointer = f"/provenance/{name}_sha256"
        stated = fields(stored.document, [pointer], covered=True).get(pointer)
        if path and stated is None:
            raise ReplayError("no_provenance", f"That receipt has no {name} digest. Leave out --{name}.")
        if path and (digest := file_digest(path, f"--{name}")) != stated:
            found.append(Difference(pointer, f"the file given with --{name} has another digest, {digest}"))
        elif stated and not path:
            unheld.append(f"{pointer} (as in the bundle; --{name} checks it)")
    return found, unheld


def _guidance(conclusion: Conclusion | None) -> list[str]:
    return ["", "The regenerated guidance:", "", findings(conclusion)] if conclusion else []


def _listed(title: str, items: Sequence[object]) -> list[str]:
    return ["", title, *first_lines([f"  {item}" for item in items], _MOST_SHOWN)] if items else []
