"""Parse arguments written as elements with unquoted values: Qwen XML, GLM, <invoke>, <param> and Kimi K3."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..serialization.json_codec import ArgumentParseError, build_object
from ..serialization.json_schema import COMBINATORS, JSON_TYPES, resolve_ref
from ..serialization.lenient_json import Reader, join_surrogates
from .absorbed_markup import NAMESPACE, SUFFIX, format_unclosed_error

CALL_END = rf"</{NAMESPACE}(?:function|tool_call{SUFFIX}|invoke)>|<\|close\|>call|<[|｜]tool.call.end[|｜]>|<\|call\|>"
_CALL_ENDS = re.compile(rf"/>|(?={CALL_END})")
ELEMENT_START = rf"<(?:{NAMESPACE}(?:param|arg_key)|\|open\|>)"
_CALL_START = re.compile(
    rf"""<(?:function=|{NAMESPACE}(?:(?:invoke|function) name=|tool_call{SUFFIX}>\s?)|\|open\|>call tool=)"""
    r"""["']?([\w.-]+)"""
)
_CDATA = re.compile(r"<!\[CDATA\[(.*?)(?:\]\]></param>|(\Z))", re.S)
_MAX_SCHEMA_DEPTH = 8


class _ElementSyntax(NamedTuple):
    start_tag: re.Pattern[str]
    end_tag: re.Pattern[str]  # with what must follow it
    any_tag: re.Pattern[str]  # group 1 is a start tag


def _compile_element(tag_prefix: str, attributes: str, end_tag: str, implied_end: str = "") -> _ElementSyntax:
    """An unquoted value has no escapes, so `end_tag` counts only before another element or the end of the call."""
    end = rf"{end_tag}(?=\s*+(?:{tag_prefix}|{CALL_END}|\Z))"
    if implied_end:
        end += f"|{implied_end}"
    any_tag = re.compile(f"({tag_prefix})|{end_tag}")
    return _ElementSyntax(re.compile(rf"\s*+{tag_prefix}{attributes}"), re.compile(end), any_tag)


_KEY = r"(?P<key>[^<>\"\n]{1,64}+)"
_ARGUMENT_TYPE = (
    rf"(?:\s{{0,32}}<{NAMESPACE}arg_type>[^<>]{{1,64}}</{NAMESPACE}arg_type>)?"  # the schema decides instead
)
_SYNTAX_BY_FORMAT = {
    "parameter": _compile_element(
        "<parameter=",
        rf'"?{_KEY}"?>',
        "</parameter>",
        implied_end=r"(?<=\n)(?=<parameter=|</function>\s?</tool_call>)",
    ),
    "arg_key": _compile_element(
        f"<{NAMESPACE}arg_key{SUFFIX}>",
        rf"{_KEY}</{NAMESPACE}arg_key{SUFFIX}>{_ARGUMENT_TYPE}\s{{0,32}}<{NAMESPACE}arg_value{SUFFIX}>",
        f"</{NAMESPACE}arg_value{SUFFIX}>",
    ),
    "invoke": _compile_element(
        f"<{NAMESPACE}parameter name=", rf'"{_KEY}"(?: string="(?P<type>true|false)")?>', f"</{NAMESPACE}parameter>"
    ),
    "param": _compile_element("<param name=", f'"{_KEY}">', "</param>"),
    "argument": _compile_element(
        r"<\|open\|>argument key=",
        rf'"{_KEY}"(?: type="(?P<type>\w{{1,9}})")?<\|sep\|>',
        r"<\|close\|>argument<\|sep\|>",
    ),
}


def parse_xml_arguments(reader: Reader) -> dict[str, Any] | None:
    """Parse the arguments, if an element or the end of the call is next. Otherwise return None."""
    for body_format, syntax in _SYNTAX_BY_FORMAT.items():
        if syntax.start_tag.match(reader.text, reader.pos):
            reader.body_format = body_format
            return _parse_elements(reader, syntax)
    if reader.take(_CALL_ENDS):
        return {}
    return None


