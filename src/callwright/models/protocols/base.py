"""The interfaces that each wire protocol implements, and the encoding that all protocols share."""

import logging
import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

from ...dialects import Dialect, contains_markers, neutralise
from ...messages import Call, Message, ToolSpec, normalize_call_id, sanitize_tool_name
from ...serialization.json_codec import encode_json
from ..profile import ProviderProfile
from ..response_builder import ResponseBuilder
from ..types import ModelRequest, ModelResponse
lazy from .file_parts import check_file_role
lazy from .schema_transform import adapt_schema
lazy from .settings import translate_settings

logger = logging.getLogger("callwright")

EMPTY_CONTENT_PLACEHOLDER = "…"  # several providers reject an empty message

type SendContinuation = Callable[[ModelRequest], Awaitable[ModelResponse]]


@dataclass(frozen=True, slots=True, kw_only=True)
class WireProtocol:
    """A protocol's encoder, URL path and authentication."""

    encoder_class: type[RequestEncoder]
    path: str  # appended to the base URL
    required_headers: Mapping[str, str] = frozendict()
    api_key_header: str | None = None  # None: an API key is sent like a bearer token
    # Where set, pass each response through it: the server may pause a response and expect a continuation request.
    resume_response: Callable[[ModelRequest, ModelResponse, SendContinuation], Awaitable[ModelResponse]] | None = None

    def build_headers(self, key: str, *, is_bearer_token: bool, api_key_header: str | None = None) -> dict[str, str]:
        """Return the request headers. `api_key_header` is the provider's, used if the protocol has none."""
        headers = {"Content-Type": "application/json", **self.required_headers}
        if not key:
            return headers
        header_name = self.api_key_header or api_key_header
        if header_name and not is_bearer_token:
            return headers | {header_name: key}
        return headers | {"Authorization": f"Bearer {key}"}


class ResponseParser(ABC):
    """Feeds one response to a `ResponseBuilder`. An error in the body is raised as `map_http_error(200, body)`."""

    decode_common_event: Callable[[bytes], Any] | None = None  # a faster decoder for the most frequent event

    def __init__(self, builder: ResponseBuilder) -> None:
        self.builder = builder

    @abstractmethod
    def parse_body(self, body: dict[str, Any]) -> None:
        """Parse a non-streamed response."""

    @abstractmethod
    def parse_event(self, event: dict[str, Any]) -> None:
        """Parse one event of a streamed response."""

    @abstractmethod
    def close(self) -> None:
        """Flush buffered data to the builder. Call it after the body or the last event."""


class _EncodedHistory(NamedTuple):
    messages: Sequence[Message]
    message_count: int
    dependencies: object
    data: bytearray


