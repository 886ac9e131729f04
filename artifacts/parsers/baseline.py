"""A model-written example for skill-replay, not the output of a real skill evaluation."""


def fail(reason):
    return {"success": False, "reason": reason}


def evaluate(status, frames, requested_tokens):
    if status != 200:
        return fail("http_error")
    end = None
    for index, frame in enumerate(frames):
        if frame == "[DONE]":
            if index != len(frames) - 1:
                return fail("malformed_frame")
        elif not isinstance(frame, dict):
            return fail("malformed_frame")
        elif "error" in frame:
            return fail("stream_error")
        elif end is not None:
            return fail("malformed_frame")
        elif frame.keys() == {"finish_reason", "completion_tokens"}:
            count = frame["completion_tokens"]
            if frame["finish_reason"] not in ("length", "stop") or not isinstance(count, int) or count < 0:
                return fail("malformed_frame")
            end = frame
        elif frame.keys() != {"content"} or not isinstance(frame["content"], str):
            return fail("malformed_frame")
    if end is None:
        return fail("missing_terminal")
    if end["finish_reason"] == "length" and end["completion_tokens"] != requested_tokens:
        return fail("token_mismatch")
    if end["completion_tokens"] > requested_tokens:
        return fail("token_mismatch")
    return {"success": True, "reason": end["finish_reason"]}
