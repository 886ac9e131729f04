"""Compare sequences of lines, words or parts of a path."""

from collections.abc import Iterable


def is_subsequence(part: Iterable[str], whole: Iterable[str]) -> bool:
    """Return whether `whole` has every member of `part` in the same order, perhaps with others between them."""
    remaining = iter(whole)
    return all(each in remaining for each in part)
