"""Reads Markdown as instructions, and each instruction as words with roles."""
