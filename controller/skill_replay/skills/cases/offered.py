"""Finds checks on tools that no arm is offered. Such a check scores both arms alike, hiding any change."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from skill_replay.core.text import one_line
from skill_replay.skills.cases.checks import CallCount, CallOrder, ToolCalled, ToolNotCalled
from skill_replay.skills.cases.checks.calls import is_tool
from skill_replay.skills.cases.model import CaseSet
from skill_replay.skills.tools import programs


def warned_of_tools(case_set: CaseSet, catalogues: Sequence[Iterable[str]]) -> CaseSet:
    """`catalogues` has the names of the tools for each case. A server's prefix does not count."""
    absent: list[str] = []
    cases = []
    for case, names in zip(case_set.cases, catalogues, strict=True):
        tools = [*names]
        offered = programs.NAMES | {name.rpartition("__")[2] for name in tools}
        checked = (check.tool for check in case.checks if isinstance(check, ToolCalled | ToolNotCalled))
        absent += [tool for tool in checked if tool.rpartition("__")[2] not in offered]
        # Another evaluator's suite counts on that evaluator's tools, so without one its check shows nothing.
        theirs = (
            tool for check in case.checks if isinstance(check, CallCount | CallOrder) for tool in check.tools
        )
        lacking = [name for name in dict.fromkeys(theirs) if not any(is_tool(name, tool) for tool in tools)]
        absent += lacking
        gaps = (f"the checks on {one_line(name)}: the agent was not offered that tool" for name in lacking)
        cases.append(replace(case, ungraded=tuple(dict.fromkeys([*case.ungraded, *gaps]))))
    warnings = (
        f'A check names the tool "{one_line(tool)}", which the agent was not offered. '
        "Mend the name, or give the tool with --tools or --mcp-config."
        for tool in absent
    )
    return replace(
        case_set, cases=tuple(cases), warnings=tuple(dict.fromkeys([*case_set.warnings, *warnings]))
    )
