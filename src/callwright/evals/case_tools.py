"""The tools of a conversation case: loading them, checking the case against them, and stubbing side effects."""

import contextlib
import copy
import json
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Protocol

import jsonschema_rs

from ..errors import ConfigError, ToolError
from ..tools.registry import AnyTool, ToolRegistry
from .cases import ConversationCase

STUB_RESULT = "Done."
_environment_lock = threading.Lock()


class LoadedTools(Protocol):
    tools: list[AnyTool]
    instructions: str
    context: Any


type ToolsLoader = Callable[[str], LoadedTools]  # executes the tools file at a path as a new module


def load_case_tools(case: ConversationCase, load_tools: ToolsLoader) -> LoadedTools:
    """Execute the case's tools file again, so that no conversation sees another's state."""
    with _override_environment(case.env):
        loaded = load_tools(case.tools)
    _validate_expectations(case, loaded.tools)
    return loaded


@contextlib.contextmanager
def _override_environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set `variables` for the block, and then undo every change to the environment, which threads share."""
    with _environment_lock:
        original = dict(os.environ)
        try:
            os.environ.update(variables)
            yield
        finally:
            for name in os.environ.keys() - original.keys():
                del os.environ[name]
            os.environ.update(original)


def _validate_expectations(case: ConversationCase, tools: list[AnyTool]) -> None:
    """Raise ConfigError if `case` names a tool or a parameter that does not exist."""
    parameters_by_tool = {tool.name: tool.spec.parameters.get("properties") for tool in tools}
    expected_calls = [call for turn in case.turns for call in [*turn.calls, *(turn.or_calls or ())]]
    tool_names = {*case.results, *case.errors, *(call.name for call in expected_calls)}
    tool_names.update(*(turn.forbidden for turn in case.turns))
    unknown_tools = tool_names - {"*", *parameters_by_tool}
    if unknown_tools:
        raise ConfigError(
            f"Case {case.id!r} names the tool {min(unknown_tools)!r}, which {case.tools} does not define."
        )
    for call in expected_calls:
        parameters = parameters_by_tool.get(call.name)
        if parameters is None:
            continue
        unknown_parameters = call.arguments.keys() - {*parameters, "any_of"}
        if unknown_parameters:
            raise ConfigError(
                f"Case {case.id!r} expects {call.name} to get {min(unknown_parameters)!r}, "
                f"but it takes: {', '.join(parameters)}."
            )
        for name, value in call.arguments.items():
            if not _has_allowed_type(value, parameters.get(name, {})):
                raise ConfigError(
                    f"Case {case.id!r} expects {call.name} to get {name}={json.dumps(value)}, which can never match: "
                    "the parameter has another JSON type. Write a value of that type, or omit it to accept any."
                )


def _has_allowed_type(expected: Any, schema: Any) -> bool:
    """Whether the pattern `expected` has a type that `schema` allows. null also stands for an omitted argument."""
    if expected is None or not isinstance(schema, dict):
        return True
    if "anyOf" in schema:
        return any(_has_allowed_type(expected, alternative) for alternative in schema["anyOf"])
    match expected:
        case {"any_of": list(options)}:
            return any(_has_allowed_type(option, schema) for option in options)
        case {"any_order": list(items)}:
            return _has_allowed_type(items, schema)
        case list() if not all(_has_allowed_type(item, schema.get("items")) for item in expected):
            return False
    return "type" not in schema or jsonschema_rs.is_valid({"type": schema["type"]}, expected)


def is_stubbed_by_default(tool: AnyTool, case: ConversationCase) -> bool:
    """Whether `tool` returns STUB_RESULT, because it is a write about which `case` says nothing."""
    return tool.is_write and not case.run_writes and not _has_scripted_outcome(tool, case)


def _has_scripted_outcome(tool: AnyTool, case: ConversationCase) -> bool:
    return tool.name in case.results or tool.name in case.errors


def build_case_registry(case: ConversationCase, tools: list[AnyTool]) -> ToolRegistry:
    """Return `tools`, with a stub for each one that must not run."""
    case_tools = []
    for tool in tools:
        if _has_scripted_outcome(tool, case) or is_stubbed_by_default(tool, case):
            tool = _create_stub(tool, case)
        case_tools.append(tool)
    return ToolRegistry(case_tools)


def _create_stub(tool: AnyTool, case: ConversationCase) -> AnyTool:
    """Return a tool with the same declaration, which never calls the real function."""

    def return_scripted_result(*_: Any, **__: Any) -> Any:
        if tool.name in case.errors:
            raise ToolError(case.errors[tool.name])
        return case.results.get(tool.name, STUB_RESULT)

    stub = copy.copy(tool)
    stub.function = return_scripted_result
    stub.is_async = False
    stub.reconcile = None
    stub.signature = copy.replace(tool.signature, needs_instance=False)
    return stub
