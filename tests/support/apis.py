"""Replies in the Responses and Messages APIs, for a script of `support.endpoint`.

`spoken(script)` answers each request in its own API, streamed if it asks for that. The script returns text, a
`call`, a list of those, or a `Raw`.
"""

import json
from itertools import count

from support.endpoint import Call, Raw

THINKING = {"type": "thinking", "thinking": "Let me see.", "signature": "c2lnbmVk"}
REASONING = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2VhbGVk"}

_ids = count(1)


def spoken(script):
    def answer(request):
        said = script(request)
        if isinstance(said, Raw) or "chat" in request.path:
            return said
        return (messages if "messages" in request.path else responses)(
            said, stream=request.body.get("stream")
        )

    return answer


def results(request):
    """The texts of the calls' results so far, in any API."""
    found = []
    for item in request.body.get("input") or request.messages:
        if item.get("role") == "tool" or item.get("type", "").endswith("_call_output"):
            found.append(item.get("content", item.get("output")))
        elif isinstance(item.get("content"), list):
            found += [block.get("content", "") for block in item["content"] if block["type"] == "tool_result"]
    return [each if isinstance(each, str) else "\n".join(p.get("text", "") for p in each) for each in found]


def _parts(said):
    parts = said if isinstance(said, list) else [said]
    return [json.dumps(part) if isinstance(part, dict) else part for part in parts]


def _stream(events):
    return Raw(
        200, "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in events).encode()
    )


def messages(said, *, stream=False, **changes):
    blocks = [THINKING] + [
        {
            "type": "tool_use",
            "id": f"toolu_{next(_ids)}",
            "name": part.name,
            "input": json.loads(part.arguments),
        }
        if isinstance(part, Call)
        else {"type": "text", "text": part}
        for part in _parts(said)
    ]
    usage = {"input_tokens": 4, "cache_read_input_tokens": 6, "output_tokens": 5}
    start = {"id": f"msg_{next(_ids)}", "type": "message", "role": "assistant", "model": "m", "usage": usage}
    stop = {"stop_reason": "tool_use" if blocks[-1]["type"] == "tool_use" else "end_turn"} | changes
    if not stream:
        return Raw(200, start | stop | {"content": blocks})
    events = [{"type": "message_start", "message": start | {"content": []}}]
    for index, block in enumerate(blocks):
        texts = {key: block[key] for key in ("text", "thinking", "signature") if key in block}
        empty = dict.fromkeys(texts, "") or {"input": {}}
        events.append({"type": "content_block_start", "index": index, "content_block": block | empty})
        for key, text in (texts or {"partial_json": json.dumps(block["input"])}).items():
            kind = "input_json_delta" if key == "partial_json" else f"{key}_delta"
            for piece in (text[: len(text) // 2], text[len(text) // 2 :]):
                events.append(
                    {"type": "content_block_delta", "index": index, "delta": {"type": kind, key: piece}}
                )
        events.append({"type": "content_block_stop", "index": index})
    ending = {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 5}}
    return _stream([*events, ending, {"type": "message_stop"}])


def _item(part):
    if isinstance(part, Call):
        *namespace, name = part.name.split(".")
        item = {"call_id": f"call_{next(_ids)}", "name": name} | dict(
            zip(["namespace"], namespace, strict=False)
        )
        if part.name in ("exec", "apply_patch"):  # Codex's custom tools take text.
            return item | {"type": "custom_tool_call", "input": part.arguments}
        return item | {"type": "function_call", "arguments": part.arguments}
    content = [{"type": "output_text", "text": part, "annotations": []}]
    return {"type": "message", "id": f"msg_{next(_ids)}", "role": "assistant", "content": content}


def responses(said, *, stream=False, **changes):
    items = [REASONING, *map(_item, _parts(said))]
    usage = {"input_tokens": 10, "input_tokens_details": {"cached_tokens": 6}, "output_tokens": 5}
    whole = {"id": f"resp_{next(_ids)}", "status": "completed", "output": items}
    whole |= {"usage": usage | {"total_tokens": 15}} | changes
    if not stream:
        return Raw(200, whole)
    done = [{"type": "response.output_item.done", "item": item} for item in items]
    return _stream([*done, {"type": f"response.{whole['status']}", "response": whole}])
