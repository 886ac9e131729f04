"""One attempt: a model works on a case with its tools until it answers, or runs out of turns."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from skill_replay.core import strict_json
from skill_replay.core.errors import ReplayError
from skill_replay.core.records import Json
from skill_replay.skills.attempts.bench import Bench
from skill_replay.skills.attempts.records import Call, Ending
from skill_replay.skills.attempts.tokens import Tokens
from skill_replay.skills.cases.model import Case
from skill_replay.skills.live.instructions import system_prompt
from skill_replay.skills.live.model import PROMPT_CUT, Model, ModelRefused, Reply, ToolCall, shrank
from skill_replay.skills.source.documents import Skill
from skill_replay.skills.tools.catalogue import Tool

MAX_CALLS_PER_TURN = 25

_NOT_RUN = f"Not run: one turn may make {MAX_CALLS_PER_TURN} calls."


@dataclass(frozen=True)
class Trace:
    calls: tuple[Call, ...]
    answer: str
    ending: Ending
    tokens: Tokens
    warnings: tuple[str, ...] = ()


def work(
    model: Model, bench: Bench, case: Case, skills: Sequence[Skill], tools: Mapping[str, Tool], turns: int
) -> Trace:
    """The model may call tools in `turns` of its replies. An endpoint's failure is raised."""
    calls: list[Call] = []

    def shell(command: str) -> str:
        calls.append(bench.perform("shell", {"command": command}))
        return calls[-1].result

    messages: list[Json] = [
        {"role": "system", "content": system_prompt(case, skills, shell)},
        *({"role": turn.role, "content": turn.content} for turn in case.context),
        {"role": "user", "content": case.prompt},
    ]
    replies: list[Reply] = []

    def ended(ending: Ending, answer: str = "") -> Trace:
        cut = any(r.prompt_cut for r in replies) or any(map(shrank, replies, replies[1:]))
        tokens = sum((reply.tokens for reply in replies), Tokens())
        return Trace(tuple(calls), answer, ending, tokens, (PROMPT_CUT,) if cut else ())

    while not bench.lost:
        try:
            replies.append(reply := model.chat(messages, tools=list(tools.values())))
        except ModelRefused as refusal:
            if (
                replies and refusal.code == "model_context_full"
            ):  # The agent filled it, so this is its result.
                return ended("context_full")
            raise
        if not reply.tool_calls:
            if reply.cut_off or (said := bench.reply_to(reply.text)) is None:
                return ended("cut_off" if reply.cut_off else "answered", reply.text)
            messages += [*model.follow_up(reply), {"role": "user", "content": said}]
            continue
        if sum(bool(each.tool_calls) for each in replies) > turns:
            return ended("iteration_limit")
        results = [_NOT_RUN] * len(reply.tool_calls)
        for index, asked in enumerate(reply.tool_calls[:MAX_CALLS_PER_TURN]):
            calls.append(bench.perform(asked.name, _storable(asked), "" if index else reply.text))
            results[index] = calls[-1].result
            if bench.lost:
                return ended("workspace_lost")
        messages += model.follow_up(reply, results)
    return ended("workspace_lost")


def _storable(call: ToolCall) -> Json | None:
    """Arguments nested so deeply that a report around them could not be read back count as broken."""
    nested: object = call.arguments
    for _ in range(strict_json.MAX_DEPTH // 2):
        nested = [nested]
    try:
        strict_json.parse(json.dumps(nested).encode(), "the arguments")
    except ReplayError:
        return None
    return call.arguments
