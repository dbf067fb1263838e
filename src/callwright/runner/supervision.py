"""What surrounds a whole run, the wait for its lease included: `timeout` and `on_event`."""

import asyncio
import inspect
import time
from annotationlib import Format
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any, override

from ..concurrency.dispatcher import Dispatcher, Operation
from ..concurrency.event_hook import EventHook
from ..concurrency.thread_pool import submit_to_thread
from ..errors import RunTimeoutError
from ..events import Event, Finished
from ..results import Result
from ..tools.context import Context
from .config import EventCallback, RunConfig

_HOOK_GRACE_SECONDS = 1.0  # how long past its timeout, or after a cancellation, a run waits for `on_event`


def supervise_run(
    operation: Operation[Result], config: RunConfig, owner: str | None = None, conversation_id: str | None = None
) -> Operation[Result]:
    if config.timeout is None and config.on_event is None:
        return operation

    async def run_supervised(parent: Dispatcher) -> Result:
        context = Context(config.context, owner=owner, conversation_id=conversation_id)
        dispatcher = _SupervisedDispatcher(parent, config, context)
        try:
            result = await _run_within_timeout(operation, dispatcher, config.timeout)
            if dispatcher.hook:
                dispatcher.hook.publish_event(Finished(result))
            return result
        finally:
            await dispatcher.close_hook()

    return run_supervised


def _bind_context(hook: EventCallback, context: Context[Any]) -> Callable[[Event], Any]:
    """`on_event` takes `(event)` or `(ctx, event)`."""
    try:
        inspect.signature(hook, annotation_format=Format.STRING).bind(None)
    except TypeError:
        return partial(hook, context)
    except ValueError:  # a builtin with no signature
        pass
    return hook


async def _run_within_timeout(operation: Operation[Result], dispatcher: Dispatcher, seconds: float | None) -> Result:
    try:
        async with asyncio.timeout(seconds) as timeout:
            return await operation(dispatcher)
    except TimeoutError as cause:
        if not timeout.expired():
            raise
        error = RunTimeoutError(f"The run did not end within timeout={seconds} seconds. Its result so far is .result.")
        error.result = getattr(cause.__cause__, "result", None)
        raise error from None


class _SupervisedDispatcher(Dispatcher):
    def __init__(self, parent: Dispatcher, config: RunConfig, context: Context[Any]) -> None:
        self._parent = parent
        self._deadline = config.timeout and time.monotonic() + config.timeout
        self.is_streaming = parent.is_streaming
        # A call on the calling thread could not be left behind at the timeout.
        self.runs_on_calling_thread = parent.runs_on_calling_thread and config.timeout is None
        self.emit = parent.emit
        self.hooks = parent.hooks
        self.hook: EventHook | None = None
        if config.on_event:
            submit = parent.submit_blocking if self.runs_on_calling_thread else submit_to_thread
            self.hook = EventHook(_bind_context(config.on_event, context), submit)
            self.hooks = (*parent.hooks, self.hook)
            self.emit = self._emit_to_both

    def _emit_to_both(self, event: Event) -> None:
        if self.hook:
            self.hook.publish_event(event)
        if self._parent.emit:
            self._parent.emit(event)

    @override
    def submit_blocking[T](self, function: Callable[[], T]) -> Future[T]:
        if self.runs_on_calling_thread:
            return self._parent.submit_blocking(function)
        return submit_to_thread(function)

    @override
    async def wait_for_consumer(self) -> None:
        if self.hook:  # an audit log has a write's start before the write does anything
            await self.hook.wait_for_delivery()
        await self._parent.wait_for_consumer()

    async def close_hook(self) -> None:
        """Wait until the hook has had every event. Any that are left, and a detached write's, reach it later."""
        if not self.hook:
            return
        timeout = self._deadline and max(self._deadline - time.monotonic(), 0) + _HOOK_GRACE_SECONDS
        task = asyncio.current_task()
        if task and task.cancelling():
            self.hook.detach_caller()
            timeout = _HOOK_GRACE_SECONDS
        try:
            await self.hook.wait_for_delivery(timeout)
        finally:
            self.hook.detach_caller()
