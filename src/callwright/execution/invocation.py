"""Running one valid call: on which thread, for how long, and what happens if the run ends first."""

import asyncio
import contextvars
import secrets
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from .. import telemetry
from ..concurrency.dispatcher import Dispatcher, call_and_consume, create_background_task
from ..concurrency.futures import wait_for_result
from ..concurrency.thread_pool import submit_to_thread
from ..messages import UNKNOWN_OUTCOME_MESSAGE
from ..serialization.tool_result import collect_items
from ..tools.context import Context
from .config import CallWrapper, ExecutionConfig
from .detached_writes import DetachedWrite, Execution
from .outcomes import RESULT_WITHHELD, Outcome, create_finished_event, describe_failure, describe_success
from .state import ExecutionState
from .validation import ValidCall
from .wrapped_call import WrappedCall


class ToolInvoker:
    def __init__(self, config: ExecutionConfig, dispatcher: Dispatcher, state: ExecutionState) -> None:
        self._config = config
        self._dispatcher = dispatcher
        self._state = state
        self.detached_writes: list[DetachedWrite] = []

    async def invoke_tool(self, call: ValidCall, context: Context[Any]) -> None:
        """Run the tool and set the outcome of `call`. Only a cancellation is raised."""
        if not telemetry.is_tracing():
            await self._record_attempt(call, context)
            return
        with telemetry.trace_call(call.record, call.call.arguments):
            await self._record_attempt(call, context)

    async def _record_attempt(self, call: ValidCall, context: Context[Any]) -> None:
        start_time = time.perf_counter()
        try:
            if self._config.wrap_call:
                outcome = await self._run_wrapped(call, context, self._config.wrap_call)
            else:
                outcome = describe_success(call, await self._run_tool(call, context))
        except (Exception, asyncio.CancelledError) as error:
            task = asyncio.current_task()
            if isinstance(error, asyncio.CancelledError) and task and task.cancelling():
                raise
            outcome = describe_failure(call, error)
        finally:
            call.record.seconds += time.perf_counter() - start_time
        outcome.update_record(call.record)
        if outcome.is_input_error:
            call.state["input_error"] = True

    async def _run_wrapped(self, call: ValidCall, context: Context[Any], wrapper: CallWrapper) -> Outcome:
        wrapped = WrappedCall(call, partial(self._run_tool, call, context))
        task = create_background_task(wrapped.run_wrapper(wrapper, context))
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError:
            if call.is_write and wrapped.has_started and not self._runs_on_calling_thread(call):
                self._detach_write(call, task, lambda outcome: outcome)  # its late result is wrapped too
            else:
                task.cancel()
            if call.is_write and call.record.status != "unknown":  # only a definite outcome releases its claim
                call.set_outcome("error", "Error: the run ended before the call started.")
            raise
        return task.result()

    async def _run_tool(self, call: ValidCall, context: Context[Any]) -> Any:
        if call.is_write:
            call.set_outcome("unknown", UNKNOWN_OUTCOME_MESSAGE)  # true if the run is cancelled from here on
        function = call.tool.bind_arguments(call.values, context)
        if not call.tool.timeout:
            return await self._run_function(call, function, None)
        async with asyncio.timeout(call.tool.timeout) as timeout:
            return await self._run_function(call, function, timeout)

    async def _run_function(self, call: ValidCall, function: Callable[[], Any], timeout: asyncio.Timeout | None) -> Any:
        result = function() if call.tool.is_async else await self._run_blocking(call, function)
        if not isinstance(result, Awaitable | AsyncIterator):  # a sync wrapper around async code returns these too
            return result
        if not call.is_write and not timeout:
            return await _await_result(result)
        task = create_background_task(_await_result(result))
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError:
            # Only its own timeout stops a write: one that is stopped half way is the worst outcome.
            if not call.is_write or (timeout and timeout.expired()):
                task.cancel()
            if call.is_write:
                self._detach_write(call, task, partial(self._describe_late_result, call))
            raise
        return task.result()

    async def _run_blocking(self, call: ValidCall, function: Callable[[], Any]) -> Any:
        job = partial(call_and_consume, function)
        if not self._runs_on_calling_thread(call):
            future = submit_to_thread(job)
        elif telemetry.is_tracing():  # the calling thread is outside the call's span
            future = self._dispatcher.submit_blocking(partial(contextvars.copy_context().run, job))
        else:
            future = self._dispatcher.submit_blocking(job)
        try:
            return await wait_for_result(future)
        except asyncio.CancelledError:
            # On the calling thread, Ctrl-C has stopped the call or it never began.
            if call.is_write and not self._runs_on_calling_thread(call):
                self._detach_write(call, future, partial(self._describe_late_result, call))
            raise

    def _runs_on_calling_thread(self, call: ValidCall) -> bool:
        return self._dispatcher.runs_on_calling_thread and not (call.tool.is_async or call.tool.timeout)

    def _detach_write(self, call: ValidCall, execution: Execution, describe: Callable[[Any], Outcome | None]) -> None:
        """Leave a write running, and tell the store and `on_event` how it ends."""
        call.key = call.key or secrets.token_hex(16)
        self.detached_writes.append(DetachedWrite(call.key, execution))
        save_result = self._state.log.detach_write(call.call.id) if self._state.log else None

        def report_outcome() -> None:
            outcome = None
            if not execution.cancelled():
                error = execution.exception()
                outcome = describe_failure(call, error) if error else describe(execution.result())
            if save_result:
                save_result(outcome.content if outcome and outcome.status == "ok" else None)
            if outcome:
                event = create_finished_event(outcome.update_record(replace(call.record)))
                for hook in self._dispatcher.hooks:
                    hook.publish_from_thread(event)

        execution.add_done_callback(lambda _: submit_to_thread(report_outcome))

    def _describe_late_result(self, call: ValidCall, result: Any) -> Outcome | None:
        if isinstance(result, Awaitable | AsyncIterator):  # nobody is left to run it
            return None
        if self._config.wrap_call:  # the wrapper has ended, and cannot redact this
            return Outcome("ok", RESULT_WITHHELD)
        return describe_success(call, result)


async def _await_result(result: Any) -> Any:
    """Await `result`, and consume an iterator that it gives: a generator's body runs only as it is read."""
    try:
        while isinstance(result, Awaitable):
            result = await result
        if isinstance(result, AsyncIterator):
            return [item async for item in result]
        return collect_items(result) if isinstance(result, Iterator) else result
    except SystemExit as error:  # it would stop the event loop, and every run on it
        raise RuntimeError(f"the tool raised {error!r}") from error
