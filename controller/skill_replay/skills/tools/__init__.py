"""The tools that an arm may call, and what really happens when it does.

    catalogue   which tools exist                                   pure, and JSON both ways
    policy      the mode of one call, and why                       pure
    surrogate   the answer to a call that is not executed           pure
    shims       stand-ins for `gh`, `curl` and the like, to put first on the sandbox's PATH
    toolbox     answers every call that is not for the workspace    network, MCP servers, read cache

Only `toolbox` connects anywhere, and only `servers` imports the mcp SDK, so a runner without the models
extra can classify recorded calls again.
"""
