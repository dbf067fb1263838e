"""The state that tool execution reads and extends, and the durable log behind it."""

import secrets
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Protocol

from ..messages import UNKNOWN_OUTCOME_MESSAGE, Message
from ..results import CallRecord, Decision, Pending, StopReason
from ..tools.registry import ToolRegistry
from ..usage import NO_USAGE, Usage
from .confirmation import is_held
from .deduplication import ReplyState, WriteDeduplicator
from .validation import CheckedCall, ValidCall


class WriteLog(Protocol):
    """What a run needs of a store. Messages are buffered until the next commit, claim or approval request."""

    owner: str
    conversation_id: str
    messages: list[Message]  # committed or buffered

    def get_idempotency_seed(self, turn_start: int) -> str: ...

    def append_message(
        self, message: Message, seconds: float = 0.0, usage: Usage | None = None, stop_reason: StopReason | None = None
    ) -> None: ...

    async def commit(self) -> None: ...

    async def claim_write(self, record: CallRecord, key: str) -> None:
        """Commit, and record in the same transaction that this write is about to start."""

    async def request_approval(
        self, record: CallRecord, *, approver: str | None = None, external: bool = False
    ) -> Pending: ...

    def get_approval_state(self, record: CallRecord) -> Decision | Pending | None:
        """Return the decision on this exact call, its open request, or None if no request was made."""

    def find_request(self, call_id: str) -> Pending | None:
        """Return the request for a call that has no outcome yet, whether or not it is decided."""

    def open_branch(self, call_id: str) -> WriteLog:
        """Return the log of the sub-agent that call `call_id` starts."""

    def detach_write(self, call_id: str) -> Callable[[str | None], None]:
        """Note that a write is left running. The blocking function returned takes its late result, or None."""


class ExecutionState:
    """A history, and the outcomes of the calls made since its last turn began."""

    def __init__(
        self,
        messages: list[Message] | None = None,
        log: WriteLog | None = None,
        writes: WriteDeduplicator | None = None,
    ) -> None:
        self.messages = messages or []
        self.log = log
        self.writes = writes or WriteDeduplicator()
        self.records: list[CallRecord] = []
        self.reply = ReplyState()  # of the last reply
        self.has_held_call = any(map(is_held, self.messages))  # in any turn
        self.used_call_ids = {call.id for message in self.messages for call in message.calls}
        self.usage = NO_USAGE
        self.instructions = ""  # as of the current step
        self.enabled_tools: ToolRegistry | None = None  # as of the current step, if some are disabled
        self.parent: ExecutionState | None = None  # for a sub-agent, the state of the turn that called it
        self.parent_call_id: str | None = None
        self.root_tools: ToolRegistry | None = None  # for a sub-agent, those of the outermost agent

    @cached_property
    def idempotency_seed(self) -> str:
        """What each `ctx.key` derives from."""
        return secrets.token_hex(16)

    def identify_write(self, write: ValidCall) -> None:
        """Set the fingerprint of `write`, and its key if a tool or the store will see one."""
        needs_key = self.log or write.tool.signature.context_parameters or write.tool.effect == "idempotent"
        self.writes.identify_write(write, self.reply, self.idempotency_seed if needs_key else None)

    @property
    def source_messages(self) -> Sequence[Message]:
        """The messages that values may come from. A sub-agent has its parent's, but not the request of its model."""
        if self.parent:
            return [*self.parent.source_messages, *self.messages[1:]]
        return self.messages

    @property
    def source_instructions(self) -> str:
        if self.parent:
            return f"{self.parent.source_instructions}\n{self.instructions}"
        return self.instructions

    def append_result(self, call: CheckedCall, *, is_durable: bool = True) -> None:
        """Add the outcome of `call`. A result that is not durable leaves the stored turn open for a resume."""
        if call.record.status != "ok" and self.writes.was_interrupted(call.call.id):
            call.set_outcome("unknown", UNKNOWN_OUTCOME_MESSAGE)  # a failed retry says nothing of the first attempt
        message = call.create_result_message()
        self.has_held_call |= is_held(message)
        self.messages.append(message)
        if self.log and is_durable:
            self.log.append_message(message, call.record.seconds)
        self.record_outcome(call)

    def record_outcome(self, call: CheckedCall) -> None:
        self.records.append(call.record)
        self.writes.record_outcome(call, self.reply)

    async def commit(self) -> None:
        if self.log:
            await self.log.commit()
