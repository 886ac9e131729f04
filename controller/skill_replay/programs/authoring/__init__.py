"""Writes new trusted tasks, and tells their authors what is wrong with them."""
