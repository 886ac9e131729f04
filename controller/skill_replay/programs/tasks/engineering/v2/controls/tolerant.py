"""Passes every check of the first grader, but tolerates a little of what real servers send."""

# fails: server_finish_reasons, server_content_keys, server_terminal_keys, server_frames

from typing import Any


def evaluate(status: int, frames: list[Any], requested_tokens: int) -> dict[str, object]:
    reason = classify(frames, requested_tokens) if status == 200 else "http_error"
    return {"success": reason in ("length", "stop", "abort"), "reason": reason}


def classify(frames: list[Any], requested: int) -> str:
    reason = None
    for frame in frames[:-1] if frames[-1:] == ["[DONE]"] else frames:
        keys = frame.keys() - {"logprobs"} if isinstance(frame, dict) else set()
        if "error" in keys:
            return "stream_error"
        if frame == {"type": "ping"} or (
            not reason and keys == {"content"} and type(frame["content"]) is str
        ):
            continue
        if reason or keys != {"finish_reason", "completion_tokens"}:
            return "malformed_frame"
        reason, count = frame["finish_reason"], frame["completion_tokens"]
        if reason not in ("length", "stop", "abort") or type(count) is not int or count < 0:
            return "malformed_frame"
        if count > requested or (reason == "length" and count < requested):
            reason = "token_mismatch"
    return reason or "missing_terminal"
