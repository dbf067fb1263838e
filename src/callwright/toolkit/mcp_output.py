"""A served tool's `outputSchema` and `structuredContent`."""

import inspect
import json
import logging
from typing import Any

import jsonschema_rs

from ..results import CallRecord
from ..runner.output import get_output_type
from ..tools.annotations import get_signature, resolve_annotation
from ..tools.registry import AnyTool
from .mcp_results import WRAPPER_KEY

logger = logging.getLogger("callwright")

_UNSTRUCTURED_HINTS = (inspect.Signature.empty, Any, type(None))


class StructuredOutput:
    """Clients reject a result that violates `schema`, and a return annotation is not enforced.

    So the schema requires no property, and a result that violates it is sent as text beside an empty object.
    """

    def __init__(self, tool: AnyTool) -> None:
        self._tool_name = tool.name
        value_schema = _describe_return_type(tool)
        self._is_wrapped = value_schema is not None and not _is_plain_object(value_schema)
        self.schema = value_schema and _build_root_schema(value_schema, self._is_wrapped)
        self._validator = jsonschema_rs.validator_for(self.schema or {}, validate_formats=False, offline=True)

    def encode_content(self, record: CallRecord) -> dict[str, Any] | None:
        if record.status != "ok":
            return None
        content = self._parse_content(record)
        if self.schema is None or (content is not None and self._validator.is_valid(content)):
            return content
        logger.warning("The result of %s does not match its return type, so it was sent only as text.", self._tool_name)
        return {}

    def _parse_content(self, record: CallRecord) -> dict[str, Any] | None:
        if isinstance(record.result, str):
            return {WRAPPER_KEY: record.content} if self._is_wrapped else None
        try:
            value = json.loads(record.content)
        except ValueError:  # truncated, or not serializable
            return None
        if isinstance(value, dict) and not self._is_wrapped:
            return value
        return {WRAPPER_KEY: value}


def _describe_return_type(tool: AnyTool) -> dict[str, Any] | None:
    """Return None for text, and for a type that JSON Schema cannot describe."""
    try:
        hint = resolve_annotation(get_signature(tool.function).return_annotation, tool.function)
        output_type = None if hint in _UNSTRUCTURED_HINTS else get_output_type(hint)
    except Exception:  # an annotation can raise anything, and a tool works without one
        return None
    return output_type.schema if output_type and output_type.schema else None


def _is_plain_object(schema: dict[str, Any]) -> bool:
    return schema.get("type") == "object" and "minProperties" not in schema


def _build_root_schema(value_schema: dict[str, Any], is_wrapped: bool) -> dict[str, Any]:
    """Before protocol version 2026-07-28, the root must be an object."""
    schema = dict(value_schema)
    if not is_wrapped:
        schema.pop("required", None)
        return schema
    root: dict[str, Any] = {"type": "object", "properties": {WRAPPER_KEY: schema}}
    if "$defs" in schema:
        root["$defs"] = schema.pop("$defs")
    return root
