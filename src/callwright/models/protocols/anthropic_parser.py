"""Parse Anthropic Messages responses."""

import contextlib
from dataclasses import dataclass, field
from typing import Any, override

from ...errors import ReplyError
from ...serialization.arguments import parse_arguments, serialize_arguments
from ...serialization.json_codec import ArgumentParseError, format_arguments_text
from ...usage import Usage
from ..call_buffer import ToolCallBuffer
from ..error_mapping import map_http_error
from ..response_builder import ResponseBuilder
from ..tool_names import resolve_tool_name
from .anthropic_cache import get_request_notes
from .base import ResponseParser
from .property_aliases import PropertyAliases, get_property_aliases
from .token_counts import get_token_count

type ContentBlock = dict[str, Any]
type FragmentsByField = dict[str, list[str]]


@dataclass(frozen=True, slots=True)
class _AliasedCall:
    """A call whose arguments are held back until they are complete, so that their names can be restored."""

    aliases: PropertyAliases
    stored_block: ContentBlock
    fragments: list[str] = field(default_factory=list)


class AnthropicParser(ResponseParser):
    def __init__(self, builder: ResponseBuilder) -> None:
        super().__init__(builder)
        self._blocks: list[tuple[ContentBlock, FragmentsByField]] = []
        self._fragments_by_index: dict[Any, FragmentsByField] = {}
        self._buffers_by_index: dict[Any, ToolCallBuffer] = {}
        self._initial_inputs_by_index: dict[Any, Any] = {}
        self._aliased_calls_by_index: dict[Any, _AliasedCall] = {}
        self._usage: dict[str, Any] = {}
        self._is_paused = False

    @override
    def parse_body(self, body: dict[str, Any]) -> None:
        if body.get("error"):
            raise map_http_error(200, body)
        for index, block in enumerate(body["content"]):
            self._start_block(index, block)
            self._stop_block(index)
        self._update_usage(body.get("usage") or {})
        self._parse_stop_reason(body)
        self.builder.mark_complete()

    @override
    def parse_event(self, event: dict[str, Any]) -> None:
        event_type = event.get("type")
        if self.builder.is_complete:
            return
        if event_type == "content_block_delta":
            self._parse_delta(event["index"], event["delta"])
        elif event_type == "content_block_start":
            self._start_block(event["index"], event["content_block"])
        elif event_type == "content_block_stop":
            self._stop_block(event["index"])
        elif event_type == "message_start":
            if self._blocks:
                raise ReplyError("The server sent message_start again in the middle of a response.", retryable=True)
            self._update_usage(event["message"].get("usage") or {})
        elif event_type == "message_delta":
            self._update_usage(event.get("usage") or {})
            self._parse_stop_reason(event["delta"])
        elif event_type == "message_stop":
            self.builder.mark_complete()
        elif event_type == "message" or event.get("error"):
            self.parse_body(event)

    @override
    def close(self) -> None:
        for index in self._buffers_by_index:
            self._stop_block(index)
        joined_blocks = (_join_fragments(block, fragments) for block, fragments in self._blocks)
        blocks = list(filter(self._is_replayable, joined_blocks))
        request = self.builder.request
        state: dict[str, Any] = {}
        if self._is_paused or any(
            block["type"] not in ("text", "tool_use") or "arguments" in block for block in blocks
        ):
            state = {"position": len(request.messages), "content": blocks}
        if self._is_paused:
            state["paused"] = True
        if notes := get_request_notes(request):
            state["notes"] = notes
        if state:
            self.builder.set_protocol_state("anthropic", state)

    def _parse_delta(self, index: Any, delta: dict[str, Any]) -> None:
        delta_type = delta["type"]
        if delta_type == "text_delta":
            self.builder.append_text(delta["text"])
            self._fragments_by_index[index]["text"].append(delta["text"])
        elif delta_type == "input_json_delta" and index in self._buffers_by_index:
            if index in self._aliased_calls_by_index:
                self._aliased_calls_by_index[index].fragments.append(delta["partial_json"])
            elif delta["partial_json"]:
                self.builder.append_arguments(self._buffers_by_index[index], delta["partial_json"])
        elif delta_type in ("thinking_delta", "signature_delta"):
            key = delta_type.removesuffix("_delta")
            self._fragments_by_index[index].setdefault(key, []).append(delta[key])
            self.builder.append_reasoning(delta.get("thinking", ""))

    def _start_block(self, index: Any, block: ContentBlock) -> None:
        if self.builder.call_buffers:  # the output limit can truncate only the last block
            self.builder.call_buffers[-1].is_confirmed_complete = True
        fragments: FragmentsByField = {key: [block[key] or ""] for key in ("text", "thinking") if key in block}
        self._fragments_by_index[index] = fragments
        if block["type"] == "tool_use":
            buffer = self.builder.start_call(str(block.get("id") or ""), str(block.get("name") or ""))
            self._buffers_by_index[index] = buffer
            self._initial_inputs_by_index[index] = block.get("input")
            block = {"type": "tool_use", "id": buffer.id}  # the Call stores the name and arguments
            if aliases := self._find_aliases(buffer.name):
                self._aliased_calls_by_index[index] = _AliasedCall(aliases, block)
        elif block["type"] == "text" and block["text"]:
            self.builder.append_text(block["text"])
        elif block["type"] == "thinking":
            self.builder.append_reasoning(block["thinking"])
        self._blocks.append((block, fragments))

    def _stop_block(self, index: Any) -> None:
        buffer = self._buffers_by_index.get(index)
        if not buffer or buffer.fragments:
            return
        initial_input = self._initial_inputs_by_index[index]
        text = format_arguments_text({} if initial_input is None else initial_input)
        if call := self._aliased_calls_by_index.pop(index, None):
            text = "".join(call.fragments) or text
            with contextlib.suppress(ArgumentParseError):  # the builder reports it to the model
                arguments = parse_arguments(text)[0]
                call.stored_block["arguments"] = serialize_arguments(arguments)
                text = serialize_arguments(call.aliases.restore_names(arguments))
        self.builder.append_arguments(buffer, text)

    def _find_aliases(self, tool_name: str) -> PropertyAliases | None:
        specs_by_name = self.builder.request.specs_by_name
        spec = specs_by_name.get(resolve_tool_name(tool_name, specs_by_name).name)
        if spec and get_property_aliases(spec).aliases_by_name:
            return get_property_aliases(spec)
        return None

    def _update_usage(self, new_counts: dict[str, Any]) -> None:
        counts = self._usage | {key: value for key, value in new_counts.items() if value}
        self._usage = counts
        cached_tokens = get_token_count(counts, "cache_read_input_tokens")
        cache_write_tokens = get_token_count(counts, "cache_creation_input_tokens")
        usage = Usage(
            input_tokens=get_token_count(counts, "input_tokens") + cache_write_tokens + cached_tokens,
            output_tokens=get_token_count(counts, "output_tokens"),
            cached_tokens=cached_tokens,
            reasoning_tokens=get_token_count(counts, "output_tokens_details", "thinking_tokens"),
            requests=1,
            cache_write_tokens=cache_write_tokens,
        )
        self.builder.set_usage(usage)

    def _parse_stop_reason(self, fields: dict[str, Any]) -> None:
        reason = fields.get("stop_reason")
        if reason == "schema_enforcement_failed":
            raise ReplyError(f"The model's call violated its schema (stop_reason={reason!r}).", retryable=True)
        if reason == "refusal":
            self.builder.set_finish_reason("refusal")
            if not self.builder.has_text:
                self.builder.append_text((fields.get("stop_details") or {}).get("explanation") or "")
        elif reason in ("max_tokens", "model_context_window_exceeded"):
            self.builder.set_finish_reason("length")
        elif reason:
            self.builder.set_finish_reason("stop")
        self._is_paused = reason == "pause_turn"

    def _is_replayable(self, block: ContentBlock) -> bool:
        """Whether a request may contain `block`. The server rejects blank text, and thinking without a signature."""
        if block["type"] == "text":
            return bool(block["text"].strip())
        return block["type"] != "thinking" or bool(block.get("signature")) or self.builder.finish_reason == "stop"


def _join_fragments(block: ContentBlock, fragments_by_field: FragmentsByField) -> ContentBlock:
    return block | {key: "".join(fragments) for key, fragments in fragments_by_field.items()}
