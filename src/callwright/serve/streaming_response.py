"""The HTTP response of a turn: sends its output, and stops it when the client disconnects or stops reading."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Any, override

from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from .error_mapping import ApiError, ErrorEncoder, logger, map_exception
from .responses import NO_STORE_HEADERS, create_json_response
from .turns import RunningTurn, TurnPool

_SEND_TIMEOUT_SECONDS = 30
_MAX_CHUNK_BYTES = 2**16  # the timeout applies to each chunk, so that a slow client can still read a large event
_DEFAULT_ERROR_ENCODER = ErrorEncoder()
_STREAM_HEADERS = NO_STORE_HEADERS | {"content-type": "text/event-stream; charset=utf-8", "x-accel-buffering": "no"}
_RAW_STREAM_HEADERS = tuple((name.encode(), value.encode()) for name, value in _STREAM_HEADERS.items())

type OutputGenerator = Callable[[RunningTurn], AsyncGenerator[Any]]


class TurnResponse(Response):
    """Sends what `generate_output` yields: encoded server-sent events if `is_streamed`, else one JSON document."""

    def __init__(
        self,
        turn_pool: TurnPool,
        generate_output: OutputGenerator,
        *,
        is_streamed: bool,
        error_encoder: ErrorEncoder = _DEFAULT_ERROR_ENCODER,
    ) -> None:
        self._turn_pool = turn_pool
        self._generate_output = generate_output
        self._is_streamed = is_streamed
        self._error_encoder = error_encoder
        self._has_sent_headers = False
        self._is_disconnected = False

    @override
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._scope = scope
        self._receive = receive
        self._send = send
        try:
            self._turn = self._turn_pool.start_turn(self._send_output)
        except ApiError as error:
            await self._error_encoder.create_error_response(error)(scope, receive, send)
            return
        disconnect_task = asyncio.create_task(self._wait_for_disconnect())
        try:
            await asyncio.wait([self._turn.task])  # a graceful shutdown waits here
        finally:
            disconnect_task.cancel()
            self._handle_disconnect()

    async def _wait_for_disconnect(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass
        self._handle_disconnect()

    def _handle_disconnect(self) -> None:
        self._is_disconnected = True
        self._turn.request_stop()

    async def _send_output(self, turn: RunningTurn) -> None:
        try:
            async with aclosing(self._generate_output(turn)) as outputs:
                async for output in outputs:
                    if self._is_streamed:
                        await self._send_chunk(output)
                    else:
                        response = create_json_response(output)
        except Exception as error:
            await self._send_error(error, turn)
            return
        if self._is_streamed:
            await self._send_chunk("", more_body=False)
        else:
            await self._send_response(response)

    async def _send_error(self, error: Exception, turn: RunningTurn) -> None:
        api_error = map_exception(error)
        if turn.has_started_write:
            api_error.disable_retry()
        if self._has_sent_headers:
            await self._send_chunk(self._error_encoder.encode_stream_error(api_error), more_body=False)
        else:
            await self._send_response(self._error_encoder.create_error_response(api_error))

    async def _send_response(self, response: Response) -> None:
        await response(self._scope, self._receive, self._send_message)

    async def _send_chunk(self, text: str, *, more_body: bool = True) -> None:
        """Headers are sent with the first chunk, so that an earlier error has its own status code."""
        if not self._has_sent_headers:
            self._has_sent_headers = True
            await self._send_message({"type": "http.response.start", "status": 200, "headers": [*_RAW_STREAM_HEADERS]})
        body = text.encode()
        for start in range(0, len(body), _MAX_CHUNK_BYTES):
            chunk = body[start : start + _MAX_CHUNK_BYTES]
            await self._send_message({"type": "http.response.body", "body": chunk, "more_body": True})
        if not more_body:
            await self._send_message({"type": "http.response.body", "body": b"", "more_body": False})

    async def _send_message(self, message: Message) -> None:
        if self._is_disconnected:
            return
        try:
            async with asyncio.timeout(_SEND_TIMEOUT_SECONDS):
                await self._send(message)
        except OSError as error:  # a timeout, or how some ASGI servers report a disconnect
            if isinstance(error, TimeoutError):
                logger.warning("A client read nothing for %s seconds, so its turn is stopped.", _SEND_TIMEOUT_SECONDS)
            self._handle_disconnect()
            await asyncio.sleep(0)  # deliver the cancellation now: reading another event could start a write
