"""Async access to a database. The transactions of concurrent turns are committed in batches that share one sync.

A thread waits only briefly for a lock, and the awaiting task retries until its own deadline. So lock waits do not add
up in a queue, and a cancellation takes effect after the current attempt.
"""

import asyncio
import contextlib
import contextvars
import copy
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from operator import attrgetter
from typing import Any, override

from .database import LOCK_TIMEOUT_SECONDS, Database, Session, lock_timeout_override
from .errors import LockTimeoutError
from .work_queue import WorkQueue, process_queue

_ATTEMPT_TIMEOUT_SECONDS = 0.25
_MAX_BACKOFF_SECONDS = 4.0
_MAX_BATCH_SIZE = 128  # limits how long a batch holds its locks
_MAX_CONCURRENT_BATCH_COUNT = 3
_MAX_CONCURRENT_OPERATION_COUNT = 4


class UncancellableFuture[T](asyncio.Future[T]):
    """A task that is cancelled while it awaits this future gets its CancelledError when the future is done."""

    @override
    def cancel(self, msg: Any = None) -> bool:
        return False


@dataclass(slots=True)
class Transaction:
    """One turn's atomic change.

    Attributes:
        function: Runs the statements on a store thread. It is called again if its batch is rolled back.
        conversation_id: The conversation whose row it locks.
        on_commit: Called on the event loop after the commit, even if the awaiting task was cancelled.
        on_lock_timeout: Called on the event loop before each retry.
    """

    function: Callable[[Session], Any]
    conversation_id: str
    is_durable: bool = True
    on_commit: Callable[[], None] | None = None
    on_lock_timeout: Callable[[], None] | None = None


@dataclass(slots=True)
class _Attempt:
    transaction: Transaction
    future: asyncio.Future[Any] = field(default_factory=UncancellableFuture)
    result: Any = None
    error: Exception | None = None
    is_row_locked: bool = False  # its own statement timed out, and not the batch's BEGIN or another's statement


