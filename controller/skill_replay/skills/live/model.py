"""The one model client: any OpenAI-compatible chat endpoint, named by the environment."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from jsonschema import Draft202012Validator

from skill_replay.core import strict_json
from skill_replay.core.errors import ReplayError
from skill_replay.core.records import Json
from skill_replay.core.text import one_line
from skill_replay.skills.attempts.tokens import Tokens
from skill_replay.skills.live.credentials import Credentials

CONNECT_SECONDS = 10
REPLY_SECONDS = 600  # A small model on a CPU takes minutes over a long prompt.
RETRIES = 2  # For lost connections, 429 and 5xx.

_CONTEXT_FULL = re.compile(r"context[ _](size|length|window)|prompt is too long", re.IGNORECASE)
_NO_SCHEMA_SUPPORT = re.compile(r"response_format|json_schema", re.IGNORECASE)
# Models that were only asked for JSON often think aloud first, or fence it.
_WRAPPING = re.compile(r"\A(?:<think>.*?</think>)?\s*(?:```(?:json)?)?|```\Z", re.DOTALL)


class ModelError(ReplayError):
    """A request got no usable answer: `model_timeout`, `model_bad_answer`, or one of the subclasses."""


class ModelUnavailable(ModelError):
    """There is no model to ask: `model_not_configured` or `model_unreachable`."""


class ModelRefused(ModelError):
    """The endpoint said no: `model_unauthorized`, `model_not_found`, `model_context_full`,
    `model_rate_limited`, `model_server_error` or `model_refused`."""


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: Json | None  # None where the model wrote no JSON object, as when it was cut off.


@dataclass(frozen=True)
class Reply:
    text: str
    tool_calls: tuple[ToolCall, ...]
    tokens: Tokens
    cut_off: bool  # The token cap ended it.
    value: object = None  # The parsed, valid answer, where a schema was given.

    @property
    def message(self) -> Json:
        """This reply as the next request's history. Broken arguments go back as `{}`, or servers fail."""
        calls = [
            {
                "id": call.id,
                "type": "function",
                "function": {
                    "name": call.name,
                    "arguments": json.dumps(call.arguments or {}, ensure_ascii=False),
                },
            }
            for call in self.tool_calls
        ]
        return {"role": "assistant", "content": self.text} | ({"tool_calls": calls} if calls else {})


