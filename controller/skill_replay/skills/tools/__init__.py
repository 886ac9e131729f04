"""The tools that an agent may call, and the rules for what really happens when it does.

    catalogue   which tools exist
    policy      the mode of one call, and why
    surrogate   the answer to a call that is not executed
    shims       stand-ins for `gh`, `curl` and the like, to put first on the sandbox's PATH

Nothing here connects anywhere, so a replay can classify recorded calls again. `live.outside` makes the calls
that leave the machine.
"""

RULES_VERSION = 1
"""Raise it in any release that could give a recorded call another mode, effect or answer."""
