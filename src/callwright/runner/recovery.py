"""Finding a stored call again, and what became of a write that a crash or a failure left without a result."""

import asyncio
import logging
from dataclasses import dataclass
from typing import Any

from ..concurrency.dispatcher import Dispatcher
from ..errors import StoreError, ToolError
from ..execution.runtime import ToolRuntime
from ..execution.state import ExecutionState
from ..execution.validation import CheckedCall, ValidCall, validate_call
from ..execution.wrapped_call import describe_finished_call
from ..messages import UNKNOWN_OUTCOME_MESSAGE, Status
from ..store import Claim
from ..tools.context import Context
from ..tools.registry import AnyTool
from .branch_log import MAIN_BRANCH, Branches, BranchLog
from .config import RunConfig
from .sub_agent import SubAgent

logger = logging.getLogger("callwright")

_DID_NOT_HAPPEN = "Error: the call was interrupted, and did not happen."


@dataclass(slots=True)
class StoredCall:
    """A call in a stored conversation, validated against the agent or sub-agent that made it."""

    call: CheckedCall
    config: RunConfig
    branch: str
    main_index: int  # of the reply, in the main branch, that led to the call
    outcome: Status | None  # the latest that the history has for it
    parent_tools: tuple[AnyTool, ...] = ()  # the sub-agents that it is inside


@dataclass(slots=True)
class UnresolvedWrite:
    """A claimed write that has no definite result in the history, and what is known of it now."""

    claim: Claim
    stored: StoredCall
    status: Status = "unknown"
    result: str = ""

    @property
    def has_result(self) -> bool:
        """Whether the history has a result for it, which says that its outcome is unknown."""
        return self.stored.outcome not in (None, "pending")

    @property
    def is_retriable(self) -> bool:
        """Whether continuing its turn simply runs it again, with the same key."""
        call = self.stored.call
        is_idempotent = isinstance(call, ValidCall) and call.tool.effect == "idempotent"
        return is_idempotent and not self.stored.outcome and not self.claim.outcome

    @property
    def content(self) -> str:
        """What the model is told of the outcome."""
        match self.status:
            case "ok":
                return self.result or "Done."
            case "error":
                return f"{_DID_NOT_HAPPEN} {self.result.removeprefix('Error: ')}".strip()
            case _:
                return UNKNOWN_OUTCOME_MESSAGE


def locate_call(call_id: str, branches: Branches, config: RunConfig) -> StoredCall:
    outcome = None
    for branch in (MAIN_BRANCH, *branches.keys() - {MAIN_BRANCH}):  # a deferred call's note is in the main branch
        messages = branches[branch]
        for index in reversed(range(len(messages))):
            if messages[index].call_id == call_id:
                outcome = outcome or messages[index].outcome
            for call in messages[index].calls:
                if call.id != call_id:
                    continue
                parent_tools: tuple[AnyTool, ...] = ()
                if branch:
                    parent = locate_call(branch, branches, config)
                    parent_tools = tuple(filter(None, [*parent.parent_tools, parent.call.tool]))
                    index = parent.main_index
                    config = _get_sub_agent_config(parent)
                checked = validate_call(call, config.registry, messages)
                checked.record.parent_id = branch or None
                checked.is_deferred = outcome == "pending"
                return StoredCall(checked, config, branch, index, outcome, parent_tools)
    raise StoreError(f"The store has lost call {call_id!r} of this conversation. Restore it from a backup.")


def _get_sub_agent_config(parent: StoredCall) -> RunConfig:
    tool = parent.call.tool
    if tool and isinstance(tool.function, SubAgent):
        return tool.function.create_config(parent.config)
    return parent.config  # the sub-agent has been removed since


def locate_write(claim: Claim, branches: Branches, config: RunConfig) -> UnresolvedWrite:
    stored = locate_call(claim.call_id, branches, config)
    call = stored.call
    if isinstance(call, ValidCall):
        call.key = claim.key
        if claim.arguments != call.record.arguments and call.set_arguments(claim.arguments):
            call.state["arguments"] = claim.arguments  # an approver edited them
    return UnresolvedWrite(claim, stored)


async def determine_outcome(write: UnresolvedWrite, dispatcher: Dispatcher, log: BranchLog) -> tuple[Status, str]:
    """Return the status and result that the store has for `write`, or else that its `reconcile` hook finds."""
    claim = write.claim
    call = write.stored.call
    if claim.outcome:
        return claim.outcome, claim.result or ""
    if not isinstance(call, ValidCall) or not call.tool.reconcile:
        return "unknown", ""
    # Read first: a process that dies after the hook has looked may have written in between.
    has_stopped = claim.has_stopped
    runtime = ToolRuntime(write.stored.config, dispatcher, ExecutionState(log.messages, log))
    context = runtime.create_context(call)
    try:
        result = await _call_reconcile_hook(call, dispatcher, context)
        # A look-up that finds nothing returns None, False or an empty list.
        if not result or (isinstance(result, ToolError) and not has_stopped):
            return "unknown", ""
        outcome = await describe_finished_call(call, result, write.stored.config.wrap_call, context)
    finally:
        await runtime.exit_resources()
    return outcome.status, outcome.content


async def _call_reconcile_hook(call: ValidCall, dispatcher: Dispatcher, context: Context[Any]) -> Any:
    """Return the hook's result or its `ToolError`, or None if it fails."""
    assert call.tool.reconcile
    try:
        async with asyncio.timeout(call.tool.timeout):
            return await dispatcher.call_hook(call.tool.bind_hook(call.tool.reconcile, call.values, context))
    except ToolError as error:
        return error
    except Exception:
        logger.exception("The reconcile hook of %s failed.", call.tool.name)
        return None