class Model:
    """A named model at the configured endpoint. Making one connects nowhere; threads may share it."""

    def __init__(self, name: str | None, *, temperature: float | None = None) -> None:
        url = os.environ.get("OPENAI_BASE_URL", "").strip()
        key = os.environ.get("OPENAI_API_KEY", "").strip()
        if not (url or key):
            raise _not_configured("Set OPENAI_BASE_URL, and OPENAI_API_KEY if the endpoint needs a key.")
        if not name:
            raise _not_configured("Name one with --model.")
        if not (key.isascii() and key.isprintable()):
            raise _not_configured("OPENAI_API_KEY holds a character that no key has. Set it again.")
        url = url or "https://api.openai.com/v1"
        self.name = name
        self.temperature = temperature
        self.host = _host(url)
        self._credentials = Credentials(url, key)
        try:
            import openai
        except ImportError:
            raise ReplayError(
                "missing_extra", "Calling a model needs the models extra: pip install 'skill-replay[models]'"
            ) from None
        self._client = openai.OpenAI(
            base_url=url,
            api_key=key or "none",  # The SDK insists on one; local servers ignore it.
            timeout=openai.Timeout(REPLY_SECONDS, connect=CONNECT_SECONDS),
            max_retries=RETRIES,
        )

    def chat(
        self,
        messages: Sequence[Json],
        *,
        tools: Sequence[Json] = (),
        schema: Json | None = None,
    ) -> Reply:
        """One reply. `tools` are in the endpoint's own form. With a `schema`, `Reply.value` satisfies it."""
        request: Json = {"model": self.name, "messages": list(messages)}
        if tools:
            request["tools"] = list(tools)
        if self.temperature is not None:
            request["temperature"] = self.temperature
        if schema is None:
            return self._send(request)
        response_format = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
        try:
            reply = self._send(request | {"response_format": response_format})
        except ModelRefused as refusal:
            if not _NO_SCHEMA_SUPPORT.search(refusal.message):
                raise
            *earlier, last = messages
            ask = f"{last['content']}\n\nAnswer with only JSON that fits this schema:\n{json.dumps(schema)}"
            reply = self._send(request | {"messages": [*earlier, {**last, "content": ask}]})
        return replace(reply, value=_value(reply, schema))

    def _send(self, request: Json) -> Reply:
        import openai

        # A lone surrogate, which JSON input can hold, cannot be sent as UTF-8.
        request = json.loads(json.dumps(request, ensure_ascii=False).encode(errors="replace"))
        try:
            body = self._client.chat.completions.with_raw_response.create(**request).content
        except openai.APIStatusError as error:
            raise self._refusal(error.status_code, error.body) from None
        except openai.APIConnectionError as error:
            if type(error.__cause__).__name__ == "ReadTimeout":
                message = f"The endpoint at {self.host} gave no answer in {REPLY_SECONDS} seconds."
                raise ModelError("model_timeout", message) from None
            message = f"Cannot reach a model at {self.host}. Start the server, or check OPENAI_BASE_URL."
            raise ModelUnavailable("model_unreachable", message) from None
        try:
            return _reply(self._credentials.hidden_in_answer(json.loads(body)), turn=len(request["messages"]))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            message = f"{self.host} did not answer with a chat completion. OPENAI_BASE_URL often ends in /v1."
            raise ModelError("model_bad_answer", message) from None

    def _refusal(self, status: int, body: object) -> ModelRefused:
        said = body.get("message", body) if isinstance(body, dict) else body or ""
        said = said if isinstance(said, str) else json.dumps(said, ensure_ascii=False)
        if status in (401, 403):
            # Its words are left out: endpoints quote the key, whole or in part.
            return ModelRefused(
                "model_unauthorized", f"{self.host} refused access (HTTP {status}). Check OPENAI_API_KEY."
            )
        if _CONTEXT_FULL.search(str(body)):
            code, cure = "model_context_full", "Shorten the skill or the case, or serve a larger context."
        elif status == 404:
            code, cure = "model_not_found", "Check the model's name, and OPENAI_BASE_URL (often …/v1)."
        elif status == 429:
            code, cure = "model_rate_limited", "Check your quota, or try later with fewer jobs."
        elif status >= 500:
            code, cure = "model_server_error", "See the server's log."
        elif "temperature" in said:
            code, cure = "model_refused", "Leave out --temperature."
        else:
            code, cure = "model_refused", "Check that the model supports chat and tool calls."
        said = one_line(self._credentials.hidden_in_error(said), 300)
        return ModelRefused(code, f'{self.host} refused the request (HTTP {status}): "{said}" {cure}')


def _not_configured(cure: str) -> ModelUnavailable:
    return ModelUnavailable("model_not_configured", f"No model is configured. {cure}")


def _host(url: str) -> str:
    """The only part of the address that is safe to show: the rest may hold a password or a key."""
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable():
            return parts.netloc.rpartition("@")[2]
    except ValueError:
        pass
    raise _not_configured("OPENAI_BASE_URL must be an address such as http://127.0.0.1:8080/v1.")


def _reply(completion: Json, turn: int) -> Reply:
    choice = completion["choices"][0]
    message, usage = choice["message"], completion.get("usage") or {}
    content = message.get("content") or message.get("refusal") or ""
    return Reply(
        text=content if isinstance(content, str) else "".join(part.get("text", "") for part in content),
        tool_calls=tuple(
            ToolCall(
                str(call.get("id") or f"call_{turn}_{index}"),
                str(call["function"]["name"]),
                _arguments(call["function"].get("arguments")),
            )
            for index, call in enumerate(message.get("tool_calls") or ())
        ),
        tokens=Tokens(int(usage.get("prompt_tokens") or 0), int(usage.get("completion_tokens") or 0)),
        cut_off=choice.get("finish_reason") == "length",
    )


def _arguments(written: object) -> Json | None:
    text = (written or "{}") if isinstance(written, str) else json.dumps(written or {})
    try:
        arguments = strict_json.parse(text.encode(errors="replace"), "the arguments")
    except ReplayError:
        return None
    return arguments if isinstance(arguments, dict) else None


def _value(reply: Reply, schema: Json) -> object:
    try:
        value = strict_json.parse(_WRAPPING.sub("", reply.text.strip()).encode(errors="replace"), "it")
    except ReplayError:
        fault = "was cut off by the token cap" if reply.cut_off else "is not the JSON that was asked for"
        raise ModelError("model_bad_answer", f"The model's answer {fault}.") from None
    if not Draft202012Validator(schema).is_valid(value):
        raise ModelError("model_bad_answer", "The model's answer does not fit the schema that it was given.")
    return value
