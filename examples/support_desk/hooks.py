"""Redaction (`wrap_call`) and the audit log (`on_event`)."""

from collections.abc import Awaitable, Callable
from typing import Any

from callwright import CallRecord, Context
from callwright.events import CallFinished, CallRunning, Event

from .context import CustomerScope
from .tables import AuditEntry

SENSITIVE_FIELDS = frozenset({"iban", "phone"})


async def redact_result(ctx: Context[CustomerScope], call: CallRecord, execute: Callable[[], Awaitable[Any]]) -> Any:
    """The model, the events and the store get only what this returns."""
    return mask_fields(await execute())


def mask_fields(value: Any) -> Any:
    """If `value` is a dict, keep only the last four characters of its sensitive fields."""
    if not isinstance(value, dict):
        return value
    return value | {name: f"****{str(value[name])[-4:]}" for name in SENSITIVE_FIELDS & value.keys()}


async def write_audit_entry(ctx: Context[CustomerScope], event: Event) -> None:
    """Record each call's start and its outcome. A write starts only after this has returned."""
    match event:
        case CallRunning(id=call_id, name=name, arguments=arguments):
            entry = AuditEntry(call_id=call_id, tool_name=name, arguments=mask_fields(arguments), status="running")
        case CallFinished(call):
            entry = AuditEntry(call_id=call.id, tool_name=call.name, arguments=mask_fields(call.arguments))
            entry.status = call.status
            entry.decided_by = call.decided_by
        case _:
            return
    entry.customer_id = ctx.data.customer.id
    entry.conversation_id = str(ctx.conversation_id)
    async with ctx.data.sessions.begin() as session:
        session.add(entry)
