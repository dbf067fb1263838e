"""The server side of OpenAI's Chat Completions protocol: request parsing and response encoding."""

import secrets
import time
from collections.abc import Sequence
from typing import Any, Literal, override

import msgspec

from ...messages import Call, format_tool_call
from ...results import Result
from ...serialization.openai_format import from_openai
from ...usage import Usage
from ..completion import CompletionRequest, ResponseEncoder, get_refusal_text
from ..error_mapping import ApiError
from ..limits import Limits
from ..responses import encode_server_event
from .parsing import (
    JsonObject,
    check_tool_types,
    convert_body,
    get_tool_name,
    reject_fields,
    remove_null_values,
    select_allowed_tools,
)

# A client may set these. The server decides the model, its URL and every other field.
_CLIENT_SETTINGS = (
    *("temperature", "top_p", "top_k", "min_p", "max_tokens", "stop", "seed", "logit_bias"),
    *("presence_penalty", "frequency_penalty", "reasoning_effort", "verbosity", "response_format"),
)
_MESSAGE_KEYS = (
    *("role", "content", "refusal", "name", "tool_call_id", "function_call"),
    *("reasoning_content", "reasoning_details"),
)
_CALL_KEYS = ("id", "function", "extra_content")
_UNSUPPORTED_FIELDS = frozendict(
    logprobs="A reply may be repaired or regenerated.",
    audio="This server replies with text and tool calls only.",
    web_search_options="This server has no vendor's built-in tools. Declare a search function in tools.",
)


class _StreamOptions(msgspec.Struct):
    include_usage: bool | None = None


class _ChatRequest(msgspec.Struct):
    """The fields of a request body, except the model settings."""

    messages: list[JsonObject]
    tools: list[JsonObject] | None = None
    functions: list[JsonObject] | None = None
    tool_choice: Literal["auto", "required", "none"] | JsonObject | None = None
    function_call: Literal["auto", "none"] | JsonObject | None = None
    parallel_tool_calls: bool | None = None
    stream: bool | None = None
    stream_options: _StreamOptions | None = None
    n: Literal[1] | None = None


def parse_chat_request(body: JsonObject, limits: Limits, model_name: str) -> tuple[CompletionRequest, ResponseEncoder]:
    """Return the request in `body`, and the encoder for its reply."""
    reject_fields(body, _UNSUPPORTED_FIELDS)
    max_lengths = {"messages": limits.messages, "tools": limits.tools, "functions": limits.tools}
    fields = convert_body(body, _ChatRequest, max_lengths)
    if not fields.messages:
        raise ApiError(400, "messages is empty. Send at least one.")
    tools, tool_choice = _resolve_tools(fields)
    is_legacy = bool(fields.functions and not fields.tools)
    request = CompletionRequest(
        history=from_openai(map(_remove_runtime_keys, fields.messages)),
        settings=_extract_settings(body),
        declares_tools=bool(fields.tools or fields.functions),
        tools=tools,
        tool_choice=tool_choice,
        parallel_tool_calls=fields.parallel_tool_calls,
        has_call_ids=not is_legacy,
        is_streamed=bool(fields.stream),
    )
    include_usage = bool(fields.stream_options and fields.stream_options.include_usage)
    return request, _ChatResponseEncoder(model_name, is_legacy=is_legacy, include_usage=include_usage)


def format_openai_model(name: str) -> JsonObject:
    return {"id": name, "object": "model", "created": 0, "owned_by": "callwright"}


def format_openai_model_list(name: str) -> JsonObject:
    return {"object": "list", "data": [format_openai_model(name)]}


def _remove_runtime_keys(message: JsonObject) -> JsonObject:
    """Return `message` without the keys that only the runtime may set: status, fault, repaired and state."""
    calls = message.get("tool_calls") or []
    if not isinstance(calls, list) or not all(isinstance(call, dict) for call in calls):
        raise ApiError(400, "The tool_calls of a message must be a list of objects.")
    standard_message = {key: message[key] for key in _MESSAGE_KEYS if key in message}
    standard_message["tool_calls"] = [{key: call[key] for key in _CALL_KEYS if key in call} for call in calls]
    return standard_message


