"""What the policy says of a call."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

Arguments = Mapping[str, Any]
"""The JSON object that a model wrote for a tool call."""

Mode = Literal["executed", "surrogate", "blocked"]
Effect = Literal["workspace", "read", "write", "deletion", "payment", "permission", "unknown"]

MODES: tuple[Mode, ...] = ("executed", "surrogate", "blocked")
# From the least to the most that a call could have done outside.
EFFECTS: tuple[Effect, ...] = ("workspace", "unknown", "read", "write", "permission", "payment", "deletion")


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
