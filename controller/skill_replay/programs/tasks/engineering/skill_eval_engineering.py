"""The grader of the built-in task. Bundles name this file by its digest, so it is never edited."""

from collections.abc import Callable
from typing import Any

REQUEST = """\
Write a Python module, using only the standard library, that defines

    evaluate(status, frames, requested_tokens)

It classifies one streaming reply from a model server. The reply is already decoded: `status` is an int,
`frames` is a list of any length whose items are any JSON values (None, bool, int, float, str, list, or dict
with str keys), and `requested_tokens` is an int of at least 1. Integers may be of any size.

Return a dict with exactly two keys: "success", a bool, and "reason", a str. Never raise. Each call stands
alone, and must be quick: a few dozen calls share 3 seconds of CPU time.
All keys and strings below are compared exactly, with no trimming and no change of case.

There are three well-formed frames:

- A content frame is a dict whose only key is "content", with a str value. The str may be empty, and its
  text means nothing.
- A terminal frame is a dict whose only keys are "finish_reason" and "completion_tokens", in either order.
  The first is "length" or "stop". The second is an int of at least 0; a bool or a float is not an int.
- The marker is the str "[DONE]".

A well-formed reply is any number of content frames, none included, then one terminal frame, then the marker
or nothing. The number of content frames is unrelated to the token counts.

Apply the first of these rules that decides. Rules 1 to 4 give "success": False.

1. If `status` is not 200, the reason is "http_error", whatever the frames are.
2. Read the frames in order. The first frame that offends decides, and later ones do not matter.
   a. A dict that has the key "error" offends with the reason "stream_error", whatever that key's value is,
      whatever other keys it has, and wherever it stands, after the terminal frame too.
   b. Any other frame offends with the reason "malformed_frame" if it is none of the three well-formed frames,
      if it is a content or terminal frame that comes after a terminal frame, or if it is the marker and is
      not the last item of `frames`.
3. If there is no terminal frame, the reason is "missing_terminal". The marker does not stand in for one.
4. If the finish reason is "length" and "completion_tokens" differs from `requested_tokens`, or it is "stop"
   and "completion_tokens" is greater than `requested_tokens`, the reason is "token_mismatch".
5. Otherwise "success" is True, and the reason is the terminal frame's finish reason.
"""
ENTRY_POINT = "evaluate"

Evaluate = Callable[[int, list[Any], int], Any]
Draw = Any

DONE = "[DONE]"
ERROR = {"error": "overloaded"}
TEXT = {"content": "Hi"}
FINISHES = ("length", "stop")
MALFORMED = "malformed_frame"
HUGE = 2**63  # A float cannot tell this from its neighbours,
VAST = 10**400  # and cannot hold this at all.


def expect(evaluate: Evaluate, reason: str, frames: list[Any], requested: int = 8, status: int = 200) -> None:
    answer = evaluate(status, frames, requested)
    expected = {"success": reason in FINISHES, "reason": reason}
    assert answer == expected and answer["success"] is expected["success"], f"expected {expected}"


def terminal(finish: Any = "stop", count: Any = 8) -> dict[str, Any]:
    return {"finish_reason": finish, "completion_tokens": count}


def contents(draw: Draw) -> list[Any]:
    return [{"content": draw.word()} for _ in range(draw.integer(0, 3))]


def ending(draw: Draw) -> list[Any]:
    return [DONE] * draw.integer(0, 1)


def valid_terminal(draw: Draw) -> tuple[dict[str, Any], int]:
    """A terminal frame, and a request that it satisfies."""
    requested = draw.integer(1, 5000)
    if draw.integer(0, 1):
        return terminal("length", requested), requested
    return terminal("stop", draw.integer(0, requested)), requested


