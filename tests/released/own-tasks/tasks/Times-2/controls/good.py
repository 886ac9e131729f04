FACTOR = 2


def times(n):
    """Returns n times 2."""
    return n * FACTOR
