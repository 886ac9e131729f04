"""Follows `evalplus_adapter` in the sandbox during an import, to record the reference's answers."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from skill_replay.programs.importers.templates.evalplus_adapter import Adapter as Asker
    from skill_replay.programs.importers.templates.evalplus_adapter import copied, digest
else:
    Asker = Adapter  # noqa: F821

LARGE = 4096  # In bytes on the wire, roughly.


class Adapter(Asker):
    def __call__(self, inputs: "list[Any]", exact: "Any", oracle: str, seconds: float) -> list[object]:
        """For each input, whether the answer is given as a digest, and then that or the answer itself."""
        recorded: list[object] = []
        for arguments in inputs:
            value = self.answer(arguments, oracle, seconds)
            # A digest allows no tolerance, so a list of floats is kept whole however long it is.
            floats = isinstance(value, list | tuple) and all(isinstance(item, float) for item in value)
            large = exact and not floats and size(value) > LARGE
            recorded.append([large, digest(value) if large else copied(value)])
        return recorded


def size(value: "Any") -> int:
    """Stops counting once the value is large. A complex number counts as large, since it cannot be sent."""
    if isinstance(value, str | bytes | int):
        return 5 + (value.bit_length() // 8 if isinstance(value, int) else len(value))
    if not isinstance(value, list | tuple | dict | set | frozenset):
        return LARGE + 1 if isinstance(value, complex) else 25
    total = 5
    for item in value.items() if isinstance(value, dict) else value:
        if (total := total + size(item)) > LARGE:
            break
    return total
