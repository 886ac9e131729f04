"""Runs, verifies and previews every kind of evidence."""
