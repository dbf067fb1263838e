"""Test your tools offline: a model that follows a script, and one that records and replays a real one.

Both replace only the transport, so calls are parsed, validated and run as they are in production.
"""

import contextlib
import json
import os
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict

import msgspec

from .errors import ConfigError, ModelError
from .http.retry import redact_secrets
from .http.transport import Response, read_body
from .models.model import Model

__all__ = ["RecordedModel", "ScriptedModel", "call"]

type ScriptedReply = str | dict[str, Any] | Sequence[str | dict[str, Any]]
type ScriptEntry = ScriptedReply | ModelError

_DETERMINISTIC_STATUSES = (200, 400, 413, 422)  # they depend only on the request
_CALL_ID_FIELDS = ("tool_call_id", "call_id", "tool_use_id")


class _Exchange(TypedDict):
    """One line of a recording."""

    request: Any
    status: int
    headers: dict[str, str]
    reply: str


def call(name: str, /, **arguments: Any) -> dict[str, Any]:
    """Return a tool call for a `ScriptedModel` reply."""
    return {"name": name, "arguments": json.dumps(arguments, default=str)}


@dataclass
class _BufferedResponse:
    status: int
    headers: Mapping[str, str]
    body: bytes = field(repr=False)

    async def read(self) -> bytes:
        body = self.body
        self.body = b""
        return body

    def close(self) -> None:
        pass


class ScriptedModel(Model):
    """Returns its replies in order. `requests` holds each request's body, in OpenAI's format.

    A reply is a text, a `call(...)`, a list of those, a `ModelError` to raise, or a function from the request to
    one of those.
    """

    def __init__(self, *replies: ScriptEntry | Callable[[dict[str, Any]], ScriptEntry], **options: Any) -> None:
        super().__init__("scripted", base_url="http://scripted.invalid", transport=self, **options)
        self.requests: list[dict[str, Any]] = []
        self._replies = deque(replies)

    async def send(self, method: str, url: str, headers: Mapping[str, str], body: bytes | None = None) -> Response:
        request = json.loads(body or b"{}")
        self.requests.append(request)
        if not self._replies:
            raise ConfigError(f"The script has no reply for request {len(self.requests)}. Add one.")
        reply = self._replies.popleft()
        if callable(reply):
            reply = reply(request)
        if isinstance(reply, ModelError):
            raise reply
        completion = _build_completion(reply, request_number=len(self.requests))
        return _BufferedResponse(200, {"content-type": "application/json"}, json.dumps(completion).encode())


def _build_completion(reply: ScriptedReply, request_number: int) -> dict[str, Any]:
    parts = [reply] if isinstance(reply, str | dict) else reply
    calls = [
        {"id": f"call_{request_number}_{index}", "type": "function", "function": part}
        for index, part in enumerate(parts)
        if isinstance(part, dict)
    ]
    message = {"content": "".join(part for part in parts if isinstance(part, str)), "tool_calls": calls}
    return {"choices": [{"message": message, "finish_reason": "tool_calls" if calls else "stop"}]}


class RecordedModel(Model):
    """Sends requests to the real model and saves each exchange in `path`; if that file exists, replays it offline.

    A replay needs no key, and fails when a request differs from the recorded one. Delete the file to
    record again. `name` and `options` are those of `Model`.
    """

    def __init__(self, path: str | os.PathLike[str], name: str, **options: Any) -> None:
        if options.get("fallback"):
            raise ConfigError("A RecordedModel takes no fallback, whose replies it could not replay. Leave it out.")
        self._path = Path(path)
        self._is_replaying = self._path.exists()
        self._exchanges: list[_Exchange] = []  # those not yet replayed, or not yet saved
        if self._is_replaying:
            self._exchanges = _read_recording(self._path)
            options["api_key"] = "replay"
        super().__init__(name, **options)
        if self._is_replaying:
            self._needs_local_server = False
        self._real_transport = self.transport
        self.transport = self

    async def send(self, method: str, url: str, headers: Mapping[str, str], body: bytes | None = None) -> Response:
        request = json.loads(body or b"null")
        if self._is_replaying:
            exchange = self._replay_exchange(request)
        else:
            with contextlib.closing(await self._real_transport.send(method, url, headers, body)) as response:
                exchange = await self._record_exchange(request, response)
        return _BufferedResponse(exchange["status"], exchange["headers"], exchange["reply"].encode())

    async def _record_exchange(self, request: Any, response: Response) -> _Exchange:
        reply = redact_secrets((await read_body(response)).decode(errors="replace"), self.endpoint.secrets)
        headers = {name: response.headers.get(name, "") for name in ("content-type", "server")}
        exchange = _Exchange(request=request, status=response.status, headers=headers, reply=reply)
        self._exchanges.append(exchange)
        if response.status in _DETERMINISTIC_STATUSES:  # a bad key or an outage is saved only if the run recovers
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("a", encoding="utf-8") as file:
                file.writelines(json.dumps(unsaved) + "\n" for unsaved in self._exchanges)
            self._exchanges.clear()
        return exchange

    def _replay_exchange(self, request: Any) -> _Exchange:
        expected = _strip_call_ids(request)
        for index, exchange in enumerate(self._exchanges):
            if _strip_call_ids(exchange["request"]) == expected:
                return self._exchanges.pop(index)
        raise ConfigError(
            f"{self._path} holds no reply to this request: the prompt, the tools or a tool's result changed. "
            "Delete the file to record it again."
        )


def _strip_call_ids(value: Any) -> Any:
    """Return a request body without its call ids, some of which are generated anew in each run."""
    if isinstance(value, list):
        return [_strip_call_ids(item) for item in value]
    if not isinstance(value, dict):
        return value
    stripped = {key: _strip_call_ids(item) for key, item in value.items() if key not in _CALL_ID_FIELDS}
    if value.get("type") in ("function", "tool_use"):
        stripped.pop("id", None)
    return stripped


def _read_recording(path: Path) -> list[_Exchange]:
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
        return [msgspec.convert(json.loads(line), _Exchange) for line in lines if line.strip()]
    except (ValueError, msgspec.ValidationError) as error:
        raise ConfigError(f"{path} is not a recording ({error}). Delete it to record again.") from None
