"""Each module has a `Client(url, tools, is_warm)`: `get_answer(prompt)`, `stream_answer(prompt)` and `close()`.

Every peer is built on the openai SDK, and uses the transport that suits the workload: aiohttp in a warm process,
and the default one for startup and memory.
"""

from typing import get_args, get_origin

lazy from openai import AsyncOpenAI, DefaultAioHttpClient

# Each contender, and the distribution whose version is recorded.
CONTENDERS = {
    "callwright": "callwright",
    "openai": "openai",
    "agno": "agno",
    "openai_agents": "openai-agents",
    "langchain": "langchain",
    "pydantic_ai": "pydantic-ai-slim",
    "floor": "aiohttp",
}
FRAMEWORKS = ("agno", "openai_agents", "langchain", "pydantic_ai")
PEERS = ("openai", *FRAMEWORKS)


def create_sdk_client(url, is_warm):
    return AsyncOpenAI(base_url=url, api_key="unused", http_client=create_http_client(is_warm))


def create_http_client(is_warm):
    if is_warm:
        return DefaultAioHttpClient()
    return None


def build_tool_definition(function):
    """Return the JSON that the author of a hand-written loop would write."""
    properties = {name: _build_schema(hint) for name, hint in function.__annotations__.items() if name != "return"}
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    function_definition = {"name": function.__name__, "description": function.__doc__, "parameters": parameters}
    return {"type": "function", "function": function_definition}


def _build_schema(hint):
    if get_origin(hint) is list:
        return {"type": "array", "items": _build_schema(get_args(hint)[0])}
    choices = get_args(hint)
    if choices:
        return {"type": "string", "enum": list(choices)}
    return {"type": {str: "string", int: "integer", bool: "boolean"}[hint]}
