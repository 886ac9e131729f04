"""Pure functions from results to advice. `replay` and `markdown` are public; the rest is internal."""

from skill_replay.guidance.receipt import LIMITATIONS, replay
from skill_replay.guidance.render import markdown

__all__ = ["LIMITATIONS", "markdown", "replay"]
