"""Collect the reasoning fields of a Chat Completions response, which later requests send back."""

from typing import Any

from ..providers import THINKING_PARTS

_TEXT_KEY_BY_BLOCK_TYPE = {"reasoning.text": "text", "reasoning.summary": "summary", "thinking": "thinking"}


class ReasoningState:
    def __init__(self) -> None:
        self._fragments_by_field: dict[str, list[str]] = {}
        self._blocks_by_field: dict[str, list[dict[str, Any]]] = {}
        self._opaque_fields: dict[str, Any] = {}

    def add_fields(self, message: dict[str, Any]) -> None:
        """Record the reasoning fields of `message`, which may be a delta."""
        for key in ("reasoning_content", "reasoning"):
            if type(message.get(key)) is str:
                self._fragments_by_field.setdefault(key, []).append(message[key])
        for key in ("reasoning_details", "thinking_blocks"):
            if type(message.get(key)) is list:
                self._blocks_by_field.setdefault(key, []).extend(block for block in message[key] if type(block) is dict)
        for key in ("extra_content", "reasoning_opaque"):
            if message.get(key):
                self._opaque_fields[key] = message[key]

    def add_thinking_part(self, text: str, signature: Any) -> None:
        """Record a `thinking` part of the content, or a fragment of one."""
        part = {"type": "thinking", "thinking": text}
        if signature:
            part["signature"] = signature
        self._blocks_by_field.setdefault(THINKING_PARTS, []).append(part)

    def build_fields(self) -> dict[str, Any]:
        texts = {key: "".join(fragments) for key, fragments in self._fragments_by_field.items()}
        block_lists = {key: _merge_blocks(blocks) for key, blocks in self._blocks_by_field.items() if blocks}
        return self._opaque_fields | texts | block_lists


def prepend_thinking_parts(stored_parts: list[dict[str, Any]], text: str | None) -> list[dict[str, Any]]:
    """Return the content of an assistant message: the parts that `add_thinking_part` recorded, and then `text`."""
    content = [part | {"thinking": [{"type": "text", "text": part["thinking"]}]} for part in stored_parts]
    if text:
        content.append({"type": "text", "text": text})
    return content


def _merge_blocks(entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Join the streamed `entries` of each reasoning block, because its signature covers the whole text."""
    blocks: list[dict[str, Any]] = []
    fragments_by_block: list[list[str]] = []
    for entry in entries:
        text_key = _TEXT_KEY_BY_BLOCK_TYPE.get(entry.get("type", ""), "")
        if text_key and blocks and _continues_block(entry, blocks[-1]):
            blocks[-1] |= {key: value for key, value in entry.items() if value}
        else:
            blocks.append(dict(entry))
            fragments_by_block.append([])
        fragments_by_block[-1].append(entry.get(text_key) or "")
    for block, fragments in zip(blocks, fragments_by_block, strict=True):
        if len(fragments) > 1:
            block[_TEXT_KEY_BY_BLOCK_TYPE[block["type"]]] = "".join(fragments)
    return blocks


def _continues_block(entry: dict[str, Any], block: dict[str, Any]) -> bool:
    return not block.get("signature") and all(block.get(key) == entry.get(key) for key in ("type", "index"))
