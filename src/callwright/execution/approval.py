"""Deciding whether a call needs approval or the client's result, and getting it."""

import logging
from functools import partial

from ..concurrency.dispatcher import Dispatcher
from ..results import Approved, Decision, Denied, Pending
from .config import ApprovalCallback, ExecutionConfig
from .runtime import ToolRuntime
from .state import ExecutionState
from .validation import ValidCall
from .wrapped_call import create_proposal

logger = logging.getLogger("callwright")


class ApprovalGate:
    def __init__(
        self, config: ExecutionConfig, dispatcher: Dispatcher, state: ExecutionState, runtime: ToolRuntime
    ) -> None:
        self._config = config
        self._dispatcher = dispatcher
        self._state = state
        self._runtime = runtime

    async def get_decision(self, call: ValidCall) -> Decision | Pending | None:
        """Return the stored decision on `call`, else the callback's, else a stored request for one.

        None means that there is nobody to ask.
        """
        log = self._state.log
        if log and (stored := log.get_approval_state(call.record)):
            return stored
        is_required = await self.is_approval_required(call)
        if not is_required and not call.record.reason:
            return Approved()
        approver = call.tool.approver if is_required else None
        if self._config.approve:
            decision = await self._ask_callback(self._config.approve, call)
            if isinstance(decision, Denied) or approver in (None, decision.role):
                return decision
        if log:
            return await log.request_approval(call.record, approver=approver)
        if is_required:
            logger.warning(
                "%s needs approval, with nobody to ask: use approve= or agent.conversation().", call.tool.name
            )
            return Denied("there is nobody to ask")
        return None

    async def request_result(self, call: ValidCall) -> Pending:
        """Hand the call to an external tool over to the client."""
        record = call.record
        if self._state.log:
            return await self._state.log.request_approval(record, external=True)
        return Pending(record.id, record.id, record.name, record.arguments, external=True)

    async def _ask_callback(self, approve: ApprovalCallback, call: ValidCall) -> Approved | Denied:
        """True approves, with any edits that the callback made to the arguments. A string is a denial's reason."""
        await self._state.commit()
        await self._dispatcher.wait_for_consumer()
        proposal = create_proposal(call.record)
        answer = await self._dispatcher.call_hook(partial(approve, proposal))
        if isinstance(answer, Approved | Denied):
            return answer
        if answer is not True:
            return Denied(answer if isinstance(answer, str) else "")
        if proposal.arguments == call.record.arguments:
            return Approved()
        return Approved(dict(proposal.arguments))

    async def is_approval_required(self, call: ValidCall) -> bool:
        tool = call.tool
        if not callable(tool.approval):
            return tool.approval
        try:
            predicate = tool.bind_hook(tool.approval, call.values, self._runtime.create_context(call))
            return bool(await self._dispatcher.call_hook(predicate))
        except Exception:
            logger.exception("The approval predicate of %s failed, so the call needs approval.", tool.name)
            return True
