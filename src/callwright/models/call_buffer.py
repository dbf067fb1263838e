"""Accumulate the fragments of a native tool call, and convert them to `Call` objects."""

import contextlib
import json
import re
from collections.abc import Mapping
from typing import Any

from ..messages import Call, ToolSpec, generate_call_id
from ..serialization.arguments import parse_arguments, serialize_arguments
from ..serialization.json_codec import MAX_CHARACTERS, ArgumentParseError
from ..serialization.json_schema import COMBINATORS
from .tool_names import resolve_tool_name
lazy from ..dialects.absorbed_markup import find_absorbing_argument, format_unclosed_error
lazy from ..serialization.lenient_json import repair_arguments

TRUNCATED_CALL_MESSAGE = "The output limit cut this call off, so it was not run. Send it again, shorter if you can."
_STRUCTURAL_TOKEN = re.compile(r'\\.|["{}]', re.DOTALL)
_ENVELOPE_KEYS = ("arguments", "parameters", "args", "params", "input", "kwargs", "properties")
_OPEN_SCHEMA_KEYWORDS = ("patternProperties", "$ref", *COMBINATORS)  # these may allow undeclared keys
_PLACEHOLDER_NAMES = ("", "function", "functions", "tool", "tool_call", "function_call")
_PARALLEL_WRAPPER_NAMES = ("multi_tool_use_parallel", "parallel")


class ToolCallBuffer:
    """The fragments of one call. `server_id` is the id as received, and `id` is unique in the conversation."""

    def __init__(self, server_id: str, call_id: str, name: str) -> None:
        self.server_id = server_id
        self.id = call_id
        self.name = name
        self.deduplication_key = server_id or call_id  # equal calls that share it are one call delivered twice
        self.fragments: list[str] = []
        self.state: dict[str, Any] | None = None
        self.is_announced = False  # CallStarted has been emitted
        self.is_confirmed_complete = False  # by the server
        self.has_prose = False  # around the arguments, as `build_calls` last found
        self._reset_scan()

    def _reset_scan(self) -> None:
        self._scanned_count = 0
        self._brace_depth = 0
        self._is_in_string = False
        self._is_closed = False

    @property
    def is_closed(self) -> bool:
        """Whether the fragments so far end a JSON object. Each character is scanned once."""
        if self._scanned_count < len(self.fragments):
            last_fragment = self.fragments[-1].rstrip()
            if last_fragment and not last_fragment.endswith("}"):
                return False
            self._scan_new_fragments()
        return self._is_closed

    def _scan_new_fragments(self) -> None:
        text = "".join(self.fragments[self._scanned_count :])
        self._scanned_count = len(self.fragments)
        for token in _STRUCTURAL_TOKEN.findall(text):
            if token == '"':
                self._is_in_string = not self._is_in_string
            elif not self._is_in_string:
                self._brace_depth += (token == "{") - (token == "}")
        is_balanced = self._brace_depth == 0 and not self._is_in_string
        self._is_closed = is_balanced and (self._is_closed or "}" in text)

    def replace_arguments(self, arguments: str) -> None:
        """Replace the fragments with the server's final `arguments`."""
        self.fragments = [arguments]
        self._reset_scan()

    def build_calls(self, specs_by_name: Mapping[str, ToolSpec], is_truncated: bool = False) -> list[Call]:
        """Return the buffered call, or the calls inside it if it is an undeclared parallel wrapper."""
        raw_name = self.name
        if not raw_name and self.server_id.startswith("functions."):
            raw_name = self.server_id  # Kimi's ids are "functions.name:0", and some servers send no other name
        name, inline_arguments = resolve_tool_name(raw_name, specs_by_name)
        if raw_name.startswith("{"):  # the name field holds the whole call
            inline_arguments = raw_name
            raw_name = ""
        if is_truncated:  # even if it parses: servers close the brackets of a truncated call
            return [Call(self.id, name, fault=TRUNCATED_CALL_MESSAGE, state=self.state)]
        try:
            text, arguments, is_repaired = self._parse_arguments(inline_arguments)
            if name not in specs_by_name and raw_name in _PLACEHOLDER_NAMES and type(arguments.get("name")) is str:
                name, inline_arguments = resolve_tool_name(arguments["name"], specs_by_name)
                if inline_arguments or len(arguments) < 2:
                    raise ArgumentParseError("Give the tool's name as the name, and only its arguments here.")
            if name in specs_by_name:
                unwrapped_arguments = unwrap_arguments(arguments, specs_by_name[name])
                if unwrapped_arguments is not arguments:
                    arguments = unwrapped_arguments
                    text = serialize_arguments(arguments)
                    is_repaired = True
        except ArgumentParseError as error:
            return [Call(self.id, name, fault=f"The arguments could not be read. {error}", state=self.state)]
        if name not in specs_by_name and _is_parallel_wrapper(name, arguments):
            return self._expand_parallel_wrapper(arguments["tool_uses"], specs_by_name)
        if name in specs_by_name and ("<" in text or "\\u003" in text):
            error_message = check_absorbed_markup(arguments, specs_by_name[name])
            if error_message:
                return [Call(self.id, name, text, error_message, state=self.state)]
        return [Call(self.id, name, text, None, is_repaired or self.name not in specs_by_name, self.state)]

    def _parse_arguments(self, inline_arguments: str) -> tuple[str, dict[str, Any], bool]:
        self.has_prose = False
        try:
            return _parse_fragments(self.fragments, inline_arguments)
        except ArgumentParseError:
            text = "".join(self.fragments)
            if not inline_arguments and len(text) <= MAX_CHARACTERS:
                with contextlib.suppress(ArgumentParseError):
                    arguments = repair_arguments(text, allow_prose=True)
                    self.has_prose = True
                    return serialize_arguments(arguments), arguments, True
            raise

    def _expand_parallel_wrapper(self, tool_uses: list[Any], specs_by_name: Mapping[str, ToolSpec]) -> list[Call]:
        """Return one call for each of `tool_uses`. The first takes the wrapper's id and state."""
        calls = []
        call_id = self.id
        state = self.state
        for tool_use in tool_uses:
            name = resolve_tool_name(tool_use["recipient_name"], specs_by_name).name
            calls.append(Call(call_id, name, serialize_arguments(tool_use["parameters"]), repaired=True, state=state))
            call_id = generate_call_id()
            state = None
        return calls


