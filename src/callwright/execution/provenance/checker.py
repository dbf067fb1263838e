"""Decide whether a call needs approval because one of its values has no trusted origin."""

from collections.abc import Sequence
from itertools import islice

from ...messages import Message
from ...serialization.json_codec import encode_json
from ...tools.registry import ToolRegistry
from ..validation import ValidCall
from .history import HistoryIndex, Taint
from .prefilter import may_contain_address
lazy from .origins import OriginIndex
lazy from .reasons import MAX_REPORTED_VALUES, format_reason
lazy from .requirements import list_requirements


class ProvenanceChecker:
    """Checks the calls of one run. It reads each message of a growing history once."""

    def __init__(self, registry: ToolRegistry) -> None:
        self._registry = registry
        self._history = HistoryIndex(registry)
        self._origins: OriginIndex | None = None

    def check_call(self, call: ValidCall, instructions: str, messages: Sequence[Message]) -> str:
        """Return the reason why `call` needs approval, or "". `messages` is the whole untrimmed history."""
        is_declared_write = call.tool.is_declared_write
        has_address = may_contain_address(encode_json(call.record.arguments).decode())
        if not (has_address or is_declared_write):
            return ""
        taint = self._update_history(messages)
        checks_values = is_declared_write and taint is Taint.UNTRUSTED
        checks_addresses = has_address and taint >= (Taint.FREE_TEXT if call.is_write else Taint.UNTRUSTED)
        if not (checks_values or checks_addresses):
            return ""
        documents = self._history.documents
        if not self._origins or self._origins.instructions != instructions:
            self._origins = OriginIndex(instructions, documents)
        origins = self._origins
        failures = (
            each for each in list_requirements(call, checks_values=checks_values) if not origins.has_origin(each)
        )
        return format_reason(list(islice(failures, MAX_REPORTED_VALUES + 1)), documents)

    def _update_history(self, messages: Sequence[Message]) -> Taint:
        if not self._history.is_prefix_of(messages):
            self._history = HistoryIndex(self._registry)
            self._origins = None
        self._history.add_new_messages(messages)
        return self._history.taint
