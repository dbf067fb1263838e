"""The async context managers that tools open with `ctx.resource`, once in a run."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any

from ..concurrency.dispatcher import create_background_task
from .detached_writes import DetachedWrite, wait_for_writes

type Opener = Callable[[], AbstractAsyncContextManager[Any]]

_closing_tasks: set[asyncio.Future[None]] = set()  # an event loop keeps only weak references to its tasks


class RunResources:
    def __init__(self) -> None:
        self._exit_stack = contextlib.AsyncExitStack()
        self._lock = asyncio.Lock()
        self._resources: dict[Opener, Any] = {}

    async def enter_resource(self, opener: Opener) -> Any:
        async with self._lock:
            if opener not in self._resources:
                self._resources[opener] = await self._exit_stack.enter_async_context(opener())
        return self._resources[opener]

    async def exit_resources(self, detached_writes: Sequence[DetachedWrite]) -> None:
        """Exit them now, or in the background once no write in `detached_writes` can be using them."""
        if not any(write.is_running for write in detached_writes):
            await self._exit_stack.aclose()
            return
        task = create_background_task(self._exit_after_writes(detached_writes))
        _closing_tasks.add(task)
        task.add_done_callback(_closing_tasks.discard)

    async def _exit_after_writes(self, detached_writes: Sequence[DetachedWrite]) -> None:
        await wait_for_writes(detached_writes)
        await self._exit_stack.aclose()
