"""A served call's `CallProgress` events as MCP progress notifications."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, override

from ..concurrency.dispatcher import Dispatcher, create_background_task
from ..errors import require_extra
from ..events import CallProgress, Event

with require_extra("mcp"):
    from mcp.server.session import ServerSession

_MIN_INCREMENT = 1e-6  # MCP requires each notification's progress to exceed the last


class ProgressDispatcher(Dispatcher):
    """Serves one request. Blocking calls run where `parent` runs them."""

    def __init__(self, parent: Dispatcher, session: ServerSession) -> None:
        self._parent = parent
        self._session = session
        self._progress = 0.0
        self._notifications: set[asyncio.Future[Any]] = set()
        self.runs_on_calling_thread = parent.runs_on_calling_thread
        self.emit = self._forward_progress

    @override
    def submit_blocking[T](self, function: Callable[[], T]) -> Future[T]:
        return self._parent.submit_blocking(function)

    async def flush_notifications(self) -> None:
        """Wait until every notification is sent, since a client ignores those that follow the result."""
        if self._notifications:
            await asyncio.wait(self._notifications)

    def _forward_progress(self, event: Event) -> None:
        if not isinstance(event, CallProgress):
            return
        self._progress = max(event.fraction or 0.0, self._progress + _MIN_INCREMENT)
        total = None if event.fraction is None else 1.0
        notification = create_background_task(self._session.report_progress(self._progress, total, event.message))
        self._notifications.add(notification)
        notification.add_done_callback(self._notifications.discard)
