"""A call under `wrap_call`. The wrapper decides what is shown of a write, but never whether it counts as done."""

import contextlib
import copy
import inspect
import logging
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from ..errors import ToolError
from ..messages import UNKNOWN_OUTCOME_MESSAGE
from ..results import CallRecord
from ..tools.context import Context
from .config import CallWrapper
from .outcomes import RESULT_WITHHELD, Outcome, describe_failure, describe_success, rules_out_effect
from .validation import ValidCall

logger = logging.getLogger("callwright")


class WrappedCall:
    def __init__(self, call: ValidCall, run_tool: Callable[[], Awaitable[Any]]) -> None:
        self._call = call
        self._run_tool = run_tool
        self.has_started = False
        self._has_returned = False
        self._result: Any = None
        self._error: BaseException | None = None

    async def run_wrapper(self, wrapper: CallWrapper, context: Context[Any]) -> Outcome:
        call = self._call
        try:
            result = await _call_wrapper(wrapper, context, create_proposal(call.record), self.execute_tool)
        except Exception as error:
            return self._describe_wrapper_failure(error)
        if not (call.is_write and self.has_started) or self._has_returned:
            return describe_success(call, result)
        if rules_out_effect(call, self._error):
            return replace(describe_success(call, result), status="error", exception=self._error)
        return self._describe_unfinished_write()

    def _describe_wrapper_failure(self, error: Exception) -> Outcome:
        call = self._call
        if not (call.is_write and self.has_started) or rules_out_effect(call, self._error):
            return describe_failure(call, error, has_started=False)
        if not self._has_returned:
            return self._describe_unfinished_write()
        logger.error("wrap_call failed after %s had run, so its result is withheld.", call.record.name, exc_info=error)
        return Outcome("ok", RESULT_WITHHELD, self._result, error)

    def _describe_unfinished_write(self) -> Outcome:
        if self._error:
            return describe_failure(self._call, self._error)
        return Outcome("unknown", UNKNOWN_OUTCOME_MESSAGE)

    async def execute_tool(self) -> Any:
        """The wrapper's `execute`. A second call repeats a write's outcome, and not its side effect."""
        if self._call.is_write and self.has_started and not rules_out_effect(self._call, self._error):
            if self._has_returned:
                return self._result
            raise self._error or RuntimeError("execute() is already running this write.")
        self.has_started = True
        self._error = None
        try:
            self._result = await self._run_tool()
        except Exception as error:
            self._error = error
            raise
        self._has_returned = True
        return self._result


async def describe_finished_call(
    call: ValidCall, result: Any, wrapper: CallWrapper | None, context: Context[Any]
) -> Outcome:
    """Return the outcome of a call that ended elsewhere. `result` may be a `ToolError`. `wrapper` cannot undo it."""

    async def get_result() -> Any:
        if isinstance(result, ToolError):
            raise result
        return result

    if not wrapper:
        return describe_failure(call, result) if isinstance(result, ToolError) else describe_success(call, result)
    wrapped = WrappedCall(call, get_result)
    with contextlib.suppress(ToolError):
        await wrapped.execute_tool()
    outcome = await wrapped.run_wrapper(wrapper, context)
    if isinstance(result, ToolError):
        outcome.status = "error"
    return outcome


def create_proposal(record: CallRecord) -> CallRecord:
    """Return a copy of `record` for a callback, which cannot change the call through it."""
    return replace(record, arguments=copy.deepcopy(record.arguments), status="proposed", content="")


def chain_wrappers(outer: CallWrapper | None, inner: CallWrapper | None) -> CallWrapper | None:
    if not outer or not inner or outer is inner:
        return outer or inner
    return lambda context, record, execute: outer(
        context, record, lambda: _call_wrapper(inner, context, record, execute)
    )


async def _call_wrapper(
    wrapper: CallWrapper, context: Context[Any], record: CallRecord, execute: Callable[[], Awaitable[Any]]
) -> Any:
    result = wrapper(context, record, execute)
    while inspect.isawaitable(result):  # a wrapper may return `execute()` without awaiting it
        result = await result
    return result
