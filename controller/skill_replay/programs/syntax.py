"""Says whether an untrusted program is Python. It is compiled, and never run."""

import warnings

from skill_replay.programs.bundle import MAX_SOURCE_BYTES


def compiles(code: str | bytes) -> bool:
    """False for a program that is too large for a bundle."""
    try:
        source = code.encode() if isinstance(code, str) else code
        with warnings.catch_warnings(action="ignore"):
            return len(source) <= MAX_SOURCE_BYTES and bool(
                compile(source, "program", "exec", dont_inherit=True)
            )
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
