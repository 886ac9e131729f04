"""SHA-256 of bytes, and of JSON values in one canonical form."""

import hashlib
import json


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def canonical_sha256(value: object) -> str:
    """The digest of `value` as ASCII JSON with sorted keys and no spaces."""
    return sha256(json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False).encode())
