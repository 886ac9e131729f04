"""How every format shows an environment."""

from collections.abc import Sequence

from skill_replay.core.environments.model import Package
from skill_replay.core.text import one_line
from skill_replay.views.review import Section

_KINDS = {"python": "Python", "node": "npm", "program": "System"}


def section(packages: Sequence[Package]) -> Section:
    """One line for each kind, with the packages that are not pinned apart."""
    lines = []
    for kind, label in _KINDS.items():
        for pinned in (False, True):
            named = [
                f"{each.name} {each.version}"
                for each in packages
                if (each.kind, each.pinned) == (kind, pinned)
            ]
            if named:
                listed = one_line(", ".join(map(str.strip, named)), 1800)
                lines.append([f"{label}, {'pinned' if pinned else 'not pinned'}: {listed}."])
    return Section("environment", "Environment", lines)


def unpinned(packages: Sequence[Package]) -> list[str]:
    """The warning, if one is due. It names no version, so it is the same on every machine."""
    loose = any(each.kind != "program" and not each.pinned for each in packages)
    return [
        "Some packages are not pinned, so another machine may get other versions. Pin each with == in the Python "
        "requirements, and name a package-lock.json for npm."
    ] * loose