@dataclass(frozen=True, eq=False)
class RequestEncoder(ABC):
    """Converts a `ModelRequest` to a request body. Each message and tool is encoded once, and memoised on itself."""

    parser_class: ClassVar[type[ResponseParser]]
    protocol: ClassVar[str]  # the key of its data in `Message.state`
    call_id_pattern: ClassVar[str] = ""  # overrides the profile's, where the protocol itself restricts ids
    cache_field: ClassVar[str] = "prompt_cache_key"  # the request field that improves prompt caching

    profile: ProviderProfile
    model_name: str
    dialect: Dialect | None  # set if tools are declared in the prompt
    uses_legacy_functions: bool
    unsupported_features: frozenset[str]
    _memo: dict[str, Any] = field(default_factory=dict, init=False, repr=False)

    @abstractmethod
    def encode_request(self, request: ModelRequest) -> bytes: ...

    @abstractmethod
    def _encode_message(self, message: Message) -> bytes:
        """Encode `message` as comma-separated JSON array items. All of a protocol's content encoding is here."""

    @abstractmethod
    def _encode_tool(self, spec: ToolSpec, allow_strict: bool) -> bytes: ...

    def get_used_features(self, request: ModelRequest) -> set[str]:
        """Return the optional features that `request` asks for, which a server may reject."""
        usage_by_feature = {
            "state": any(map(self._sends_state, request.messages)),
            "forcing": request.tool_choice not in (None, "auto", "none"),
            "strict": self.profile.supports_strict_tools and request.tools,
            "stream_options": request.stream,
            self.cache_field: self._get_cache_default(request) and self.cache_field not in request.settings,
        }
        return {feature for feature, is_used in usage_by_feature.items() if is_used}

    def _build_fields(self, request: ModelRequest) -> dict[str, Any]:
        """Return `model`, the request's settings under this protocol's names, and the default for `cache_field`."""
        fields: dict[str, Any] = {"model": self.model_name}
        cache_default = self._get_cache_default(request)
        if cache_default and self.cache_field not in self.unsupported_features:
            fields[self.cache_field] = cache_default
        if request.settings:
            fields |= request.settings
            if not fields.get(self.cache_field):  # None or False turns the default off
                fields.pop(self.cache_field, None)
            self._warn_of_dropped_settings(translate_settings(fields, self.protocol, self.profile))
        return fields

    def _get_cache_default(self, request: ModelRequest) -> object:
        """Return the value of `cache_field` where the settings have none. An empty one is not sent."""
        return self.profile.supports_cache_key and request.cache_key

    def _warn_of_dropped_settings(self, names: set[str]) -> None:
        reported_names = self._memo.setdefault("dropped_settings", set())
        if not names <= reported_names:
            message = "These settings are not sent, because %s does not take them with api=%r: %s."
            logger.warning(message, self.profile.name, self.protocol, ", ".join(sorted(names - reported_names)))
            reported_names |= names

    def _sends_state(self, message: Message) -> bool:
        return self.protocol in (message.state or ()) and self.protocol not in message.stateless_protocols

    @cached_property
    def _memo_key(self) -> str:
        """Equal for encoders that encode a message identically, so that they share its memoised bytes."""
        return f"{type(self).__name__} {self.profile.name} {self.uses_legacy_functions}"

    def _encode_history(
        self, request: ModelRequest, messages: Sequence[Message], dependencies: object = None
    ) -> list[bytes | bytearray]:
        """Return `messages` as at most one chunk of array items. If the list has only grown, encode just the new part.

        `dependencies` is any other input of `_encode_messages`.
        """
        start = 0
        data = bytearray()
        previous: _EncodedHistory | None = request.memo.get(self)
        is_reusable = previous and previous.messages is messages and previous.dependencies == dependencies
        if previous and is_reusable and _starts_response(messages, previous.message_count):
            start = previous.message_count
            data = previous.data
        new_data = b",".join(self._encode_messages(request, messages, start))
        if data and new_data:
            data += b","
        data += new_data
        request.memo[self] = _EncodedHistory(messages, len(messages), dependencies, data)
        return [data] if data else []

    def _encode_messages(self, request: ModelRequest, messages: Sequence[Message], start: int) -> list[bytes]:
        """Encode `messages[start:]` as array items."""
        key = self._memo_key
        # The lookup is inlined, because a run's first request passes over the whole history.
        return [
            (not message.stateless_protocols and message.memo.get(key)) or self._get_encoded_message(message)
            for message in messages[start:]
        ]

    def _get_encoded_message(self, message: Message, omit_state: bool = False) -> bytes:
        key = self._memo_key
        omit_state = omit_state or self.protocol in message.stateless_protocols
        if omit_state:
            key += " stateless"
        data: bytes | None = message.memo.get(key)
        if data is None:
            if "files" in message:
                check_file_role(message)
            source = message
            if omit_state and message.role == "assistant":
                source = Message("assistant", message.text, calls=message.calls)
            data = self._encode_message(source)
            message.memo[key] = data
        return data

    def _encode_tools(self, tools: Sequence[ToolSpec]) -> list[bytes]:
        """Return `tools` as at most one chunk of array items, which is reused while requests pass the same list."""
        if not tools:
            return []
        previous_tools, data = self._memo.get("tools", (None, b""))
        if previous_tools is not tools:
            data = b",".join(self._encode_each_tool(tools))
            self._memo["tools"] = tools, data
        return [data]

    def _encode_each_tool(self, tools: Sequence[ToolSpec]) -> Iterable[bytes]:
        return map(self._get_encoded_tool, tools)

    def _get_encoded_tool(self, spec: ToolSpec, allow_strict: bool = True) -> bytes:
        allow_strict = allow_strict and "strict" not in self.unsupported_features
        key = self._memo_key, allow_strict
        data: bytes | None = spec.memo.get(key)
        if data is None:
            data = self._encode_tool(spec, allow_strict)
            spec.memo[key] = data
        return data

    def _adapt_parameters(self, spec: ToolSpec, allow_strict: bool) -> tuple[dict[str, Any], bool]:
        """Return the schema of `spec` in the provider's subset, and whether it is sent as strict."""
        return adapt_schema(spec.parameters, self.profile, self.protocol, allow_strict)

    def _get_tool_choice(self, request: ModelRequest) -> str | None:
        """Return the `tool_choice` to send. Where the server rejects forcing, the client adds an instruction."""
        if not request.tools or (request.tool_choice != "none" and "forcing" in self.unsupported_features):
            return None
        return request.tool_choice

    @cached_property
    def _call_id_regex(self) -> re.Pattern[str]:
        return re.compile(self.call_id_pattern or self.profile.call_id_pattern)

    def _format_call_id(self, call_id: str) -> str:
        if self._call_id_regex.fullmatch(call_id):
            return call_id
        return normalize_call_id(call_id)

    def _escape_text(self, message: Message) -> str:
        """Return the text of `message`, escaped so that it cannot forge a turn in the server's chat template."""
        if self.profile.uses_chat_template and message.role != "system" and contains_markers(message):
            return neutralise(message.text)
        return message.text

    def _sanitize_call(self, call: Call) -> Call:
        """Return `call` with an id and a name that the server accepts, and with escaped arguments."""
        arguments = call.arguments
        if self.profile.uses_chat_template:
            if "\\" in arguments:  # the server decodes the arguments, so a JSON escape could hide a marker
                arguments = re.sub(r"\\(\\|/|u[0-9a-fA-F]{4})", _decode_printable_escape, arguments)
            arguments = neutralise(arguments)
        return Call(self._format_call_id(call.id), sanitize_tool_name(call.name), arguments)

    def _encode_declaration(self, spec: ToolSpec, fields: dict[str, Any]) -> bytes:
        """Encode the name and description of `spec` with `fields`, escaped: they may come from an untrusted server."""
        data = encode_json({"name": spec.name, "description": spec.description, **fields})
        if self.profile.uses_chat_template:
            return neutralise(data.decode()).encode()
        return data