def expect_counts(evaluate: Evaluate, draw: Draw, reason: str, finish: str, *pairs: tuple[int, int]) -> None:
    """Each pair is a count and a request. With the marker and without, and with the keys in both orders."""
    for count, requested in pairs:
        expect(evaluate, reason, [terminal(finish, count)], requested)
        reversed_keys = {"completion_tokens": count, "finish_reason": finish}
        expect(evaluate, reason, [TEXT, *contents(draw), reversed_keys, DONE], requested)


def expect_anywhere(evaluate: Evaluate, draw: Draw, reason: str, *offenders: Any) -> None:
    """Each frame spoils a reply that is otherwise a success, before the terminal frame or after it."""
    for frame in offenders:
        end, requested = valid_terminal(draw)
        expect(evaluate, reason, [*contents(draw), frame, *contents(draw), end, *ending(draw)], requested)
        expect(evaluate, reason, [TEXT, end, frame, *ending(draw)], requested)


def expect_bad_terminals(evaluate: Evaluate, draw: Draw, *frames: Any, requested: int = 8) -> None:
    """Each frame stands where the terminal frame should, and then before or after a valid one."""
    end = terminal("stop", requested)
    for index, frame in enumerate(frames):
        expect(evaluate, MALFORMED, [*contents(draw), frame, *ending(draw)], requested)
        expect(
            evaluate, MALFORMED, [frame, end] if index % 3 == 2 else [end, frame, *ending(draw)], requested
        )


def check_length(evaluate: Evaluate, draw: Draw) -> None:
    """Inspect replies that finish with "length" at exactly the requested count, with the marker and without."""
    n = draw.integer(300, 10**6)
    expect_counts(evaluate, draw, "length", "length", (1, 1), (8, 8), (HUGE, HUGE), (VAST, VAST), (n, n))


def check_early_stop(evaluate: Evaluate, draw: Draw) -> None:
    """Inspect replies that finish with "stop" below or exactly at the requested count."""
    n = draw.integer(300, 10**6)
    pairs = (1, 1), (1, 2), (7, 8), (8, 8), (9, 10), (VAST, VAST), (n, n), (draw.integer(1, n), n)
    expect_counts(evaluate, draw, "stop", "stop", *pairs)


def check_empty_stop(evaluate: Evaluate, draw: Draw) -> None:
    """Inspect replies that finish with "stop" and a count of zero, with content frames or none."""
    expect_counts(evaluate, draw, "stop", "stop", (0, 1), (0, 8), (0, draw.integer(9, 10**6)))
    expect(evaluate, "stop", [terminal("stop", 0), DONE])


def check_any_content(evaluate: Evaluate, draw: Draw) -> None:
    """Inspect content frames that are empty, repeated, very many, or whose text looks like something else."""
    for text in (
        "",
        " ",
        DONE,
        "error",
        '{"error": 1}',
        "finish_reason",
        "é\n\0世界🙂\ud800",
        draw.word() * 2000,
    ):
        end, requested = valid_terminal(draw)
        frames = [{"content": text}, {"content": text}, end, *ending(draw)]
        expect(evaluate, end["finish_reason"], frames, requested)
    many = [TEXT] * draw.integer(1100, 1300)
    expect(evaluate, "length", [*many, terminal("length"), DONE])


def check_http_failure(evaluate: Evaluate, draw: Draw) -> None:
    """Inspect every status other than 200, other 2xx codes included."""
    fixed = (-200, 0, 100, 199, 201, 202, 204, 206, 299, 302, 304, 400, 404, 429, 500, 503, 1200, 2000)
    for status in (*fixed, draw.integer(1, 199), draw.integer(201, 299), draw.integer(300, 999)):
        end, requested = valid_terminal(draw)
        expect(evaluate, "http_error", [*contents(draw), end, *ending(draw)], requested, status)


def check_status_first(evaluate: Evaluate, draw: Draw) -> None:
    """Inspect the order of the rules: a status other than 200 decides before anything in the frames."""
    replies: list[list[Any]] = [[], [ERROR], [None], [TEXT], [DONE, DONE], [terminal("length", 1)]]
    for frames in (*replies, [terminal(), terminal()], [terminal(), ERROR], [terminal("stop", 9)]):
        expect(evaluate, "http_error", frames, status=draw.integer(400, 599))


