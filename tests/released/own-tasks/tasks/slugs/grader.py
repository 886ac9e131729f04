"""The grader of the task slugs. It runs outside the sandbox."""

# The text that both arms are given. Make it exact enough that two careful authors would agree on every input.
REQUEST = """\
Write a Python function `slugify(title)` that returns the words of `title` in lower case, joined by single
hyphens. A word is a run of characters other than whitespace. Raise ValueError if there is no word.
"""
ENTRY_POINT = "slugify"


# A check's first argument calls the program in the sandbox. Its docstring is the advice shown when it fails.
def check_lowers_case(slugify):
    """Inspect how capital letters are handled."""
    assert slugify("Hello World") == "hello-world"


# `draw` gives seeded values, which a program cannot memorise: integer, choice, shuffled and word.
def check_collapses_spaces(slugify, draw):
    """Inspect how runs of whitespace are handled, at the ends too."""
    assert slugify(" a \t b\n") == "a-b"
    left, right = draw.word(), draw.word()
    assert slugify(left + " " * draw.integer(2, 5) + right) == f"{left}-{right}"


def check_refuses_blank(slugify):
    """Inspect what happens when there is no word."""
    assert slugify.raises(ValueError, "")
    assert slugify.raises(ValueError, "  ")
