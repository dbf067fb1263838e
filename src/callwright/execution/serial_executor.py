"""The path of a call that runs alone: a write, or a read that keeps state or may have to wait for someone."""

import logging
from typing import Any

from ..concurrency.dispatcher import Dispatcher
from ..errors import ToolError
from ..messages import UNKNOWN_OUTCOME_MESSAGE
from ..results import Approved, Denied, Pending, Submitted
from ..serialization.arguments import serialize_arguments
from .approval import ApprovalGate
from .config import ExecutionConfig
from .confirmation import get_confirmation_spec
from .deduplication import Objection
from .delegation import get_delegate
from .detached_writes import wait_for_conversation
from .runtime import ToolRuntime
from .state import ExecutionState
from .validation import ValidCall
from .wrapped_call import describe_finished_call

logger = logging.getLogger("callwright")

_AFTER_FAILURE = "Not run, because an earlier call in this reply did not succeed. Make it again if it is still right."
_STILL_RUNNING = "Not run, because an earlier call that timed out is still running. Tell the user."


class SerialExecutor:
    def __init__(
        self, config: ExecutionConfig, dispatcher: Dispatcher, state: ExecutionState, runtime: ToolRuntime
    ) -> None:
        self._config = config
        self._dispatcher = dispatcher
        self._state = state
        self._runtime = runtime
        self._approval_gate = ApprovalGate(config, dispatcher, state, runtime)

    async def execute_call(self, call: ValidCall) -> Pending | None:
        """Set the outcome of `call`, or return the request that it waits for."""
        if submitted := self._find_submission(call):  # it has happened, whatever the checks would say now
            await self._accept_result(call, submitted)
            return None
        if not await self._runtime.admit_tool(call):
            if delegate := get_delegate(call.tool):
                delegate.abandon_delegated_turn(call, self._config, self._dispatcher, self._state)
            return None
        if not self._admit_write(call):
            return None
        match await self._approval_gate.get_decision(call):
            case Pending() as pending:
                return pending
            case Denied(reason, by):
                call.set_decider(by)
                call.set_outcome(
                    "denied", f"Not run: approval was denied{reason and f' ({reason})'}. Do not call it again."
                )
            case Approved(arguments, by, role):
                call.set_decider(by)
                if arguments is None or await self._admit_edit(call, arguments, role):
                    return await self._execute_approved(call)
            case _:
                _refuse_untrusted_value(call)
        return None

    def _admit_write(self, call: ValidCall) -> bool:
        """Return whether the turn's earlier writes allow this call. If not, set its outcome."""
        if not call.is_write:
            return True
        reply = self._state.reply
        objection = self._state.writes.check_write(call, reply)
        if call.confirmed_id and not self._config.allows_confirmation:
            objection = Objection("refused", "this model cannot confirm a held call")
        if objection and objection.held and self._config.allows_confirmation:
            call.state["held"] = True
            tool_name = get_confirmation_spec(self._config.registry).name
            call.set_outcome(
                objection.status,
                f"Held, not run: {objection.reason}. If the user's request needs it to run now, call "
                f"{tool_name}(call_id={serialize_arguments(call.call.id)}). Otherwise go on without it.",
            )
        elif objection:
            call.set_outcome(objection.status, f"Not run: {objection.reason}. Do not call it again.")
        elif reply.has_failure:
            call.set_outcome("skipped", _AFTER_FAILURE)
        return not (objection or reply.has_failure)

    def _find_submission(self, call: ValidCall) -> Submitted | None:
        """Return the client's result. A call that went to the client takes the arguments that it went with."""
        log = self._state.log
        request = log and call.tool.external and log.find_request(call.call.id)
        if not log or not request or not request.external:
            return None
        if request.arguments != call.record.arguments:
            self._apply_edit(call, request.arguments)
        stored = log.get_approval_state(call.record)
        return stored if isinstance(stored, Submitted) else None

    async def _admit_edit(self, call: ValidCall, arguments: dict[str, Any], role: str | None) -> bool:
        """An approver's arguments get the checks that the model's did, so an edit cannot get around a role."""
        if not self._apply_edit(call, arguments):
            return False
        approver = call.tool.approver
        if approver not in (None, role) and await self._approval_gate.is_approval_required(call):
            call.set_outcome("denied", f"Not run: the arguments were changed, and now need approval by {approver}.")
            return False
        return self._admit_write(call)

    def _apply_edit(self, call: ValidCall, arguments: dict[str, Any]) -> bool:
        if not call.set_arguments(arguments):
            return False
        call.state["arguments"] = call.record.arguments
        if call.is_write:
            self._state.identify_write(call)
        return True

    async def _execute_approved(self, call: ValidCall) -> Pending | None:
        self._runtime.announce_call(call)
        if call.tool.external:
            return await self._approval_gate.request_result(call)
        if delegate := get_delegate(call.tool):
            answer = await delegate.run_delegated_turn(call, self._config, self._dispatcher, self._state)
            if isinstance(answer, Pending):
                return answer
            await self._accept_result(call, Submitted(answer))
        elif call.is_write:
            await self._execute_write(call)
        else:
            await self._runtime.run_call(call)
        if "arguments" in call.state:
            call.record.content += (
                f"\nThe approver changed the arguments to {serialize_arguments(call.record.arguments)}."
            )
        return None

    async def _execute_write(self, call: ValidCall) -> None:
        state = self._state
        if not await wait_for_conversation(state.source_messages, call.key):
            call.set_outcome("skipped", _STILL_RUNNING)
            return
        await self._dispatcher.wait_for_consumer()  # a consumer that has left the stream must not get an order
        if state.log:
            await state.log.claim_write(call.record, call.key)
        await self._runtime.run_call(call)
        may_retry = call.record.status == "unknown" and call.tool.effect == "idempotent"
        if may_retry and await wait_for_conversation(state.source_messages, call.key):
            await self._runtime.run_call(call)
            if call.record.status == "error":  # that describes only the second attempt
                call.set_outcome("unknown", UNKNOWN_OUTCOME_MESSAGE)

    async def _accept_result(self, call: ValidCall, submitted: Submitted) -> None:
        """Record a result that was produced elsewhere."""
        result: Any = ToolError(submitted.content) if submitted.is_error else submitted.content
        if submitted.files and self._config.wrap_call:  # it must see them, to pass them on or to withhold them
            result = [result, *submitted.files]
        outcome = await describe_finished_call(call, result, self._config.wrap_call, self._runtime.create_context(call))
        if not self._config.wrap_call:
            outcome.files = submitted.files
        outcome.update_record(call.record)


def _refuse_untrusted_value(call: ValidCall) -> None:
    logger.warning(
        "A call to %s was refused, with nobody to ask: an argument has no trusted origin. If the tool that supplied "
        "the value returns only your own data, declare it with trusted=True. Otherwise use approve= or a store.",
        call.tool.name,
    )
    call.set_outcome("refused", f"Not run. {call.record.reason} Ask the user to give this value in a message.")
