"""Fit a handler function to a schema that was written separately."""

import contextlib
import inspect
from collections.abc import Callable
from typing import Any

from ..errors import ConfigError
from ..serialization.json_schema import SchemaNode, get_defaults
from .annotations import find_context_parameters, get_bound_keywords, get_signature
from .schema import ArgumentValidationError, Schema
from .signature import Signature

_PLAIN_OBJECT_KEYWORDS = frozenset({"type", "properties", "required", "description", "title", "$defs"})


def create_handler_signature(handler: Callable[..., Any] | None, schema: Schema, tool_name: str) -> Signature:
    """Raises `ConfigError` if no valid arguments could ever fit `handler`."""
    signature = Signature(schema, defaults=get_defaults(schema.published_schema))
    if handler is not None:
        adapter = _HandlerAdapter(handler, signature.defaults)
        adapter.check_schema(schema.published_schema, tool_name)
        signature.context_parameters = adapter.context_parameters
        signature.build_values = adapter.build_keywords
    return signature


class _HandlerAdapter:
    def __init__(self, handler: Callable[..., Any], schema_defaults: dict[str, Any]) -> None:
        self.context_parameters = find_context_parameters(handler)
        self._bound_keywords = sorted(get_bound_keywords(handler))
        self._signature = _get_handler_signature(handler)
        self._required = [
            name
            for name, parameter in self._signature.parameters.items()
            if _is_required(parameter) and name not in self.context_parameters
        ]
        self._defaults = {name: default for name, default in schema_defaults.items() if name in self._required}

    def check_schema(self, schema: SchemaNode, tool_name: str) -> None:
        if not _declares_all_properties(schema):
            return
        names = [*schema.get("required", ()), *(name for name in self._required if name in schema["properties"])]
        try:
            self._signature.bind(**dict.fromkeys(names + self.context_parameters))
        except TypeError as error:
            raise ConfigError(
                f"Tool {tool_name!r}: its handler does not fit the schema ({error}). It gets each argument by name: "
                f"{', '.join(schema['properties']) or 'there are none'}. For one dict, take `**arguments`."
            ) from None

    def build_keywords(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Refuse what the handler cannot take before it runs, while the outcome is still known."""
        keywords = self._defaults | arguments
        errors = [([name], "this cannot be set") for name in self._bound_keywords if name in arguments]
        errors += [([name], "this is required") for name in self._required if name not in keywords]
        if errors:
            raise ArgumentValidationError(errors)
        self._signature.bind(**keywords | dict.fromkeys(self.context_parameters))
        return keywords


def _get_handler_signature(handler: Callable[..., Any]) -> inspect.Signature:
    """A builtin's signature may be missing or approximate, so it is taken to accept any keywords."""
    if not inspect.isbuiltin(handler):
        with contextlib.suppress(ValueError):
            return get_signature(handler, follow_wrapped=False)
    return inspect.Signature([inspect.Parameter("arguments", inspect.Parameter.VAR_KEYWORD)])


def _is_required(parameter: inspect.Parameter) -> bool:
    is_variadic = parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    return parameter.default is parameter.empty and not is_variadic


def _declares_all_properties(schema: SchemaNode) -> bool:
    other_keywords = {keyword: schema[keyword] for keyword in schema.keys() - _PLAIN_OBJECT_KEYWORDS}
    return "properties" in schema and other_keywords in ({}, {"additionalProperties": False})