class Scheduler:
    def __init__(self, database: Database) -> None:
        self.database = database
        self._operation_queue = WorkQueue(_MAX_CONCURRENT_OPERATION_COUNT, process_queue)
        self._batch_queue = WorkQueue(min(database.max_writer_count, _MAX_CONCURRENT_BATCH_COUNT), process_queue)
        self._queued_attempts: deque[_Attempt] = deque()
        self._lock = threading.Lock()

    async def run_operation[T](self, function: Callable[[], T]) -> T:
        """Run `function` on a store thread. It is called again after a lock timeout, so it may commit only once."""
        deadline = time.monotonic() + LOCK_TIMEOUT_SECONDS
        while True:
            future: asyncio.Future[T] = UncancellableFuture()
            job = partial(contextvars.copy_context().run, _run_operation, function, future, deadline)
            self._operation_queue.submit_job(job)
            try:
                return await future
            except LockTimeoutError:
                if time.monotonic() > deadline:
                    raise

    async def run_transaction(self, transaction: Transaction) -> Any:
        """Commit `transaction` in the next batch, and return the result of its function."""
        deadline = time.monotonic() + LOCK_TIMEOUT_SECONDS
        backoff_seconds = _ATTEMPT_TIMEOUT_SECONDS
        while True:
            attempt = _Attempt(transaction)
            self._enqueue_attempt(attempt)
            try:
                return await attempt.future
            except LockTimeoutError:
                if time.monotonic() > deadline:
                    raise
            if transaction.on_lock_timeout:
                transaction.on_lock_timeout()
            if attempt.is_row_locked:  # the rest of its batch is retried without it
                backoff_seconds = min(2 * backoff_seconds, _MAX_BACKOFF_SECONDS)
                await asyncio.sleep(min(backoff_seconds, deadline - time.monotonic()))

    def _enqueue_attempt(self, attempt: _Attempt) -> None:
        with self._lock:
            self._queued_attempts.append(attempt)
            starts_batch = len(self._queued_attempts) % _MAX_BATCH_SIZE == 1
        if starts_batch:
            self._batch_queue.submit_job(self._commit_next_batch)

    # The methods below block, and run on a store thread.

    def _dequeue_attempts(self, max_count: int) -> list[_Attempt]:
        with self._lock:
            return [self._queued_attempts.popleft() for _ in range(min(max_count, len(self._queued_attempts)))]

    def _commit_next_batch(self) -> None:
        attempts = self._dequeue_attempts(_MAX_BATCH_SIZE)
        attempts.sort(key=attrgetter("transaction.conversation_id"))  # every process locks rows in this order
        batches = deque([attempts])
        try:
            while batches:
                if batches[0]:
                    batches += self._commit_batch(batches[0])
                batches.popleft()
        except Exception as error:  # the queued attempts would each wait for the same failure
            failed_attempts = [attempt for batch in batches for attempt in batch]
            failed_attempts += self._dequeue_attempts(len(self._queued_attempts))
            for attempt in failed_attempts:
                attempt.error = copy.copy(error)  # each turn attaches its own result to its error
            _notify_tasks(failed_attempts)

    def _commit_batch(self, batch: list[_Attempt]) -> list[list[_Attempt]]:
        """Commit `batch`. If one of its transactions fails, return smaller batches that isolate the failure.

        Raise if the database is locked or unreachable.
        """
        is_durable = any(attempt.transaction.is_durable for attempt in batch)
        index = -1  # of the running transaction; len(batch) during the commit
        try:
            with self.database.open_transaction(is_durable=is_durable, timeout=_ATTEMPT_TIMEOUT_SECONDS) as session:
                for index, attempt in enumerate(batch):  # noqa: B007
                    attempt.result = attempt.transaction.function(session)
                index = len(batch)
        except LockTimeoutError:
            if index in range(len(batch)):
                batch[index].is_row_locked = True
            raise
        except Exception as error:
            if index < 0:
                raise
            if len(batch) > 1:
                return _split_batch(batch, index)
            batch[0].error = error
        _notify_tasks(batch)
        return []


def _split_batch(batch: list[_Attempt], failed_index: int) -> list[list[_Attempt]]:
    if failed_index == len(batch):  # any of them may have failed the commit, for example by filling the disk
        return [[attempt] for attempt in batch]
    return [batch[:failed_index], [batch[failed_index]], batch[failed_index + 1 :]]


def _notify_tasks(attempts: Sequence[_Attempt]) -> None:
    """Wake each event loop once."""
    attempts_by_loop = defaultdict(list)
    for attempt in attempts:
        attempts_by_loop[attempt.future.get_loop()].append(attempt)
    for loop, loop_attempts in attempts_by_loop.items():
        _schedule_callback(loop, _resolve_attempts, loop_attempts)


def _resolve_attempts(attempts: Sequence[_Attempt]) -> None:
    for attempt in attempts:
        if attempt.error:
            attempt.future.set_exception(attempt.error)
            continue
        if attempt.transaction.on_commit:
            attempt.transaction.on_commit()
        attempt.future.set_result(attempt.result)


def _run_operation[T](function: Callable[[], T], future: asyncio.Future[T], deadline: float) -> None:
    lock_timeout_override.set(max(min(_ATTEMPT_TIMEOUT_SECONDS, deadline - time.monotonic()), 0))
    try:
        result = function()
    except Exception as error:
        _schedule_callback(future.get_loop(), future.set_exception, error)
    else:
        _schedule_callback(future.get_loop(), future.set_result, result)


def _schedule_callback[T](loop: asyncio.AbstractEventLoop, callback: Callable[[T], None], argument: T) -> None:
    with contextlib.suppress(RuntimeError):  # the loop is closed, so no task is waiting
        loop.call_soon_threadsafe(callback, argument)
