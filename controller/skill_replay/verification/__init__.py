"""Regenerates a receipt or report and compares. A match is returned; anything else is raised."""
