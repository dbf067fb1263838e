"""JSON responses and server-sent events. Both are ASCII, because a tool's text may contain a lone surrogate."""

import json
from collections.abc import Mapping
from typing import Any

from starlette.responses import Response

NO_STORE_HEADERS = frozendict({"cache-control": "no-store", "x-content-type-options": "nosniff"})


def create_json_response(body: Any, status: int = 200, headers: Mapping[str, str] = frozendict()) -> Response:
    return Response(json.dumps(body), status, {**NO_STORE_HEADERS, **headers}, "application/json")


def encode_server_event(payload: Any) -> str:
    return f"data: {json.dumps(payload)}\n\n"


def encode_named_event(payload: Mapping[str, Any]) -> str:
    """Return a server-sent event whose name is the `type` of `payload`."""
    return f"event: {payload['type']}\n{encode_server_event(payload)}"
