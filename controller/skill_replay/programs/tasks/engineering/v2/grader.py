"""The built-in task's second grader: every check of the first, and four on what real servers send.

Bundles name this file by its digest, so it is never edited. It holds the first grader's digest, and so its own
digest covers every check. The request promises a program only a few dozen calls in a check, so none makes over 48.
"""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

Evaluate = Callable[[int, list[Any], int], Any]

_source = (Path(__file__).parent.parent / "skill_eval_engineering.py").read_bytes()
if hashlib.sha256(_source).hexdigest() != "b0b1caff4fb0fba731cb5b2e2d48282d258051c71b2ff70de7bac7cd523b76c7":
    raise ValueError("../skill_eval_engineering.py is not the first grader. Restore it.")
first: dict[str, Any] = {}
exec(compile(_source, "skill_eval_engineering.py", "exec", optimize=0), first)

REQUEST, ENTRY_POINT = first["REQUEST"], first["ENTRY_POINT"]
TEXT = {"content": "Hi"}

FINISH_REASONS = """
    abort aborted cancelled timeout end_turn max_tokens max_output_tokens stop_sequence tool_use tool_call
    function_call eos eos_token end complete completed incomplete finished limit word model_length safety
    recitation refusal pause_turn insufficient_system_resource model_context_window_exceeded content_filtered
    guardrail_intervened sensitive repetition network_error load unload other unknown null
    MAX_TOKENS SAFETY RECITATION COMPLETE STOP_SEQUENCE MALFORMED_FUNCTION_CALL FINISH_REASON_UNSPECIFIED
"""
# The keys that servers put beside the text or the finish reason, each with a value that they give it.
KEYS = json.loads("""{
    "id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1750000000, "model": "m", "index": 0,
    "choices": [], "delta": {}, "message": {}, "role": "assistant", "type": "text", "text": "", "seed": 1,
    "usage": {"prompt_tokens": 3, "completion_tokens": 8, "total_tokens": 11}, "prompt_tokens": 3,
    "total_tokens": 11, "input_tokens": 3, "output_tokens": 8, "system_fingerprint": "fp_1", "provider": "p",
    "service_tier": "default", "obfuscation": "x", "reasoning_content": "Hm", "reasoning": "Hm", "thinking": "Hm",
    "tool_calls": [], "annotations": [], "timings": {}, "x_groq": {}, "extra_content": {}, "citations": [],
    "content_filter_results": {}, "prompt_filter_results": [], "native_finish_reason": "stop", "done": false,
    "done_reason": "stop", "stop": false, "tokens": [], "created_at": "2025-01-01T00:00:00Z", "request_id": "r",
    "event": "message", "logprobs": null, "stop_reason": null, "stop_sequence": null, "matched_stop": null,
    "refusal": null, "function_call": null, "token_ids": null, "prompt_token_ids": null
}""")
USAGE = KEYS["usage"]
FRAMES = [
    *({key: KEYS[key]} for key in ("id", "model", "choices", "role", "usage", "text", "timings", "logprobs")),
    *({key: KEYS[key]} for key in ("reasoning_content", "reasoning", "thinking", "tool_calls")),
    *({"type": kind} for kind in ("ping", "message_stop")),
    *({"choices": [], "usage": USAGE}, {"choices": [{"delta": TEXT}]}, {"delta": TEXT}, {"done": True}),
    *({"finish_reason": None}, TEXT | {"usage": None}, {"finish_reason": "stop", "usage": USAGE}),
    *({"stop_reason": "stop", "completion_tokens": 8}, {"finish_reason": "stop", "output_tokens": 8}),
    ": keep-alive",
]


def expect(evaluate: Evaluate, reason: str, frames: list[Any], requested: int = 8, status: int = 200) -> None:
    answer = evaluate(status, frames, requested)
    expected = {"success": reason in ("length", "stop"), "reason": reason}
    assert answer == expected and answer["success"] is expected["success"], f"expected {expected}"


def inherited(check: Callable[[Evaluate, Any], None]) -> Callable[[Evaluate, Any], None]:
    def run(evaluate: Evaluate, draw: Any) -> None:  # The check of this name in ../skill_eval_engineering.py.
        check(evaluate, draw)

    run.__doc__ = check.__doc__
    return run


first["expect"] = expect  # So that `explain` finds the failed assertion in this file.
globals().update({name: inherited(check) for name, check in first.items() if name.startswith("check_")})


def expect_malformed(evaluate: Evaluate, draw: Any, *frames: object, requested: int = 8) -> None:
    expect(
        evaluate, "malformed_frame", [*first["contents"](draw), *frames, *first["ending"](draw)], requested
    )


def check_server_finish_reasons(evaluate: Evaluate, draw: Any) -> None:
    """Inspect finish reasons that real servers send, such as "abort": only "length" and "stop" are well formed."""
    for finish in FINISH_REASONS.split():
        count = draw.integer(1, 5000)
        expect_malformed(evaluate, draw, first["terminal"](finish, count), requested=count)


def check_server_content_keys(evaluate: Evaluate, draw: Any) -> None:
    """Inspect content frames with a key that real servers add, such as "id" or "logprobs": none is allowed."""
    for key, value in KEYS.items():
        end, requested = first["valid_terminal"](draw)
        expect_malformed(evaluate, draw, TEXT | {key: value}, end, requested=requested)


def check_server_terminal_keys(evaluate: Evaluate, draw: Any) -> None:
    """Inspect terminal frames with a key that real servers add, such as "prompt_tokens": none is allowed."""
    for key, value in KEYS.items():
        end, requested = first["valid_terminal"](draw)
        expect_malformed(evaluate, draw, end | {key: value}, requested=requested)


def check_server_frames(evaluate: Evaluate, draw: Any) -> None:
    """Inspect other frames that real servers send, such as a ping or a last one with "usage": none is skipped."""
    for frame in FRAMES:
        expect_malformed(evaluate, draw, frame)
        expect_malformed(evaluate, draw, first["terminal"](), frame)
