"""Decide what a call that was written as text is: text, a call that runs, or a write that is held.

Only the reply's structure and the history decide. A held call is stored as a `Call` with `HELD_CALL_MESSAGE` as its
fault, so the runner returns that message as its result, and the history shows which calls the model was asked about.
"""

import contextlib
import re
from collections.abc import Sequence
from itertools import takewhile
from typing import Any, NamedTuple

lazy import jsonschema_rs

from ..dialects import Dialect, TextCall
from ..messages import Message
from ..serialization.arguments import parse_arguments
from ..serialization.json_codec import ArgumentParseError, encode_sorted_json
from .call_buffer import unwrap_arguments
from .tool_names import resolve_tool_name
from .types import ModelRequest
lazy from ..serialization.lenient_json import Reader
lazy from ..tools.registry import DISPATCH_TOOL_NAME

HELD_CALL_MESSAGE = (
    "This call was not run, because it may have been only shown. If it should run now, send the same call again as "
    "a tool call, with no other text and no code block. Otherwise answer in words, without the call."
)
_CODE_FENCE = r"\A\s*```\w*|```\s*\Z"

type _CallKey = tuple[str, bytes]


class _HeldCalls(NamedTuple):
    in_turn: set[_CallKey]
    in_last_reply: set[_CallKey]  # only these can be confirmed


class TextCallRules:
    """The rules for one response.

    Args:
        is_prompted: Whether the request declared its tools in the prompt.
        dialect: The dialect of that prompt. Without it, any call outside a code block counts as prompted.
    """

    __slots__ = ("_dialect", "_held_calls", "_is_prompted", "_request")

    def __init__(self, request: ModelRequest, is_prompted: bool, dialect: Dialect | None) -> None:
        self._request = request
        self._is_prompted = is_prompted
        self._dialect = dialect
        self._held_calls: _HeldCalls | None = None

    def is_text(self, calls: Sequence[TextCall], source: str) -> bool:
        """Whether the consecutive `calls`, written as `source`, are a typed answer or copies of dropped calls."""
        if not calls:
            return False
        if not any(map(self._is_in_dialect, calls)) and self._satisfies_output_schema(source):
            return True
        return all(map(self.is_dropped_copy, calls))

    def is_dropped_copy(self, call: TextCall) -> bool:
        """Whether the model was already asked about `call` in this turn, and this reply does not make it."""
        if not self._get_held_calls().in_turn or call.error_message:
            return False
        key = _get_call_key(*self.resolve_call(call))
        if key not in self._get_held_calls().in_turn:
            return False
        is_whole_reply = call.starts_reply and call.ends_reply and self._is_in_dialect(call)
        return not (is_whole_reply or self._is_confirmation(call, key))

    def must_hold(self, call: TextCall, is_reply_of_calls: bool) -> bool:
        """Whether `call` is a write that needs confirmation. `is_reply_of_calls`: the reply has only text calls."""
        name, arguments = self.resolve_call(call)
        if (is_reply_of_calls and self._is_in_dialect(call)) or not self._is_write(name, arguments):
            return False
        return not self._is_confirmation(call, _get_call_key(name, arguments))

    def must_hold_native_call(self, name: str, arguments: dict[str, Any]) -> bool:
        """Whether a native call with prose around its arguments is a write that needs confirmation."""
        is_confirmation = _get_call_key(name, arguments) in self._get_held_calls().in_last_reply
        return self._is_write(name, arguments) and not is_confirmation

    def resolve_call(self, call: TextCall) -> tuple[str, dict[str, Any]]:
        """Return the declared name of the tool, and the arguments without an envelope."""
        specs_by_name = self._request.specs_by_name
        name = resolve_tool_name(call.name, specs_by_name).name
        if name in specs_by_name:
            with contextlib.suppress(ArgumentParseError):  # schema validation then rejects the envelope
                return name, unwrap_arguments(call.arguments, specs_by_name[name])
        return name, call.arguments

    def _is_confirmation(self, call: TextCall, key: _CallKey) -> bool:
        is_unlabelled_json = call.code_block == "" and call.body_format in ("json", "list")
        is_json_block = is_unlabelled_json or "json" in (call.code_block or "")  # also jsonc, json5 and jsonl
        return call.ends_reply and not is_json_block and key in self._get_held_calls().in_last_reply

    def _is_in_dialect(self, call: TextCall) -> bool:
        """Whether `call` has a dialect's markers or the form that the prompt asked for, outside a code block."""
        if call.code_block is not None:
            return False
        if call.is_marked:
            return True
        if self._dialect and self._dialect.openers:
            return call.body_format in self._dialect.unmarked_formats
        return self._is_prompted

    def _is_write(self, name: str, arguments: dict[str, Any]) -> bool:
        """A tool that does not exist is no write: the runner refuses its call."""
        names = [name]
        if name == DISPATCH_TOOL_NAME:
            names.append(str(arguments.get("name")))
        specs_by_name = self._request.specs_by_name
        return any(specs_by_name[name].is_write for name in names if name in specs_by_name)

    def _satisfies_output_schema(self, source: str) -> bool:
        schema = self._request.output_schema
        if schema is None:
            return False
        answer: Any = re.sub(_CODE_FENCE, "", source).strip()
        reader = Reader(answer)
        with contextlib.suppress(ArgumentParseError):
            value = reader.value()
            if not reader.peek():
                answer = value
        return jsonschema_rs.validator_for(schema, offline=True).is_valid(answer)

    def _get_held_calls(self) -> _HeldCalls:
        if self._held_calls is None:
            self._held_calls = _find_held_calls(self._request.history)
        return self._held_calls


def _find_held_calls(history: Sequence[Message]) -> _HeldCalls:
    turn = takewhile(lambda message: not message.starts_turn, reversed(history))
    keys_by_reply = [_get_held_keys(message) for message in turn if message.role == "assistant"]
    return _HeldCalls(set().union(*keys_by_reply), next(iter(keys_by_reply), set()))


def _get_held_keys(reply: Message) -> set[_CallKey]:
    held_calls = (call for call in reply.calls if call.fault == HELD_CALL_MESSAGE)
    return {_get_call_key(call.name, parse_arguments(call.arguments)[0]) for call in held_calls}


def _get_call_key(name: str, arguments: dict[str, Any]) -> _CallKey:
    return name, encode_sorted_json(arguments)
