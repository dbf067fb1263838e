"""Encode OpenAI Chat Completions requests, with `tools`, legacy `functions`, or a prompted dialect."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import Any, override

import msgspec

from ...messages import Call, Message, ToolSpec, format_tool_call, sanitize_tool_name
from ...serialization.json_codec import encode_json
from ...serialization.openai_format import format_openai_message
from ..providers import THINKING_PARTS
from ..types import TOOL_CHOICE_MODES, ModelRequest
from .base import EMPTY_CONTENT_PLACEHOLDER, RequestEncoder, WireProtocol, encode_body
from .chat_parser import ChatParser
from .chat_reasoning import prepend_thinking_parts
lazy from ...dialects import build_chat_messages
lazy from .file_parts import check_file_role, format_chat_file, format_content_parts

_FILE_ONLY_RESULT = "The result is in the files of the next user message."


class ChatEncoder(RequestEncoder):
    parser_class = ChatParser
    protocol = "chat"

    @override
    def encode_request(self, request: ModelRequest) -> bytes:
        fields = self._build_common_fields(request)
        if request.verbatim:
            messages = [*_format_instructions(request), *map(self._format_verbatim_message, request.messages)]
            return encode_json(fields | {"messages": messages})
        if self.dialect:
            dependencies = request.instructions, request.tools
            return encode_body(fields, messages=self._encode_history(request, request.messages, dependencies))
        history = request.messages
        if self.profile.requires_leading_system_messages:
            history = sorted(history, key=lambda message: message.role != "system")
        instructions = map(encode_json, _format_instructions(request))
        tools = self._encode_tools(self._apply_tool_choice(request, fields))
        if self.uses_legacy_functions:
            return encode_body(fields, functions=tools, messages=[*instructions, *self._encode_legacy_history(request)])
        return encode_body(fields, tools=tools, messages=[*instructions, *self._encode_history(request, history)])

    def _build_common_fields(self, request: ModelRequest) -> dict[str, Any]:
        profile = self.profile
        fields = self._build_fields(request)
        if self.dialect or self.uses_legacy_functions or request.verbatim or not request.tools:
            fields.pop("parallel_tool_calls", None)
        if self.dialect and profile.supports_preserved_tokens and self.dialect.special_tokens:
            fields.setdefault("preserved_tokens", self.dialect.special_tokens)
        elif self.dialect and profile.supports_special_token_flags:
            fields.setdefault("skip_special_tokens", False)
        if request.stream:
            fields["stream"] = True
            if profile.supports_stream_options and "stream_options" not in self.unsupported_features:
                fields["stream_options"] = {"include_usage": True}
        return fields

    def _apply_tool_choice(self, request: ModelRequest, fields: dict[str, Any]) -> Sequence[ToolSpec]:
        """Add the request's `tool_choice` to `fields`, and return the tools to declare."""
        profile = self.profile
        tools = request.tools
        if tools and profile.requires_parallel_calls_opt_in:
            fields.setdefault("parallel_tool_calls", True)
        choice = self._get_tool_choice(request)
        if choice is None:
            return tools
        if choice == "none" and not profile.supports_tool_choice:
            return ()
        if choice not in TOOL_CHOICE_MODES and not (
            profile.supports_tool_choice and profile.supports_named_tool_choice
        ):
            tools = [spec for spec in tools if spec.name == choice]
            choice = "required"
        is_named = choice not in TOOL_CHOICE_MODES
        if self.uses_legacy_functions:
            if choice != "required":  # the legacy form has no equivalent
                fields["function_call"] = {"name": choice} if is_named else choice
        elif is_named:
            fields["tool_choice"] = {"type": "function", "function": {"name": choice}}
        elif profile.supports_tool_choice:
            fields["tool_choice"] = choice
        return tools

    @override
    def _encode_tool(self, spec: ToolSpec, allow_strict: bool) -> bytes:
        parameters, is_strict = self._adapt_parameters(spec, allow_strict and not self.uses_legacy_functions)
        fields: dict[str, Any] = {"parameters": parameters}
        if is_strict:
            fields["strict"] = True
        function = self._encode_declaration(spec, fields)
        if self.uses_legacy_functions:
            return function
        return b'{"type":"function","function":%b}' % function

    @override
    def _encode_messages(self, request: ModelRequest, messages: Sequence[Message], start: int) -> list[bytes]:
        new_messages = messages[start:]
        has_files = any("files" in message for message in new_messages)
        if not self.dialect:
            items = super()._encode_messages(request, messages, start)
            if has_files:
                return self._insert_result_files(list(zip(new_messages, items, strict=True)))
            return items
        turns = build_chat_messages(self.dialect, request.instructions, messages, request.tools, start)
        if has_files:
            self._attach_files_to_turns(turns, new_messages)
        return list(map(encode_json, turns))

    def _insert_result_files(self, encoded_messages: list[tuple[Message, bytes]]) -> list[bytes]:
        """A tool message takes only text, so the files of adjacent results follow them in one user message."""
        items: list[bytes] = []
        for is_result, group in groupby(encoded_messages, key=lambda entry: entry[0].role == "tool"):
            messages, encodings = zip(*group, strict=True)
            items += encodings
            if is_result and any("files" in message for message in messages):
                items.append(self._encode_result_files(messages))
        return items

    def _encode_result_files(self, results: Sequence[Message]) -> bytes:
        return encode_json({"role": "user", "content": self._get_file_parts(results)})

    def _attach_files_to_turns(self, turns: list[dict[str, Any]], messages: Sequence[Message]) -> None:
        """Add the files of `messages` to a dialect's `turns`, which merge the adjacent messages of one side."""
        groups = groupby(messages, key=lambda message: message.role == "assistant")
        parts_by_turn = [self._get_file_parts(list(group)) for _, group in groups]
        # From the end, because the first turn may be the system prompt.
        for turn, parts in zip(reversed(turns), reversed(parts_by_turn), strict=False):
            if parts:
                turn["content"] = [{"type": "text", "text": turn["content"] or EMPTY_CONTENT_PLACEHOLDER}, *parts]

    def _get_file_parts(self, messages: Sequence[Message]) -> list[msgspec.Raw]:
        """Return the encoded content parts of the files in `messages`. A result's files follow a label."""
        key = f"{self._memo_key} files"
        parts = []
        for message in messages:
            if "files" not in message:
                continue
            if key not in message.memo:
                check_file_role(message)
                content = self._format_content(self._build_file_label(message), message)
                message.memo[key] = [msgspec.Raw(encode_json(part)) for part in content]
            parts += message.memo[key]
        return parts

    def _build_file_label(self, message: Message) -> str:
        if message.role != "tool":
            return ""
        tool_name = sanitize_tool_name(message.name or "tool")
        return f"From the result of {tool_name} (call {self._format_call_id(message.call_id)}), not from the user:"

    def _format_content(self, text: str, message: Message) -> list[dict[str, Any]]:
        return format_content_parts(text, message.files, partial(format_chat_file, self.profile))

    def _format_verbatim_message(self, message: Message) -> dict[str, Any]:
        if "files" in message and message.role == "user":
            return {"role": "user", "content": self._format_content(message.text, message)}
        return format_openai_message(message)

    def _get_result_text(self, result: Message) -> str:
        if "files" in result and not result.text:
            return _FILE_ONLY_RESULT
        return self._escape_text(result)

    @override
    def _encode_message(self, message: Message) -> bytes:
        if message.role == "tool":
            call_id = self._format_call_id(message.call_id)
            return encode_json({"role": "tool", "tool_call_id": call_id, "content": self._get_result_text(message)})
        text = self._escape_text(message)
        if "files" in message:
            return encode_json({"role": "user", "content": self._format_content(text, message)})
        fields: dict[str, Any] = {"role": message.role, "content": text or EMPTY_CONTENT_PLACEHOLDER}
        if message.state and message.role == "assistant":
            fields |= self._select_round_trip_fields(message.state.get(self.protocol, {}))
        if message.calls:
            calls = list(map(self._format_call, message.calls))
            fields["content"] = text or None
            fields["tool_calls"] = calls
            _set_defaults(fields, self.profile.required_call_message_fields)
            _set_defaults(calls[0], self.profile.required_first_call_fields)
        if THINKING_PARTS in fields:
            fields["content"] = prepend_thinking_parts(fields.pop(THINKING_PARTS), fields["content"])
        return encode_json(fields)

    def _format_call(self, call: Call) -> dict[str, Any]:
        fields = format_tool_call(self._sanitize_call(call))
        if call.state:
            fields |= self._select_round_trip_fields(call.state)
        return fields

    def _select_round_trip_fields(self, state: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in state.items() if key in self.profile.round_trip_fields}

    def _encode_legacy_history(self, request: ModelRequest) -> list[bytes]:
        """The legacy form allows one call for each message, so each result is encoded together with its call."""
        calls_by_id: dict[str, tuple[Message, Call]] = {}
        items = []
        for message in request.messages:
            for call in message.calls:
                calls_by_id[call.id] = message, call
            if message.role == "tool":
                if self._memo_key not in message.memo:
                    message.memo[self._memo_key] = self._encode_legacy_pair(*calls_by_id[message.call_id], message)
                items.append(message.memo[self._memo_key])
                if "files" in message:
                    items.append(self._encode_result_files([message]))
            elif not message.calls:
                items.append(self._get_encoded_message(message))
        return items

    def _encode_legacy_pair(self, parent: Message, call: Call, result: Message) -> bytes:
        """Encode `call` and its `result` as two messages. The first call of `parent` carries its text."""
        function = format_tool_call(self._sanitize_call(call))["function"]
        call_message = {"role": "assistant", "content": None, "function_call": function}
        if call is parent.calls[0] and parent.text:
            call_message["content"] = self._escape_text(parent)
        result_message = {"role": "function", "name": function["name"], "content": self._get_result_text(result)}
        return encode_json([call_message, result_message])[1:-1]


def _format_instructions(request: ModelRequest) -> list[dict[str, Any]]:
    if not request.instructions:
        return []
    return [{"role": "system", "content": request.instructions}]


def _set_defaults(fields: dict[str, Any], defaults: Mapping[str, Any]) -> None:
    for key, value in defaults.items():
        fields.setdefault(key, value)


CHAT_PROTOCOL = WireProtocol(encoder_class=ChatEncoder, path="chat/completions")