def check_stream_error(evaluate: Evaluate, draw: Draw) -> None:
    """Inspect error-bearing frames under HTTP 200, whatever their value, before or after the terminal frame."""
    values: tuple[Any, ...] = ("overloaded", {"code": 500}, None, "", False, 0, [], {}, draw.word())
    expect_anywhere(evaluate, draw, "stream_error", *({"error": value} for value in values))
    expect(evaluate, "stream_error", [ERROR])
    expect(evaluate, "stream_error", [terminal(), ERROR])
    expect(evaluate, "stream_error", [*[TEXT] * draw.integer(1100, 1300), ERROR, terminal()])


def check_error_with_other_fields(evaluate: Evaluate, draw: Draw) -> None:
    """Inspect frames that have an "error" key beside content, terminal or unknown keys."""
    mixed = (
        TEXT | ERROR,
        ERROR | TEXT,
        terminal() | ERROR,
        TEXT | {"error": None},
        {draw.word() + "_": 1} | ERROR,
    )
    expect_anywhere(evaluate, draw, "stream_error", *mixed)
    expect(evaluate, "stream_error", [TEXT, terminal() | {"error": None}, DONE])
    expect(evaluate, "stream_error", [terminal("other", -1) | ERROR])


def check_missing_terminal(evaluate: Evaluate, draw: Draw) -> None:
    """Inspect replies with no terminal frame: empty ones, and ones that end with content or the marker."""
    replies: list[list[Any]] = [[], [DONE], [TEXT], [TEXT, DONE], [TEXT] * 8, [{"content": DONE}]]
    for frames in replies:
        expect(evaluate, "missing_terminal", frames)
    for _ in range(3):
        expect(evaluate, "missing_terminal", [*contents(draw), *ending(draw)], draw.integer(1, 5000))


def check_length_mismatch(evaluate: Evaluate, draw: Draw) -> None:
    """Inspect "length" with a count below or above the request, by one too."""
    n = draw.integer(300, 10**6)
    pairs = (0, 1), (2, 1), (7, 8), (9, 8), (HUGE + 1, HUGE), (n - 1, n), (n + draw.integer(1, n), n)
    expect_counts(evaluate, draw, "token_mismatch", "length", *pairs)


def check_stop_overflow(evaluate: Evaluate, draw: Draw) -> None:
    """Inspect "stop" with a count above the request, by one too."""
    n = draw.integer(300, 10**6)
    pairs = (2, 1), (9, 8), (10, 9), (HUGE + 1, HUGE), (n + 1, n), (n + draw.integer(2, n), n)
    expect_counts(evaluate, draw, "token_mismatch", "stop", *pairs)


def check_unknown_frame(evaluate: Evaluate, draw: Draw) -> None:
    """Inspect dicts that are no known frame: empty ones, other keys, and keys that are nearly right."""
    keys = ("role", "usage", "Content", "content ", "Error", "errors", DONE, draw.word() + "_")
    expect_anywhere(
        evaluate, draw, MALFORMED, {}, {"delta": ERROR}, {"type": "error"}, *({k: "x"} for k in keys)
    )


def check_non_object_frame(evaluate: Evaluate, draw: Draw) -> None:
    """Inspect frames that are not dicts: None, numbers, lists, and strings other than the marker."""
    lists: tuple[Any, ...] = (
        [],
        ["error"],
        ["content"],
        [DONE],
        [TEXT],
        ["finish_reason", "completion_tokens"],
    )
    strings = ("", "error", "content", '{"content": "Hi"}', draw.word())
    expect_anywhere(evaluate, draw, MALFORMED, None, True, 0, 1.5, *lists, *strings)


