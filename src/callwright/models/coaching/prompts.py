"""Everything that a coached model reads. What never changes comes first, so that servers cache it."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from ...dialects import neutralise
from ...messages import Message, ToolSpec
from .parameters import property_of
from .situation import Outcome, Situation

OPEN = "<tool_call>["
REFUSAL = "The"  # how the model starts to say that no tool fits

_CALLING = """You are an expert at calling functions. You get a question and a list of functions, and you make \
one or more function calls to carry out the request. If no function can be used, say so and do not answer. \
If a required parameter is missing from the question, say that too.

Your output MUST follow this format exactly, with NO other text. Give each parameter its correct type. \
When no call is needed, the list is empty: '[]'.
<tool_call>[
{"name": "func_name1", "arguments": {"argument1": "value1", "argument2": "value2"}},
... (further calls as needed)
]</tool_call>

These tools are available to you:
"""
_PYTHON_TYPES = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "object": "Dict"}

_REPORTS = [
    ("Quanto custa a mala?", 'get_price(item="mala") returned: 31.5', "The suitcase costs 31.5."),
    (
        "Can you book a table for Ida Berg?",
        'book_table(guest="Ida Berg") returned: {"booking":52,"state":"ok"}',
        "The table is booked for Ida Berg, as booking 52.",
    ),
    ("Kto ma pokój 4?", "find_guest(room=4) returned: Olaf Dahl", "The guest in room 4 is Olaf Dahl."),
]


def for_calls(situation: Situation, tools: Sequence[ToolSpec]) -> list[Message]:
    """The model was never shown a result in training, so results are told as part of the next question."""
    declared = neutralise(json.dumps([_declaration(spec) for spec in tools], ensure_ascii=False))
    messages = [Message("system", _joined(f"{_CALLING}<tools>{declared}</tools>", situation.instructions))]
    untold: list[str] = []
    for exchange in situation.earlier:
        untold.append(exchange.said)
        if tried := exchange.tried:
            calls = f"{OPEN}{written_calls(tried)}]</tool_call>"
            messages += [Message("user", _joined(*untold)), Message("assistant", calls)]
            untold = [_facts(tried)]
    now = situation.now
    return [*messages, Message("user", _joined(*untold, now.said, _facts(now.outcomes)))]


def written_calls(outcomes: Sequence[Outcome]) -> str:
    calls = [{"name": outcome.call.name, "arguments": outcome.arguments} for outcome in outcomes]
    return neutralise(json.dumps(calls, ensure_ascii=False)[1:-1])


def _declaration(spec: ToolSpec) -> dict[str, Any]:
    """The shorter of the two forms in the model's training data."""
    required = spec.parameters.get("required", ())
    parameters = {
        key: _parameter(schema if isinstance(schema, Mapping) else {}, key in required)
        for key, schema in spec.parameters.get("properties", {}).items()
    }
    shared = {"$defs": spec.parameters["$defs"]} if "$defs" in spec.parameters else {}
    return {"name": spec.name, "description": spec.description, "parameters": parameters, **shared}


def _parameter(schema: Mapping[str, Any], required: bool) -> dict[str, Any]:
    rest = {key: value for key, value in schema.items() if key not in ("description", "type", "items")}
    if isinstance(items := schema.get("items"), Mapping) and items.keys() - {"type"}:
        rest["items"] = items
    kind = _python_type(schema) + ("" if required else ", optional")
    return {"description": schema.get("description", ""), "type": kind, **rest}


def _python_type(schema: Any) -> str:
    kind = schema.get("type") if isinstance(schema, Mapping) else None
    if isinstance(kind, list):
        return " | ".join(_python_type({**schema, "type": one}) for one in kind if one != "null")
    return f"List[{_python_type(schema.get('items'))}]" if kind == "array" else _PYTHON_TYPES.get(str(kind), "Any")


def for_report(situation: Situation) -> list[Message]:
    task = (
        "You are a helpful assistant. The tools have already run. "
        "Tell the user the outcome in one short sentence, copying figures exactly."
    )
    messages = [Message("system", _joined(task, situation.instructions))]
    for request, fact, answer in _REPORTS:
        messages += [Message("user", f"Request: {request}\n\n{fact}"), Message("assistant", f"Answer: {answer}")]
    facts = _facts(situation.now.tried or situation.now.outcomes)
    return [*messages, Message("user", f"Request: {situation.open_request}\n\n{facts}")]


def for_question(spec: ToolSpec, missing: Sequence[str]) -> list[Message]:
    needs = [property_of(spec, key).get("description") or key.replace("_", " ") for key in missing]
    needs = [re.sub(r"(?i)^the (?:customer|user)'s", "your", need) for need in needs]
    request = neutralise(f"Task: {spec.description or spec.name}\nMissing: {'; '.join(needs)}")
    return [
        Message("system", "Ask the user for the missing details, in one short question."),
        Message("user", "Task: Book a room.\nMissing: guest; The day of arrival"),
        Message("assistant", "Could you tell me the guest's name and the day of arrival?"),
        Message("user", request),
    ]


def for_chat(situation: Situation) -> list[Message]:
    task = "You are a helpful assistant. Reply in one or two short sentences."
    messages = [Message("system", _joined(task, situation.instructions))]
    for exchange in situation.earlier:
        said = _joined(exchange.said, _facts(exchange.tried))
        messages += [Message("user", said), Message("assistant", exchange.answer or "…")]
    return [*messages, Message("user", _joined(situation.now.said, _facts(situation.now.outcomes)))]


def _facts(outcomes: Sequence[Outcome]) -> str:
    return "\n".join(outcome.fact for outcome in outcomes)


def _joined(*paragraphs: str) -> str:
    return "\n\n".join(filter(None, paragraphs))
