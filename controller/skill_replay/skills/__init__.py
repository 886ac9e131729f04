"""Skills: what a draft lost, and what an agent does with it."""
