"""Keep a schema's regular expressions within the syntax that every provider compiles."""

import json
import re

from ...serialization.json_schema import SchemaNode, append_description

_UNPORTABLE_SYNTAX = re.compile(
    r"""
    \(\?(?!:)               # lookaround, a named group or a flag
    | \\[0-9Z]              # a backreference, an octal escape or Python's end anchor
    | -- | && | ~~ | \|\|  # read as a set operation
    | \[ [^\]\[]*+ \[       # read as a nested set
    | \{ (\d*,)? \d{4}        # a repetition count from Go's limit up
    """,
    re.VERBOSE,
)


def is_portable_pattern(pattern: str) -> bool:
    """Whether the regex engines that providers check a schema with (Python's, Rust's and Go's) all compile it."""
    if _UNPORTABLE_SYNTAX.search(re.sub(r"\\[^\w]", "_", pattern)):  # escaped punctuation is an ordinary character
        return False
    try:
        re.compile(pattern)
    except re.PatternError, OverflowError, RecursionError:
        return False
    return True


def describe_unportable_patterns(node: SchemaNode) -> SchemaNode:
    """Move to the description each pattern of `node` for which a provider could reject the whole request."""
    if type(node.get("pattern")) is str and not is_portable_pattern(node["pattern"]):
        append_description(node, f"Must match the regular expression {node.pop('pattern')}")
    for pattern in [key for key in node.get("patternProperties", ()) if not is_portable_pattern(key)]:
        value_schema = json.dumps(node["patternProperties"].pop(pattern), default=str)
        append_description(node, f"A key that matches the regular expression {pattern} takes {value_schema}.")
        node.pop("additionalProperties", None)  # these would now apply to such keys
        node.pop("unevaluatedProperties", None)
    return node
