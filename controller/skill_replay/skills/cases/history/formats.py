"""Turns one record of Claude Code, Codex, ATIF or an OpenAI chat log into events.

Each record is known by its own shape, so a history may mix formats, and kinds that are not known here
are passed over. A known kind with fields of the wrong type raises one of `MALFORMED`.
"""

import json
import operator
import re
from collections.abc import Iterator, Mapping

from skill_replay.core.records import Json
from skill_replay.evidence.schema import validator
from skill_replay.skills.cases.history.events import (
    Activated,
    Asked,
    Called,
    Defined,
    Event,
    Instructed,
    Printed,
    Returned,
    Said,
    Session,
    Stopped,
    Summarized,
    Undone,
)
from skill_replay.skills.cases.history.records import CONVERSATION_KEYS
from skill_replay.skills.cases.history.scripts import read_script
from skill_replay.skills.tools.catalogue import Tool

MALFORMED = (LookupError, TypeError, AttributeError, ValueError, RecursionError)

# What the agent's program, and not its user, put into a user message.
_INJECTED = re.compile(
    r"<(?:system-reminder|local-command-|bash-(?:input|stdout|stderr)|ide_|task-notification|environment_context"
    r"|user_instructions|user_shell_command|subagent_notification|turn_aborted)|# AGENTS\.md instructions"
)
_CLAUDE_SKILL = re.compile(r"Base directory for this skill: ([^\n]*)\n(.*)", re.DOTALL)
_CLAUDE_REFUSAL = ("The user doesn't want to proceed", "[Request interrupted by user")
_CODEX_SKILL = re.compile(r"<skill>\s*<name>([^<]*)</name>\s*+(?:<path>[^<]*</path>)?(.*)</skill>", re.DOTALL)
_CODEX_OUTPUT = re.compile(r"(?:[A-Z][^\n]*\n){1,8}?Output:\n")
_SCRIPT_FAILED = ("Script failed", "Script terminated")
_CODEX_FAILED = re.compile(r"(?:exited with code|Exit code:) -?[1-9]")


def events(record: Json) -> Iterator[Event]:
    if isinstance(record.get("payload"), dict):
        yield from _codex(record)
    elif record.get("type") in ("user", "assistant") and "message" in record:
        yield from _claude(record)
    elif "role" in record:
        yield from _chat(record)
    elif "step_id" in record:
        yield from _atif(record)
    else:
        yield from _conversation(record)


