"""A turn of a stored conversation: started, resumed or replayed while its lease is held."""

import json
import logging
from collections.abc import Sequence

from ..concurrency.dispatcher import Dispatcher
from ..errors import EditError
from ..events import TextDelta
from ..execution.deduplication import WriteDeduplicator
from ..execution.executor import ToolExecutor, outlives_turn
from ..execution.outcomes import create_finished_event
from ..execution.validation import ValidCall
from ..messages import Message, create_runtime_message, find_turn_start
from ..results import Approved, CallRecord, Decision, Denied, Pending, Result
from ..store import StoredMessage, TurnLog, create_key_conflict_error
from ..tools.schema import ArgumentValidationError
from .branch_log import BranchLog, split_branches
from .config import RunConfig
from .recorded_turn import replay_result, restore_costs, slice_through_turn
from .recovery import StoredCall, UnresolvedWrite, determine_outcome, locate_call, locate_write
from .state import TurnState
from .turn import TurnRunner, build_result
from .unknown_outcomes import format_settled_call

logger = logging.getLogger("callwright")


class StoredTurn:
    """What recovery appends is only buffered, so it is committed together with the turn's next step."""

    def __init__(self, config: RunConfig, dispatcher: Dispatcher, turn_log: TurnLog) -> None:
        self._config = config
        self._dispatcher = dispatcher
        self._turn_log = turn_log
        self._log = BranchLog(turn_log, split_branches(turn_log.stored_messages))
        self._writes: list[UnresolvedWrite] = []

    async def record_decision(self, request_id: str, decision: Decision) -> None:
        """Store `decision`. Invalid edited arguments raise, and leave the request open."""
        if isinstance(decision, Approved) and decision.arguments is not None:
            for approval in self._turn_log.approvals:
                if approval.request.id == request_id:
                    _validate_edit(self._locate_call(approval.request.call_id), decision.arguments)
        await self._turn_log.decide_approval(request_id, decision)

    async def run_turn(self, prompt: Message | None, key: str | None) -> Result:
        """Start a turn for `prompt`, unless `key` names one that exists. With no prompt, finish the last turn."""
        stored = self._turn_log.stored_messages
        key_position = self._turn_log.key_position
        if prompt is not None and key_position is not None:
            if json.dumps(stored[key_position].message) != json.dumps(prompt):  # JSON joins a surrogate pair
                raise create_key_conflict_error(str(key))
            return await self._retry_turn(key_position)
        if prompt is not None or self._find_deferred_calls():
            return await self._start_turn(prompt)
        return await self._continue_turn(stored)

    async def _retry_turn(self, turn_start: int) -> Result:
        stored = self._turn_log.stored_messages
        pending = [approval.request for approval in self._turn_log.approvals if not approval.decision]
        stored_turn = slice_through_turn(stored, turn_start, pending)
        if len(stored_turn) == len(stored):
            return await self._continue_turn(stored)
        result = replay_result(self._config, stored_turn, pending)
        if self._dispatcher.emit and result.text:
            self._dispatcher.emit(TextDelta(result.text))
        return result

    async def _start_turn(self, prompt: Message | None) -> Result:
        """Close the last turn and carry out deferred decisions. With no prompt, their outcome starts the new turn."""
        log = self._log
        stored = self._turn_log.stored_messages
        await self._recover_writes(is_new_turn=True)
        if stored and not stored[-1].stop_reason:  # it was paused or it crashed, and now the conversation moves on
            abandoned = TurnState.from_history(log.messages, self._config.registry, log)
            ToolExecutor(self._config, self._dispatcher, abandoned).skip_calls(abandoned.unfinished_calls)
        self._report_outcomes(is_new_turn=True)
        records: list[CallRecord] = []
        requests = [await self._execute_deferred_call(call, records) for call in self._find_deferred_calls()]
        if prompt is not None:
            log.append_message(prompt)
        state = self._replay_turn(self._writes)
        if prompt is None and records:
            state.records = records  # a replayed record lacks the tool's own result
            if all(requests):  # the approved call now waits for something else
                return build_result(state, "pending", pending=requests[0])
        return await TurnRunner(self._config, self._dispatcher, state).run_turn()

    async def _continue_turn(self, stored: Sequence[StoredMessage]) -> Result:
        stop_reason = stored[-1].stop_reason if stored else None
        interrupted = [] if stop_reason else await self._recover_writes(is_new_turn=False)
        self._report_outcomes(is_new_turn=False)
        turn_start = find_turn_start(self._log.messages)
        # This turn's own writes are replayed from its messages.
        state = self._replay_turn([write for write in self._writes if write.stored.main_index < turn_start])
        for write in interrupted:
            state.writes.record_interruption(write.claim.call_id, write.claim.key)
        restore_costs(state, stored)
        return await TurnRunner(self._config, self._dispatcher, state).run_turn(stop_reason or "answer")

    def _replay_turn(self, earlier_writes: Sequence[UnresolvedWrite]) -> TurnState:
        log = self._log
        state = TurnState.from_history(log.messages, self._config.registry, log, self._create_writes(earlier_writes))
        for branch, messages in log.branches.items():
            if branch:
                state.used_call_ids.update(call.id for message in messages for call in message.calls)
        return state

    def _create_writes(self, earlier_writes: Sequence[UnresolvedWrite]) -> WriteDeduplicator:
        deduplicator = WriteDeduplicator()
        for write in earlier_writes:
            if isinstance(write.stored.call, ValidCall):
                deduplicator.record_earlier_write(write.stored.call)
        for approval in self._turn_log.approvals:
            call = self._locate_call(approval.request.call_id).call
            if not approval.decision and isinstance(call, ValidCall) and outlives_turn(approval.request, call):
                deduplicator.record_waiting_call(call.tool.name, call.call.id)
        return deduplicator

    def _locate_call(self, call_id: str) -> StoredCall:
        return locate_call(call_id, self._log.branches, self._config)

    def _find_deferred_calls(self) -> list[StoredCall]:
        """Return the calls of earlier turns that have been decided, and have no outcome yet."""
        approvals = self._turn_log.approvals
        decided = [self._locate_call(approval.request.call_id) for approval in approvals if approval.decision]
        return [stored for stored in decided if stored.call.is_deferred]

    async def _execute_deferred_call(self, stored: StoredCall, records: list[CallRecord]) -> Pending | None:
        """Append the records of the call, and of any calls inside it, to `records`."""
        state = TurnState(self._log.messages, self._log, self._create_writes(self._writes))
        state.record_unknown_writes(self._log.messages, self._config.registry)
        call = stored.call
        async with ToolExecutor(stored.config, self._dispatcher, state) as executor:
            if isinstance(call, ValidCall) and await executor.runtime.find_disabled_tools(stored.parent_tools):
                call = call.reject_call(f"Error: {call.tool.spec.name} is not available now.")
            outcome = await executor.execute_deferred_call(call)
        records += state.records
        return outcome if isinstance(outcome, Pending) else None

    async def _recover_writes(self, *, is_new_turn: bool) -> list[UnresolvedWrite]:
        """Determine each claim's outcome, and append it if its call has no result. Return those that run again."""
        interrupted = []
        for claim in self._turn_log.claims:
            write = locate_write(claim, self._log.branches, self._config)
            if write.is_retriable and not is_new_turn:
                interrupted.append(write)
            else:
                write.status, write.result = await determine_outcome(write, self._dispatcher, self._log)
                self._writes.append(write)
        for write in self._writes:
            call = write.stored.call
            call.set_outcome(write.status, write.content)
            for approval in self._turn_log.approvals:
                if approval.request.call_id == call.call.id and isinstance(approval.decision, Approved | Denied):
                    call.set_decider(approval.decision.by)
            if not write.has_result or (write.status != "unknown" and not write.claim.outcome):
                for hook in self._dispatcher.hooks:  # nothing else tells an audit log how this write ended
                    hook.publish_event(create_finished_event(call.record))
            if not write.has_result:  # writes run in order, so its result is the next message of its branch
                log = self._log if call.is_deferred else self._log.open_branch(write.stored.branch)
                log.append_message(call.create_result_message())
        return interrupted

    def _report_outcomes(self, *, is_new_turn: bool) -> None:
        """Tell the store, and the model if it can be told now, of each outcome that has become known."""
        for write in self._writes:
            claim = write.claim
            if write.status == "unknown" and not write.has_result:
                logger.warning("The outcome of %s in conversation %r is unknown.", claim.name, claim.conversation)
            if write.status == "unknown" or claim.is_reported_to_model:
                continue
            if write.has_result and is_new_turn:  # a note cannot stand between a call and its result
                outcome = f"did happen. Its result: {write.content}" if write.status == "ok" else "did not happen."
                text = f"{format_settled_call(claim.name, claim.call_id)} {outcome}"
                self._log.append_message(create_runtime_message(text))
            is_reported = is_new_turn or not write.has_result
            self._turn_log.resolve_claim(claim, write.status, write.result, is_reported_to_model=is_reported)


def _validate_edit(stored: StoredCall, arguments: dict[str, object]) -> None:
    tool = stored.call.tool
    try:
        if tool:  # a client of Temporal may have none, and the executor validates again
            tool.check(arguments)
    except ArgumentValidationError as error:
        raise EditError(f"The edited arguments are invalid, so the request still waits: {error}.") from None
