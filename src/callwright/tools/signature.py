"""Convert a function's signature and docstring to a schema."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, TypeAliasType, Union, get_args, get_origin

from ..errors import ConfigError
from ..serialization.json_schema import SchemaNode, append_description
from .annotations import (
    get_bound_keywords,
    get_implementation,
    get_signature,
    is_context_annotation,
    iter_hint_parts,
    resolve_annotation,
    unwrap_function,
)
from .context import SOURCED_KEYWORD, Sourced
from .docstring import parse_docstring
from .schema import Schema
lazy from .pydantic_adapter import PydanticAdapter

type ValueBuilder = Callable[[dict[str, Any]], dict[str, Any]]

# "float" rather than "number", so that coercion passes the function a float and never an int.
_SCALAR_TYPES = frozendict({str: "string", int: "integer", float: "float", bool: "boolean", type(None): "null"})
_EMPTY = inspect.Parameter.empty


@dataclass
class Signature:
    """How to validate a model's arguments and convert them to a call of the function."""

    schema: Schema
    description: str = ""
    context_parameters: list[str] = field(default_factory=list)
    sourced_parameters: list[str] = field(default_factory=list)  # those that are `Sourced` as a whole
    needs_sources: bool = False  # a parameter, or a field at any depth, is `Sourced`
    positional_parameters: list[str] = field(default_factory=list)
    defaults: dict[str, Any] = field(default_factory=dict)
    build_values: ValueBuilder = dict  # JSON values to Python objects
    needs_instance: bool = False


def read_signature(function: Callable[..., Any], tool_name: str) -> Signature:
    """Raises `ConfigError` if a parameter cannot be described in JSON Schema."""
    parameters = _get_named_parameters(function, tool_name)
    bound_keywords = get_bound_keywords(function)
    description, parameter_descriptions = parse_docstring(_get_docstring(function), tuple(parameters))
    needs_instance = inspect.isfunction(function) and next(iter(parameters), "") in ("self", "cls")
    if needs_instance:
        del parameters[next(iter(parameters))]
    context_parameters = []
    published: dict[str, tuple[Any, Any]] = {}
    for name, parameter in parameters.items():
        if name in bound_keywords:
            continue
        if is_context_annotation(parameter.annotation, function):
            context_parameters.append(name)
        else:
            published[name] = _resolve_parameter_type(parameter, function, tool_name), parameter.default
    source_schema, build_values = describe_parameters(published, parameter_descriptions, tool_name)
    needs_sources = SOURCED_KEYWORD in repr(source_schema)
    return Signature(
        Schema(source_schema, tool=tool_name),
        description,
        context_parameters,
        sourced_parameters=[name for name, (hint, _) in published.items() if needs_sources and _is_sourced(hint)],
        needs_sources=needs_sources,
        positional_parameters=[name for name, each in parameters.items() if each.kind is each.POSITIONAL_ONLY],
        defaults={name: default for name, (_, default) in published.items() if _is_literal_default(default)},
        build_values=build_values,
        needs_instance=needs_instance,
    )


def describe_parameters(
    parameters: dict[str, tuple[Any, Any]], descriptions: Mapping[str, str], tool_name: str
) -> tuple[SchemaNode, ValueBuilder]:
    """The schema of `parameters`, each given as (hint, default), and the function that builds their values."""
    # Plain JSON types need no pydantic, which takes longer to import than the rest of a cold start.
    properties = {name: _describe_plain_parameter(hint, default) for name, (hint, default) in parameters.items()}
    schema: SchemaNode = {"type": "object", "properties": properties}
    required = {name for name, (_, default) in parameters.items() if default is _EMPTY}
    build_values: ValueBuilder = dict
    pydantic_parameters = {name: parameters[name] for name in properties if properties[name] is None}
    if pydantic_parameters:
        adapter = PydanticAdapter(pydantic_parameters, tool_name)
        schema |= adapter.schema | {"properties": properties | adapter.schema["properties"]}
        required -= pydantic_parameters.keys()
        required.update(adapter.schema.get("required", ()))
        build_values = adapter.build_values
    for name, property_schema in schema["properties"].items():
        append_description(property_schema, descriptions.get(name, ""))
    schema["required"] = [name for name in parameters if name in required]
    return schema, build_values


