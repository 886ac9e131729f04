"""Holds a stored file to the signatures that the reviewer demands."""

from collections.abc import Iterable
from pathlib import Path

from skill_replay.core.errors import ReplayError
from skill_replay.evidence import keys, signature
from skill_replay.evidence.stored import Stored
from skill_replay.verification.comparison import Difference


def check(stored: Stored, key_paths: Iterable[Path]) -> tuple[list[str], list[Difference]]:
    """The fingerprints of the keys that signed, and a difference for each that did not."""
    signers, missing = [], []
    for key in [keys.public(path) for path in key_paths]:
        try:
            signature.require_signature(stored, key)
        except ReplayError as error:
            missing.append(Difference(f"signature by {keys.fingerprint(key)}", error.message))
        else:
            signers.append(keys.fingerprint(key))
    return signers, missing
