"""Conversion between MCP's tool results and the runtime's, in both directions."""

import contextlib
import json
import re
from typing import Any
from urllib.parse import quote, unquote

from ..errors import ConfigError, ToolError, require_extra
from ..files import File
from ..results import CallRecord
from .mcp_errors import RemoteToolError

with require_extra("mcp"):
    from mcp import types

WRAPPER_KEY = "result"  # the official SDK's key for a value that is not an object
# Keys in a result's _meta, for what isError cannot express.
_UNKNOWN_OUTCOME_KEY = "callwright/outcomeUnknown"
_INPUT_ERROR_KEY = "callwright/inputError"
_SDK_CRASH_MESSAGE = re.compile(r"Error executing tool [\w.-]{1,128}$")  # the SDK's text for an unexpected exception


def encode_result(record: CallRecord, structured_content: Any, *, is_input_error: bool) -> types.CallToolResult:
    """Return the MCP result for a call that this process executed."""
    content = [types.TextContent(text=record.content), *map(_encode_file, record.files)]
    result = types.CallToolResult(content=content, is_error=record.status != "ok")
    if structured_content is not None:
        result.structured_content = structured_content
    if record.status == "unknown":
        result.meta = {_UNKNOWN_OUTCOME_KEY: True, _INPUT_ERROR_KEY: is_input_error}
    return result


def _encode_file(file: File) -> types.ContentBlock:
    if file.url:
        return types.ResourceLink(uri=file.url, name=file.name or file.url, mime_type=file.media_type)
    if file.is_image:
        return types.ImageContent(data=file.base64, mime_type=file.media_type)
    uri = f"callwright://files/{file.digest}/{quote(file.name, safe='')}"
    resource = types.BlobResourceContents(uri=uri, mime_type=file.media_type, blob=file.base64)
    return types.EmbeddedResource(resource=resource)


def decode_result(result: types.CallToolResult) -> Any:
    """Return a server's result. Raise ToolError for a failed call, and another exception if its outcome is unknown."""
    parts = [_decode_content_block(block) for block in result.content]
    texts = [part for part in parts if isinstance(part, str)]
    value = _merge_content(texts, result.structured_content)
    if result.is_error:
        raise _create_error("\n".join(texts), value, result.meta or {})
    files = [part for part in parts if isinstance(part, File)]
    if files and value != "":
        return [value, *files]
    return files or value


def _create_error(text: str, value: Any, meta: dict[str, Any]) -> Exception:
    message = f"The MCP server failed: {text!r}"
    if meta.get(_INPUT_ERROR_KEY):
        return RemoteToolError(message)
    if meta.get(_UNKNOWN_OUTCOME_KEY):
        return RuntimeError(message)
    if _SDK_CRASH_MESSAGE.search(text):  # the SDK hides the exception's type
        return RemoteToolError(message)
    if isinstance(value, str):
        return ToolError(value or "The tool failed.")
    return ToolError(json.dumps(value, ensure_ascii=False))


def _merge_content(texts: list[str], structured_content: Any) -> Any:
    """Return the structured content, which is more compact and usable in code, and the text if it differs."""
    text = "\n".join(texts)
    if structured_content is None or (structured_content == {} and texts):
        return text
    value = structured_content
    if isinstance(value, dict) and value.keys() == {WRAPPER_KEY}:
        value = value[WRAPPER_KEY]
    for candidate in (value, structured_content):
        if _is_redundant(texts, candidate):
            return candidate
    return {"text": text, "data": value}


def _is_redundant(texts: list[str], value: Any) -> bool:
    """Whether `texts` holds nothing but a serialization of `value`."""
    with contextlib.suppress(ValueError, RecursionError):
        return not texts or texts in (value, [value]) or list(map(json.loads, texts)) in (value, [value])
    return False


def _decode_content_block(block: types.ContentBlock) -> str | File:
    match block:
        case types.TextContent(text=text) | types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.ImageContent():
            return _decode_file(block.data, block.mime_type, "", f"image: {block.mime_type}")
        case types.EmbeddedResource(resource=types.BlobResourceContents() as resource):
            name = unquote(resource.uri.rpartition("/")[2])
            return _decode_file(resource.blob, resource.mime_type or "", name, f"resource: {resource.uri}")
        case types.ResourceLink():
            details = filter(None, (block.uri, block.title or block.name, block.description))
            return f"[resource_link: {' | '.join(details)}]"
    return f"[{block.type}: {getattr(block, 'mime_type', '')}]"


def _decode_file(content: str, media_type: str, name: str, label: str) -> str | File:
    """A file that no model accepts becomes a placeholder, since the call itself succeeded."""
    try:
        return File.from_base64(content, media_type, name)
    except ConfigError:
        return f"[{label}, omitted: not a valid PNG, JPEG, GIF, WebP or PDF within the size limit]"