def _string(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    raise TypeError


def _texts(content: object) -> list[str]:
    """The text parts of a message, which may be null, a string or a list of parts."""
    if not isinstance(content, list):
        return [_string(content)]
    return [part if isinstance(part, str) else _string(part.get("text")) for part in content]


def _text(content: object) -> str:
    return "\n".join(filter(None, _texts(content)))


def _typed(content: object) -> str:
    """What the user wrote."""
    return "\n".join(text for text in _texts(content) if text and not _INJECTED.match(text.lstrip())).strip()


def _arguments(written: object) -> Mapping[str, object]:
    try:
        value = json.loads(written, parse_constant=lambda name: None) if isinstance(written, str) else written
    except ValueError:  # The model's mistake, and no damage to the log.
        value = None
    return value if isinstance(value, dict) else {}


def _is_own(name: str) -> bool:
    """Whether a tool works locally. A server's tool, named `mcp__server__tool`, and a web search do not."""
    return "__" not in name and name not in ("WebSearch", "web_search")


def _claude(record: Json) -> Iterator[Event]:
    if record.get("isSidechain") or record.get("parent_tool_use_id"):
        return
    yield Session(_string(record.get("sessionId") or record.get("session_id")), _string(record.get("cwd")))
    content = record["message"]["content"]
    blocks = content if isinstance(content, list) else []
    if record["type"] == "user":
        yield from _claude_user(record, content, blocks)
        return
    if skill := record.get("attributionSkill"):
        yield Activated(_string(skill))
    yield Stopped() if record.get("isApiErrorMessage") else Said(_text(content))
    for block in blocks:
        if block.get("type") == "tool_use":
            name, arguments = _string(block["name"]), _arguments(block.get("input"))
            yield Called(_string(block["id"]), name, arguments, _is_own(name))


def _claude_user(record: Json, content: object, blocks: list[Json]) -> Iterator[Event]:
    results = [block for block in blocks if block.get("type") == "tool_result"]
    for block in results:
        text, failed = _text(block.get("content")), bool(block.get("is_error"))
        before = _claude_file(record.get("toolUseResult")) if len(results) == 1 else None
        yield Returned(_string(block["tool_use_id"]), text, failed, before)
        if failed and text.startswith(_CLAUDE_REFUSAL):
            yield Stopped()
    text = _typed(content)
    if loaded := _CLAUDE_SKILL.match(text):
        name = re.split(r"[/\\]", loaded[1].strip().rstrip("/\\"))[-1]
        yield Activated(name, loaded[2].partition("\n\nARGUMENTS: ")[0])
    elif record.get("isCompactSummary"):
        yield Summarized(text)
    elif text.startswith(_CLAUDE_REFUSAL):
        yield Stopped()
    elif text and not (results or record.get("isMeta")):
        if text.startswith("<command-"):
            text = f"{_tag(text, 'command-name')} {_tag(text, 'command-args')}".strip()
        yield Asked(text, _string(record.get("timestamp")))


def _tag(text: str, name: str) -> str:
    return text.partition(f"<{name}>")[2].partition(f"</{name}>")[0]


def _claude_file(result: object) -> str | None:
    match result:
        case {"originalFile": str(content)}:
            return content
        case {"file": {"content": str(content), "numLines": shown, "totalLines": total}} if shown == total:
            return content
    return None


def _codex(record: Json) -> Iterator[Event]:
    payload = record["payload"]
    match record.get("type"), payload.get("type"):
        case "session_meta", _:
            by_agent = isinstance(source := payload.get("source"), dict) and "subagent" in source
            yield Session(
                _string(payload.get("id")), _string(payload.get("cwd")), by_agent=by_agent, undoable=True
            )
        case "compacted", _:
            yield Summarized(_string(payload.get("message")))
        case "event_msg", "turn_aborted" | "error":  # Its other kinds repeat the response items.
            yield Stopped()
        case "event_msg", "thread_rolled_back":
            yield Undone(operator.index(payload["num_turns"]))
        case "response_item", "custom_tool_call" if payload["name"] == "exec":
            yield from _codex_script(_string(payload["call_id"]), _string(payload.get("input")))
        case "response_item", "custom_tool_call_output":
            yield _codex_printed(_string(payload["call_id"]), _texts(payload["output"]))
        case "response_item", "message" if payload["role"] == "assistant":
            yield Said(_text(payload["content"]))
        case "response_item", "message" if payload["role"] == "user":
            if loaded := _CODEX_SKILL.match(text := _typed(payload["content"])):
                yield Activated(loaded[1], loaded[2])
            elif text:
                yield Asked(text, _string(record.get("timestamp")))
        case "response_item", "function_call" | "custom_tool_call":
            space, name = _string(payload.get("namespace")), _string(payload["name"])
            name = f"{space.rstrip('_')}__{name}" if space.startswith("mcp__") else name
            arguments = _arguments(payload.get("arguments", {"input": payload.get("input")}))
            yield Called(_string(payload["call_id"]), name, arguments, _is_own(name))
        case "response_item", "function_call_output":
            yield _codex_result(_string(payload["call_id"]), _text(payload["output"]))


def _codex_result(call_id: str, text: str) -> Returned:
    header = found[0] if (found := _CODEX_OUTPUT.match(text)) else ""
    return Returned(call_id, text.removeprefix(header), bool(_CODEX_FAILED.search(header)))


def _codex_script(call_id: str, source: str) -> Iterator[Event]:
    script = read_script(source)
    for name, argument in script.calls:
        arguments = (
            argument if isinstance(argument, dict) else {} if argument is None else {"input": argument}
        )
        yield Called(call_id, name, arguments, not name.startswith("mcp__") and name != "web_search")
    if not script.plain:  # It stands for all that the script may have done besides.
        yield Called(call_id, "exec", {}, own=True)


def _codex_printed(call_id: str, texts: list[str]) -> Printed:
    first = _codex_result(call_id, texts[0] if texts else "")
    results: list[Returned] = []
    for text in [first.text, *texts[1:]][len(texts) > 1 and not first.text :]:
        value = _arguments(f'{{"all": {text}}}').get("all")
        items = value if isinstance(value, list) and value else [value]
        whole = [_codex_command(call_id, item) for item in items]
        results += filter(None, whole) if all(whole) else [_codex_result(call_id, text)]
    return Printed(call_id, tuple(results), first.failed or "".join(texts[:1]).startswith(_SCRIPT_FAILED))


def _codex_command(call_id: str, printed: object) -> Returned | None:
    """The result of a command, where a script printed all of it."""
    match printed:
        case {"output": str(output), "exit_code": int(status)} | {
            "value": {"output": str(output), "exit_code": int(status)}
        }:
            return Returned(call_id, output, status != 0)
    return None


def _chat(message: Json) -> Iterator[Event]:
    content = message.get("content")
    match message["role"]:
        case "user" if text := _typed(content):
            yield Asked(text, stamp if isinstance(stamp := message.get("timestamp"), str) else "")
        case "system" | "developer":
            yield Instructed(_text(content))
        case "assistant":
            yield Said(_text(content))
            for call in message.get("tool_calls") or ():
                function = call["function"]
                yield Called(
                    _string(call.get("id")), _string(function["name"]), _arguments(function.get("arguments"))
                )
        case "tool":
            for call_id in message.get("tool_call_ids") or [message.get("tool_call_id")]:
                yield Returned(_string(call_id), _text(content))


def _atif(step: Json) -> Iterator[Event]:
    text, copied = _text(step.get("message")), bool(step.get("is_copied_context"))
    if step["source"] == "user":
        yield Asked(text.strip(), _string(step.get("timestamp")), copied)
    elif step["source"] == "system":
        yield Instructed(text)
    elif step["source"] == "agent" and not copied:
        yield Said(text)
        for call in step.get("tool_calls") or ():
            yield Called(
                _string(call["tool_call_id"]),
                _string(call["function_name"]),
                _arguments(call.get("arguments")),
            )
        for result in (step.get("observation") or {}).get("results") or ():
            if call_id := result.get("source_call_id"):
                yield Returned(_string(call_id), _text(result.get("content")))


def _conversation(record: Json) -> Iterator[Event]:
    """A whole ATIF trajectory or chat request, or the members before or after its streamed messages."""
    items = next((record[key] for key in CONVERSATION_KEYS if isinstance(record.get(key), list)), None)
    if items is not None:
        yield Session(str(record.get("session_id") or record.get("id") or ""), fresh=True)
    agent = record.get("agent")
    definitions = agent.get("tool_definitions") if isinstance(agent, dict) else record.get("tools")
    for definition in definitions if isinstance(definitions, list) else ():
        match definition:
            case {"function": {"name": name, **rest}}:
                listed = {
                    "name": name,
                    "description": rest.get("description"),
                    "inputSchema": rest.get("parameters") or {},
                }
                if validator("tool").is_valid(listed):
                    yield Defined(Tool.from_listed(listed, "history"))
    for item in items or ():
        yield from events(item)
    if record.get("continued_trajectory_ref"):
        yield Stopped()
