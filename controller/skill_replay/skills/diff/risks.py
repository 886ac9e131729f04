"""The risks that a comparison finds, and its verdict on each section."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from skill_replay.core.records import Json

FRONT_MATTER = "(front matter)"
INTRODUCTION = "(introduction)"
MAX_QUOTED = 2000


class Kind(StrEnum):
    """Worst first."""

    DELETED_SKILL = "deleted_skill"
    BROKEN_FRONT_MATTER = "broken_front_matter"
    WIDENED_TOOLS = "widened_tools"
    DROPPED_SECTION = "dropped_section"
    REVERSED_RULE = "reversed_rule"
    REMOVED_SCRIPT = "removed_script"
    BROKEN_LINK = "broken_link"
    WEAKENED_RULE = "weakened_rule"
    DROPPED_RULE = "dropped_rule"
    MOVED_RULE = "moved_rule"
    CHANGED_COMMAND = "changed_command"
    CHANGED_NUMBER = "changed_number"
    CHANGED_RULE = "changed_rule"
    REORDERED_STEPS = "reordered_steps"
    CHANGED_SCRIPT = "changed_script"
    REMOVED_FILE = "removed_file"
    CHANGED_FRONT_MATTER = "changed_front_matter"
    CHANGED_FILE = "changed_file"
    DROPPED_TEXT = "dropped_text"
    # Only a model finds these.
    LOST_MEANING = "lost_meaning"
    OVERRIDDEN_RULE = "overridden_rule"


@dataclass(frozen=True)
class Risk:
    kind: Kind
    file: str
    line: int
    """In the base; in the draft for a broken link."""
    section: str
    """The heading above it, or "" where the risk is about the whole file."""
    text: str
    nearest: str | None
    detail: str
    """What changed, in a few words."""
    boost: int = 0
    """Moves it up or down from the usual rank of its kind, by that many kinds."""
    base: str = ""
    """In a merge, the name of the base."""
    reason: str | None = None
    members: tuple["Risk", ...] = ()
    """Where it stands for several losses together, each of them."""
    rename: str = ""
    """Equal for the risks that come from one name being put for another."""
    draft_place: tuple[str, int] | None = None
    """The file and line of `nearest`."""
    doubt: str | None = None
    """Why a model takes it for a false alarm. It then ranks last, and still needs a reason."""

    @property
    def by_model(self) -> bool:
        return self.kind in (Kind.LOST_MEANING, Kind.OVERRIDDEN_RULE)

    @property
    def explained(self) -> bool:
        return self.reason is not None

    @property
    def rank(self) -> int:
        """Lowest is worst."""
        return list(Kind).index(self.kind) - self.boost

    @property
    def path(self) -> str:
        return f"{self.base}/{self.file}" if self.base else self.file

    def to_json(self) -> Json:
        opinion = {"by_model": self.detail if self.by_model else None, "model_doubt": self.doubt}
        return {
            "kind": self.kind.value,
            "file": self.path,
            "line": self.line,
            "text": self.text[:MAX_QUOTED],
            "nearest": self.nearest and self.nearest[:MAX_QUOTED],
            "explained": self.explained,
        } | {key: why for key, why in opinion.items() if why}


@dataclass(frozen=True)
class Preservation:
    preserved_sections: tuple[str, ...]
    changed_sections: tuple[str, ...]
    dropped_sections: tuple[str, ...]
    change_reason: str | None
    risks: tuple[Risk, ...]
    """Worst first."""
    notes: tuple[str, ...] = ()
    """Advice that is no finding."""
    handovers: tuple[str, ...] = ()
    """In words, the steps and safeguards that left SKILL.md for a file that the agent is sent to in time."""

    @property
    def unexplained(self) -> tuple[Risk, ...]:
        return tuple(risk for risk in self.risks if not risk.explained)

    def to_json(self) -> Json:
        """As `preservation.schema.json` describes."""
        return {
            "preserved_sections": list(self.preserved_sections),
            "changed_sections": list(self.changed_sections),
            "dropped_sections": list(self.dropped_sections),
            "change_reason": self.change_reason,
            "risks": [risk.to_json() for risk in self.risks],
        }


def joined(risks: Sequence[Risk]) -> Risk:
    """Several losses as one risk, which ranks as the worst of them."""
    if len(risks) == 1:
        return risks[0]
    worst = min(risks, key=lambda risk: risk.rank)
    return replace(
        worst, line=risks[0].line, text="\n".join(risk.text for risk in risks), members=tuple(risks)
    )


def section_name(file: str, heading: str, base: str = "") -> str:
    """`Setup` in SKILL.md, `references/api.md#Setup` elsewhere, and `notes: Setup` in a merge."""
    name = file if not heading else heading if file == "SKILL.md" else f"{file}#{heading}"
    return f"{base}: {name}" if base else name
