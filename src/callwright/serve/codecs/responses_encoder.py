"""Encodes a reply in OpenAI's Responses protocol."""

import itertools
import secrets
import time
from collections.abc import Sequence
from typing import Any, override

from ...messages import Call
from ...results import Result
from ...usage import Usage
from ..completion import ResponseEncoder, get_refusal_text
from ..error_mapping import ApiError
from ..responses import encode_named_event
from .parsing import JsonObject


class ResponsesEncoder(ResponseEncoder):
    """The output is a message, if there is any text, followed by one item for each call."""

    def __init__(self, echoed_fields: JsonObject) -> None:
        self._id_suffix = secrets.token_hex(12)
        self._envelope = {
            "id": f"resp_{self._id_suffix}",
            "object": "response",
            "created_at": int(time.time()),
            "store": False,
            "error": None,
            "incomplete_details": None,
            **echoed_fields,
        }
        self._message_id = f"msg_{self._id_suffix}"
        self._sequence_numbers = itertools.count()
        self._streamed_texts: list[str] = []

    @override
    def encode_response(self, result: Result, calls: Sequence[Call]) -> JsonObject:
        parts = _format_refusal_parts(result) or _format_text_parts(result.text)
        return self._format_final_response(result, parts, calls)

    @override
    def encode_text_delta(self, text: str) -> str:
        events = ""
        if not self._streamed_texts:
            events = self._encode_response_start() + self._encode_message_start()
            events += self._encode_part_event("content_part.added", 0, part=_format_text_part(""))
        self._streamed_texts.append(text)
        return events + self._encode_part_event("output_text.delta", 0, delta=text, logprobs=[])

    @override
    def encode_stream_end(self, result: Result, calls: Sequence[Call]) -> str:
        parts: list[JsonObject] = []
        if self._streamed_texts:
            parts.append(_format_text_part("".join(self._streamed_texts)))
            events = self._encode_text_end(parts[0])
        else:
            events = self._encode_response_start()
        for refusal_part in _format_refusal_parts(result):
            if not parts:
                events += self._encode_message_start()
            events += self._encode_refusal(len(parts), refusal_part)
            parts.append(refusal_part)
        response = self._format_final_response(result, parts, calls)
        item_events = "".join(itertools.starmap(self._encode_item_end, enumerate(response["output"])))
        return events + item_events + self._encode_event(response["status"], response=response)

    @override
    def encode_stream_error(self, error: ApiError) -> str:
        """Clients differ in the event that they check, and OpenAI's Python client raises only for a nested `error`."""
        fields = {"code": error.code, "message": str(error), "param": None, **error.to_dict()}
        error_event = encode_named_event({"type": "error", "sequence_number": next(self._sequence_numbers), **fields})
        failure = {"code": "server_error", "message": str(error)}
        if error.status == 429:
            failure["code"] = "rate_limit_exceeded"
        response = {**self._envelope, "status": "failed", "output": [], "error": failure}
        return error_event + self._encode_event("failed", response=response)

    def _format_final_response(self, result: Result, parts: list[JsonObject], calls: Sequence[Call]) -> JsonObject:
        response = {**self._envelope, "status": "completed", "usage": _format_usage(result.usage)}
        if result.stop_reason == "length":
            response |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
        output = [self._format_call(call, index) for index, call in enumerate(calls)]
        if parts:
            output.insert(0, self._format_message(parts, response["status"]))
        return response | {"output": output}

    def _format_message(self, parts: list[JsonObject], status: str) -> JsonObject:
        return {"id": self._message_id, "type": "message", "role": "assistant", "status": status, "content": parts}

    def _format_call(self, call: Call, index: int) -> JsonObject:
        return {
            "id": f"fc_{self._id_suffix}{index}",
            "type": "function_call",
            "status": "completed",
            "call_id": call.id,
            "name": call.name,
            "arguments": call.arguments,
        }

    def _encode_response_start(self) -> str:
        response = {**self._envelope, "status": "in_progress", "output": []}
        return self._encode_event("created", response=response) + self._encode_event("in_progress", response=response)

    def _encode_message_start(self) -> str:
        return self._encode_event("output_item.added", output_index=0, item=self._format_message([], "in_progress"))

    def _encode_text_end(self, part: JsonObject) -> str:
        text_event = self._encode_part_event("output_text.done", 0, text=part["text"], logprobs=[])
        return text_event + self._encode_part_event("content_part.done", 0, part=part)

    def _encode_refusal(self, content_index: int, part: JsonObject) -> str:
        return (
            self._encode_part_event("content_part.added", content_index, part=part | {"refusal": ""})
            + self._encode_part_event("refusal.delta", content_index, delta=part["refusal"])
            + self._encode_part_event("refusal.done", content_index, refusal=part["refusal"])
            + self._encode_part_event("content_part.done", content_index, part=part)
        )

    def _encode_item_end(self, output_index: int, item: JsonObject) -> str:
        """Return the unsent events of `item`: all of them for a call, and the last one for the message."""
        events = ""
        if item["type"] == "function_call":
            position = {"item_id": item["id"], "output_index": output_index}
            empty_item = item | {"status": "in_progress", "arguments": ""}
            events = self._encode_event("output_item.added", output_index=output_index, item=empty_item)
            events += self._encode_event("function_call_arguments.delta", **position, delta=item["arguments"])
            events += self._encode_event(
                "function_call_arguments.done", **position, name=item["name"], arguments=item["arguments"]
            )
        return events + self._encode_event("output_item.done", output_index=output_index, item=item)

    def _encode_part_event(self, name: str, content_index: int, /, **fields: Any) -> str:
        return self._encode_event(name, item_id=self._message_id, output_index=0, content_index=content_index, **fields)

    def _encode_event(self, name: str, /, **fields: Any) -> str:
        sequence_number = next(self._sequence_numbers)
        return encode_named_event({"type": f"response.{name}", "sequence_number": sequence_number, **fields})


def _format_text_part(text: str) -> JsonObject:
    return {"type": "output_text", "text": text, "annotations": [], "logprobs": []}


def _format_text_parts(text: str) -> list[JsonObject]:
    if not text:
        return []
    return [_format_text_part(text)]


def _format_refusal_parts(result: Result) -> list[JsonObject]:
    if result.stop_reason != "refusal":
        return []
    return [{"type": "refusal", "refusal": get_refusal_text(result)}]


def _format_usage(usage: Usage) -> JsonObject:
    return {
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "total_tokens": usage.total_tokens,
        "input_tokens_details": {"cached_tokens": usage.cached_tokens, "cache_write_tokens": usage.cache_write_tokens},
        "output_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
    }
