"""English words without their endings, so that "deleted" matches "deleting"."""

from functools import lru_cache

import snowballstemmer


@lru_cache(maxsize=65_536)
def stem(word: str) -> str:
    return str(snowballstemmer.stemmer("english").stemWord(word))  # Threads cannot share a stemmer.
