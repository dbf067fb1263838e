"""Read a tool's JSON definition in the formats that providers use."""

from collections.abc import Mapping
from typing import Any

from ..errors import ConfigError
from ..serialization.json_schema import COMBINATORS, SchemaNode
from .coercion import normalize_type_name

# OpenAI and Llama, Anthropic, MCP, and Gemini's two spellings.
_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "parametersJsonSchema", "parameters_json_schema")
# Structured fields of those formats that say nothing about the parameters.
_METADATA_KEYS = frozenset(
    {"function", "description", "annotations", "_meta", "meta", "icons", "execution", "metadata", "tags"}
    | {"cache_control", "input_examples", "allowed_callers", "required"}
    | {"outputSchema", "output_schema", "response", "responseJsonSchema", "response_json_schema", "returns"}
)


def read_definition(definition: Mapping[str, Any]) -> tuple[str, str, SchemaNode]:
    """The name, description and parameter schema. Raises `ConfigError`."""
    if isinstance(definition, Mapping) and isinstance(definition.get("function"), Mapping):
        definition = {**definition, **definition["function"]}
    if not isinstance(definition, Mapping) or not isinstance(definition.get("name"), str):
        raise ConfigError('A tool definition is a dict like {"name": ..., "description": ..., "parameters": ...}.')
    name = definition["name"]
    schema = _find_schema(definition)
    if isinstance(schema, Mapping) and all(map(_is_llama_parameter, schema.values())):
        schema = _convert_llama_parameters(schema)
    if not isinstance(schema, Mapping) or normalize_type_name(schema.get("type", "object")) != "object":
        raise ConfigError(f'Tool {name!r}: "parameters" must be a schema with "type": "object".')
    if not schema.keys() & {"type", "properties", "$ref", *COMBINATORS}:
        raise ConfigError(f'Tool {name!r}: put {", ".join(schema)} under "parameters" > "properties".')
    root = {"type": "object", **schema}
    root.pop("nullable", None)  # arguments are always an object
    return name, str(definition.get("description") or ""), root


def _find_schema(definition: Mapping[str, Any]) -> Any:
    """A schema under an unknown key is an error: the tool would run with none of its arguments."""
    if "properties" in definition:
        raise ConfigError(f'Tool {definition["name"]!r}: put "properties" under "parameters".')
    for key in _SCHEMA_KEYS:
        if definition.get(key):
            return definition[key]
    for key, value in definition.items():
        if key not in _METADATA_KEYS and _is_structured(value):
            raise ConfigError(
                f"Tool {definition['name']!r}: the definition has the unknown key {key!r} and no parameters. "
                'Put the JSON Schema under "parameters", or remove that key.'
            )
    return {"properties": {}}


def _is_structured(value: Any) -> bool:
    if isinstance(value, str):
        return value.lstrip().startswith("{")
    return bool(value) and not isinstance(value, int | float)


def _is_llama_parameter(value: Any) -> bool:
    return isinstance(value, Mapping) and isinstance(value.get("param_type"), str)


def _convert_llama_parameters(parameters: Mapping[str, Any]) -> SchemaNode:
    properties = {}
    for name, parameter in parameters.items():
        annotations = {key: parameter[key] for key in ("description", "default") if key in parameter}
        properties[name] = {"type": parameter["param_type"], **annotations}
    required = [name for name, parameter in parameters.items() if parameter.get("required")]
    return {"properties": properties, "required": required}
