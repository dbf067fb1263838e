"""A run as an async generator of its events."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator
from typing import override

from ..events import Event, Finished, TextDelta
from ..results import Result
from .dispatcher import Dispatcher, Operation, copy_partial_result, create_background_task


class _StreamDispatcher(Dispatcher):
    """A queue between the run and its consumer. `asyncio.Queue` would add several calls for each token."""

    def __init__(self) -> None:
        self.events: deque[Event] = deque()
        self.emit = self._enqueue_event
        self.is_streaming = True
        self._loop = asyncio.get_running_loop()
        self._waiting_consumer: asyncio.Future[None] | None = None
        self._waiting_run: asyncio.Future[None] | None = None

    def _enqueue_event(self, event: Event) -> None:
        self.events.append(event)
        if self._waiting_consumer:
            self.wake_consumer()

    def wake_consumer(self, _: object = None) -> None:
        if self._waiting_consumer and not self._waiting_consumer.done():
            self._waiting_consumer.set_result(None)
        self._waiting_consumer = None

    def wait_for_event(self) -> asyncio.Future[None]:
        if self._waiting_run and not self._waiting_run.done():
            self._waiting_run.set_result(None)
        self._waiting_consumer = self._loop.create_future()
        return self._waiting_consumer

    @override
    async def wait_for_consumer(self) -> None:
        if not self._waiting_consumer:
            self._waiting_run = self._loop.create_future()
            await self._waiting_run


async def stream_async(operation: Operation[Result], *, join_text: bool = False) -> AsyncGenerator[Event]:
    """Yield the events of `operation`. With `join_text`, text that arrives faster than it is read is one event."""
    dispatcher = _StreamDispatcher()
    events = dispatcher.events
    task = create_background_task(operation(dispatcher))
    task.add_done_callback(dispatcher.wake_consumer)
    try:
        while events or not task.done():
            if not events:
                await dispatcher.wait_for_event()
            elif join_text:
                yield _pop_joined_event(events)
            else:
                yield events.popleft()
    except BaseException as error:
        task.cancel()
        await asyncio.wait([task])
        copy_partial_result(task, error)
        raise
    yield Finished(task.result())


def _pop_joined_event(events: deque[Event]) -> Event:
    texts = []
    while events and type(events[0]) is TextDelta:
        texts.append(events[0].text)
        events.popleft()
    if texts:
        return TextDelta("".join(texts))
    return events.popleft()
