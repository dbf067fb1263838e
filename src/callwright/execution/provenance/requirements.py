"""List the values in a call's arguments that need a trusted origin."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ...serialization.json_schema import COMBINATORS, SchemaNode, resolve_ref
from ...tools.coercion import parse_candidates
from ..validation import ValidCall
from .addresses import Address, create_url
from .recipients import find_extended_url, list_argument_addresses, list_ideographic_addresses
from .spelling import normalize_spelling

_URL_FORMATS = ("uri", "iri", "url", "hostname", "idn-hostname")
_ADDRESS_FORMATS = (*_URL_FORMATS, "email", "idn-email", "name-email", "phone")
_DATE_FORMATS = ("date", "date-time", "time", "duration")
_TIME = r"\d\d?:\d\d(?::\d\d(?:\.\d{1,9})?)?(?:Z|[-+]\d\d:?\d\d)?"
_DATE = re.compile(rf"\d{{4}}[-/][01]\d[-/][0-3]\d(?:[T ]{_TIME})?|[0-3]?\d[./][0-3]?\d[./]\d{{4}}|{_TIME}")
_WORD_BREAK = re.compile(r"\w[\s\u3001\u3002]|[\u3040-\u9fff][,!?]|[^\w\s]\s+\w")


class Requirement(NamedTuple):
    """A value at `path` that needs a trusted origin, and the address that it is, if it is one."""

    path: str
    value: Any
    address: Address | None = None
    accepts_any_result: bool = False  # a read may follow a link
    is_sourced: bool = False
    is_verbatim: bool = False  # the address is matched by its text, and not by its key


def list_requirements(call: ValidCall, *, checks_values: bool) -> Iterator[Requirement]:
    """Yield a write's addresses or a read's URLs. `checks_values` adds numbers, words and `Sourced` values."""
    walker = _ArgumentWalker(call, checks_values=checks_values)
    requirements = walker.visit_value("", call.record.arguments, [call.tool.signature.schema.published_schema])
    if call.is_write:
        return requirements
    return (each._replace(accepts_any_result=True) for each in requirements if each.address and each.address.is_url)


class _ArgumentWalker:
    def __init__(self, call: ValidCall, *, checks_values: bool) -> None:
        schema = call.tool.signature.schema
        self._root = schema.published_schema
        self._checks_values = checks_values
        self._is_read = not call.is_write
        self._sourced_paths: set[str] = set()
        if call.tool.signature.needs_sources:
            self._sourced_paths = {path for path, _ in schema.iter_sourced_values(call.record.arguments)}

    def visit_value(
        self, path: str, value: Any, schemas: list[Any], *, is_sourced: bool = False
    ) -> Iterator[Requirement]:
        nodes = _expand_schemas(schemas, self._root)
        if value is None or isinstance(value, bool) or any(_declares_value(node, value) for node in nodes):
            return
        is_sourced = is_sourced or path in self._sourced_paths
        if isinstance(value, dict | list):
            yield from self._visit_container(path, value, nodes, is_sourced=is_sourced)
        elif isinstance(value, str):
            yield from self._visit_string(path, value, [node.get("format") for node in nodes], is_sourced=is_sourced)
        elif self._checks_values:
            yield Requirement(path, value)

    def _visit_container(
        self, path: str, container: dict[str, Any] | list[Any], nodes: list[SchemaNode], *, is_sourced: bool
    ) -> Iterator[Requirement]:
        for key, item in container.items() if isinstance(container, dict) else enumerate(container):
            item_path = f"{path}.{key}".removeprefix(".")
            if isinstance(key, str) and not any(key in node.get("properties", ()) for node in nodes):
                yield from self.visit_value(path or key, key, [node.get("propertyNames") for node in nodes])
            item_schemas = [_get_item_schema(node, key) for node in nodes]
            yield from self.visit_value(item_path, item, item_schemas, is_sourced=is_sourced)
        if isinstance(container, list) and all(isinstance(item, str) for item in container):
            yield from _list_split_addresses(path, container)

    def _visit_string(self, path: str, text: str, formats: list[Any], *, is_sourced: bool) -> Iterator[Requirement]:
        stripped = text.strip()
        if stripped.startswith(("{", "[", '"')) and (candidates := parse_candidates(stripped)):
            yield from self.visit_value(path, candidates[0], [], is_sourced=is_sourced)
            return
        is_address = any(name in _ADDRESS_FORMATS for name in formats)
        is_malformed_object = stripped.startswith('{"') and stripped.endswith("}")
        addresses = list_argument_addresses(
            text, allows_free_text=not (is_address or is_sourced or is_malformed_object)
        )
        has_url_format = any(name in _URL_FORMATS for name in formats)
        if stripped and not addresses and has_url_format:
            addresses = [create_url(stripped)]
        for address in addresses:
            yield Requirement(path, address.text, address)
        verbatim_addresses = list_ideographic_addresses(stripped)
        if addresses and (url := find_extended_url(stripped, addresses, is_url=has_url_format or self._is_read)):
            verbatim_addresses.append(url)
        for address in verbatim_addresses:
            yield Requirement(path, address.text, address, is_verbatim=True)
        if addresses or verbatim_addresses or not stripped or not self._checks_values:
            return
        is_date = _DATE.fullmatch(stripped) or any(name in _DATE_FORMATS for name in formats)
        if not is_date and (is_sourced or _is_one_word(stripped)):
            yield Requirement(path, stripped, is_sourced=is_sourced)


def _list_split_addresses(path: str, items: list[str]) -> list[Requirement]:
    """Return the address that `items` are the fragments of, if none of them is an address itself."""
    joined = "".join(items)
    addresses = list_argument_addresses(joined)
    if len(addresses) != 1 or addresses[0].text != joined or any(map(list_argument_addresses, items)):
        return []
    if addresses[0].is_url and "://" not in joined:  # file names and paths join to that shape
        return []
    return [Requirement(path, joined, addresses[0])]


def _is_one_word(text: str) -> bool:
    """Digits in groups are one word, and Chinese or Japanese text with punctuation is several."""
    text = normalize_spelling(text).strip()
    return not _WORD_BREAK.search(text) or not any(map(str.isalpha, text))


def _declares_value(node: SchemaNode, value: Any) -> bool:
    """Whether the schema's author wrote `value`, as an enum member, a constant or a default."""
    return value in node.get("enum", ()) or value in (node.get("const"), node.get("default"))


def _expand_schemas(schemas: list[Any], root: SchemaNode) -> list[SchemaNode]:
    """Return `schemas` and every subschema that applies to the same value."""
    nodes_by_id: dict[int, SchemaNode] = {}
    stack = list(schemas)
    while stack:
        node = stack.pop()
        if isinstance(node, dict) and id(node) not in nodes_by_id:
            nodes_by_id[id(node)] = node
            stack += [branch for keyword in COMBINATORS for branch in node.get(keyword, ())]
            if isinstance(node.get("$ref"), str):
                stack.append(resolve_ref(root, node["$ref"]))
    return list(nodes_by_id.values())


def _get_item_schema(node: SchemaNode, key: str | int) -> Any:
    if isinstance(key, str):
        return node.get("properties", {}).get(key, node.get("additionalProperties"))
    prefix_items = node.get("prefixItems", ())
    if key < len(prefix_items):
        return prefix_items[key]
    return node.get("items")