def _parse_elements(reader: Reader, syntax: _ElementSyntax) -> dict[str, Any]:
    pairs = []
    while start_tag := reader.take(syntax.start_tag):
        key = join_surrogates(start_tag["key"].strip())
        text = _read_element_text(reader, syntax, key)
        declared_type = start_tag.groupdict().get("type")
        if declared_type in ("true", "string"):
            allowed_types = {"string"}
        elif declared_type:
            allowed_types = set()
        else:
            allowed_types = get_allowed_types(reader.properties.get(key), reader.schema)
        pairs.append((key, convert_value(text, allowed_types)))
    # Without an end tag, more arguments may have followed. Only GLM has no end tag that every server leaves in.
    if (reader.peek() or reader.body_format != "arg_key") and not reader.take(_CALL_ENDS):
        reader.fail("another argument or the end of the call")
    return build_object(pairs)


def _read_element_text(reader: Reader, syntax: _ElementSyntax, key: str) -> str:
    if reader.body_format == "param" and (cdata := reader.take(_CDATA)):
        if cdata[2] is not None:
            reader.ran_out()
        return join_surrogates(cdata[1])
    end_tag = syntax.end_tag.search(reader.text, reader.pos) or reader.ran_out()
    text = join_surrogates(reader.text[reader.pos : end_tag.start()])
    reader.pos = end_tag.end()
    if _has_absorbed_markup(text, reader, syntax) or (not end_tag[0] and _has_misplaced_end(text, key, syntax)):
        raise ArgumentParseError(format_unclosed_error(key))
    reader.repaired |= not end_tag[0]
    if reader.body_format != "parameter":
        return text
    newline = "\r\n" if text.startswith("\r\n") else "\n"
    return text.removeprefix(newline).removesuffix(newline)


def _has_absorbed_markup(text: str, reader: Reader, syntax: _ElementSyntax) -> bool:
    """Whether the end tag after the value `text` belongs to a later element, or the value contains another call."""
    tags = syntax.any_tag.findall(text)
    return bool(tags and tags[-1]) or any(name in reader.tools for name in _CALL_START.findall(text))


def _has_misplaced_end(text: str, key: str, syntax: _ElementSyntax) -> bool:
    """Whether the value `text`, which has no end tag after it, may have ended earlier."""
    ends_with_own_name = text.rstrip().endswith(f"</{key}>") and f"<{key}" not in text
    return ends_with_own_name or bool(syntax.any_tag.search(text) or _CALL_START.search(text))


def iter_schema_options(schema: Any, root: dict[str, Any], depth: int = 0) -> Iterator[dict[str, Any]]:
    """Yield `schema`, and unless it states a type, the schemas that it refers to or combines."""
    if not isinstance(schema, dict) or depth > _MAX_SCHEMA_DEPTH:
        return
    yield schema
    if _get_declared_types(schema):
        return
    options = [option for key in COMBINATORS for option in schema.get(key, ())]
    if "$ref" in schema:
        options.append(resolve_ref(root, schema["$ref"]))
    for option in options:
        yield from iter_schema_options(option, root, depth + 1)


def get_allowed_types(schema: Any, root: dict[str, Any]) -> set[str]:
    """Return the JSON types that `schema` allows, or an empty set if it specifies none."""
    return {name for option in iter_schema_options(schema, root) for name in _get_declared_types(option)}


def _get_declared_types(schema: dict[str, Any]) -> set[str]:
    if declared := schema.get("type"):
        return {declared} if isinstance(declared, str) else set(declared)
    if "const" in schema:
        return {_get_json_type(schema["const"])}
    return set(map(_get_json_type, schema.get("enum") or ()))


def _get_json_type(value: Any) -> str:
    return JSON_TYPES.get(type(value), "number")


def convert_value(text: str, allowed_types: set[str]) -> Any:
    """Convert an unquoted value to its parameter's type. Text that is no literal stays a string, for validation."""
    if allowed_types == {"string"}:
        return text
    reader = Reader(text)
    try:
        value = reader.value(1)
    except ArgumentParseError:
        return text
    if text[reader.pos :].strip():
        return text
    if "string" not in allowed_types:
        return value
    # A string is allowed too, so only a literal of another allowed type is converted.
    json_type = _get_json_type(value)
    if json_type == "string" or (value is None and text not in ("null", "None")):
        return text
    if json_type in allowed_types or (json_type == "integer" and "number" in allowed_types):
        return value
    return text
