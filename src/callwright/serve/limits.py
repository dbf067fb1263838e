"""Request limits, and a body reader that enforces size and time."""

import asyncio
import codecs
from dataclasses import dataclass

import msgspec
from starlette.requests import ClientDisconnect, Request

from .error_mapping import ApiError

_BODY_TIMEOUT_SECONDS = 60  # a shutdown waits for every request, including a stalled one


@dataclass(frozen=True)
class Limits:
    """A request that exceeds one of these is rejected immediately."""

    body_bytes: int = 32 * 2**20  # base64 makes a file a third larger
    tools: int = 1024
    messages: int = 10_000
    turns: int = 1000  # concurrent


async def read_json_body[T](request: Request, body_type: type[T], max_bytes: int) -> T:
    """Decode the body as `body_type`. Raise ApiError if it is too large, too slow or invalid."""
    content_length = request.headers.get("content-length", "")
    if content_length.isdecimal():
        _check_body_size(float(content_length), max_bytes)  # int() rejects very long digit strings
    body = bytearray()
    try:
        async with asyncio.timeout(_BODY_TIMEOUT_SECONDS):
            async for chunk in request.stream():
                body += chunk
                _check_body_size(len(body), max_bytes)
        return msgspec.json.decode(body.removeprefix(codecs.BOM_UTF8), type=body_type)
    except (ValueError, msgspec.DecodeError, ClientDisconnect) as error:
        raise ApiError(400, f"The request body is not the expected UTF-8 JSON: {error}") from None
    except TimeoutError:
        message = f"The request body did not arrive within {_BODY_TIMEOUT_SECONDS} seconds."
        raise ApiError(408, message, "timeout") from None
    except RecursionError:
        raise ApiError(400, "The request body is nested too deeply.") from None


def _check_body_size(size: float, max_bytes: int) -> None:
    if size > max_bytes:
        raise ApiError(413, f"The request body exceeds the limit of {max_bytes:,} bytes.", "request_too_large")
