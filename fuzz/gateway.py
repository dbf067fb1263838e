"""Fuzz the server's request parsers: any body results in a history and tools, or in a 400 error."""

import asyncio
import sys
from typing import Any

import atheris
import msgspec
from starlette.requests import Request

with atheris.instrument_imports(include=["callwright"]):
    from callwright.serve.completion_api import PARSERS_BY_PATH
    from callwright.serve.error_mapping import map_exception
    from callwright.serve.limits import Limits, read_json_body
    from callwright.tools.registry import ToolRegistry
    from callwright.tools.tool import Tool

# Coverage cannot see inside the JSON decoder, so the bytes also choose what to change in a valid request.
FUNCTION = {"name": "f", "description": "", "parameters": {"type": "object", "properties": {"a": {}}, "required": []}}
CALL = {"id": "c", "function": {"name": "f", "arguments": "{}"}, "extra_content": {}}
CHAT_REQUEST = {
    "messages": [
        {"role": "user", "content": [{"type": "text", "text": "Hi"}]},
        {"role": "assistant", "tool_calls": [CALL], "function_call": None, "reasoning_details": []},
        {"role": "tool", "tool_call_id": "c", "name": "f", "content": ""},
    ],
    "tools": [{"type": "function", "function": FUNCTION}],
    "functions": [FUNCTION],
    "tool_choice": {"type": "allowed_tools", "allowed_tools": {"mode": "auto", "tools": [{"name": "f"}]}},
    "function_call": {"name": "f"},
}
IMAGE_BASE64 = "iVBORw=="
RESPONSES_REQUEST = {
    "input": [
        {"role": "user", "content": [{"type": "input_image", "image_url": f"data:image/png;base64,{IMAGE_BASE64}"}]},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Hi"}]},
        {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c", "output": [{"type": "input_text", "text": "Hi"}]},
    ],
    "instructions": "Hi",
    "tools": [{"type": "function", **FUNCTION}],
    "tool_choice": {"type": "allowed_tools", "mode": "auto", "tools": [{"name": "f"}]},
    "text": {"format": {"type": "json_schema", "schema": {}}},
    "reasoning": {"effort": "low"},
}
IMAGE_BLOCK = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": IMAGE_BASE64}}
RESULT_BLOCK = {"type": "tool_result", "tool_use_id": "c", "content": [IMAGE_BLOCK], "is_error": True}
ANTHROPIC_REQUEST = {
    "messages": [
        {"role": "user", "content": [{"type": "document", "source": {"type": "text", "data": "Hi"}}]},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "f", "input": {}}]},
        {"role": "user", "content": [RESULT_BLOCK, {"type": "document", "source": {"content": [IMAGE_BLOCK]}}]},
    ],
    "system": [{"type": "text", "text": "Hi"}],
    "tools": [{"name": "f", "input_schema": FUNCTION["parameters"]}],
    "tool_choice": {"type": "tool", "name": "f", "disable_parallel_tool_use": True},
    "output_config": {"format": {"type": "json_schema", "schema": {}}},
}
VALID_REQUESTS = {
    "/v1/chat/completions": CHAT_REQUEST,
    "/v1/responses": RESPONSES_REQUEST,
    "/v1/messages": ANTHROPIC_REQUEST,
}
VALUES = [None, True, 0, -1.5, 10**30, "", "f", "auto", "function", "\0", "[" * 2000, [], [None], [{}], {}, {"": []}]
loop = asyncio.new_event_loop()


def mutate_request(request: dict[str, Any], data: bytes) -> bytes:
    """Return `request` with values replaced. Each byte selects a child to descend into or to replace."""
    body = copy_json(request)
    choices = iter(data)
    node = body
    for choice in choices:
        keys = list(node) if isinstance(node, dict) else range(len(node))
        key = keys[choice % len(keys)]
        if choice < 192 and node[key] and isinstance(node[key], dict | list):
            node = node[key]
        else:
            node[key] = copy_json(VALUES[next(choices, 0) % len(VALUES)])
            node = body
    return msgspec.json.encode(body)


def copy_json(value: Any) -> Any:
    """Unlike `copy.deepcopy`, this also separates two references to one object."""
    return msgspec.json.decode(msgspec.json.encode(value))


def check_body(path: str, body: bytes) -> None:
    async def receive_body() -> dict[str, Any]:
        return {"type": "http.request", "body": body}

    try:
        http_request = Request({"type": "http", "headers": []}, receive_body)
        fields = loop.run_until_complete(read_json_body(http_request, dict[str, Any], 2**20))
        request, _ = PARSERS_BY_PATH[path](fields, Limits(), "model")
        ToolRegistry(map(Tool.from_schema, request.tools))
    except Exception as error:
        assert map_exception(error).status == 400, body


def check_input(data: bytes) -> None:
    for path, request in VALID_REQUESTS.items():
        check_body(path, data)
        check_body(path, mutate_request(request, data))


if __name__ == "__main__":
    atheris.Setup(sys.argv, check_input)
    atheris.Fuzz()
