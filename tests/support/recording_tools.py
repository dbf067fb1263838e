"""The wire cases' tools, with handlers that record their calls."""

import json

from callwright import Tool
from tests.support.wire_cases import TOOLS

ORDER = {"user": "Zoë", "products": ["tea"]}


def create_recording_tools(executed_calls, effect="write"):
    """Return tools that append `(name, arguments)` to `executed_calls`."""

    def create_tool(definition):
        def record_call(**arguments):
            executed_calls.append((definition["function"]["name"], arguments))
            return "ok"

        return Tool.from_schema(definition, record_call, effect=effect)

    return [create_tool(definition) for definition in TOOLS]


def canonicalize_calls(calls):
    """Return `calls` in a form that ignores their order, and distinguishes 1 from 1.0 and True."""
    return sorted(json.dumps(call, sort_keys=True) for call in calls)
