"""Find the flags of a command, and tell which of them take a protection away."""

import re

_FLAG = re.compile(r"(?<![\w-])--?[A-Za-z][\w-]*")

_OVERRIDING = re.compile(
    r"-[a-zA-Z]*[fDk]|--no-(?:verify|check|sandbox|confirm|backup|preserve).*"
    r"|--(?:force|hard|skip|ignore|disable|insecure|unsafe|danger|allow|admin|all|delete|prod).*"
)


def flags_in(text: str) -> set[str]:
    return set(_FLAG.findall(text))


def is_overriding(flag: str) -> bool:
    """Return whether a flag switches a protection off, as `--force` does."""
    return _OVERRIDING.fullmatch(flag) is not None
