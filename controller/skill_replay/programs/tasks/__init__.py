"""The built-in tasks. A released grader is never edited: a change is a new folder beside it."""
