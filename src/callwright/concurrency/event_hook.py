"""Delivery of a run's events to `on_event`: in order, off the event loop if it blocks, and after the run too."""

import asyncio
import inspect
import logging
from collections import deque
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import Any

from ..events import Event
from .dispatcher import create_background_task
from .thread_pool import submit_to_thread

logger = logging.getLogger("callwright")

_delivery_tasks: set[asyncio.Future[None]] = set()  # an event loop keeps only weak references to its tasks


class EventHook:
    """An exception from the hook is logged, and changes nothing in the run."""

    def __init__(self, hook: Callable[[Event], Any], submit_blocking: Callable[[Callable[[], Any]], Future[Any]]):
        self._hook = hook
        self._submit_blocking = submit_blocking
        self._loop = asyncio.get_running_loop()
        self._events: deque[Event] = deque()
        self._task: asyncio.Future[None] | None = None
        self._job: asyncio.Future[Any] | None = None

    def publish_event(self, event: Event) -> None:
        self._events.append(event)
        if not self._task or self._task.done():
            self._task = create_background_task(self._deliver_events())
            _delivery_tasks.add(self._task)
            self._task.add_done_callback(_delivery_tasks.discard)

    def publish_from_thread(self, event: Event) -> None:
        """Publish from a worker thread, also after the run's event loop has ended."""
        if self._loop.is_running():
            self._loop.call_soon_threadsafe(self.publish_event, event)
            return
        self._events.append(event)
        while awaitable := self._call_until_awaitable():
            asyncio.run(_await_hook(awaitable))

    async def wait_for_delivery(self, timeout: float | None = None) -> None:
        if self._task and not self._task.done():
            await asyncio.wait([self._task], timeout=timeout)

    def detach_caller(self) -> None:
        """Deliver on worker threads from now on: the calling thread takes no more jobs."""
        if self._submit_blocking is not submit_to_thread and self._job:
            self._job.cancel()
        self._submit_blocking = submit_to_thread

    async def _deliver_events(self) -> None:
        while self._events:
            if inspect.iscoroutinefunction(self._hook):
                awaitable = self._call_until_awaitable()
            else:
                self._job = asyncio.wrap_future(self._submit_blocking(self._call_until_awaitable))
                await asyncio.wait([self._job])
                awaitable = None if self._job.cancelled() else self._job.result()
            if awaitable:
                await _await_hook(awaitable)

    def _call_until_awaitable(self) -> Awaitable[Any] | None:
        """Call the hook for each queued event, so that a burst costs one thread switch."""
        while self._events:
            try:
                result = self._hook(self._events.popleft())
            except Exception:
                logger.exception("on_event failed.")
            else:
                if inspect.isawaitable(result):
                    return result
        return None


async def _await_hook(awaitable: Awaitable[Any]) -> None:
    try:
        await awaitable
    except Exception:
        logger.exception("on_event failed.")
