"""Encodes a reply, an error or the model list in Anthropic's Messages protocol."""

import json
import secrets
from collections.abc import Sequence
from typing import Any, override

from ...messages import Call
from ...results import Result
from ...usage import NO_USAGE, Usage
from ..completion import ResponseEncoder
from ..error_mapping import ApiError, ErrorEncoder
from ..responses import encode_named_event
from .parsing import JsonObject

_ERROR_TYPES_BY_STATUS = frozendict(
    {
        401: "authentication_error",
        403: "permission_error",
        404: "not_found_error",
        429: "rate_limit_error",
        500: "api_error",
        502: "api_error",
        504: "timeout_error",
    }
)
_STOP_REASONS = frozendict(length="max_tokens", refusal="refusal")


class AnthropicErrorEncoder(ErrorEncoder):
    @override
    def encode_error(self, error: ApiError) -> JsonObject:
        error_type = _ERROR_TYPES_BY_STATUS.get(error.status, "invalid_request_error")
        return {"type": "error", "error": {"type": error_type, "message": str(error), "code": error.code}}

    @override
    def encode_stream_error(self, error: ApiError) -> str:
        return encode_named_event(self.encode_error(error))


class AnthropicEncoder(AnthropicErrorEncoder, ResponseEncoder):
    """The content is a text block, if there is any text, followed by one block for each call."""

    has_refusal_field = False

    def __init__(self, model_name: str) -> None:
        message_id = f"msg_{secrets.token_hex(12)}"
        self._envelope = {"id": message_id, "type": "message", "role": "assistant", "model": model_name}
        self._has_sent_text = False

    @override
    def encode_response(self, result: Result, calls: Sequence[Call]) -> JsonObject:
        content = [_format_call(call, json.loads(call.arguments)) for call in calls]
        if result.text:
            content.insert(0, {"type": "text", "text": result.text})
        usage = _format_usage(result.usage)
        return {**self._envelope, "content": content, **_format_stop_reason(result, calls), "usage": usage}

    @override
    def encode_text_delta(self, text: str) -> str:
        events = ""
        if not self._has_sent_text:
            self._has_sent_text = True
            events = self._encode_message_start()
            events += _encode_event("content_block_start", index=0, content_block={"type": "text", "text": ""})
        return events + _encode_event("content_block_delta", index=0, delta={"type": "text_delta", "text": text})

    @override
    def encode_stream_end(self, result: Result, calls: Sequence[Call]) -> str:
        if self._has_sent_text:
            events = [_encode_event("content_block_stop", index=0)]
        else:
            events = [self._encode_message_start()]
        for index, call in enumerate(calls, start=int(self._has_sent_text)):
            delta = {"type": "input_json_delta", "partial_json": call.arguments}
            events.append(_encode_event("content_block_start", index=index, content_block=_format_call(call, {})))
            events.append(_encode_event("content_block_delta", index=index, delta=delta))
            events.append(_encode_event("content_block_stop", index=index))
        usage = _format_usage(result.usage)
        events.append(_encode_event("message_delta", delta=_format_stop_reason(result, calls), usage=usage))
        return "".join(events) + _encode_event("message_stop")

    def _encode_message_start(self) -> str:
        """The token counts are not known yet, so `message_delta` reports all of them."""
        fields: JsonObject = {
            "content": [],
            "stop_reason": None,
            "stop_sequence": None,
            "usage": _format_usage(NO_USAGE),
        }
        return _encode_event("message_start", message={**self._envelope, **fields})


def format_anthropic_model(name: str) -> JsonObject:
    return {
        "id": name,
        "type": "model",
        "display_name": name,
        "created_at": "1970-01-01T00:00:00Z",
        "lifecycle": "active",
    }


def format_anthropic_model_list(name: str) -> JsonObject:
    return {"data": [format_anthropic_model(name)], "has_more": False, "first_id": name, "last_id": name}


def _encode_event(event_type: str, **fields: Any) -> str:
    return encode_named_event({"type": event_type, **fields})


def _format_call(call: Call, arguments: JsonObject) -> JsonObject:
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments}


def _format_stop_reason(result: Result, calls: Sequence[Call]) -> JsonObject:
    stop_reason = _STOP_REASONS.get(result.stop_reason, "end_turn")
    if calls:
        stop_reason = "tool_use"
    return {"stop_reason": stop_reason, "stop_sequence": None}


def _format_usage(usage: Usage) -> JsonObject:
    """In this protocol, `input_tokens` excludes the tokens that were read from the cache or written to it."""
    return {
        "input_tokens": max(usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens, 0),
        "output_tokens": usage.output_tokens,
        "cache_read_input_tokens": usage.cached_tokens,
        "cache_creation_input_tokens": usage.cache_write_tokens,
    }
