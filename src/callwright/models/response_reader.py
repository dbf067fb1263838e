"""Turn an HTTP response into parser input, and check what the parser built."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence
from typing import Any

from ..errors import ModelError, ReplyError
from ..events import Event
from ..http.retry import redact_secrets
from ..http.sse import SSEDecoder
from ..http.transport import Response, read_body
from ..messages import find_turn_start
from ..serialization.json_codec import decode_json
from .error_mapping import map_http_error
from .protocols.base import ResponseParser
from .response_builder import ResponseBuilder
from .types import OUTPUT_LIMIT_MESSAGE, ModelRequest, ModelResponse, StreamCallbacks

_DRAIN_TIMEOUT_SECONDS = 0.1


async def read_error(response: Response, secrets: Sequence[str]) -> ModelError:
    """Return the exception for a response with an error status."""
    data = await read_body(response)
    body: Any
    try:
        body = decode_json(data)
    except ValueError:
        body = data.decode(errors="replace")
    return map_http_error(response.status, redact_secrets(body, secrets), response.headers)


async def read_response(
    response: Response, parser: ResponseParser, on_response_id: Callable[[str, str], None] | None = None
) -> None:
    """Parse the body according to its content type, whether or not a stream was requested."""
    try:
        if "event-stream" in response.headers.get("content-type", ""):
            await _read_stream(response, parser, on_response_id)
        else:
            body = decode_json(await read_body(response))
            if isinstance(body, list):
                raise map_http_error(200, body)
            if on_response_id:
                _report_response_id(body, on_response_id)
            parser.parse_body(body)
        parser.close()
    except (ValueError, TypeError, AttributeError, LookupError) as error:
        message = f"The server's reply is not in this protocol's form ({error}). Check base_url and api."
        raise ReplyError(message, retryable=True) from error


async def _read_stream(
    response: Response, parser: ResponseParser, on_response_id: Callable[[str, str], None] | None
) -> None:
    decoder = SSEDecoder(None if on_response_id else parser.decode_common_event)  # the fast decoder skips the id
    builder = parser.builder
    parse_event = parser.parse_event
    while True:
        chunk = await response.read()
        for event in decoder.feed(chunk):
            if on_response_id and _report_response_id(event, on_response_id):
                on_response_id = None
            parse_event(event)
        if decoder.is_done:
            builder.mark_complete()
        if builder.is_complete or not chunk:
            break
    if chunk:
        await _drain_body(response)


def _report_response_id(event: Any, on_response_id: Callable[[str, str], None]) -> bool:
    """Report the id and the model in `event`, a body or a stream's event. Return whether it has them."""
    match event:
        case (
            {"id": str(response_id), "model": str(model_name)}
            | {"message": {"id": str(response_id), "model": str(model_name)}}
            | {"response": {"id": str(response_id), "model": str(model_name)}}
        ) if response_id:
            on_response_id(response_id, model_name)
            return True
    return False


async def _drain_body(response: Response) -> None:
    """Wait briefly for the end of the body, so that the connection can be reused."""
    with contextlib.suppress(TimeoutError, ModelError):
        async with asyncio.timeout(_DRAIN_TIMEOUT_SECONDS):
            await read_body(response)


def reject_empty_response(request: ModelRequest, response: ModelResponse) -> None:
    """After a tool result, an empty response is the model's choice, which the same request would only repeat."""
    if response.raw_text or response.message.calls or response.finish_reason == "refusal":
        return
    if response.finish_reason == "length":
        raise ReplyError(OUTPUT_LIMIT_MESSAGE)
    turn = request.messages[find_turn_start(request.messages) :]
    if not any(message.call_id for message in turn):
        raise ReplyError("The model's reply was empty.", retryable=True)


def recover_failed_generation(
    error: ModelError, callbacks: StreamCallbacks, create_builder: Callable[[StreamCallbacks], ResponseBuilder]
) -> ModelResponse | None:
    """Parse the calls in the text that Groq returns when its own parser fails. Return None if there are none."""
    text = error.details.get("failed_generation")
    if not isinstance(text, str):
        return None
    events: list[Event] = []
    builder = create_builder(StreamCallbacks(events.append))
    builder.append_text(text)
    builder.mark_complete()
    response = builder.build_response()
    if not response.message.calls:
        return None
    if callbacks.emit:
        for event in events:
            callbacks.emit(event)
    return response
