"""Parse OpenAI Chat Completions responses, including the deviations of compatible servers."""

from typing import Any, override

from ...errors import ReplyError
from ...serialization.json_codec import decode_json, encode_json, format_arguments_text
from ..error_mapping import create_content_filter_error, map_http_error
from ..providers import CALL_SIGNATURES
from ..response_builder import ResponseBuilder
from .base import ResponseParser
from .chat_fragments import LEGACY_INDEX, FragmentRouter
from .chat_reasoning import ReasoningState
from .chat_shape import CommonChunk, decode_common_chunk
from .token_counts import parse_openai_usage

_METADATA_KEYS = frozenset(("error", "x_groq", "timings", "prompt_filter_results", "prompt_annotations"))
_COMMON_MESSAGE_KEYS = frozenset(("role", "content", "tool_calls"))
_COMMON_CHOICE_KEYS = frozenset(("index", "delta", "message", "text", "logprobs", "finish_reason"))
_SIGNATURE_KEYS = frozenset(CALL_SIGNATURES)
_ARGUMENT_KEYS = ("arguments", "parameters", "args", "input")
_OLLAMA_FINGERPRINT = "fp_ollama"  # Ollama sends `timings` too
# Values of `finish_reason`, which differ among servers.
_FILTERED_PREFIXES = ("content_filter", "safety", "prohibited", "recitation", "blocklist", "sensitive")
_ABORTED_PREFIXES = ("abort", "cancel", "timeout", "insufficient")
_TRUNCATED_SUBSTRINGS = ("length", "max_tokens", "max_output", "context_window", "incomplete", "repetition")


