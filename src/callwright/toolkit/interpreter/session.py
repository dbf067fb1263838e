"""The sandbox of one run. A worker thread blocks on it, while the event loop enforces the timeout."""

import asyncio
import threading
from collections.abc import Callable
from typing import Any

from ...concurrency.thread_pool import run_in_thread
from .cell import Cell
from .sandbox import TIMEOUT_MESSAGE, Sandbox, SandboxTerminatedError

_CLOSE_TIMEOUT = 0.25  # seconds


class _LockedSandbox:
    """A sandbox that is closed only when no thread is running code in it."""

    def __init__(self, sandbox: Sandbox, prelude: str) -> None:
        self._sandbox = sandbox
        self._pending_prelude = prelude
        self._lock = threading.Lock()

    def run_cell(self, cell: Cell) -> str | None:
        with self._lock:
            prelude = self._pending_prelude
            self._pending_prelude = ""
            return cell.run_code(self._sandbox, prelude)

    def kill_process(self) -> None:
        self._sandbox.kill_process()

    def close(self) -> None:
        with self._lock:
            self._sandbox.close()


class InterpreterSession:
    """Starts a sandbox on first use, and another after one has been terminated."""

    def __init__(self, create_sandbox: Callable[[], Sandbox], prelude: str, timeout: float) -> None:
        self._create_sandbox = create_sandbox
        self._prelude = prelude
        self._timeout = timeout
        self._sandbox: _LockedSandbox | None = None

    async def run_cell(self, cell: Cell) -> str | None:
        """Run `cell`, and return its error message, if any."""
        if self._sandbox is None:
            self._sandbox = _LockedSandbox(self._create_sandbox(), self._prelude)
        sandbox = self._sandbox
        execution = run_in_thread(sandbox.run_cell, cell)
        try:
            return await self._wait_for_execution(execution, cell)
        except BaseException as error:
            if not execution.cancel():
                execution.exception()  # marks it as retrieved, so that asyncio logs nothing
            cell.abort_execution(TIMEOUT_MESSAGE)
            sandbox.kill_process()
            await self.aclose()
            if not isinstance(error, SandboxTerminatedError):
                raise
            return f"{error} Its variables are gone."

    async def _wait_for_execution(self, execution: asyncio.Future[str | None], cell: Cell) -> str | None:
        futures: list[asyncio.Future[Any]] = [execution, cell.abort_reason]
        await asyncio.wait(futures, timeout=self._timeout, return_when=asyncio.FIRST_COMPLETED)
        if cell.abort_reason.done():
            raise SandboxTerminatedError(cell.abort_reason.result())
        if not execution.done():
            raise SandboxTerminatedError(TIMEOUT_MESSAGE)
        return execution.result()

    async def aclose(self) -> None:
        if self._sandbox is None:
            return
        closing = run_in_thread(self._sandbox.close)
        self._sandbox = None
        # Killing a worker does not wake a thread that sleeps on its behalf, so closing may finish later.
        await asyncio.wait([closing], timeout=_CLOSE_TIMEOUT)
