"""What happens in a transcript, whatever its format."""

from collections.abc import Mapping
from dataclasses import dataclass

from skill_replay.skills.tools.catalogue import Tool


@dataclass(frozen=True)
class Session:
    """The events that follow belong to this session. One with no id takes its file's name."""

    id: str = ""
    folder: str = ""
    fresh: bool = False
    """A new session starts here, even if the last one had the same id."""
    by_agent: bool = False
    """Another agent wrote its requests."""
    undoable: bool = False
    """A later event may undo its turns."""


@dataclass(frozen=True)
class Asked:
    text: str
    time: str = ""
    copied: bool = False
    """The log repeats this request from an earlier part of the same run."""


@dataclass(frozen=True)
class Said:
    text: str


@dataclass(frozen=True)
class Called:
    id: str
    tool: str
    arguments: Mapping[str, object]
    own: bool = False
    """The format shows that the tool is the agent's own, and no third party's."""


@dataclass(frozen=True)
class Returned:
    id: str
    text: str
    failed: bool = False
    file_before: str | None = None
    """The whole file that the call read or changed, where the format keeps it."""


@dataclass(frozen=True)
class Printed:
    """The end of a script. Its calls share its id, and `results` are theirs if there is one for each."""

    id: str
    results: tuple[Returned, ...]
    failed: bool


@dataclass(frozen=True)
class Undone:
    """The user took back the last few requests."""

    turns: int


@dataclass(frozen=True)
class Activated:
    name: str
    text: str | None = None
    """The skill as the agent saw it, which tells its version."""
    version: str | None = None
    partial: bool = False
    """`text` may be only the skill's start."""


@dataclass(frozen=True)
class Instructed:
    """A system prompt. Formats with no word for a skill put its text there."""

    text: str


@dataclass(frozen=True)
class Summarized:
    text: str


@dataclass(frozen=True)
class Stopped:
    """The user interrupted or refused, the model failed, or the run goes on in another file."""


@dataclass(frozen=True)
class Defined:
    tool: Tool


Event = (
    Session
    | Asked
    | Said
    | Called
    | Returned
    | Printed
    | Undone
    | Activated
    | Instructed
    | Summarized
    | Stopped
    | Defined
)
