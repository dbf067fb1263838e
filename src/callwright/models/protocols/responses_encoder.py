"""Encode OpenAI Responses requests. They are stateless: each one resends the output items of earlier responses."""

from collections.abc import Sequence
from typing import override

from ...messages import Call, Message, ToolSpec
from ...serialization.json_codec import encode_json
from ..types import TOOL_CHOICE_MODES, ModelRequest
from .base import EMPTY_CONTENT_PLACEHOLDER, RequestEncoder, WireProtocol, encode_body, matches_text
from .responses_parser import OutputItem, ResponsesParser, get_item_text
lazy from .file_parts import format_content_parts, format_responses_file


class ResponsesEncoder(RequestEncoder):
    parser_class = ResponsesParser
    protocol = "responses"

    @override
    def encode_request(self, request: ModelRequest) -> bytes:
        fields = self._build_fields(request)
        fields.setdefault("store", False)
        if request.instructions:
            fields["instructions"] = request.instructions
        choice = self._get_tool_choice(request)
        if choice in TOOL_CHOICE_MODES:
            fields["tool_choice"] = choice
        elif choice:
            fields["tool_choice"] = {"type": "function", "name": choice}
        if request.stream:
            fields["stream"] = True
        history = self._encode_history(request, request.messages)
        return encode_body(fields, tools=self._encode_tools(request.tools), input=history)

    @override
    def _encode_tool(self, spec: ToolSpec, allow_strict: bool) -> bytes:
        parameters, is_strict = self._adapt_parameters(spec, allow_strict)
        # If `strict` is omitted, the server may make every optional argument required.
        return self._encode_declaration(spec, {"type": "function", "parameters": parameters, "strict": is_strict})

    @override
    def _encode_message(self, message: Message) -> bytes:
        text = self._escape_text(message)
        content: str | list[OutputItem] = text
        if "files" in message:
            content = format_content_parts(text, message.files, format_responses_file, text_type="input_text")
        if message.role == "tool":
            call_id = self._format_call_id(message.call_id)
            return encode_json({"type": "function_call_output", "call_id": call_id, "output": content})
        if message.role != "assistant":
            return encode_json(
                {"type": "message", "role": message.role, "content": content or EMPTY_CONTENT_PLACEHOLDER}
            )
        unplaced_calls = {call.id: self._format_call(call) for call in message.calls}
        items = _replay_items((message.state or {}).get(self.protocol, ()), text, unplaced_calls)
        if (text or not message.calls) and not any(item["type"] == "message" for item in items):
            items.append({"type": "message", "role": "assistant", "content": text or EMPTY_CONTENT_PLACEHOLDER})
        return encode_json([*items, *unplaced_calls.values()])[1:-1]

    def _format_call(self, call: Call) -> OutputItem:
        call = self._sanitize_call(call)
        return {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}


def _replay_items(
    stored_items: Sequence[OutputItem], text: str, unplaced_calls: dict[str, OutputItem]
) -> list[OutputItem]:
    """Return `stored_items`, updated to the message's `text` and calls. Remove each call used from `unplaced_calls`."""
    is_text_unchanged = matches_text((get_item_text(item) for item in stored_items if item["type"] == "message"), text)
    items: list[OutputItem] = []
    reasoning_items: list[OutputItem] = []  # the server rejects these without the item that followed them
    has_dropped_reasoning = False
    for item in stored_items:
        if item["type"] == "reasoning":
            reasoning_items.append(item)
            continue
        is_dropped = False
        if item["type"] == "function_call":
            is_dropped = item["call_id"] not in unplaced_calls
            item = item | unplaced_calls.pop(item["call_id"], {})
        elif item["type"] == "message" and not is_text_unchanged:
            is_dropped = not text
            item = item | {"content": [{"type": "output_text", "text": text, "annotations": []}]}
            text = ""
        if is_dropped:
            has_dropped_reasoning |= bool(reasoning_items)
        else:
            items += reasoning_items
            items.append(_remove_item_id(item) if has_dropped_reasoning else item)
        reasoning_items = []
    return items


def _remove_item_id(item: OutputItem) -> OutputItem:
    """An id links `item` to its reasoning item, and the server rejects it if that item is missing."""
    if item["type"] != "message":
        return {key: value for key, value in item.items() if key != "id"}
    message = {"type": "message", "role": "assistant", "content": get_item_text(item)}
    if item.get("phase"):
        message["phase"] = item["phase"]
    return message


RESPONSES_PROTOCOL = WireProtocol(encoder_class=ResponsesEncoder, path="responses")
