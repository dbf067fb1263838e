"""The store's records, and how each is decoded from a row."""

import json
from dataclasses import dataclass, field, fields
from typing import Any, Literal, Self

from ..errors import ConfigError, RoleError
from ..messages import Message
from ..results import Approved, CallRecord, Decision, Pending, StopReason, Submitted
from ..usage import Usage
from .database import Row
from .process_identity import is_process_dead

type Outcome = Literal["ok", "error"]

_USAGE_FIELDS = tuple(usage_field.name for usage_field in fields(Usage) if usage_field.name != "steps")


@dataclass(frozen=True, slots=True)
class ConversationRow:
    """A conversation's length and lease at the time of the query."""

    uid: str  # random, so that an id reused after a deletion shares no rows or keys with its predecessor
    owner: str
    message_count: int
    lease_token: str  # empty if the lease was released
    lease_process: str
    lease_remaining_seconds: float


@dataclass(frozen=True)
class ConversationSummary:
    id: str
    owner: str
    created: float
    updated: float
    messages: int


@dataclass(slots=True)
class StoredMessage:
    """A message with its timestamp, duration and usage."""

    message: Message
    written: float
    seconds: float
    usage: Usage | None
    key: str | None  # the request key, on a turn's prompt
    stop_reason: StopReason | None  # on a turn's last message
    branch: str = ""  # on a sub-agent's message, the id of the call that started the sub-agent

    @classmethod
    def from_row(cls, row: Row, message: Message) -> Self:
        usage = None
        if row["usage"]:
            usage = Usage(**json.loads(row["usage"]))
        elif row["tokens"]:  # written in format 1
            usage = Usage(*json.loads(row["tokens"]))
        details = (row["request_key"], row["stop_reason"], row["branch"])
        return cls(message, row["written"], row["seconds"], usage, *details)

    @property
    def ends_turn(self) -> bool:
        return bool(self.stop_reason) and not self.branch


def serialize_usage(usage: Usage) -> dict[str, Any]:
    return {name: getattr(usage, name) for name in _USAGE_FIELDS}


@dataclass(frozen=True)
class ConversationSnapshot:
    """A conversation as read without its lease."""

    stored_messages: list[StoredMessage]
    pending: list[Pending]
    key_position: int | None  # the index of the message that has the requested key


@dataclass(frozen=True)
class Claim:
    """A write that was started and has no committed result."""

    conversation: str
    owner: str
    call_id: str
    name: str
    arguments: dict[str, Any]
    key: str  # its `ctx.key`
    claimed: float
    process: str | None = field(repr=False)  # None once the call is known to have stopped
    outcome: Outcome | None = field(repr=False)  # None until the claim is resolved
    result: str | None = field(repr=False)
    is_reported_to_model: bool = field(repr=False)  # whether the history contains the outcome

    @classmethod
    def from_row(cls, row: Row) -> Self:
        return cls(
            conversation=row["id"],
            owner=row["owner"],
            call_id=row["call_id"],
            name=row["name"],
            arguments=json.loads(row["arguments"]),
            key=row["call_key"],
            claimed=row["claimed"],
            process=row["process"],
            outcome=row["outcome"],
            result=json.loads(row["result"] or "null"),
            is_reported_to_model=bool(row["told"]),
        )

    @property
    def has_stopped(self) -> bool:
        """False if the call may still be running in some process."""
        return self.process is None or is_process_dead(self.process)

    def to_dict(self) -> dict[str, Any]:
        names = ("conversation", "owner", "call_id", "name", "arguments", "key", "claimed", "has_stopped")
        return {name: getattr(self, name) for name in names}


@dataclass(frozen=True, slots=True)
class StoredApproval:
    """An approval request, and its decision once there is one."""

    request: Pending
    decision: Decision | None = None

    def validate_decision(self, decision: Decision) -> None:
        """Raise ConfigError if `decision` does not suit the request, and RoleError if it lacks the approver's role."""
        name = self.request.name
        if isinstance(decision, Submitted) and not self.request.external:
            raise ConfigError(f"{name} is not an external tool, so it takes no result. Use approve() or deny().")
        if isinstance(decision, Approved) and self.request.external:
            raise ConfigError(f"{name} is an external tool, which the client runs. Use submit_result() or deny().")
        role = getattr(decision, "role", None)
        if self.request.approver not in (None, role):
            raise RoleError(f"The request for {name} needs role={self.request.approver!r}, got role={role!r}.")

    def matches_call(self, record: CallRecord) -> bool:
        """Whether `record` has the approved name and arguments. As JSON, 1, 1.0 and true are all different."""
        return self.request.name == record.name and json.dumps(self.request.arguments) == json.dumps(record.arguments)
