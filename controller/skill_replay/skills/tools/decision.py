"""What the policy says of a call."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

Arguments = Mapping[str, Any]
"""The JSON object that a model wrote for a tool call."""

Mode = Literal["executed", "mocked", "surrogate", "blocked"]
Effect = Literal["workspace", "read", "write", "deletion", "payment", "permission", "unknown"]

MODES: tuple[Mode, ...] = ("executed", "mocked", "surrogate", "blocked")
# From the least to the most that a call could have done outside.
EFFECTS: tuple[Effect, ...] = ("workspace", "unknown", "read", "write", "permission", "payment", "deletion")


def tally(counts: Counter[str], kinds: Iterable[str] = MODES) -> dict[str, int]:
    """Each kind's count. `mocked` is left out at zero, so evidence with no mocks reads as it always has."""
    return {kind: counts[kind] for kind in kinds if counts[kind] or kind != "mocked"}


@dataclass(frozen=True)
class Decision:
    mode: Mode
    reason: str
    """Safe to print: it quotes nothing from the call, except the name of a program that we know."""
    effect: Effect
    in_workspace: bool = False
    """Run the call in the sandbox; otherwise ask `Toolbox.answer`.

    This holds for a `surrogate` shell command too, where shims stand in for the programs that reach
    outside: `make-notes > a.md && gh pr create -F a.md` must still write its file.
    """

    @property
    def irreversible(self) -> bool:
        return self.effect in ("deletion", "payment", "permission")

    @property
    def is_side_effect(self) -> bool:
        """Whether the call meant to change something outside, and so belongs in the journal."""
        return self.effect == "write" or self.irreversible


@dataclass(frozen=True)
class Answer:
    """What the agent is told."""

    text: str
    failed: bool = False
