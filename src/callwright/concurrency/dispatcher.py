"""The link between a run and the code that started it: where events go, and where blocking calls run."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any, Protocol

from ..events import Event
from ..serialization.tool_result import collect_items
from .futures import wait_for_result
from .thread_pool import submit_to_thread

type Operation[T] = Callable[[Dispatcher], Coroutine[Any, Any, T]]
"""A validated run that has not started. Each entry point starts it with its own kind of dispatcher."""


class EventSink(Protocol):
    def publish_event(self, event: Event) -> None: ...
    def publish_from_thread(self, event: Event) -> None: ...


class Dispatcher:
    """Serves an async caller that consumes no events. `event_stream` and `sync_bridge` have the other kinds."""

    emit: Callable[[Event], None] | None = None
    hooks: Sequence[EventSink] = ()  # they get what `emit` gets, and also what no stream does
    is_streaming = False
    runs_on_calling_thread = False

    async def wait_for_consumer(self) -> None:
        """Wait until the consumer has read every event and asks for more."""

    def submit_blocking[T](self, function: Callable[[], T]) -> Future[T]:
        """Start a plain function that has no timeout."""
        return submit_to_thread(function)

    async def call_hook(self, hook: Callable[[], Any]) -> Any:
        """Call a user's hook, whether it is sync or async."""
        if inspect.iscoroutinefunction(hook):
            return await hook()
        result = await wait_for_result(self.submit_blocking(partial(call_and_consume, hook)))
        if inspect.isawaitable(result):
            return await result
        return result


def call_and_consume(function: Callable[[], Any]) -> Any:
    """Return the result of `function`, as a list if it is an iterator: a cursor works only on its own thread."""
    result = function()
    return collect_items(result) if isinstance(result, Iterator) else result


def create_background_task[T](awaitable: Awaitable[T]) -> asyncio.Future[T]:
    """Start a task that logs no warning if its exception is never retrieved."""
    task = asyncio.ensure_future(awaitable)
    task.add_done_callback(lambda done: done.cancelled() or done.exception())
    return task


def copy_partial_result(task: asyncio.Future[Any], interruption: BaseException) -> None:
    """Give `interruption` the result so far of the finished `task` that it stopped."""
    try:
        result = task.result()
    except BaseException as error:
        result = getattr(error, "result", None)
    vars(interruption)["result"] = result
