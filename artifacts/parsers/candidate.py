"""A model-written example for skill-replay, not the output of a real skill evaluation."""


def evaluate(status, frames, requested_tokens):
    reason = "http_error" if status != 200 else classify(frames, requested_tokens)
    return {"success": reason in ("length", "stop"), "reason": reason}


def classify(frames, requested_tokens):
    if frames[-1:] == ["[DONE]"]:
        frames = frames[:-1]
    finish = tokens = None
    for frame in frames:
        match frame:
            case {"error": error} if error:
                return "stream_error"
            case {"content": str(), **rest} if not rest and not finish:
                continue
            case {"finish_reason": "length" | "stop", "completion_tokens": count, **rest} if (
                not rest and not finish and type(count) is int and count >= 0
            ):
                finish, tokens = frame["finish_reason"], count
            case _:
                return "malformed_frame"
    if not finish:
        return "missing_terminal"
    within = tokens == requested_tokens if finish == "length" else tokens <= requested_tokens
    return finish if within else "token_mismatch"
