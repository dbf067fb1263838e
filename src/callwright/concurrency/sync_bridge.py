"""A run for sync callers.

They share one event loop on a background thread, so they work inside Jupyter and share one connection pool.
The calling thread waits on a queue that brings it the events, and its own plain tools to run.
"""

import asyncio
import atexit
import contextlib
import contextvars
import os
import queue
import threading
from collections.abc import Callable, Generator
from concurrent.futures import Future
from functools import partial
from typing import Any, override

from ..errors import ConfigError
from ..events import Event, Finished
from ..results import Result
from .dispatcher import Dispatcher, Operation, copy_partial_result, create_background_task
from .futures import wait_for_result
from .thread_pool import resolve_future

_STOP_TIMEOUT = 2.0


def run_sync[T](operation: Operation[T]) -> T:
    """Block until `operation` ends, and return its result."""
    try:
        next(_drive_operation(operation, is_streaming=False))
    except StopIteration as stop:
        result: T = stop.value
    return result


def stream_sync(operation: Operation[Result]) -> Generator[Event]:
    """Yield the events of `operation`."""
    yield Finished((yield from _drive_operation(operation, is_streaming=True)))


def _drive_operation[T](operation: Operation[T], is_streaming: bool) -> Generator[Event, None, T]:
    loop = get_background_loop()
    dispatcher = _SyncDispatcher(is_streaming)
    try:
        loop.call_soon_threadsafe(dispatcher.start_task, operation, context=contextvars.copy_context())
        while not isinstance(item := dispatcher.inbox.get(), asyncio.Future):
            if isinstance(item, partial):
                item()
            else:
                yield item
    except BaseException as error:  # Ctrl-C, or the consumer left the stream
        with contextlib.suppress(queue.Empty, RuntimeError):
            loop.call_soon_threadsafe(dispatcher.cancel_task)
            while not isinstance(item := dispatcher.inbox.get(timeout=_STOP_TIMEOUT), asyncio.Future):
                pass
            copy_partial_result(item, error)
        raise
    result: T = item.result()
    return result


class _SyncDispatcher(Dispatcher):
    """Sends the calling thread events, jobs to run, and at last the finished task."""

    runs_on_calling_thread = True

    def __init__(self, is_streaming: bool) -> None:
        self.inbox: queue.SimpleQueue[Event | partial[None] | asyncio.Future[Any]] = queue.SimpleQueue()
        self._task: asyncio.Future[Any] | None = None
        self.is_streaming = is_streaming
        if is_streaming:
            self.emit = self.inbox.put

    def start_task(self, operation: Operation[Any]) -> None:
        async def run_operation() -> Any:
            return await operation(self)  # inside the task, so that a failure to start reaches the caller too

        self._task = create_background_task(run_operation())
        self._task.add_done_callback(self.inbox.put)

    def cancel_task(self) -> None:
        """An interrupt can come before the task exists, or after it was received. The inbox gets one either way."""
        task = self._task or asyncio.get_running_loop().create_future()
        task.cancel()
        task.add_done_callback(self.inbox.put)

    @override
    def submit_blocking[T](self, function: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        self.inbox.put(partial(resolve_future, future, function))
        return future

    @override
    async def wait_for_consumer(self) -> None:
        if self.emit:
            await wait_for_result(self.submit_blocking(lambda: None))


class _BackgroundLoop:
    """The event loop that sync callers share, started on first use."""

    def __init__(self) -> None:
        self.reset_state()

    def reset_state(self) -> None:
        self._lock = threading.Lock()
        self._running: tuple[asyncio.AbstractEventLoop, threading.Thread] | None = None

    def get_loop(self) -> asyncio.AbstractEventLoop:
        with self._lock:
            if not self._running:
                loop = asyncio.new_event_loop()
                thread = threading.Thread(target=loop.run_forever, name="callwright", daemon=True)
                thread.start()
                self._running = loop, thread
            loop, thread = self._running
        if thread is threading.current_thread():
            raise ConfigError("An async tool cannot wait for a sync run. Use `await agent.arun(...)` there.")
        return loop

    def stop_loop(self) -> None:
        if not self._running:
            return
        loop, thread = self._running
        with contextlib.suppress(TimeoutError):
            asyncio.run_coroutine_threadsafe(_cancel_pending_tasks(), loop).result(_STOP_TIMEOUT)
        loop.call_soon_threadsafe(loop.stop)
        thread.join(_STOP_TIMEOUT)
        if not loop.is_running():
            loop.close()


async def _cancel_pending_tasks() -> None:
    tasks = asyncio.all_tasks() - {asyncio.current_task()}
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
    await asyncio.get_running_loop().shutdown_asyncgens()


_background_loop = _BackgroundLoop()
get_background_loop = _background_loop.get_loop
atexit.register(_background_loop.stop_loop)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_background_loop.reset_state)