def _is_parallel_wrapper(name: str, arguments: dict[str, Any]) -> bool:
    tool_uses = arguments.get("tool_uses")
    if name not in _PARALLEL_WRAPPER_NAMES or not isinstance(tool_uses, list) or not tool_uses:
        return False
    return all(map(_is_tool_use, tool_uses))


def _is_tool_use(value: Any) -> bool:
    return type(value) is dict and type(value.get("recipient_name")) is str and type(value.get("parameters")) is dict


def check_absorbed_markup(arguments: dict[str, Any], spec: ToolSpec) -> str | None:
    """Return the error for the model if one of `arguments` holds the markup that should have followed it."""
    key = find_absorbing_argument(arguments, spec.parameters.get("properties") or ())
    if key is None:
        return None
    return format_unclosed_error(key)


def unwrap_arguments(arguments: dict[str, Any], spec: ToolSpec) -> dict[str, Any]:
    """Remove an envelope, such as {"arguments": ...}, that `spec` cannot accept. Otherwise return `arguments`."""
    schema = spec.parameters
    properties = schema.get("properties")
    if not arguments or properties is None or not properties.keys().isdisjoint(arguments):
        return arguments
    if schema.get("additionalProperties") or not schema.keys().isdisjoint(_OPEN_SCHEMA_KEYWORDS):
        return arguments
    metadata = (("name", spec.name), ("type", "function"), ("type", "object"))
    entries = [entry for entry in arguments.items() if entry not in metadata]
    if len(entries) != 1:
        return arguments
    key, value = entries[0]
    if key in (*_ENVELOPE_KEYS, spec.name):
        if type(value) is dict:
            return value
        if type(value) is str and value.startswith("{"):
            return parse_arguments(value)[0]
    elif key == "" and value in ("", {}, None):
        return {}
    return arguments


def _parse_fragments(fragments: list[str], inline_arguments: str) -> tuple[str, dict[str, Any], bool]:
    """Return the arguments as valid JSON text and as a value, and whether they were repaired."""
    if inline_arguments:
        fragments = [serialize_arguments(parse_arguments(inline_arguments)[0]), *fragments]
    text = "".join(fragments)
    try:
        if not text.isascii():  # join a surrogate pair that was split across fragments
            text = text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
        arguments, is_repaired = parse_arguments(text)
    except ArgumentParseError:
        deduplicated_text = _join_without_repeats(fragments)
        if deduplicated_text == text:
            raise
        arguments = parse_arguments(deduplicated_text)[0]
        is_repaired = True
    if is_repaired or not text.lstrip().startswith("{"):
        text = serialize_arguments(arguments)
    return text, arguments, is_repaired


def _join_without_repeats(fragments: list[str]) -> str:
    """Join `fragments` from a server that resends all earlier text in each fragment, or in the last."""
    *earlier_fragments, last_fragment = fragments
    earlier_text = "".join(earlier_fragments)
    if earlier_fragments and last_fragment in (json.dumps(earlier_text), json.dumps(earlier_text, ensure_ascii=False)):
        return last_fragment
    retained: list[str] = []
    retained_length = 0
    for fragment in fragments:
        replaces_placeholder = retained == ["{}"] and fragment.startswith("{")
        if replaces_placeholder or (len(fragment) >= retained_length and fragment.startswith("".join(retained))):
            retained = []
            retained_length = 0
        retained.append(fragment)
        retained_length += len(fragment)
    return "".join(retained)
