"""Parse responses of the OpenAI Responses protocol."""

from operator import itemgetter
from typing import Any, override

from ...errors import ReplyError
from ...serialization.json_codec import format_arguments_text
from ..call_buffer import ToolCallBuffer
from ..error_mapping import create_content_filter_error, map_http_error
from ..response_builder import ResponseBuilder
from .base import ResponseParser
from .token_counts import parse_openai_usage

type OutputItem = dict[str, Any]

_OUTPUT_LIMIT_REASONS = (None, "max_output_tokens", "max_tokens")


class ResponsesParser(ResponseParser):
    def __init__(self, builder: ResponseBuilder) -> None:
        super().__init__(builder)
        self._buffers_by_index: dict[Any, ToolCallBuffer] = {}
        self._indexed_items: list[tuple[Any, OutputItem]] = []
        self._streamed_indexes: set[Any] = set()  # the items whose text has already been appended
        self._is_refusal = False

    @override
    def parse_event(self, event: dict[str, Any]) -> None:
        event_type = event.get("type")
        index = event.get("output_index") or 0
        builder = self.builder
        if builder.is_complete:
            return
        if event_type in ("response.output_text.delta", "response.refusal.delta"):
            if index not in self._streamed_indexes:
                self._start_text(index)
            if event_type == "response.refusal.delta":
                builder.append_refusal(event["delta"])
            else:
                builder.append_text(event["delta"])
        elif event_type == "response.function_call_arguments.delta":
            if index in self._buffers_by_index:  # otherwise the finished item supplies the arguments
                builder.append_arguments(self._buffers_by_index[index], event["delta"])
        elif event_type in ("response.reasoning_summary_text.delta", "response.reasoning_text.delta"):
            self._streamed_indexes.add(index)
            builder.append_reasoning(event["delta"])
        elif event_type == "response.output_item.added" and event["item"]["type"] == "function_call":
            self._buffers_by_index[index] = self._start_call(event["item"])
        elif event_type == "response.output_item.done":
            self._parse_item(index, event["item"])
            self._streamed_indexes.discard(index)
        elif event_type in ("response.completed", "response.incomplete", "response.failed"):
            self.parse_body({"status": event_type.removeprefix("response.")} | event["response"])
        elif event_type == "error" or event.get("error"):
            raise map_http_error(200, event)
        elif "output" in event:  # a complete response, sent as one event
            self.parse_body(event)

    @override
    def parse_body(self, body: dict[str, Any]) -> None:
        builder = self.builder
        builder.set_usage(parse_openai_usage(body.get("usage"), "input_tokens", "output_tokens"))
        status = body.get("status") or "completed"
        if body.get("error") or status not in ("completed", "incomplete"):
            raise map_http_error(200, body.get("error") or {"message": f"the reply ended as {status!r}"})
        builder.add_content_filter_results(body.get("content_filters") or ())
        incomplete_reason = (body.get("incomplete_details") or {}).get("reason")
        if incomplete_reason == "content_filter":
            raise create_content_filter_error({"content_filters": builder.content_filter_results})
        parsed_keys = {key for index, item in self._indexed_items for key in (index, item.get("id") or index)}
        for index, item in enumerate(body.get("output") or ()):
            if index not in parsed_keys and item.get("id") not in parsed_keys:
                self._parse_item(index, item)
        if incomplete_reason not in _OUTPUT_LIMIT_REASONS and not (builder.has_text or builder.has_calls):
            raise ReplyError(f"The server ended the reply before any answer (reason={incomplete_reason!r}).")
        items = [item for _, item in sorted(self._indexed_items, key=itemgetter(0))]
        if self._is_refusal:
            builder.set_finish_reason("refusal")
        elif status == "incomplete" or any(item.get("status") == "incomplete" for item in items):
            builder.set_finish_reason("length")
        else:
            builder.set_finish_reason("stop")
        builder.set_protocol_state("responses", items)
        builder.mark_complete()

    @override
    def close(self) -> None:
        if self.builder.finish_reason is None:  # in this protocol, `[DONE]` alone does not complete a response
            self.builder.mark_incomplete()

    def _start_text(self, index: Any) -> None:
        self._streamed_indexes.add(index)
        if self.builder.has_text:
            self.builder.append_text("\n\n")

    def _start_call(self, item: OutputItem) -> ToolCallBuffer:
        return self.builder.start_call(str(item.get("call_id") or ""), str(item.get("name") or ""))

    def _parse_item(self, index: Any, item: OutputItem) -> None:
        """Parse a finished `item`, which takes precedence over its deltas."""
        if item["type"] == "function_call":
            buffer = self._finish_call(index, item)
            item = item | {"call_id": buffer.id, "arguments": ""}  # the Call stores the arguments
        elif item["type"] == "message":
            self._is_refusal |= any(part["type"] == "refusal" for part in item["content"])
            text = get_item_text(item)
            if text and index not in self._streamed_indexes:
                self._start_text(index)
                self.builder.append_text(text)
        elif item["type"] == "reasoning" and index not in self._streamed_indexes:
            parts = item.get("content") or item.get("summary") or ()
            self.builder.append_reasoning("".join(part["text"] for part in parts))
        self._indexed_items.append((index, item))

    def _finish_call(self, index: Any, item: OutputItem) -> ToolCallBuffer:
        buffer = self._buffers_by_index.pop(index, None) or self._start_call(item)
        buffer.name = str(item.get("name") or buffer.name)
        buffer.is_confirmed_complete = item.get("status") == "completed"
        arguments = format_arguments_text(item.get("arguments") or "")
        if not buffer.fragments:
            self.builder.append_arguments(buffer, arguments or "{}")
        elif arguments not in ("", "{}", "".join(buffer.fragments)):
            buffer.replace_arguments(arguments)
        return buffer


def get_item_text(item: OutputItem) -> str:
    return "".join(part.get("text") or part.get("refusal") or "" for part in item["content"])
