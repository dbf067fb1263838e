"""Replies shaped like public bug reports, rewritten on toy tools. The expected results are model-labelled."""

import json
from pathlib import Path

from callwright.models.text_call_rules import HELD_CALL_MESSAGE
from tests.support.loopback import ScriptedResponse, build_completion

_DIRECTORY = Path(__file__).parents[1] / "data/wire_cases"
TOOLS = json.loads((_DIRECTORY / "tools.json").read_text())
CASES = [json.loads(line) for line in (_DIRECTORY / "cases.jsonl").read_text().splitlines()]


def confirm_held_calls(body):
    """Return a reply that repeats the calls which the request `body` reports as held, or else an answer."""
    replies = [message for message in body["messages"] if message["role"] == "assistant"] or [{}]
    held_ids = {message["tool_call_id"] for message in body["messages"] if is_held_result(message)}
    calls = [call for call in replies[-1].get("tool_calls", ()) if call["id"] in held_ids]
    if calls:
        return build_completion(calls=calls)
    return build_completion("Done.")


def is_held_result(message):
    return message["role"] == "tool" and HELD_CALL_MESSAGE in message["content"]


def count_confirmation_requests(bodies):
    return sum(is_held_result(body["messages"][-1]) for body in bodies)


def build_first_response(case, piece_size=None):
    body = case["body"].encode()
    if not (case["stream"] and case["status"] == 200):
        return ScriptedResponse(case["body"], case["status"])
    size = piece_size or len(body)
    return ScriptedResponse([body[start : start + size] for start in range(0, len(body), size)], chunked=True)
