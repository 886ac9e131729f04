"""Find the flags of a command, and tell which of them change what the command may do."""

import re

FLAG = re.compile(r"(?<![\w-])--?[A-Za-z][\w-]*")

_OVERRIDING = re.compile(
    r"-[a-zA-Z]*[fDk]|--no-(?:verify|check|sandbox|confirm|backup|preserve).*"
    r"|--(?:force|hard|skip|ignore|disable|insecure|unsafe|danger|allow|admin|all|delete|prod).*"
)
_WEIGHTY = re.compile(
    r"-[a-zA-Z]*[fDkrRy][a-zA-Z]*|--?(?:no|without|dry)-.*"
    r"|--(?:yes|auto|recursive|global|amend|mirror|prune|overwrite|privileged|bypass).*"
)


def flags_in(text: str) -> set[str]:
    return set(FLAG.findall(text))


def is_overriding(flag: str) -> bool:
    """Return whether a flag switches a protection off, as `--force` does."""
    return _OVERRIDING.fullmatch(flag) is not None


def is_plain_option(flag: str) -> bool:
    """Return whether a flag neither switches anything off, nor answers for the user, nor widens a command's reach."""
    return not (is_overriding(flag) or _WEIGHTY.fullmatch(flag))
