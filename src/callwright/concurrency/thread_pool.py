"""Worker threads for blocking calls.

They are daemons, unlike those of `ThreadPoolExecutor`, so that a tool that hangs cannot block the process's exit.
Their number has no limit, so that a slow tool in one run never delays another run.
"""

import asyncio
import contextlib
import contextvars
import os
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import Any

_IDLE_TIMEOUT = 30.0


def submit_to_thread[T](function: Callable[[], T]) -> Future[T]:
    """Start `function` in a worker, with the current context variables."""
    future: Future[T] = Future()
    _pool.submit_job(partial(_run_in_worker, future, partial(contextvars.copy_context().run, function)))
    return future


def run_in_thread[T](function: Callable[..., T], *arguments: Any) -> asyncio.Future[T]:
    """Start `function(*arguments)` in a worker. Cancellation stops the wait, but not a call that has begun."""
    return asyncio.wrap_future(submit_to_thread(partial(function, *arguments)))


async def run_shielded_in_thread[T](function: Callable[..., T], *arguments: Any) -> T:
    """Like `run_in_thread`, but cancellation waits for the call, so that the caller knows how a transaction ended."""
    future = run_in_thread(function, *arguments)
    try:
        await asyncio.wait([future])
    except asyncio.CancelledError:
        while not future.done():
            with contextlib.suppress(asyncio.CancelledError):  # web frameworks cancel repeatedly
                await asyncio.wait([future])
        future.exception()  # marks it as retrieved
        raise
    return future.result()


def resolve_future[T](future: Future[T], function: Callable[[], T]) -> None:
    """Call `function` on this thread, unless `future` was cancelled. An exit or an interrupt propagates."""
    if not future.set_running_or_notify_cancel():
        return
    try:
        result = function()
    except Exception as error:
        future.set_exception(error)
    else:
        future.set_result(result)


def _run_in_worker[T](future: Future[T], function: Callable[[], T]) -> None:
    try:
        resolve_future(future, function)
    except BaseException as error:  # SystemExit would stop the event loop that awaits `future`
        future.set_exception(RuntimeError(f"the function raised {error!r}"))


class _ThreadPool:
    def __init__(self) -> None:
        self.reset_state()

    def reset_state(self) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._spare_count = 0  # idle workers minus queued jobs

    def submit_job(self, job: Callable[[], None]) -> None:
        self._jobs.put(job)
        if self._add_spare(-1) < 0:
            with contextlib.suppress(RuntimeError):  # at the system's thread limit, the job waits for a busy worker
                threading.Thread(target=self._run_worker, name="callwright-worker", daemon=True).start()

    def _add_spare(self, count: int) -> int:
        with self._lock:
            self._spare_count += count
            return self._spare_count

    def _run_worker(self) -> None:
        self._add_spare(1)
        while True:
            try:
                job = self._jobs.get(timeout=_IDLE_TIMEOUT)
            except queue.Empty:
                with self._lock:
                    if self._spare_count > 0:
                        self._spare_count -= 1
                        return
            else:
                job()
                del job  # an idle worker must not keep a result alive
                self._add_spare(1)


_pool = _ThreadPool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.reset_state)
