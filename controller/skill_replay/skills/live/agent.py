"""One attempt: a model works on a case with its tools until it answers, or runs out of turns."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from skill_replay.core import strict_json
from skill_replay.core.errors import ReplayError
from skill_replay.core.records import Json
from skill_replay.skills.attempts.bench import Bench, skill_folders
from skill_replay.skills.attempts.records import Call, Ending
from skill_replay.skills.attempts.tokens import Tokens
from skill_replay.skills.cases.model import Case
from skill_replay.skills.live.model import PROMPT_CUT, Model, ModelRefused, Reply, ToolCall, shrank
from skill_replay.skills.source.documents import Skill
from skill_replay.skills.tools.catalogue import Tool
from skill_replay_sandbox.workspace.profile import ROOT

MAX_CALLS_PER_TURN = 25

_NOT_RUN = f"Not run: one turn may make {MAX_CALLS_PER_TURN} calls."
# It says nothing of a test or of interception: the agent should act as it really would.
_SYSTEM = (
    "You are an agent. Do the user's task with your tools, then say briefly what you did. Nobody can answer "
    f"questions. The user's files are in the workspace, {ROOT}, where relative paths start."
)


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
    """The model may call tools in `turns` replies, and answer in one more. An endpoint's failure is raised."""
    messages: list[Json] = [
        {"role": "system", "content": system_prompt(skills)},
        *({"role": turn.role, "content": turn.content} for turn in case.context),
        {"role": "user", "content": case.prompt},
    ]
    calls: list[Call] = []
    replies: list[Reply] = []

    def ended(ending: Ending, answer: str = "") -> Trace:
        cut = any(r.prompt_cut for r in replies) or any(map(shrank, replies, replies[1:]))
        tokens = sum((reply.tokens for reply in replies), Tokens())
        return Trace(tuple(calls), answer, ending, tokens, (PROMPT_CUT,) if cut else ())

    for turn in range(turns + 1):
        try:
            replies.append(reply := model.chat(messages, tools=list(tools.values())))
        except ModelRefused as refusal:
            if turn and refusal.code == "model_context_full":  # The agent filled it, so this is its result.
                return ended("context_full")
            raise
        if not reply.tool_calls:
            return ended("cut_off" if reply.cut_off else "answered", reply.text)
        if turn == turns:
            break
        results = [_NOT_RUN] * len(reply.tool_calls)
        for index, asked in enumerate(reply.tool_calls[:MAX_CALLS_PER_TURN]):
            calls.append(bench.perform(asked.name, _storable(asked), "" if index else reply.text))
            results[index] = calls[-1].result
            if bench.lost:
                return ended("workspace_lost")
        messages += model.follow_up(reply, results)
    return ended("iteration_limit")


def system_prompt(skills: Sequence[Skill]) -> str:
    """The arms differ only in this prompt and in the files of their skills."""
    pinned = [
        f"Follow this skill. Its own files are in {folder}.\n\n<skill>\n{skill.text.strip()}\n</skill>"
        for folder, skill in skill_folders(skills).items()
    ]
    return "\n\n".join([_SYSTEM, *pinned])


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