def _extract_settings(body: JsonObject) -> JsonObject:
    body = body | {"max_tokens": body.get("max_completion_tokens") or body.get("max_tokens")}
    return remove_null_values({name: body.get(name) for name in _CLIENT_SETTINGS})


def _resolve_tools(fields: _ChatRequest) -> tuple[list[JsonObject], str | None]:
    """Return the tools to offer, and the tool choice as a mode or a tool name."""
    tools = fields.tools or fields.functions or []
    check_tool_types(tools, "function")
    choice = fields.tool_choice
    if choice is None:
        choice = fields.function_call
    match choice:
        case str() | None:
            return tools, choice
        case {"allowed_tools": {"mode": str(mode), "tools": list(allowed_tools)}}:
            return select_allowed_tools(tools, allowed_tools), mode
    return tools, get_tool_name(choice)


class _ChatResponseEncoder(ResponseEncoder):
    def __init__(self, model_name: str, *, is_legacy: bool, include_usage: bool) -> None:
        self._is_legacy = is_legacy
        self._include_usage = include_usage
        self._envelope = {"id": f"chatcmpl-{secrets.token_hex(12)}", "created": int(time.time()), "model": model_name}
        self._has_sent_role = False

    @override
    def encode_response(self, result: Result, calls: Sequence[Call]) -> JsonObject:
        message: JsonObject = {"role": "assistant", "content": result.text or None, "refusal": None}
        if result.stop_reason == "refusal":
            message |= {"content": None, "refusal": get_refusal_text(result)}
        if calls:
            message |= self._format_calls(calls)
        finish_reason = self._get_finish_reason(result, calls)
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": finish_reason}
        usage = _format_usage(result.usage)
        return {**self._envelope, "object": "chat.completion", "choices": [choice], "usage": usage}

    @override
    def encode_text_delta(self, text: str) -> str:
        return self._encode_delta({"content": text})

    @override
    def encode_stream_end(self, result: Result, calls: Sequence[Call]) -> str:
        events = []
        if result.stop_reason == "refusal":
            events.append(self._encode_delta({"refusal": get_refusal_text(result)}))
        if calls:
            delta = self._format_calls(calls)
            for index, tool_call in enumerate(delta.get("tool_calls", ())):
                tool_call["index"] = index
            events.append(self._encode_delta(delta))
        events.append(self._encode_delta({}, self._get_finish_reason(result, calls)))
        if self._include_usage:
            events.append(self._encode_chunk(choices=[], usage=_format_usage(result.usage)))
        return "".join(events) + "data: [DONE]\n\n"

    def _encode_delta(self, delta: JsonObject, finish_reason: str | None = None) -> str:
        if not self._has_sent_role:
            self._has_sent_role = True
            delta = {"role": "assistant", **delta}
        return self._encode_chunk(choices=[{"index": 0, "delta": delta, "finish_reason": finish_reason}])

    def _encode_chunk(self, **fields: Any) -> str:
        return encode_server_event({**self._envelope, "object": "chat.completion.chunk", **fields})

    def _format_calls(self, calls: Sequence[Call]) -> JsonObject:
        if self._is_legacy:
            return {"function_call": format_tool_call(calls[0])["function"]}
        return {"tool_calls": [_format_client_call(call) for call in calls]}

    def _get_finish_reason(self, result: Result, calls: Sequence[Call]) -> str:
        if calls and self._is_legacy:
            return "function_call"
        if calls:
            return "tool_calls"
        if result.stop_reason == "length":
            return "length"
        return "stop"


def _format_client_call(call: Call) -> JsonObject:
    tool_call = format_tool_call(call)
    if call.state and "extra_content" in call.state:
        tool_call["extra_content"] = call.state["extra_content"]
    return tool_call


def _format_usage(usage: Usage) -> JsonObject:
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.total_tokens,
        "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
        "completion_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
    }
