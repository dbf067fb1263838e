"""Decode server-sent events whose data is JSON, tolerating the framing faults of compatible servers."""

import re
from collections.abc import Callable
from typing import Any

import msgspec

from ..errors import ReplyError
from ..serialization.json_codec import decode_json
from .transport import MAX_DOCUMENT_BYTES

_decode_object = msgspec.json.Decoder(dict).decode
_UTF8_BOM = b"\xef\xbb\xbf"
_DATA_LINE_OVERHEAD_BYTES = 64  # so that a flood of empty data lines also reaches the size limit
# Skipping a malformed event could drop the middle of an argument and leave valid JSON behind.
_MALFORMED_EVENT_ERROR = {"error": {"code": "broken_event", "message": "The stream held a broken event"}}


class SSEDecoder:
    """Splits a stream into its JSON objects, wherever the chunk boundaries fall.

    An error, however the server marked it, is returned as an object with an "error" key.
    `decode_common_event` is the fast path: it is tried first, and raises ValueError for any other event.
    """

    def __init__(self, decode_common_event: Callable[[bytes], Any] | None = None) -> None:
        self.is_done = False  # `[DONE]` has arrived
        self._decode_common_event = decode_common_event or _decode_object
        self._partial_line: list[bytes] = []
        self._data_lines: list[bytes] = []  # of an event that spans several lines
        self._buffered_bytes = 0
        self._is_after_carriage_return = False
        self._is_error_event = False

    def feed(self, chunk: bytes) -> list[Any]:
        """Return the objects that `chunk` completes. An empty chunk ends the stream."""
        if not chunk:
            chunk = b"\n\n"
        elif self._is_after_carriage_return and chunk.startswith(b"\n"):
            chunk = chunk[1:]
        self._is_after_carriage_return = chunk.endswith(b"\r")
        lines = chunk.splitlines()
        remainder = b""
        if lines and not chunk.endswith((b"\n", b"\r")):
            remainder = lines.pop()
        if self._partial_line and lines:
            self._buffered_bytes -= sum(map(len, self._partial_line))
            lines[0] = b"".join([*self._partial_line, lines[0]])
            self._partial_line.clear()
        events = self._parse_lines(lines)
        if remainder:
            self._partial_line.append(remainder)
            self._count_buffered_bytes(len(remainder))
        return events

    def _parse_lines(self, lines: list[bytes]) -> list[Any]:
        events: list[Any] = []
        decode_common_event = self._decode_common_event
        can_use_fast_path = not (self._data_lines or self._is_error_event or self.is_done)
        for line in lines:
            if can_use_fast_path:
                if not line:
                    continue
                if line[:5] == b"data:":
                    try:
                        events.append(decode_common_event(line[5:]))
                        continue
                    except ValueError, RecursionError:
                        pass
            self._parse_line(line, events)
            can_use_fast_path = not (self._data_lines or self._is_error_event or self.is_done)
        return events

    def _parse_line(self, line: bytes, events: list[Any]) -> None:
        if line.startswith(b"event:"):
            self._is_error_event = line[6:].strip() == b"error"
        elif line:
            self._parse_field(line.removeprefix(_UTF8_BOM).lstrip(), events)
        elif self._data_lines or self._is_error_event:
            self._dispatch_event(events)

    def _parse_field(self, line: bytes, events: list[Any]) -> None:
        """Accept `data:`, llama.cpp's `error:`, and plain JSON sent with a stream's content type."""
        field, _, value = line.partition(b":")
        if field in (b"data", b"error"):
            self._is_error_event |= field == b"error"
            self._parse_data(value, events)
        elif line.startswith((b"{", b"[")) or (self._data_lines and field not in (b"", b"id", b"retry")):
            self._parse_data(line, events)

    def _parse_data(self, data: bytes, events: list[Any]) -> None:
        if self.is_done:
            return
        if not (self._data_lines or self._is_error_event):
            try:
                event = decode_json(data)  # immediately, since some servers omit the blank line
            except ValueError:
                data = data.strip()
                self.is_done = data == b"[DONE]"
                if data.startswith(b"data:"):  # a proxy added the prefix again
                    self._parse_data(re.sub(rb"\A(?:data:\s*)+", b"", data), events)
                    return
                if not re.search(rb'(?i)["{}]|error', data):
                    return  # `[DONE]`, or a keep-alive
            else:
                if type(event) is dict:
                    events.append(event)
                if type(event) is not list:
                    return
        self._data_lines.append(data)
        self._count_buffered_bytes(len(data) + _DATA_LINE_OVERHEAD_BYTES)

    def _count_buffered_bytes(self, size: int) -> None:
        self._buffered_bytes += size
        if self._buffered_bytes > MAX_DOCUMENT_BYTES:
            raise ReplyError(f"An event in the stream is larger than the limit of {MAX_DOCUMENT_BYTES >> 20} MiB.")

    def _dispatch_event(self, events: list[Any]) -> None:
        data = b"\n".join(self._data_lines)
        is_error = self._is_error_event
        self._data_lines = []
        self._buffered_bytes = 0
        self._is_error_event = False
        if self.is_done:
            return
        for event in _decode_event_data(data, is_error):
            if is_error and not (type(event) is dict and event.get("error")):
                event = {"error": event or "no reason given"}
            if type(event) is dict:
                events.append(event)


def _decode_event_data(data: bytes, is_error: bool) -> list[Any]:
    """Return the values in an event's data. A JSON array counts as several."""
    try:
        value = decode_json(data)
    except ValueError:
        return [data.decode(errors="replace") if is_error else _MALFORMED_EVENT_ERROR]
    if type(value) is list and value:
        return value
    return [value]
