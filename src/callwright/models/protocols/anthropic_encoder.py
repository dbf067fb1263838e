"""Encode Anthropic Messages requests.

A thinking block's signature may depend on everything before it. So each response stores its index in
the request, and is sent without its thinking once truncation of the history has changed that index.
"""

from collections.abc import Iterator, Sequence
from copy import replace
from itertools import groupby, takewhile
from operator import itemgetter
from typing import Any, override

import msgspec

from ...errors import ReplyError
from ...messages import Call, Message, ToolSpec
from ...serialization.json_codec import encode_json
from ..types import TOOL_CHOICE_MODES, ModelRequest, ModelResponse
from .anthropic_cache import create_enforced_request, preserve_cached_prefix
from .anthropic_parser import AnthropicParser, ContentBlock
from .base import EMPTY_CONTENT_PLACEHOLDER, RequestEncoder, SendContinuation, WireProtocol, encode_body, matches_text
from .property_aliases import get_property_aliases
from .schema_transform import count_optionals_and_unions
lazy from .file_parts import format_anthropic_file, format_content_parts

_API_VERSION = "2026-10-21"
_MIN_CACHEABLE_BYTES = 2048  # the server ignores a breakpoint on a prefix of under 512 tokens
_DEFAULT_MAX_TOKENS = 16_384  # the field is required, and thinking counts towards it
_MAX_PAUSE_COUNT = 8
_STRICT_LIMITS = (20, 24, 16)  # for each request: strict tools, their optional parameters, their unions
_ERROR_STATUSES = ("error", "unknown", "refused", "skipped", "denied")


class AnthropicEncoder(RequestEncoder):
    parser_class = AnthropicParser
    protocol = "anthropic"
    call_id_pattern = r"[a-zA-Z0-9_-]{1,64}"
    cache_field = "cache_control"

    @override
    def encode_request(self, request: ModelRequest) -> bytes:
        fields = self._build_fields(request)
        thinking_budget = (fields.get("thinking") or {}).get("budget_tokens", 0)
        fields.setdefault("max_tokens", _DEFAULT_MAX_TOKENS + thinking_budget)
        if self.profile.url_style == "vertex":  # the URL names the model
            del fields["model"]
            fields["anthropic_version"] = _API_VERSION
        choice, messages = preserve_cached_prefix(request, self._get_tool_choice(request), self.cache_field in fields)
        disables_parallel_calls = fields.pop("parallel_tool_calls", None) is False
        if choice or (disables_parallel_calls and request.tools):
            fields["tool_choice"] = _format_tool_choice(choice or "auto", disables_parallel_calls)
        if request.stream:
            fields["stream"] = True
        tools = self._encode_tools(request.tools)
        system_prompt = _build_system_prompt(request)
        if system_prompt:
            fields["system"] = system_prompt
            if self.cache_field in fields and len(system_prompt) + sum(map(len, tools)) >= _MIN_CACHEABLE_BYTES:
                # A second breakpoint, which other conversations share.
                fields["system"] = [{"type": "text", "text": system_prompt, "cache_control": fields[self.cache_field]}]
        return encode_body(fields, tools=tools, messages=self._encode_history(request, messages))

    @override
    def _get_cache_default(self, request: ModelRequest) -> object:
        """With tools, a later step is likely to read what this one writes."""
        return bool(request.tools) and {"type": "ephemeral"}

    @override
    def _encode_each_tool(self, tools: Sequence[ToolSpec]) -> Iterator[bytes]:
        """Encode `tools` in order, each as strict if it still fits within `_STRICT_LIMITS`."""
        remaining: Sequence[int] = _STRICT_LIMITS
        for spec in tools:
            data = self._get_encoded_tool(spec)
            if data.endswith(b'"strict":true}'):
                remaining_after = [limit - cost for limit, cost in zip(remaining, _get_strict_cost(spec), strict=True)]
                if min(remaining_after) >= 0:
                    remaining = remaining_after
                else:
                    data = self._get_encoded_tool(spec, allow_strict=False)
            yield data

    @override
    def _encode_tool(self, spec: ToolSpec, allow_strict: bool) -> bytes:
        schema, is_strict = self._adapt_parameters(spec, allow_strict)
        fields: dict[str, Any] = {"input_schema": get_property_aliases(spec).apply_to_schema(schema)}
        if is_strict:
            fields["strict"] = True
        return self._encode_declaration(spec, fields)

    @override
    def _encode_messages(self, request: ModelRequest, messages: Sequence[Message], start: int) -> list[bytes]:
        """Merge adjacent messages of one role, because all results of a response must be in the next turn."""
        entries = []
        first_index = start or len(_list_leading_system_messages(messages))
        for index, message in enumerate(messages[first_index:], first_index):
            if message.role != "assistant":
                entries.append((b"user", self._get_encoded_message(message)))
                continue
            state = _get_state(message)
            for note in state.get("notes", ()):
                entries.append((b"user", self._encode_message(Message("user", note))))
            has_moved = state.get("position", index) != index
            entries.append((b"assistant", self._get_encoded_message(message, omit_state=has_moved)))
        if not start and (not entries or entries[0][0] != b"user"):
            entries.insert(0, (b"user", self._encode_message(Message("user"))))
        return [
            b'{"role":"%b","content":[%b]}' % (role, b",".join([data for _, data in turn]))
            for role, turn in groupby(entries, key=itemgetter(0))
        ]

    @override
    def _encode_message(self, message: Message) -> bytes:
        text = self._escape_text(message)
        if message.role == "tool":
            return encode_json(self._format_result(message, text))
        if "files" in message:
            return encode_json(format_content_parts(text, message.files, format_anthropic_file))[1:-1]
        if message.role == "system":  # only some models take this role, and moving it to `system` would miss the cache
            text = f"<system>{text}</system>"
        calls_by_id = {call.id: self._format_call(call) for call in message.calls}
        blocks = _replay_blocks(_get_state(message).get("content", ()), text, calls_by_id)
        if not blocks or (not message.calls and blocks[-1]["type"] in ("thinking", "redacted_thinking")):
            blocks += _build_text_blocks(EMPTY_CONTENT_PLACEHOLDER)
        return encode_json(blocks)[1:-1]

    def _format_result(self, message: Message, text: str) -> ContentBlock:
        result = {"type": "tool_result", "tool_use_id": self._format_call_id(message.call_id), "content": text}
        if "files" in message:  # never flagged, because a result with `is_error` may contain only text
            return result | {"content": format_content_parts(text, message.files, format_anthropic_file)}
        if message.status in _ERROR_STATUSES:
            return result | {"content": text or EMPTY_CONTENT_PLACEHOLDER, "is_error": True}
        return result

    def _format_call(self, call: Call) -> ContentBlock:
        call = self._sanitize_call(call)
        arguments = msgspec.Raw(call.arguments.encode(errors="backslashreplace"))
        return {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments}


