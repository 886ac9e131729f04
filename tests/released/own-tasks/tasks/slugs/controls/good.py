"""The good control: it must pass every check."""


def slugify(title):
    words = title.lower().split()
    if not words:
        raise ValueError("no word")
    return "-".join(words)
