"""Gives the right reasons for these checks, but 1 and 0 where True and False belong."""

# fails: early_stop, empty_stop, http_failure, status_first


def evaluate(status: int, frames: list[object], requested_tokens: int) -> dict[str, object]:
    return {"success": int(status == 200), "reason": "stop" if status == 200 else "http_error"}