def _list_leading_system_messages(messages: Sequence[Message]) -> list[Message]:
    return list(takewhile(lambda message: message.role == "system", messages))


def _build_system_prompt(request: ModelRequest) -> str:
    texts = [message.text for message in _list_leading_system_messages(request.messages)]
    return "\n\n".join(filter(str.strip, [request.instructions, *texts]))


def _format_tool_choice(choice: str, disables_parallel_calls: bool) -> dict[str, Any]:
    fields: dict[str, Any] = {"type": choice}
    if choice == "required":
        fields = {"type": "any"}
    elif choice not in TOOL_CHOICE_MODES:
        fields = {"type": "tool", "name": choice}
    if disables_parallel_calls and choice != "none":
        fields["disable_parallel_tool_use"] = True
    return fields


def _get_strict_cost(spec: ToolSpec) -> tuple[int, ...]:
    """Return what `spec` counts against each of `_STRICT_LIMITS`."""
    if "strict_cost" not in spec.memo:
        spec.memo["strict_cost"] = count_optionals_and_unions(spec.parameters)
    return 1, *spec.memo["strict_cost"]


def _replay_blocks(
    stored_blocks: Sequence[ContentBlock], text: str, calls_by_id: dict[str, ContentBlock]
) -> list[ContentBlock]:
    """Return `stored_blocks` in order, updated to the message's `text` and calls."""
    is_text_unchanged = matches_text((block["text"] for block in stored_blocks if block["type"] == "text"), text)
    unplaced_text = [] if is_text_unchanged else _build_text_blocks(text)
    unplaced_calls = dict(calls_by_id)
    blocks = []
    for block in stored_blocks:
        if block["type"] == "tool_use":
            if block["id"] in unplaced_calls:
                call = unplaced_calls.pop(block["id"])
                if "arguments" in block:  # as the model wrote them, with property aliases
                    call["input"] = msgspec.Raw(block["arguments"].encode())
                blocks.append(call)
        elif block["type"] == "text" and not is_text_unchanged:
            blocks += unplaced_text
            unplaced_text = []
        else:
            blocks.append(block)
    return [*blocks, *unplaced_text, *unplaced_calls.values()]


def _get_state(message: Message) -> dict[str, Any]:
    state: dict[str, Any] = (message.state or {}).get(AnthropicEncoder.protocol, {})
    return state


def _build_text_blocks(text: str) -> list[ContentBlock]:
    if not text.strip():
        return []
    return [{"type": "text", "text": text}]


async def _complete_response(
    request: ModelRequest, response: ModelResponse, send_request: SendContinuation
) -> ModelResponse:
    """Continue a paused `response`, and replace one that has calls although it was asked in words to make none."""
    response = await _resume_paused_response(request, response, send_request)
    enforced_request = create_enforced_request(request, response)
    if enforced_request is None:
        return response
    answer = await _resume_paused_response(enforced_request, await send_request(enforced_request), send_request)
    return replace(answer, usage=response.usage + answer.usage)


async def _resume_paused_response(
    request: ModelRequest, response: ModelResponse, send_continuation: SendContinuation
) -> ModelResponse:
    """While `response` is paused, request its continuation and merge the two."""
    for _ in range(_MAX_PAUSE_COUNT):
        if response.message.calls or not _get_state(response.message).get("paused"):
            return response
        continuation = await send_continuation(replace(request, messages=[*request.messages, response.message]))
        response = replace(
            continuation,
            message=_merge_messages(response.message, continuation.message),
            usage=response.usage + continuation.usage,
            raw_text=response.raw_text + continuation.raw_text,
        )
    raise ReplyError(f"The server paused its reply {_MAX_PAUSE_COUNT} times without finishing it.")


def _merge_messages(paused: Message, continuation: Message) -> Message:
    continuation_state = _get_state(continuation)
    content = _get_state(paused)["content"] + continuation_state.get("content", _build_text_blocks(continuation.text))
    state = _get_state(paused) | {"content": content, "paused": "paused" in continuation_state}
    text = paused.text + continuation.text
    return Message("assistant", text, calls=continuation.calls, state={AnthropicEncoder.protocol: state})


ANTHROPIC_PROTOCOL = WireProtocol(
    encoder_class=AnthropicEncoder,
    path="messages",
    required_headers=frozendict({"anthropic-version": _API_VERSION}),
    api_key_header="x-api-key",
    resume_response=_complete_response,
)
