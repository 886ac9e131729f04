"""Errors, text, files, digests, git and strict JSON: what every other layer needs."""
