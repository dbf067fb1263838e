"""A turn's state. All of it can be replayed from the history, which is how a turn continues after any stop."""

import secrets
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self, override

from ..execution.deduplication import ReplyState, WriteDeduplicator
from ..execution.delegation import read_delegated_turn
from ..execution.state import ExecutionState, WriteLog
from ..execution.validation import ValidCall, replay_call
from ..messages import Call, Message, find_turn_start
from ..results import StopReason
from ..serialization.arguments import serialize_arguments
from ..tools.registry import ToolRegistry
from ..usage import Usage
from .unknown_outcomes import find_unknown_writes


class TurnState(ExecutionState):
    """The state of the last turn of `messages`, before any step. `from_history` replays the steps that it has."""

    def __init__(
        self, messages: Sequence[Message], log: WriteLog | None = None, writes: WriteDeduplicator | None = None
    ) -> None:
        super().__init__(list(messages), log, writes)
        self.turn_start = find_turn_start(messages)
        self.unfinished_calls: Sequence[Call] = ()  # calls of the last reply that have no result in the history
        self.step_count = 0
        self.correction_count = 0
        self.content_filter: list[dict[str, Any]] = []
        self.request_memo: dict[Any, Any] = {}

    @cached_property
    @override
    def idempotency_seed(self) -> str:
        """Unique to the turn, and the same when it is continued."""
        if self.parent:
            return self.parent.idempotency_seed
        if self.log:
            return self.log.get_idempotency_seed(self.turn_start)
        first = self.messages[self.turn_start]
        first.idempotency_seed = first.idempotency_seed or secrets.token_hex(16)
        return first.idempotency_seed

    @classmethod
    def from_history(
        cls,
        history: Sequence[Message],
        registry: ToolRegistry,
        log: WriteLog | None = None,
        writes: WriteDeduplicator | None = None,
    ) -> Self:
        """Replay the last turn of `history`, with nothing run. A new turn is one that has only its prompt."""
        state = cls(history, log, writes)
        state.record_unknown_writes(history[: state.turn_start], registry)
        state._replay_turn(registry)
        return state

    @classmethod
    def from_delegation(
        cls,
        history: Sequence[Message],
        registry: ToolRegistry,
        parent: ExecutionState,
        call_id: str,
        log: WriteLog | None = None,
    ) -> Self:
        """Replay the turn of the sub-agent that call `call_id` of `parent` started."""
        state = cls(history, log, parent.writes)
        state.parent = parent
        state.parent_call_id = call_id
        parent.used_call_ids |= state.used_call_ids
        state.used_call_ids = parent.used_call_ids
        state._replay_turn(registry)
        return state

    def record_unknown_writes(self, earlier_messages: Sequence[Message], registry: ToolRegistry) -> None:
        # A store has a claim for each of a sub-agent's unknown writes, and knows when one is settled.
        for write in find_unknown_writes(earlier_messages, registry, includes_sub_agents=not self.log):
            self.writes.record_earlier_write(write)

    def _replay_turn(self, registry: ToolRegistry) -> None:
        messages = self.messages
        for index in range(self.turn_start, len(messages)):
            message = messages[index]
            if message.calls:
                self._replay_step(message.calls, messages[index + 1 : index + 1 + len(message.calls)], registry)
            elif message.role == "user" and message.outcome and message.state:  # a deferred call's note
                arguments = serialize_arguments(message.state["arguments"])
                self._replay_call(Call(message.call_id, message.state["name"], arguments), message, registry)

    def _replay_step(self, calls: Sequence[Call], following: Sequence[Message], registry: ToolRegistry) -> None:
        self.step_count += 1
        self._start_reply()
        results = {message.call_id: message for message in following if message.role == "tool"}
        self.unfinished_calls = [call for call in calls if call.id not in results]
        for call in calls:
            if call.id in results:
                self._replay_call(call, results[call.id], registry)

    def _replay_call(self, call: Call, result: Message, registry: ToolRegistry) -> None:
        checked = replay_call(call, result, registry, self.messages)
        checked.record.parent_id = self.parent_call_id
        if isinstance(checked, ValidCall) and checked.is_write:
            self.identify_write(checked)
        if delegated := read_delegated_turn(checked.tool, result):
            self.records += self.from_delegation(*delegated, self, call.id).records
        self.record_outcome(checked)

    def _start_reply(self) -> None:
        self.reply = ReplyState(parent=self.parent.reply if self.parent else None)

    @property
    def answer(self) -> Message | None:
        """The message that ended the turn, if it has ended."""
        last = self.messages[-1]
        if last.role == "assistant" and not last.calls and last.status is None:
            return last
        return None

    def append_message(
        self, message: Message, seconds: float = 0.0, usage: Usage | None = None, stop_reason: StopReason | None = None
    ) -> None:
        """Add a reply or a runtime note. The other arguments are for the store."""
        self.messages.append(message)
        if message.calls:
            self.used_call_ids.update(call.id for call in message.calls)
            self._start_reply()
        if self.log:
            self.log.append_message(message, seconds, usage, stop_reason)