class ChatParser(ResponseParser):
    decode_common_event = staticmethod(decode_common_chunk)

    def __init__(self, builder: ResponseBuilder) -> None:
        super().__init__(builder)
        self._router = FragmentRouter(builder)
        self._reasoning_state: ReasoningState | None = None
        self._calling_choice_index: Any = 0  # the choice that made the first call
        self._alternative_choice_indexes: set[Any] = set()
        self._is_refusal = False

    @override
    def parse_body(self, body: dict[str, Any]) -> None:
        self._parse_chunk(body)
        self.builder.mark_complete()

    @override
    def parse_event(self, event: dict[str, Any] | CommonChunk) -> None:
        if not isinstance(event, CommonChunk):
            self._parse_chunk(event)
            return
        if self._calling_choice_index:  # choice 0 may be an alternative, which only the general path detects
            self._parse_chunk(decode_json(encode_json(event)))
            return
        delta = event.choices[0].delta
        if delta.content:
            self.builder.append_text(delta.content)
        if delta.tool_calls:
            fragment = delta.tool_calls[0]
            arguments = fragment.function.arguments
            router = self._router
            buffer = router.buffers_by_index.get(fragment.index)
            if buffer is None or buffer is not self.builder.call_buffers[-1] or router.has_repeated_name:
                buffer = router.route_fragment(fragment.index, "", "", arguments)
            if arguments:
                self.builder.append_arguments(buffer, arguments)

    @override
    def close(self) -> None:
        if self._reasoning_state and (fields := self._reasoning_state.build_fields()):
            self.builder.set_protocol_state("chat", fields)
        if len(self.builder.call_buffers) > 1:
            self._router.merge_buffers()
        if self._is_refusal:
            self.builder.set_finish_reason("refusal")

    def _parse_chunk(self, chunk: dict[str, Any]) -> None:
        usage = chunk.get("usage")
        if usage:  # first, because a response that raises is billed too
            self._set_usage(usage)
        choices = chunk.get("choices")
        if choices:
            self._parse_choices(choices)
        if not choices or not _METADATA_KEYS.isdisjoint(chunk):
            self._parse_metadata(chunk)

    def _parse_choices(self, choices: list[dict[str, Any]]) -> None:
        choice = choices[0]
        if (choice.get("index") or self._calling_choice_index) and self._is_alternative(choice):
            return
        if choice.get("delta"):
            self._parse_message(choice["delta"], is_delta=True)
        elif choice.get("message"):
            self._parse_complete_choice(choice, choices[1:])
        elif choice.get("text"):  # the Completions protocol
            self.builder.append_text(choice["text"])
        if choice.get("logprobs"):
            self.builder.add_logprobs(choice["logprobs"].get("content") or ())
        if choice.get("finish_reason") or not _COMMON_CHOICE_KEYS.issuperset(choice):
            self._parse_finish_reason(choice)

    def _is_alternative(self, choice: dict[str, Any]) -> bool:
        """Whether `choice` is another candidate response. Some servers use its index to count chunks or blocks."""
        index = choice.get("index") or 0
        if self.builder.request.settings.get("n", 1) > 1:
            return index != 0
        for call in (choice.get("delta") or {}).get("tool_calls") or ():
            if not self.builder.call_buffers:
                self._calling_choice_index = index
            elif index != self._calling_choice_index and self._restarts_call_numbering(call):
                self._alternative_choice_indexes.add(index)
        return index in self._alternative_choice_indexes

    def _restarts_call_numbering(self, call: dict[str, Any]) -> bool:
        return call.get("index") in self._router.buffers_by_index and bool((call.get("function") or {}).get("name"))

    def _parse_complete_choice(self, choice: dict[str, Any], other_choices: list[dict[str, Any]]) -> None:
        """Parse a complete message. After deltas it repeats them, so only what they lacked is used."""
        builder = self.builder
        if builder.call_buffers:
            return
        message = choice["message"]
        if builder.has_text:
            message = {"tool_calls": message.get("tool_calls")}
        self._parse_message(message, is_delta=False)
        if not builder.call_buffers and choice.get("finish_reason") == "tool_calls":
            for other_choice in other_choices:  # some gateways put the text and each call in separate choices
                self._parse_message({"tool_calls": other_choice["message"].get("tool_calls")}, is_delta=False)

    def _parse_message(self, message: dict[str, Any], is_delta: bool) -> None:
        if not _COMMON_MESSAGE_KEYS.issuperset(message):
            self._parse_extension_fields(message)
        content = message.get("content")
        if content and type(content) is str:
            self.builder.append_text(content)
        elif content:
            for part in _ensure_list(content):
                self._parse_content_part(part)
        calls = message.get("tool_calls")
        if calls:
            if type(calls) is str:
                calls = decode_json(calls.encode())
            for call in filter(None, _ensure_list(calls)):
                self._parse_call(call, is_delta)

    def _parse_extension_fields(self, message: dict[str, Any]) -> None:
        self._get_reasoning_state().add_fields(message)
        reasoning = message.get("reasoning_content") or message.get("reasoning")
        if type(reasoning) is str:
            self.builder.append_reasoning(reasoning)
        if message.get("refusal"):
            self._is_refusal = True
            self.builder.append_refusal(message["refusal"])
        if message.get("function_call") and not message.get("tool_calls"):
            self._parse_call({"index": LEGACY_INDEX, "function": message["function_call"]}, is_delta=True)

    def _get_reasoning_state(self) -> ReasoningState:
        self._reasoning_state = self._reasoning_state or ReasoningState()
        return self._reasoning_state

    def _parse_content_part(self, part: Any) -> None:
        if isinstance(part, str):
            self.builder.append_text(part)
        elif part.get("type") == "tool_use":  # an Anthropic block that a proxy did not convert
            self._parse_call(part, is_delta=False)
        elif type(part.get("thinking")) is list:  # Mistral's form
            text = "".join(entry.get("text", "") for entry in part["thinking"])
            self._get_reasoning_state().add_thinking_part(text, part.get("signature"))
            self.builder.append_reasoning(text)
        elif part.get("thinking"):
            self.builder.append_reasoning(part["thinking"])
        elif part.get("text"):
            if part.get("thought") or str(part.get("type")).startswith(("reason", "think")):
                self.builder.append_reasoning(part["text"])
            else:
                self.builder.append_text(part["text"])

    def _parse_call(self, call: dict[str, Any], is_delta: bool) -> None:
        function = call.get("function") or call.get("custom") or call
        server_id = str(call.get("id") or "")
        name = str(function.get("name") or "")
        arguments = function.get("arguments")
        if type(arguments) is not str:
            candidates = (container.get(key) for container in (function, call) for key in _ARGUMENT_KEYS)
            arguments = format_arguments_text(next((value for value in candidates if value is not None), ""))
        if is_delta:
            buffer = self._router.route_fragment(call.get("index"), server_id, name, arguments)
        else:
            buffer = self.builder.start_call(server_id, name)
        if not _SIGNATURE_KEYS.isdisjoint(call):
            signatures = {key: call[key] for key in CALL_SIGNATURES if call.get(key)}
            buffer.state = ((buffer.state or {}) | signatures) or None
        if arguments:
            self.builder.append_arguments(buffer, arguments)

    def _parse_finish_reason(self, choice: dict[str, Any]) -> None:
        reason = str(choice.get("finish_reason") or "").lower()
        if reason in ("stop", "tool_calls") and _COMMON_CHOICE_KEYS.issuperset(choice):
            self._set_default_finish_reason()
            return
        filter_results = choice.get("content_filter_results")
        if filter_results:
            entry = {"content_filter_results": filter_results}
            if entry not in self.builder.content_filter_results[-1:]:  # Azure repeats it in each chunk
                self.builder.add_content_filter_results([entry])
        if reason.startswith(_FILTERED_PREFIXES):
            raise create_content_filter_error(filter_results)
        if choice.get("error") or "error" in reason or reason.startswith(_ABORTED_PREFIXES):
            raise map_http_error(200, choice.get("error") or {"message": f"the reply ended with {reason!r}"})
        if "malformed" in reason:
            raise ReplyError(f"The server could not parse the model's call (finish_reason={reason!r}).", retryable=True)
        # A gateway may report "tool_calls" although its upstream server reported truncation.
        all_reasons = f"{reason} {choice.get('native_finish_reason')}".lower()
        if any(substring in all_reasons for substring in _TRUNCATED_SUBSTRINGS):
            self.builder.set_finish_reason("length")
        elif reason == "refusal":
            self._is_refusal = True
        elif reason not in ("", "null"):
            self._set_default_finish_reason()

    def _set_default_finish_reason(self) -> None:
        self.builder.set_finish_reason(self.builder.finish_reason or "stop")

    def _parse_metadata(self, chunk: dict[str, Any]) -> None:
        builder = self.builder
        groq_fields = chunk.get("x_groq") or {}
        error = chunk.get("error") or groq_fields.get("error")
        if error or "error" in (chunk.get("object"), chunk.get("type")):
            raise map_http_error(200, error or chunk)
        usage = chunk.get("usage") or groq_fields.get("usage")
        if usage:
            if not chunk.get("usage"):
                self._set_usage(usage)
            if not chunk.get("choices") and builder.call_buffers and builder.call_buffers[-1].is_closed:
                self._set_default_finish_reason()  # the usage chunk is the last one
        filter_results = chunk.get("prompt_filter_results") or chunk.get("prompt_annotations")
        if filter_results:
            builder.add_content_filter_results(filter_results)
        if "timings" in chunk and chunk.get("system_fingerprint") != _OLLAMA_FINGERPRINT:
            builder.mark_from_llamacpp()

    def _set_usage(self, usage: Any) -> None:
        self.builder.set_usage(parse_openai_usage(usage, "prompt_tokens", "completion_tokens"))


def _ensure_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
