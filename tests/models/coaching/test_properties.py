"""Whatever the schema, the request and the draft, the coach comes to a decision."""

import asyncio
import json
import re

from hypothesis import given
from hypothesis import strategies as st

from callwright import Tool
from callwright.messages import Message
from callwright.models.coaching import LEVERS, Coach
from callwright.models.types import ModelRequest, ModelResponse, StreamCallbacks
from callwright.tools.registry import ToolRegistry
from callwright.usage import Usage

WORDS = [
    "for",
    "Ann Lee",
    "dla",
    "Bo Żur",
    "a",
    "two",
    "2",
    "Funghi",
    "and",
    "'x_y'",
    "2031-04-03",
    "sea",
    "?",
    "\n",
    "",
]
TEXT = st.lists(st.sampled_from(WORDS), max_size=12).map(" ".join)
KEYS = st.sampled_from(["user", "products", "user_id", "express", "day"])
VALUE = st.recursive(
    st.sampled_from([*WORDS, None, True, False, 0, 2, 2.5]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=4,
)
KINDS = [
    {},
    {"type": "string"},
    {"type": ["string", "null"]},
    {"type": "boolean"},
    {"type": "integer"},
    {"type": "number"},
    {"enum": ["sea", 2, None]},
    {"type": "array", "items": {"type": "string"}},
    {"type": "array", "items": {"enum": ["sea", "Funghi"]}},
    {"anyOf": [{"type": "integer"}, {"type": "null"}]},
]
ABOUT = st.sampled_from(["", "As DD/MM/YYYY.", "1 for sea, 2 for air", "(air, sea)", "The customer's name"])
PROPERTY = st.builds(lambda kind, about: kind | {"description": about}, st.sampled_from(KINDS), ABOUT)
SCHEMA = st.fixed_dictionaries(
    {"type": st.just("object"), "properties": st.dictionaries(KEYS, PROPERTY), "required": st.lists(KEYS, unique=True)}
)
NAMES = ["place_order", "get_sea"]
CALL = st.fixed_dictionaries({"name": st.sampled_from(NAMES), "arguments": st.dictionaries(KEYS, VALUE)})


@given(st.lists(SCHEMA, min_size=2, max_size=2), TEXT, st.lists(CALL, min_size=1, max_size=3), st.floats(-1, 0))
def test_any_draft_ends_in_a_bounded_number_of_requests(schemas, said, calls, logprob):
    toolbox = ToolRegistry(Tool.from_schema({"name": n, "parameters": s}) for n, s in zip(NAMES, schemas, strict=True))
    calls = [dict(sorted(each.items(), reverse=True)) for each in calls]  # the name comes first
    sent = []

    async def ask(request, listener):
        sent.append(request)
        is_opened = request.messages[-1].role == "assistant"
        text = json.dumps(calls[-1:])[len('[{"name": "') :] if is_opened else f"<tool_call>{json.dumps(calls)}"
        tokens = [{"token": token, "logprob": logprob} for token in re.findall(r"\w+|.", text)]
        return ModelResponse(
            Message("assistant", text), Usage(), raw_text=text, logprobs=[t | {"top_logprobs": [t]} for t in tokens]
        )

    request = ModelRequest("", [Message("user", said)], toolbox.specs, toolbox.specs_by_name)
    reply = asyncio.run(Coach(frozenset(LEVERS)).generate_response(request, ask, StreamCallbacks()))
    assert {each.name for each in reply.message.calls} <= set(NAMES)
    assert len(sent) < 40
