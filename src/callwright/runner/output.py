"""A typed answer. It is asked for in the instructions, which every model and dialect can follow."""

import functools
import inspect
import re
from typing import Any

from ..errors import ConfigError
from ..serialization.arguments import serialize_arguments
from ..serialization.json_schema import resolve_ref
from ..tools.coercion import parse_candidates
from ..tools.schema import ArgumentValidationError, Schema
from ..tools.signature import describe_parameters

_CODE_BLOCK = r"(?ms)^```\w*[ \t]*\r?\n(.*?)^```"


class OutputType:
    def __init__(self, hint: Any) -> None:
        source_schema, self._build_values = describe_parameters(
            {"answer": (hint, inspect.Parameter.empty)}, {}, "output"
        )
        self._validator = Schema(source_schema, tool="output")
        wrapper = self._validator.published_schema
        self.schema = _inline_root_ref(wrapper["properties"]["answer"], wrapper.get("$defs", {}))
        self.instruction = (
            f"Give your final answer as JSON alone, following this schema: {serialize_arguments(self.schema)}"
        )

    def parse_answer(self, text: str) -> Any:
        """Return the typed value of `text`. Raises `ArgumentValidationError`."""
        code_blocks = re.findall(_CODE_BLOCK, text) if text.count("```") == 2 else []
        candidates = parse_candidates(code_blocks[0] if code_blocks else text)
        if not candidates and self.schema.get("type") == "array":
            raise ArgumentValidationError([((), "it is not a JSON array")])
        value = candidates[0] if candidates else text.strip()  # a bare word may be the answer
        return self._build_values(self._validator.validate_arguments({"answer": value}))["answer"]


def _inline_root_ref(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Return `schema` with its top reference resolved, and only the definitions that it still needs."""
    root = resolve_ref({"$defs": definitions}, schema.get("$ref", "")) or schema
    text = serialize_arguments(root | {"$defs": definitions})
    referenced = {name: value for name, value in definitions.items() if f'"#/$defs/{name}"' in text}
    return root | {"$defs": referenced} if referenced else root


_create_output_type = functools.lru_cache(maxsize=256)(OutputType)


def get_output_type(hint: Any) -> OutputType | None:
    """Return the parser for `output=hint`, or None for plain text."""
    if isinstance(hint, dict):
        raise ConfigError("output takes a type, such as a pydantic model, not a JSON Schema.")
    if hint in (None, str):
        return None
    return _create_output_type(hint)
