"""Describe and build, with pydantic, the parameters that are not plain JSON: dates, enums, classes, constraints."""

import enum
import functools
import inspect
from collections.abc import Iterable, Iterator
from typing import Annotated, Any, get_args, get_origin, override

import pydantic
import pydantic_core
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import core_schema

from ..errors import ConfigError
from ..serialization.json_schema import COMBINATORS, SchemaNode, append_description, resolve_ref, transform_schema
from .choices import matches_choice
from .pydantic_guards import add_guards, remove_guard_tags
from .schema import ArgumentValidationError

_OPEN_OBJECT_KEYWORDS = frozenset({*COMBINATORS, "$ref", "patternProperties"})
_VALUE_KEYWORDS = (*COMBINATORS, "items", "prefixItems", "additionalProperties", "propertyNames")
_LABELS_KEYWORD = "x-member-labels"


class PydanticAdapter:
    """The schema of some parameters, each given as (hint, default), and the builder of their values."""

    def __init__(self, parameters: dict[str, tuple[Any, Any]], tool_name: str) -> None:
        self._parameters = parameters
        try:
            self._validator, schema = _compile_parameters(_HashableParameters(parameters))
            self.schema = transform_schema(schema, _normalize_node)
        except Exception as error:
            name = next((name for name in parameters if not _is_describable(name, parameters[name])), "?")
            raise ConfigError(
                f"Tool {tool_name!r}: parameter {name!r} cannot be described in JSON Schema "
                f"({str(error).split('. ')[0]}). Use plain data, or pass the object in through Context."
            ) from None
        for name, (hint, _) in parameters.items():
            if get_origin(hint) is Annotated:
                descriptions = [item for item in get_args(hint)[1:] if isinstance(item, str)]
                append_description(self.schema["properties"][name], " ".join(descriptions))

    def build_values(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """`arguments`, with this adapter's parameters as Python objects. Raises `ArgumentValidationError`."""
        own_arguments = {name: arguments[name] for name in self._parameters if name in arguments}
        values = dict(arguments)
        try:
            # As JSON, because strict models take a date as a string only in that mode.
            model = self._validator.validate_json(pydantic_core.to_json(own_arguments))
            for (name, (_, default)), value in zip(self._parameters.items(), vars(model).values(), strict=True):
                if name in arguments or _lacks_literal_default(default):
                    # An Iterable is validated lazily, which would be too late.
                    values[name] = list(value) if isinstance(value, Iterator) else value
        except pydantic.ValidationError as error:
            problems = [(remove_guard_tags(each["loc"]), each["msg"]) for each in error.errors()]
            raise ArgumentValidationError(problems) from None
        return values


def _lacks_literal_default(default: Any) -> bool:
    """Whether any default is in a `Field`, where Python would not find it."""
    return isinstance(default, FieldInfo) or default is inspect.Parameter.empty


class _HashableParameters(dict[str, tuple[Any, Any]]):
    @override
    def __hash__(self) -> int:  # type: ignore[override]
        return hash(repr(self))


class _SchemaGenerator(GenerateJsonSchema):
    """Adds the names of enum members, without which a value such as 2 means nothing to the model."""

    @override
    def enum_schema(self, schema: core_schema.EnumSchema) -> SchemaNode:
        return _label_members(super().enum_schema(schema), schema["members"])

    @override
    def literal_schema(self, schema: core_schema.LiteralSchema) -> SchemaNode:
        members = [choice for choice in schema["expected"] if isinstance(choice, enum.Enum)]
        return _label_members(super().literal_schema(schema), members)


def _label_members(node: SchemaNode, members: Iterable[enum.Enum]) -> SchemaNode:
    node[_LABELS_KEYWORD] = [
        f"{pydantic_core.to_json(member.value).decode()} = {member.name}"
        for member in members
        if not matches_choice(member.name.lower(), str(member.value).lower())
    ]
    return node


def _describe_enum_properties(node: SchemaNode, root: SchemaNode) -> SchemaNode:
    """Put member names in the description of the property, which every provider and dialect shows."""
    for child in node.get("properties", {}).values():
        labels = dict.fromkeys(_iter_member_labels(child, root, set()))
        if labels:
            append_description(child, f"Values: {', '.join(labels)}.")
    return node


def _iter_member_labels(node: Any, root: SchemaNode, references: set[str]) -> Iterator[str]:
    if isinstance(node, list):
        for item in node:
            yield from _iter_member_labels(item, root, references)
    elif isinstance(node, dict):
        yield from node.get(_LABELS_KEYWORD, ())
        children = [node.get(keyword) for keyword in _VALUE_KEYWORDS]
        if "$ref" in node and node["$ref"] not in references:
            references.add(node["$ref"])
            children.append(resolve_ref(root, node["$ref"]))
        yield from _iter_member_labels(children, root, references)


@functools.lru_cache(maxsize=1024)
def _compile_parameters(parameters: _HashableParameters) -> tuple[Any, SchemaNode]:
    """Cached by the hints, because a closure made for each request is a new function with the same ones."""
    model = _create_model(parameters)
    root = model.model_json_schema(schema_generator=_SchemaGenerator)
    schema = transform_schema(root, functools.partial(_describe_enum_properties, root=root))
    guarded_schema = add_guards(model.__pydantic_core_schema__)
    # The prebuilt validator of a nested model would not have the guards.
    return pydantic_core.SchemaValidator(guarded_schema, _use_prebuilt=False), schema


def _create_model(parameters: dict[str, tuple[Any, Any]]) -> type[pydantic.BaseModel]:
    fields: dict[str, Any] = {}
    for index, (name, (hint, default)) in enumerate(parameters.items()):
        if isinstance(default, FieldInfo):
            hint = Annotated[hint, default]
        # Aliases let a parameter be called "schema", "json" or "_id".
        hint = Annotated[hint, pydantic.Field(alias=name, validation_alias=name)]
        fields[f"p{index}"] = hint if _lacks_literal_default(default) else (hint, default)
    return pydantic.create_model("Arguments", **fields)


def _is_describable(name: str, parameter: tuple[Any, Any]) -> bool:
    try:
        _create_model({name: parameter}).model_json_schema()
    except Exception:
        return False
    return True


def _normalize_node(node: SchemaNode) -> SchemaNode:
    """Titles only cost tokens, and pydantic would silently drop an undeclared key."""
    node.pop("title", None)
    node.pop(_LABELS_KEYWORD, None)
    if "properties" in node and _OPEN_OBJECT_KEYWORDS.isdisjoint(node):
        node.setdefault("additionalProperties", False)
    return node
