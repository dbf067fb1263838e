"""The writes that the earlier turns of a history left with an unknown outcome."""

from collections.abc import Iterable, Iterator, Sequence

from ..execution.deduplication import get_call_fingerprint
from ..execution.delegation import read_delegated_turn
from ..execution.validation import ValidCall, replay_call
from ..messages import Message
from ..tools.registry import ToolRegistry


def format_settled_call(name: str, call_id: str) -> str:
    """Return how a note about a settled outcome begins. Stored notes are recognised by this text."""
    return f"The earlier {name} call ({call_id}), whose outcome was unknown,"


def find_unknown_writes(
    messages: Sequence[Message], registry: ToolRegistry, *, includes_sub_agents: bool
) -> Iterator[ValidCall]:
    """Yield the unknown writes that neither a later note nor a successful retry has settled."""
    if any(message.outcome == "unknown" for message in messages):
        yield from _find_unsettled_writes(messages, registry)
    for message in messages if includes_sub_agents and registry.has_delegates else ():
        if delegated := read_delegated_turn(registry.find_tool(message.name), message):
            yield from find_unknown_writes(*delegated, includes_sub_agents=True)


def _find_unsettled_writes(messages: Sequence[Message], registry: ToolRegistry) -> Iterable[ValidCall]:
    calls = {call.id: call for message in messages for call in message.calls}
    writes: dict[str, ValidCall] = {}  # by call id
    for message in messages:
        if message.call_id in calls and (message.outcome == "unknown" or (writes and message.outcome == "ok")):
            write = replay_call(calls[message.call_id], message, registry, messages)
            if isinstance(write, ValidCall) and write.is_write and not write.tool.is_delegate:
                _record_attempt(write, writes)
        elif message.status == "note":
            writes = {
                call_id: write
                for call_id, write in writes.items()
                if not message.text.startswith(format_settled_call(write.tool.name, call_id))
            }
    return writes.values()


def _record_attempt(write: ValidCall, writes: dict[str, ValidCall]) -> None:
    if write.record.status == "unknown":
        writes[write.call.id] = write
    elif write.is_retriable:
        fingerprint = get_call_fingerprint(write)
        for call_id in [call_id for call_id, other in writes.items() if get_call_fingerprint(other) == fingerprint]:
            del writes[call_id]
