"""The response that follows a running turn, as server-sent events."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator
from typing import override

from starlette.requests import ClientDisconnect
from starlette.responses import StreamingResponse
from starlette.types import Message, Receive, Scope, Send

from ..responses import NO_STORE_HEADERS, encode_server_event
from .live_turns import LiveTurn
from .view import Item

_MIN_INTERVAL_SECONDS = 0.08  # bounds how often text is rendered
_HEARTBEAT_SECONDS = 15  # keeps a proxy from closing the connection, and lets the page detect a dead one
_SEND_TIMEOUT_SECONDS = 60


class FeedResponse(StreamingResponse):
    """Sends `stored_items`, then the turn's feed from its start, then `done` or the turn's error.

    With `waits_for_turn`, the ASGI call outlasts a disconnect, so that a graceful shutdown waits for the turn.
    """

    def __init__(self, turn: LiveTurn, stored_items: list[Item], *, waits_for_turn: bool) -> None:
        headers = {**NO_STORE_HEADERS, "x-accel-buffering": "no"}
        super().__init__(_generate_chunks(turn, stored_items), headers=headers, media_type="text/event-stream")
        self._turn = turn
        self._waits_for_turn = waits_for_turn

    @override
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_within_timeout(message: Message) -> None:
            async with asyncio.timeout(_SEND_TIMEOUT_SECONDS):
                await send(message)

        with contextlib.suppress(ClientDisconnect, OSError):  # TimeoutError is an OSError
            await super().__call__(scope, receive, send_within_timeout)
        if self._waits_for_turn:
            await asyncio.wait([self._turn.task])


async def _generate_chunks(turn: LiveTurn, stored_items: list[Item]) -> AsyncGenerator[str]:
    yield encode_server_event({"kind": "start", "items": stored_items})
    version = 0
    while True:
        has_ended = turn.task.done()
        events = turn.feed.read_events(version)
        version = turn.feed.version
        change_event = turn.feed.get_change_event()
        yield "".join(map(encode_server_event, events)) or ":\n\n"
        if has_ended:
            break
        await asyncio.wait([turn.task], timeout=_MIN_INTERVAL_SECONDS)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(change_event.wait(), _HEARTBEAT_SECONDS)
    yield encode_server_event(turn.page_error.to_dict() if turn.page_error else {"kind": "done"})
