"""Parse MiniMax M3's calls: each argument is an element named after its parameter, and elements nest."""

import re
from typing import Any

from ..serialization.json_codec import MAX_DEPTH, TOO_DEEP, ArgumentParseError, build_object
from ..serialization.lenient_json import Reader, join_surrogates
from .body_parser import DECORATED_NAME, resolve_tool_name
from .dialect import NamedArguments
from .xml_parser import convert_value, get_allowed_types, iter_schema_options

MINIMAX_PREFIX = "]<]minimax[>["  # precedes every tag, so a value needs no escapes
_START_TAG = re.compile(rf"\s*+{re.escape(MINIMAX_PREFIX)}<(?P<key>[^<>/\n][^<>\n]{{0,63}}+)>")
_END_TAG = re.compile(rf"\s*+{re.escape(MINIMAX_PREFIX)}</(?P<key>[^<>\n]{{1,64}}+)>")
_TAG_END = re.compile(">")


def parse_element_tree_call(reader: Reader) -> list[NamedArguments]:
    name = reader.take(DECORATED_NAME) or reader.fail("a tool's name")
    reader.name = resolve_tool_name(name["name"], reader.tools)
    reader.body_format = "tree"
    if not reader.take(_TAG_END):
        reader.fail("'>'")
    arguments = build_object(_parse_children(reader, reader.schema, is_array=False, depth=1))
    reader.pos = _match_end_tag(reader, "invoke").start()  # the call parser consumes the closers
    return [(reader.name, arguments)]


def _parse_children(reader: Reader, schema: Any, is_array: bool, depth: int) -> list[tuple[str, Any]]:
    if depth > MAX_DEPTH:
        raise ArgumentParseError(TOO_DEEP)
    children = []
    while start_tag := reader.take(_START_TAG):
        key = join_surrogates(start_tag["key"])
        child_schemas = [
            _get_child_schema(option, key, is_array) for option in iter_schema_options(schema, reader.schema)
        ]
        children.append((key, _parse_content(reader, {"anyOf": child_schemas}, depth)))
        reader.pos = _match_end_tag(reader, key).end()
    return children


def _parse_content(reader: Reader, schema: dict[str, Any], depth: int) -> Any:
    allowed_types = get_allowed_types(schema, reader.schema)
    if first_child := _START_TAG.match(reader.text, reader.pos):
        is_array = first_child["key"] == "item" and ("array" in allowed_types or "object" not in allowed_types)
        children = _parse_children(reader, schema, is_array, depth + 1)
        if is_array and all(key == "item" for key, _ in children):
            return [value for _, value in children]
        return build_object(children)
    end = reader.text.find(MINIMAX_PREFIX, reader.pos)
    if end < 0:
        reader.ran_out()
    text = join_surrogates(reader.text[reader.pos : end])
    reader.pos = end
    if not text and "string" not in allowed_types:
        if "array" in allowed_types:
            return []
        if "object" in allowed_types:
            return {}
    return convert_value(text, allowed_types)


def _match_end_tag(reader: Reader, key: str) -> re.Match[str]:
    end_tag = _END_TAG.match(reader.text, reader.pos)
    if not end_tag or end_tag["key"] != key:
        reader.fail(f"the end tag of {key!r}")
    return end_tag


def _get_child_schema(schema: dict[str, Any], key: str, is_array: bool) -> Any:
    if is_array:
        return schema.get("items")
    return schema.get("properties", {}).get(key, schema.get("additionalProperties"))