def _starts_response(messages: Sequence[Message], index: int) -> bool:
    """Whether a model response starts at `index`. At any other index, adjacent messages may share an array item."""
    if not 0 < index < len(messages):
        return False
    return messages[index].role == "assistant" and messages[index - 1].role in ("user", "tool")


def _decode_printable_escape(match: re.Match[str]) -> str:
    character = match[1]
    if len(character) > 1:
        character = chr(int(character[1:], 16))
    if character.isprintable() and character not in '"\\':
        return character
    return match[0]


def matches_text(parts: Iterable[str], text: str) -> bool:
    """Whether `parts` equal `text`, ignoring whitespace. They differ once a call has been parsed out of them."""
    return "".join("".join(parts).split()) == "".join(text.split())


def encode_body(fields: dict[str, Any], **arrays: Sequence[bytes | bytearray]) -> bytes:
    """Encode a JSON object of `fields` and of the non-empty `arrays`, whose items are already encoded."""
    parts: list[bytes | bytearray] = [encode_json(fields)[:-1]]
    for name, items in arrays.items():
        if items:
            parts.append(b',"%b":[' % name.encode())
            for item in items:
                parts += item, b","
            parts[-1] = b"]"
    parts.append(b"}")
    return b"".join(parts)  # a single join, so that the history is copied once
