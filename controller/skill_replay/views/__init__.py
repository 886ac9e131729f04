"""Renders a `Review` for a terminal, as Markdown and as a page. Nothing here decides anything."""
