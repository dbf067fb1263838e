"""Executes one reply's calls: reads in parallel, and writes one at a time in the model's order."""

import asyncio
import functools
import logging
from collections import deque
from collections.abc import Sequence
from itertools import takewhile
from typing import Self

from .. import telemetry
from ..concurrency.dispatcher import Dispatcher, create_background_task
from ..messages import Call
from ..results import CallRecord, Pending
from .config import ExecutionConfig
from .delegation import get_delegate
from .outcomes import create_finished_event
from .runtime import ToolRuntime
from .serial_executor import SerialExecutor
from .state import ExecutionState
from .validation import CheckedCall, ValidCall

logger = logging.getLogger("callwright")

_AFTER_PAUSE = "Not run, because an earlier call in this reply was waiting. Make it again if it is still right."
_WAITING = "Not run yet: it waits for {}. You will be told the outcome. Do not call it again."


class ToolExecutor:
    """Validates, orders, deduplicates, approves and runs calls. It needs no model and no turn.

    Use it in `async with`, which releases the resources that tools have opened. Results are appended to `state`.
    """

    def __init__(self, config: ExecutionConfig, dispatcher: Dispatcher, state: ExecutionState | None = None) -> None:
        self._config = config
        self._dispatcher = dispatcher
        self._state = state or ExecutionState()
        self.runtime = ToolRuntime(config, dispatcher, self._state)
        self._serial_executor = SerialExecutor(config, dispatcher, self._state, self.runtime)
        self._started_reads: dict[str, tuple[ValidCall, asyncio.Future[None]]] = {}  # by call id
        self._may_speculate = True

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.cancel_started_reads()
        await self.runtime.exit_resources()

    async def execute_calls(
        self, calls: Sequence[Call], required_tool: str | None = None
    ) -> list[CallRecord] | Pending:
        """Return the outcome of each call, or stop at one that waits for approval or for the client.

        If this is interrupted, every remaining call still gets a result, so that the history stays valid.
        """
        return await self._execute_queue(self._prepare_calls(calls, required_tool))

    async def execute_deferred_call(self, call: CheckedCall) -> list[CallRecord] | Pending:
        """Carry out the stored decision on a call of an earlier turn. Its outcome is appended as a note."""
        call.is_deferred = True
        if isinstance(call, ValidCall) and call.is_write:
            call.confirmed_id = ""  # it was confirmed before it asked for approval
            self._state.identify_write(call)
        return await self._execute_queue(deque([call]))

    async def _execute_queue(self, queue: deque[CheckedCall]) -> list[CallRecord] | Pending:
        records = [call.record for call in queue]
        try:
            while queue:
                call = queue[0]
                if not _requires_serial_execution(call):
                    await self._execute_reads(queue)
                    continue
                if isinstance(call, ValidCall) and (pending := await self._serial_executor.execute_call(call)):
                    await self._state.commit()
                    self._pause_queue(queue)
                    return pending
                self._finish_call(queue.popleft())
                await self._state.commit()
        except BaseException:
            for call in queue:
                self._finish_call(call, is_durable=call is queue[0] and call.is_write and call.record.status == "error")
            raise
        finally:
            self.cancel_started_reads()
        return records

    def _pause_queue(self, queue: deque[CheckedCall]) -> None:
        call = queue.popleft()
        call.set_outcome("pending", "")
        self._state.records.append(call.record)
        while queue and not self._state.log:  # without a store, a call that has no result can never run
            self._skip_call(queue.popleft(), _AFTER_PAUSE)

    def skip_calls(self, calls: Sequence[Call], required_tool: str | None = None, *, reason: str = "") -> None:
        """Give each call a result without running it. A request that outlives its turn stays open."""
        self.cancel_started_reads()
        for call in self._prepare_calls(calls, required_tool):
            self._skip_call(call, reason)

    def _skip_call(self, call: CheckedCall, reason: str) -> None:
        if isinstance(call, ValidCall):
            request = self._state.log and self._state.log.find_request(call.call.id)
            if request and outlives_turn(request, call):
                call.set_outcome(
                    "pending", _WAITING.format(f"approval by {request.approver}" if request.approver else "the client")
                )
            elif reason:
                call.set_outcome("skipped", reason)
            if delegate := get_delegate(call.tool):
                delegate.abandon_delegated_turn(call, self._config, self._dispatcher, self._state)
        self._finish_call(call)

    def start_speculative_read(self, call: Call, required_tool: str | None = None) -> None:
        """Start a read whose arguments are complete while the rest of the reply streams, unless a write precedes it."""
        if not self._may_speculate:
            return
        checked = self.runtime.checker.check_call(call, required_tool)
        if _requires_serial_execution(checked):
            self._may_speculate = False
        elif isinstance(checked, ValidCall):
            self._start_read(checked)

    def cancel_started_reads(self) -> None:
        for _, task in self._started_reads.values():
            task.cancel()
        self._started_reads.clear()
        self._may_speculate = True

    def _prepare_calls(self, calls: Sequence[Call], required_tool: str | None) -> deque[CheckedCall]:
        queue: deque[CheckedCall] = deque()
        for call in calls:
            checked = self._get_speculative_read(call) or self.runtime.checker.check_call(call, required_tool)
            if isinstance(checked, ValidCall) and checked.is_write:
                self._state.identify_write(checked)
            queue.append(checked)
        return queue

    def _get_speculative_read(self, call: Call) -> ValidCall | None:
        """Return the read that was started for `call`, unless its arguments have changed since."""
        if call.id not in self._started_reads:
            return None
        read, task = self._started_reads[call.id]
        if read.call == call:
            return read
        task.cancel()
        del self._started_reads[call.id]
        return None

    def _finish_call(self, call: CheckedCall, *, is_durable: bool = True) -> None:
        self._state.append_result(call, is_durable=is_durable)
        if call.record.status not in ("ok", "error", "unknown"):
            logger.debug("Call %s to %r did not run: %r", call.record.id, call.record.name, call.record.content)
            if call.record.status != "pending":
                telemetry.trace_refused_call(call.record)
        if self._dispatcher.emit:
            self._dispatcher.emit(create_finished_event(call.record))

    async def _execute_reads(self, queue: deque[CheckedCall]) -> None:
        """Run the reads at the head of `queue` in parallel, and record them in order."""
        batch = list(takewhile(lambda call: not _requires_serial_execution(call), queue))
        await self._state.commit()
        if len(batch) > 1:  # a single read needs no task
            for call in batch:
                if isinstance(call, ValidCall) and call.call.id not in self._started_reads:
                    self._start_read(call)
        for call in batch:
            if call.call.id in self._started_reads:
                await self._started_reads[call.call.id][1]
            elif isinstance(call, ValidCall):
                await self._execute_read(call)
            self._finish_call(queue.popleft())
            await self._state.commit()

    def _start_read(self, call: ValidCall) -> None:
        async def execute_within_limit() -> None:
            async with self._read_semaphore:
                await self._execute_read(call)

        self._started_reads[call.call.id] = call, create_background_task(execute_within_limit())

    @functools.cached_property
    def _read_semaphore(self) -> asyncio.Semaphore:
        return asyncio.Semaphore(self._config.max_concurrency)

    async def _execute_read(self, call: ValidCall) -> None:
        if await self.runtime.admit_tool(call):
            self.runtime.announce_call(call)
            await self.runtime.run_call(call)


def outlives_turn(request: Pending, call: ValidCall) -> bool:
    """Someone else's decision is not the user's to withdraw, and a client may already have made a write."""
    return bool(request.approver) or (request.external and call.tool.is_declared_write)


def _requires_serial_execution(call: CheckedCall) -> bool:
    return not call.tool or call.tool.requires_serial_execution or bool(call.record.reason) or call.is_deferred
