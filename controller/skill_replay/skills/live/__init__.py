"""All that calls a model or an outside server. Nothing that replays or verifies imports it."""
