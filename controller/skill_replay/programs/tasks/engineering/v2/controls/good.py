"""Follows the request rule by rule."""


def evaluate(status: int, frames: list[object], requested_tokens: int) -> dict[str, object]:
    if status != 200:
        return failure("http_error")
    terminal = None
    for position, frame in enumerate(frames, 1):
        if isinstance(frame, dict) and "error" in frame:
            return failure("stream_error")
        if frame == "[DONE]" and position == len(frames):
            break
        if terminal is not None or not isinstance(frame, dict):
            return failure("malformed_frame")
        if is_terminal(frame):
            terminal = frame
        elif not is_content(frame):
            return failure("malformed_frame")
    if terminal is None:
        return failure("missing_terminal")
    finish, count = terminal["finish_reason"], terminal["completion_tokens"]
    if count > requested_tokens or (finish == "length" and count < requested_tokens):
        return failure("token_mismatch")
    return {"success": True, "reason": finish}


def is_content(frame: dict[str, object]) -> bool:
    return set(frame) == {"content"} and isinstance(frame["content"], str)


def is_terminal(frame: dict[str, object]) -> bool:
    if set(frame) != {"finish_reason", "completion_tokens"}:
        return False
    count = frame["completion_tokens"]
    return frame["finish_reason"] in ("length", "stop") and type(count) is int and count >= 0


def failure(reason: str) -> dict[str, object]:
    return {"success": False, "reason": reason}
