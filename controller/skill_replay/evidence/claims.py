"""How a stored format tells `verify` what to compare.

Fields are named by JSON pointers, with `*` for every item of a list and a final `#` for only the keys of an object.
A field that no pointer covers is prose or a record of the first run, and is listed as not verified.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

Pointers = tuple[str, ...]


def each(parents: str, names: str) -> Pointers:
    """`each("/a /b", "x y")` is /a/x, /a/y, /b/x and /b/y."""
    return tuple(f"{parent}/{name}" for parent in parents.split() or [""] for name in names.split())


@dataclass(frozen=True)
class Claims:
    pin: str
    """The field with the digest of the evidence."""
    identity: Pointers
    """What no behaviour of a program can change."""
    behaviour: Pointers
    """What the sandbox reproduces, if the programs agree with themselves."""
    derived: Pointers
    """What follows from those."""
    may_vary: Pointers
    """What may honestly differ with the host or the date. A difference is shown, and is no mismatch."""
    must_hold: Pointers
    """Objects of booleans that a PASS rests on, such as the probe's guards."""
    heuristics: Mapping[str, Pointers] = field(default_factory=dict)
    """What each entry of `rules` decides. It is compared only where the file was made under this release's."""
    never_verified: tuple[str, ...] = ()
