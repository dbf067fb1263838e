"""Grammars that hold a model to well-formed calls, built from the tools' schemas.

The notation is the part of GBNF that llama.cpp and vLLM (xgrammar) share. A grammar fixes names, keys, types
and enums. Bounds, patterns and formats are left to validation, because a decoder that is forced into range
writes a plausible wrong value where a validator would have named the fault.
"""

import json
from collections.abc import Mapping
from typing import Any

from ...serialization.json_schema import COMBINATORS, resolve_ref

MAX_DEPTH = 12  # deeper values are only held to being JSON

_JSON_RULES = r"""
string ::= "\"" ([^"\\\x00-\x1f]ESCAPES)* "\""
integer ::= "-"? ("0" | [1-9] [0-9]*)
number ::= integer ("." [0-9]+)? ([eE] [-+]? [0-9]+)?
boolean ::= "true" | "false"
null ::= "null"
array ::= "[" (value (", " value)*)? "]"
object ::= "{" (string ": " value (", " string ": " value)*)? "}"
value ::= string | number | boolean | null | array | object
"""
_ESCAPES = r""" | "\\" (["\\/bfnrt] | "u00" [01] [0-9a-f])"""  # small models get the others wrong
_TYPES = ("string", "integer", "number", "boolean", "null", "array", "object")


def literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _in_class(characters: str) -> str:
    return "".join(f"\\u{ord(character):04x}" for character in characters)


def request_fields(grammar: str, *, vllm: bool) -> dict[str, Any]:
    return {"structured_outputs": {"grammar": grammar}} if vllm else {"grammar": grammar}


class Grammar:
    """Collects rules. Each method returns an expression to use in another, or in `text`."""

    def __init__(self, *, escapes: bool = True, any_order: bool = False) -> None:
        self._escapes = escapes
        self._any_order = any_order
        self._names: dict[str, str] = {}
        self._states: list[str] = []

    def text(self, root: str) -> str:
        rules = [f"root ::= {root}", *(f"{name} ::= {body}" for body, name in self._names.items()), *self._states]
        return "\n".join(rules) + _JSON_RULES.replace("ESCAPES", _ESCAPES if self._escapes else "")

    def call(self, schemas: Mapping[str, Mapping[str, Any]], written: str = "") -> str:
        """`{"name": ..., "arguments": {...}}` for any one of the named schemas, less a start already `written`."""
        return self._choice(
            [
                literal(f'{{"name": {literal(name)}, "arguments": '.removeprefix(written))
                + f' {self._arguments(schema)} "}}"'
                for name, schema in schemas.items()
            ]
        )

    def prose_with(self, opener: str, body: str) -> str:
        """Free text in which `opener` is always followed by `body`. With no body, it cannot be written.

        One rule for each count of the opener's characters just seen. Its first must not recur in it.
        """
        first = f"{literal(opener[0])} seen1"
        self._states = [f"seen0 ::= ([^{_in_class(opener[0])}] seen0 | {first})?"]
        for count, due in enumerate(opener[1:], 1):
            after = f"seen{count + 1}" if count + 1 < len(opener) else body and f"{body} seen0"
            options = [first, f"[^{_in_class(opener[0] + due)}] seen0", *([f"{literal(due)} {after}"] if after else [])]
            self._states.append(f"seen{count} ::= ({' | '.join(options)})?")
        return "seen0"

    def value(self, schema: Mapping[str, Any]) -> str:
        return self._value(schema, schema, ())

    def _arguments(self, schema: Mapping[str, Any]) -> str:
        if not schema.get("properties") and not schema.keys() & {"$ref", *COMBINATORS}:
            return "object" if schema.get("additionalProperties") else '"{}"'
        return self._value({"type": "object", **schema}, schema, ())

    def _value(self, schema: Any, root: Mapping[str, Any], path: tuple[str, ...]) -> str:
        """`path` holds a step for each level above, and the target of each reference being expanded."""
        if not isinstance(schema, Mapping) or len(path) > MAX_DEPTH:
            return "value"
        if reference := schema.get("$ref"):
            return "value" if reference in path else self._value(resolve_ref(root, reference), root, (*path, reference))
        if values := [schema["const"]] if "const" in schema else schema.get("enum"):
            return self._choice([literal(json.dumps(value, ensure_ascii=False)) for value in values])
        if "properties" not in schema and (options := schema.get("anyOf") or schema.get("oneOf")):
            return self._choice([self._value(option, root, (*path, "")) for option in options])
        kind = schema.get("type")
        if isinstance(kind, list):
            return self._choice([self._value({**schema, "type": one}, root, path) for one in kind])
        if kind == "array" and "items" in schema and "prefixItems" not in schema:
            item = self._value(schema["items"], root, (*path, ""))
            return self._rule(f'"[" ({item} (", " {item})*)? "]"')
        if kind == "object" and schema.get("properties") and not schema.get("additionalProperties"):
            return self._object(schema, root, (*path, ""))
        return kind if kind in _TYPES else "value"

    def _object(self, schema: Mapping[str, Any], root: Mapping[str, Any], path: tuple[str, ...]) -> str:
        """Keys come in the schema's order. Built from the last key back, so the size is linear."""
        if self._any_order:  # and any number of times, which is for the reader to refuse
            pairs = schema["properties"].items()
            pair = self._choice([f"{literal(literal(k) + ': ')} {self._value(part, root, path)}" for k, part in pairs])
            return self._rule(f'"{{" ({pair} (", " {pair})*)? "}}"')
        opening = following = '"}"'  # the rest of the object, before any pair and after one
        for key, part in reversed(schema["properties"].items()):
            pair = f"{literal(literal(key) + ': ')} {self._value(part, root, path)} {following}"
            if key in schema.get("required", ()):
                opening, following = self._rule(pair), self._rule(f'", " {pair}')
            else:
                opening, following = self._choice([pair, opening]), self._choice([f'", " {pair}', following])
        return self._rule(f'"{{" {opening}')

    def _choice(self, options: list[str]) -> str:
        return self._rule(" | ".join(dict.fromkeys(options)))

    def _rule(self, body: str) -> str:
        return self._names.setdefault(body, f"r{len(self._names)}")