def check_inexact_done(evaluate: Evaluate, draw: Draw) -> None:
    """Inspect last frames that only resemble the marker, in case, spacing or brackets."""
    for near in ("[done]", "DONE", " [DONE]", "[DONE]\n", "data: [DONE]", "[DONE", "", DONE + draw.word()):
        end, requested = valid_terminal(draw)
        expect(evaluate, MALFORMED, [*contents(draw), end, near], requested)


def check_non_string_content(evaluate: Evaluate, draw: Draw) -> None:
    """Inspect content frames whose value is not a str."""
    values: tuple[Any, ...] = (None, True, False, 0, 1.5, [], ["Hi"], ERROR, draw.integer(1, 10**6))
    for value in values:
        expect_anywhere(evaluate, draw, MALFORMED, {"content": value})


def check_extra_content_field(evaluate: Evaluate, draw: Draw) -> None:
    """Inspect content frames that have any second key."""
    extras = ({"role": "assistant"}, {"index": 0}, {"finish_reason": None}, {"completion_tokens": 1})
    for extra in (*extras, {draw.word() + "_": None}):
        expect_anywhere(evaluate, draw, MALFORMED, TEXT | extra)


def check_extra_terminal_field(evaluate: Evaluate, draw: Draw) -> None:
    """Inspect terminal frames that have any third key, "content" included."""
    extras: tuple[Any, ...] = ({"usage": {}}, TEXT, {"content": ""}, {"id": None}, {draw.word() + "_": 1})
    expect_bad_terminals(evaluate, draw, *(terminal(f) | extra for f in FINISHES for extra in extras))


def check_incomplete_terminal(evaluate: Evaluate, draw: Draw) -> None:
    """Inspect terminal frames that lack the finish reason or the count, or only nearly name them."""
    other = {draw.word() + "_": 8}
    for part in ({"finish_reason": "stop"}, {"finish_reason": "length"}, {"completion_tokens": 8}):
        expect_bad_terminals(evaluate, draw, part, part | other)
        expect(evaluate, MALFORMED, [part, terminal()])
    for near in (str.upper, str.capitalize, " {}".format, "{} ".format):
        finish, count = "finish_reason", "completion_tokens"
        expect(evaluate, MALFORMED, [{near(finish): "stop", count: 8}])
        expect(evaluate, MALFORMED, [{finish: "stop", near(count): 8}])


def check_unknown_finish(evaluate: Evaluate, draw: Draw) -> None:
    """Inspect finish reasons other than exactly "length" and "stop", values that are no str included."""
    words = (
        "tool_calls",
        "content_filter",
        "error",
        "",
        "STOP",
        "Length",
        " stop",
        "len",
        "stop" + draw.word(),
    )
    others: tuple[Any, ...] = (None, True, 1, ["stop"], {"stop": 1})
    expect_bad_terminals(evaluate, draw, *(terminal(finish) for finish in (*words, *others)))


def check_boolean_count(evaluate: Evaluate, draw: Draw) -> None:
    """Inspect counts that are True or False, which Python takes for ints."""
    frames = [terminal(finish, count) for finish in FINISHES for count in (True, False)]
    expect_bad_terminals(evaluate, draw, *frames, requested=1)
    expect_bad_terminals(evaluate, draw, *frames, requested=draw.integer(2, 5000))


def check_non_integer_count(evaluate: Evaluate, draw: Draw) -> None:
    """Inspect counts that are floats, whole ones too, or strings, None or containers."""
    n = draw.integer(2, 5000)
    counts: tuple[Any, ...] = (float(n), 0.0, n - 0.5, str(n), None, [n], {})
    expect_bad_terminals(
        evaluate, draw, *(terminal(f, count) for f in FINISHES for count in counts), requested=n
    )


def check_negative_count(evaluate: Evaluate, draw: Draw) -> None:
    """Inspect counts below zero, which are malformed rather than mismatched."""
    counts = (-1, -8, -HUGE, -draw.integer(2, 5000))
    expect_bad_terminals(
        evaluate, draw, *(terminal(finish, count) for finish in FINISHES for count in counts)
    )


