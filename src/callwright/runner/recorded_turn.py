"""Reading a stored turn back, with nothing run."""

from collections.abc import Sequence

from ..errors import ConflictError
from ..results import CallRecord, Pending, Result
from ..store import StoredMessage
from ..usage import NO_USAGE
from .branch_log import MAIN_BRANCH, split_branches
from .config import RunConfig
from .state import TurnState
from .turn import build_recorded_result, build_result


def slice_through_turn(
    stored: Sequence[StoredMessage], turn_start: int, pending: Sequence[Pending]
) -> Sequence[StoredMessage]:
    """Return the history up to the end of the turn at index `turn_start`, or up to its request that still waits."""
    waiting_call_ids = {request.call_id for request in pending}
    for index in range(turn_start + 1, len(stored)):
        if stored[index].stop_reason:
            return stored[: index + 1]
        if stored[index].message.call_id in waiting_call_ids:
            return stored[:index]
        if _starts_turn(stored[index]):
            raise ConflictError(
                f"The turn of key {stored[turn_start].key!r} never finished, and the conversation has moved on. "
                "Its messages show what was done."
            )
    return stored


def restore_costs(state: TurnState, stored: Sequence[StoredMessage]) -> None:
    """Give the replayed last turn of `stored` its tokens and durations, its sub-agents' included."""
    turn_start = next((index for index in reversed(range(len(stored))) if _starts_turn(stored[index])), 0)
    state.usage = sum((entry.usage for entry in stored[turn_start:] if entry.usage), NO_USAGE)
    seconds_by_call_id = {entry.message.call_id: entry.seconds for entry in stored[turn_start:]}
    for record in state.records:
        record.seconds = seconds_by_call_id.get(record.id, 0.0)


def replay_result(config: RunConfig, stored: Sequence[StoredMessage], pending: Sequence[Pending]) -> Result:
    """Return the last turn of `stored` as it stands."""
    state = TurnState.from_history(split_branches(stored)[MAIN_BRANCH], config.registry)
    restore_costs(state, stored)
    if isinstance(config.instructions, str):
        state.instructions = config.instructions
    if state.answer and stored[-1].stop_reason:
        return build_recorded_result(config, state, stored[-1].stop_reason)
    answered_call_ids = {entry.message.call_id for entry in stored}
    for request in pending:
        if request.call_id not in answered_call_ids:
            record = CallRecord(request.call_id, request.name, request.arguments, "pending", reason=request.reason)
            state.records.append(record)
            return build_result(state, "pending", pending=request)
    return build_result(state, "error")


def has_deferred_decision(stored: Sequence[StoredMessage], pending: Sequence[Pending]) -> bool:
    """Whether a request that outlived its turn has been decided, and the decision is not yet carried out."""
    outcomes = {entry.message.call_id: entry.message.outcome for entry in stored}
    waiting_call_ids = {call_id for call_id, outcome in outcomes.items() if outcome == "pending"}
    requested_ids = {request.call_id for request in pending}
    # A sub-agent that was approved late is still waiting while one of its own calls is.
    requested_ids |= {entry.branch for entry in stored if any(call.id in requested_ids for call in entry.message.calls)}
    return bool(waiting_call_ids - requested_ids)


def _starts_turn(entry: StoredMessage) -> bool:
    return not entry.branch and entry.message.starts_turn
