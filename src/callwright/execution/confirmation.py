"""`confirm_call`: the runtime's tool that runs a held call."""

import functools
from collections.abc import Sequence

from ..messages import Call, Message, ToolSpec, normalize_call_id
from ..tools.registry import ToolRegistry

_TOOL_NAME = "confirm_call"


def get_confirmation_spec(registry: ToolRegistry) -> ToolSpec:
    name = _TOOL_NAME
    while name in registry.specs_by_name:  # an agent's own tool keeps its name
        name += "_"
    return _create_spec(name)


@functools.cache
def _create_spec(name: str) -> ToolSpec:
    return ToolSpec(
        name,
        "Run a call that was held, only if the user's request needs it to run one more time.",
        {"type": "object", "properties": {"call_id": {"type": "string"}}, "required": ["call_id"]},
        is_declared_write=True,
    )


def is_held(result: Message) -> bool:
    return "state" in result and result.role == "tool" and bool(result["state"].get("held"))


def find_held_call(history: Sequence[Message], call_id: object) -> Call | None:
    """Return the call that was held under `call_id`, as the result or the protocol spelled it."""
    held_id = None
    for message in reversed(history):
        if is_held(message) and call_id in (message.call_id, normalize_call_id(message.call_id)):
            held_id = message.call_id
        for call in message.calls:
            if call.id == held_id:
                return call
    return None
