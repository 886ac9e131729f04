"""Trusted tasks, their checks and their qualification."""
