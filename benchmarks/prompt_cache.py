"""Price the input of one turn by Anthropic's prompt-cache rules, for callwright, pydantic-ai and a hand-written loop.

Each runs at its defaults against a loopback server, which records the requests. Run from the repository's root, with
the packages of `benchmarks/requirements.txt`: `python -m benchmarks.prompt_cache`.
"""

import hashlib
import json
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import Any

import anthropic
import pydantic_ai
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.providers.anthropic import AnthropicProvider

from callwright import Agent, Model, Tool
from tests.support.loopback import LoopbackServer, ReceivedRequest
from tests.support.protocol_responses import build_anthropic_body, build_tool_use_block, create_responder

type Body = dict[str, Any]

MODEL_NAME = "claude-sonnet-5-6"
# US dollars for a million tokens of that model.
INPUT_PRICE = 2.0
CACHE_WRITE_PRICE = 2.5
CACHE_READ_PRICE = 0.1
BYTES_PER_TOKEN = 4
MIN_CACHED_TOKENS = 1024
LOOKBACK_BLOCKS = 20
STEP_COUNTS = (1, 2, 5, 10, 20)
INSTRUCTIONS = "Rule" * 4000
PAGE = "Text" * 2000
PROMPT = "Read the handbook."
API_KEY = "unused"


def read_page(number: int) -> str:
    """Return one page of the handbook."""
    return f"{number}: {PAGE}"


def run_callwright(origin: str, settings: Body | None = None) -> None:
    model = Model(f"anthropic:{MODEL_NAME}", base_url=origin, api_key=API_KEY, settings=settings)
    Agent(model, [Tool(read_page, effect="read")], instructions=INSTRUCTIONS).run(PROMPT)


def run_pydantic_ai(origin: str, settings: Any = None) -> None:
    model = AnthropicModel(MODEL_NAME, provider=AnthropicProvider(base_url=origin, api_key=API_KEY))
    pydantic_ai.Agent(model, tools=[read_page], instructions=INSTRUCTIONS, model_settings=settings).run_sync(PROMPT)


def run_hand_loop(origin: str, settings: Body | None = None) -> None:
    schema = {"type": "object", "properties": {"number": {"type": "integer"}}, "required": ["number"]}
    tools: Any = [{"name": "read_page", "description": read_page.__doc__, "input_schema": schema}]
    messages: Any = [{"role": "user", "content": PROMPT}]
    with anthropic.Anthropic(base_url=origin, api_key=API_KEY) as client:
        while True:
            response = client.messages.create(
                model=MODEL_NAME, max_tokens=1024, system=INSTRUCTIONS, tools=tools, messages=messages, **settings or {}
            )
            calls = [block for block in response.content if block.type == "tool_use"]
            if not calls:
                return
            results = [
                {"type": "tool_result", "tool_use_id": call.id, "content": read_page(**call.input)} for call in calls
            ]
            messages += [{"role": "assistant", "content": response.content}, {"role": "user", "content": results}]


CONTENDERS: dict[str, Callable[[str], None]] = {
    "callwright": run_callwright,
    "pydantic-ai": run_pydantic_ai,
    "hand loop": run_hand_loop,
    "callwright, opted out": partial(run_callwright, settings={"cache_control": None}),
    "pydantic-ai, opted in": partial(run_pydantic_ai, settings={"anthropic_cache": True}),
    "hand loop, opted in": partial(run_hand_loop, settings={"cache_control": {"type": "ephemeral"}}),
}


def capture_requests(run_turn: Callable[[str], None], step_count: int) -> list[Body]:
    """Return the request bodies of a turn in which the model makes one call a step, and answers in the last."""

    def handle_request(request: ReceivedRequest) -> Any:
        step = len(server.received)
        block = build_tool_use_block("read_page", {"number": step}, f"toolu_{step}")
        return create_responder(build_anthropic_body("Done." if step == step_count else block))(request.json)

    with closing(LoopbackServer(handle_request)) as server:
        run_turn(server.origin)
        bodies: list[Body] = server.bodies
    assert len(bodies) == step_count
    return bodies


def iter_blocks(body: Body) -> Iterator[tuple[object, Body]]:
    """Yield the prompt's blocks in cache order, each with the request fields that its cache entry depends on."""
    for tool in body.get("tools", ()):
        yield "tools", tool
    for block in list_blocks(body.get("system", [])):
        yield "system", block
    for message in body["messages"]:
        for block in list_blocks(message["content"]):
            yield (message["role"], body.get("tool_choice", {"type": "auto"}), body.get("thinking")), block


def list_blocks(content: str | list[Body]) -> list[Body]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return content


def price_request(body: Body, cached_prefixes: set[bytes]) -> float:
    """Return the cost of the input of `body` in dollars, and add the entries that it writes to `cached_prefixes`."""
    digest = hashlib.sha256()
    token_count = 0.0
    prefixes = []  # for each block, the digest and the token count of the prompt up to its end
    breakpoints = []
    for index, (context, block) in enumerate(iter_blocks(body)):
        content = json.dumps({key: value for key, value in block.items() if key != "cache_control"}, sort_keys=True)
        digest.update(f"{context}{content}".encode())
        token_count += len(content) / BYTES_PER_TOKEN
        prefixes.append((digest.digest(), token_count))
        if block.get("cache_control"):
            breakpoints.append(index)
    if body.get("cache_control"):
        breakpoints.append(len(prefixes) - 1)

    candidates = [prefix for end in breakpoints for prefix in prefixes[max(end + 1 - LOOKBACK_BLOCKS, 0) : end + 1]]
    read_count = max((count for key, count in candidates if key in cached_prefixes), default=0)
    entries = {key: count for key, count in map(prefixes.__getitem__, breakpoints) if count >= MIN_CACHED_TOKENS}
    cached_prefixes.update(entries)
    write_count = max([read_count, *entries.values()]) - read_count
    uncached_count = token_count - read_count - write_count
    return (read_count * CACHE_READ_PRICE + write_count * CACHE_WRITE_PRICE + uncached_count * INPUT_PRICE) / 1e6


def price_turn(bodies: list[Body]) -> float:
    """Return the cost in dollars, starting from an empty cache."""
    cached_prefixes: set[bytes] = set()
    return sum(price_request(body, cached_prefixes) for body in bodies)


def main() -> None:
    print("| Steps |", " | ".join(map(str, STEP_COUNTS)), "|")
    print("| --- " * (len(STEP_COUNTS) + 1) + "|")
    for name, run_turn in CONTENDERS.items():
        costs = [price_turn(capture_requests(run_turn, step_count)) for step_count in STEP_COUNTS]
        print(f"| {name} |", " | ".join(f"${cost:.4f}" for cost in costs), "|")


if __name__ == "__main__":
    main()