def _get_named_parameters(function: Callable[..., Any], tool_name: str) -> dict[str, inspect.Parameter]:
    try:
        parameters = dict(get_signature(function).parameters)
    except TypeError, ValueError:
        raise ConfigError(f"Tool {tool_name!r} has no readable signature. Wrap it in a plain function.") from None
    for parameter in parameters.values():
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            raise ConfigError(
                f"Tool {tool_name!r}: parameter '{parameter}' cannot be described to a model. "
                "Name each parameter, take a list or a dict, or use Tool.from_schema."
            )
    return parameters


def _get_docstring(function: Callable[..., Any]) -> str:
    """For a callable instance, the docstring of its class and then that of `__call__`."""
    unwrapped = unwrap_function(function)
    implementation = get_implementation(function)
    docstring = inspect.getdoc(unwrapped) or ""
    if implementation is not unwrapped and inspect.isfunction(implementation) and implementation.__doc__:
        return f"{docstring}\n\n{inspect.getdoc(implementation)}"
    return docstring


def _resolve_parameter_type(parameter: inspect.Parameter, function: Callable[..., Any], tool_name: str) -> Any:
    annotation = parameter.annotation
    if annotation is _EMPTY and parameter.name == "ctx":  # otherwise the model would be asked to fill it in
        raise ConfigError(f"Tool {tool_name!r}: write `ctx: Context`, or give ctx the type that the model should send.")
    if annotation is _EMPTY:
        return Any
    if isinstance(annotation, type):
        return annotation
    try:
        hint = resolve_annotation(annotation, function)
        if isinstance(hint, TypeAliasType):  # pydantic ignores a default or description inside an alias
            return resolve_annotation(hint.__value__, function)
    except Exception as error:
        raise ConfigError(
            f"Tool {tool_name!r}: the annotation of parameter {parameter.name!r} cannot be read ({error}). "
            "Import the type at run time, not only under TYPE_CHECKING."
        ) from None
    return hint


def _is_sourced(hint: Any) -> bool:
    return any(part is Sourced or isinstance(part, Sourced) for part in iter_hint_parts(hint))


def _is_literal_default(default: Any) -> bool:
    return default is not _EMPTY and type(default).__name__ != "FieldInfo"


def _describe_plain_parameter(hint: Any, default: Any) -> SchemaNode | None:
    schema = _describe_plain_type(hint)
    if schema is None or default is _EMPTY or (default is None and "anyOf" not in schema):
        return schema
    if type(default) in _SCALAR_TYPES or default in ([], {}):
        return schema | {"default": default}
    return None


def _describe_plain_type(hint: Any) -> SchemaNode | None:
    """The schema of a type whose JSON value is already the Python value, or None."""
    if hint is Any:
        return {}
    if isinstance(hint, type) and hint in _SCALAR_TYPES:
        return {"type": _SCALAR_TYPES[hint]}
    origin = get_origin(hint) or hint
    arguments = get_args(hint)
    if origin is Literal:
        choice_types = {type(choice) for choice in arguments}
        if choice_types not in ({str}, {int}):
            return None
        return {"type": _SCALAR_TYPES[choice_types.pop()], "enum": list(arguments)}
    if origin is Annotated:
        return _describe_annotated_type(*arguments)
    if origin not in (list, dict, Union):
        return None
    schemas = [_describe_plain_type(argument) for argument in arguments]
    if None in schemas or (origin is dict and arguments and arguments[0] is not str):
        return None
    if origin is list:
        return {"type": "array", "items": next(iter(schemas), {})}
    if origin is dict:
        return {"type": "object", "additionalProperties": (schemas and schemas[1]) or True}
    return {"anyOf": schemas}


def _describe_annotated_type(hint: Any, *metadata: Any) -> SchemaNode | None:
    schema = _describe_plain_type(hint)
    descriptions = [item for item in metadata if item is not Sourced]
    if schema is None or not all(isinstance(item, str) for item in descriptions):
        return None
    if Sourced in metadata:
        schema[SOURCED_KEYWORD] = True
    append_description(schema, " ".join(descriptions))
    return schema