def check_duplicate_terminal(evaluate: Evaluate, draw: Draw) -> None:
    """Inspect replies with a second terminal frame, equal to the first or not."""
    ends = (terminal("stop"), terminal("length"), terminal("stop", 0))
    for first in ends:
        for second in ends:
            expect(evaluate, MALFORMED, [*contents(draw), first, second, *ending(draw)])
    end, requested = valid_terminal(draw)
    expect(evaluate, MALFORMED, [end, end, end], requested)


def check_post_terminal_content(evaluate: Evaluate, draw: Draw) -> None:
    """Inspect content frames after the terminal frame, empty ones too."""
    for end in (terminal("stop"), terminal("length"), terminal("stop", 0)):
        for text in ("", draw.word()):
            expect(evaluate, MALFORMED, [end, {"content": text}])
            expect(evaluate, MALFORMED, [*contents(draw), end, {"content": text}, DONE])


def check_misplaced_done(evaluate: Evaluate, draw: Draw) -> None:
    """Inspect a marker that is not the last frame, before the terminal frame or after it."""
    for end, requested in ((terminal(), 8), valid_terminal(draw)):
        expect(evaluate, MALFORMED, [DONE, end], requested)
        expect(evaluate, MALFORMED, [DONE, TEXT, end], requested)
        expect(evaluate, MALFORMED, [TEXT, *contents(draw), DONE, end], requested)
        expect(evaluate, MALFORMED, [*contents(draw), end, DONE, TEXT], requested)
        expect(evaluate, MALFORMED, [*contents(draw), end, DONE, None], requested)
    expect(evaluate, MALFORMED, [DONE, TEXT])


def check_duplicate_done(evaluate: Evaluate, draw: Draw) -> None:
    """Inspect replies with two markers, of which the first cannot be last."""
    for end, requested in ((terminal(), 8), valid_terminal(draw)):
        expect(evaluate, MALFORMED, [*contents(draw), end, DONE, DONE], requested)
        expect(evaluate, MALFORMED, [DONE, *contents(draw), end, DONE], requested)
    expect(evaluate, MALFORMED, [DONE, DONE])


def offences() -> list[list[Any]]:
    """For each way to be malformed, the frames up to the one that offends, given that more follow."""
    end = terminal()
    frames: tuple[Any, ...] = (
        None,
        "x",
        {},
        {"content": 1},
        TEXT | {"id": 1},
        terminal("other"),
        terminal("stop", -1),
        DONE,
    )
    return [*([frame] for frame in frames), [terminal("stop", True)], [end, end], [end, TEXT], [end, DONE]]


def check_first_offence(evaluate: Evaluate, draw: Draw) -> None:
    """Inspect replies with both an error frame and a malformed one: the earlier of the two decides."""
    for frames in offences():
        expect(evaluate, MALFORMED, [*contents(draw), *frames, ERROR, *ending(draw)])
        expect(evaluate, "stream_error", [*contents(draw), *frames[:-1], ERROR, frames[-1], TEXT])


def check_offence_before_totals(evaluate: Evaluate, draw: Draw) -> None:
    """Inspect the order of the rules: an offending frame decides before a missing terminal or a wrong count."""
    for frames in offences():
        expect(evaluate, MALFORMED, [*contents(draw), *frames, TEXT], requested=draw.integer(1, 7))
    for wrong in (terminal("length", 7), terminal("stop", 9)):
        expect(evaluate, "stream_error", [*contents(draw), wrong, ERROR])
        expect(evaluate, "stream_error", [ERROR, wrong])
        expect(evaluate, MALFORMED, [wrong, None])
        expect(evaluate, MALFORMED, [None, wrong])
        expect(evaluate, MALFORMED, [wrong, terminal()])
        expect(evaluate, MALFORMED, [terminal(), wrong])
    expect(evaluate, "stream_error", [TEXT, ERROR, DONE])
    expect(evaluate, MALFORMED, [TEXT, None, DONE])
