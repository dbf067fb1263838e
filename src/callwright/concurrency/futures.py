"""Awaiting a worker thread's future. `asyncio.wrap_future` would wake the event loop once for each of a burst."""

import asyncio
from collections import deque
from concurrent.futures import Future
from weakref import WeakKeyDictionary


async def wait_for_result[T](future: Future[T]) -> T:
    """Return the result of `future`. Cancellation cancels it, which stops only a call that has not begun."""
    loop = asyncio.get_running_loop()
    waiter: asyncio.Future[None] = loop.create_future()
    wakeups = _wakeups_by_loop.get(loop) or _wakeups_by_loop.setdefault(loop, _Wakeups())
    future.add_done_callback(lambda _: wakeups.schedule_wakeup(waiter))
    try:
        await waiter
    except asyncio.CancelledError:
        future.cancel()
        raise
    try:
        return future.result()
    except StopIteration as error:  # it cannot propagate through a coroutine
        raise RuntimeError(f"the function raised {error!r}") from error


class _Wakeups:
    """The waiters of one event loop whose futures are done. They share one wake-up of that loop."""

    def __init__(self) -> None:
        self._waiters: deque[asyncio.Future[None]] = deque()
        self._is_scheduled = False

    def schedule_wakeup(self, waiter: asyncio.Future[None]) -> None:
        self._waiters.append(waiter)
        if not self._is_scheduled:
            self._is_scheduled = True
            try:
                waiter.get_loop().call_soon_threadsafe(self._wake_waiters)
            except RuntimeError:  # the loop has closed
                self._is_scheduled = False
                self._waiters.clear()

    def _wake_waiters(self) -> None:
        self._is_scheduled = False
        while self._waiters:
            waiter = self._waiters.popleft()
            if not waiter.done():
                waiter.set_result(None)


_wakeups_by_loop: WeakKeyDictionary[asyncio.AbstractEventLoop, _Wakeups] = WeakKeyDictionary()
