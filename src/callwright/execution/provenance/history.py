"""Classify the messages of a history by how far their text is trusted."""

import enum
from collections.abc import Sequence
from typing import Any, NamedTuple

from ...messages import Call, Message, normalize_call_id, parse_message
from ...serialization.arguments import parse_arguments
from ...tools.registry import ToolRegistry
from ...tools.tool import Trust
from ..confirmation import get_confirmation_spec


class Taint(enum.IntEnum):
    """The least trusted content in a history."""

    CLEAN = 0
    FREE_TEXT = 1  # a result with `trusted` unset, a model-derived result, or a file in a result
    UNTRUSTED = 2  # a result with `trusted=False`


_TAINT_BY_TRUST = frozendict(all=Taint.CLEAN, fields=Taint.FREE_TEXT, model=Taint.FREE_TEXT, none=Taint.UNTRUSTED)
_TRUST_ORDER = tuple(_TAINT_BY_TRUST)  # most trusted first


class Document(NamedTuple):
    """A prompt, a system message or a result. `calls` are those whose arguments a result may repeat."""

    message: Message
    trust: Trust
    calls: tuple[Call, ...] = ()
    tool_name: str = ""

    @property
    def is_result(self) -> bool:
        return self.message.role == "tool" or self.message.status == "note"

    @property
    def is_error(self) -> bool:
        return self.message.outcome == "error"

    @property
    def text(self) -> str:
        if self.message.status == "note":
            return str((self.message.state or {}).get("result", ""))
        return self.message.text


class HistoryIndex:
    """The documents of a history, nested calls included, and its taint. It parses no text."""

    def __init__(self, registry: ToolRegistry) -> None:
        self.documents: list[Document] = []
        self.taint = Taint.CLEAN
        self._registry = registry
        self._source: Sequence[Message] = ()
        self._messages: list[Message] = []
        self._calls = _CallIndex()

    def is_prefix_of(self, messages: Sequence[Message]) -> bool:
        count = len(self._messages)
        if not count:
            return True
        if messages is self._source:  # a history is append-only
            return len(messages) >= count and messages[count - 1] is self._messages[-1]
        return list(messages[:count]) == self._messages

    def add_new_messages(self, messages: Sequence[Message]) -> None:
        new_messages = messages[len(self._messages) :]
        self._source = messages
        self._messages += new_messages
        for message in new_messages:
            if message["role"] == "system" or message.is_prompt:
                self.documents.append(Document(message, "all"))
            else:
                self._add_message(message, self._calls)

    def _add_message(self, message: Message, calls: _CallIndex) -> None:
        if message.calls:
            calls.add_calls(message.calls)
        elif message["role"] == "tool" or (message.status == "note" and message.call_id):
            self._add_result(message, calls)

    def _add_result(self, message: Message, calls: _CallIndex) -> None:
        state = message.state or {}
        if state.get("messages"):
            nested_calls = _CallIndex()
            for nested_message in _get_nested_messages(message):
                self._add_message(nested_message, nested_calls)
        if message.outcome not in ("ok", "error", None):  # the runtime wrote its text
            return
        own_calls = calls.find_calls(message)
        names = []
        for call in own_calls:
            if call.name in self._registry.tools_by_name or call.name != get_confirmation_spec(self._registry).name:
                names.append(self._resolve_name(call))
            else:
                held_calls = calls.find_held_calls(_read_arguments(call).get("call_id"))
                names += map(self._resolve_name, held_calls)
                own_calls += held_calls
        names = names or [message.name]
        trust: Any = state.get("trust")
        if not isinstance(trust, str) or trust not in _TAINT_BY_TRUST:
            trust = max(map(self._get_trust, names), key=_TRUST_ORDER.index)
        self.taint = max(self.taint, _TAINT_BY_TRUST[trust])
        if "files" in message:
            self.taint = max(self.taint, Taint.FREE_TEXT)
        self.documents.append(Document(message, trust, own_calls, names[0]))

    def _resolve_name(self, call: Call) -> str:
        if call.name in self._registry.tools_by_name:
            return call.name
        return self._registry.resolve_call(call.name, _read_arguments(call))[0]

    def _get_trust(self, tool_name: str) -> Trust:
        tool = self._registry.find_tool(tool_name)
        return tool.trust if tool else "fields"


class _CallIndex:
    """Finds the call of a result, although a server may repeat or omit call ids."""

    def __init__(self) -> None:
        self._latest_calls: tuple[Call, ...] = ()
        self._calls_by_id: dict[str, tuple[Call, ...]] = {}

    def add_calls(self, calls: tuple[Call, ...]) -> None:
        self._latest_calls = calls
        calls_by_id: dict[str, tuple[Call, ...]] = {}
        for call in calls:
            calls_by_id[call.id] = (*calls_by_id.get(call.id, ()), call)
        self._calls_by_id |= calls_by_id

    def find_calls(self, result: Message) -> tuple[Call, ...]:
        """Return each call that `result` may belong to."""
        calls = self._calls_by_id.get(result.call_id, self._latest_calls)
        if len(calls) > 1:
            return tuple(call for call in calls if call.name == result.name) or calls
        return calls

    def find_held_calls(self, call_id: object) -> tuple[Call, ...]:
        """Return the calls that `confirm_call(call_id)` may stand for. A protocol may have normalized the id."""
        if calls := self._calls_by_id.get(str(call_id)):
            return calls
        return next((calls for key, calls in self._calls_by_id.items() if normalize_call_id(key) == call_id), ())


def _read_arguments(call: Call) -> dict[str, Any]:
    try:
        return parse_arguments(call.arguments)[0]
    except ValueError:  # only an imported history can hold such a call
        return {}


def _get_nested_messages(result: Message) -> list[Message]:
    if _get_nested_messages not in result.memo:
        result.memo[_get_nested_messages] = list(map(parse_message, result["state"]["messages"]))
    messages: list[Message] = result.memo[_get_nested_messages]
    return messages
