"""Helpers for defining a tool and sending it one call."""

from callwright import Agent, Tool
from callwright.testing import ScriptedModel, call

INTEGER = {"type": "integer"}
STRING = {"type": "string"}


def define_tool(parameters, handler=None):
    return Tool.from_schema({"name": "f", "parameters": parameters}, handler)


def coerce_argument(schema, value, required=True):
    """The validated arguments of a call that passes `value` for the parameter `x`."""
    parameters = {"type": "object", "properties": {"x": schema}, "required": ["x"] * required}
    return define_tool(parameters).check({"x": value})[0]


def run_call(function, **arguments):
    """The `CallRecord` of one call, in a run whose context is "mine"."""
    declared_tool = function if isinstance(function, Tool) else Tool(function)
    model = ScriptedModel(call(declared_tool.name, **arguments), "ok")
    (record,) = Agent(model, [declared_tool]).run("go", context="mine").calls
    return record


def run_tool(function, **arguments):
    """What `function` returns when a model sends `arguments`."""
    record = run_call(function, **arguments)
    assert record.status == "ok", record.content
    return record.result
