"""Route each streamed Chat Completions fragment to the call that it belongs to.

Servers omit, repeat and renumber both `index` and `id`, so neither is reliable alone. An ambiguous
fragment joins an existing call: two objects in one call are rejected, whereas two calls would both run.
"""

from typing import Any

from ..call_buffer import ToolCallBuffer
from ..response_builder import ResponseBuilder
from ..tool_names import MAX_NAME_LENGTH

LEGACY_INDEX = "legacy"  # the index of a `function_call`, which has none of its own


class FragmentRouter:
    def __init__(self, builder: ResponseBuilder) -> None:
        self._builder = builder
        self.buffers_by_index: dict[Any, ToolCallBuffer] = {}
        self._buffers_by_id: dict[str, ToolCallBuffer] = {}
        self._has_unstable_ids = False  # each fragment, even an empty one, has the name and a new id
        self.has_repeated_name = False  # a closed call's name arrived again: either a new call or a final repeat

    def route_fragment(self, index: Any, server_id: str, name: str, arguments: str) -> ToolCallBuffer:
        """Return the buffer that `arguments` belongs to, and start a new call if there is none."""
        buffer = self._find_buffer(index, server_id, name, arguments)
        if buffer and arguments and self.has_repeated_name:
            self.has_repeated_name = False
            name = name or buffer.name
        if buffer is None or (name and self._is_new_call(buffer, server_id, name, arguments)):
            previous = buffer
            buffer = self._builder.start_call(server_id, name)
            if previous and len(previous.fragments) > 1 and arguments.endswith("}"):
                # A complete call directly after a fragmented one may be a copy of it.
                buffer.deduplication_key = previous.deduplication_key
            else:
                buffer.deduplication_key = server_id or _format_index_key(index)
        elif name and name != buffer.name:
            if not name.startswith(buffer.name):
                name = buffer.name + name
            buffer.name = name[:MAX_NAME_LENGTH]
        elif name and not arguments:
            self.has_repeated_name = buffer.is_closed and (not buffer.server_id or self._has_unstable_ids)
        if server_id:
            self._has_unstable_ids |= bool(name) and buffer.server_id not in ("", server_id)
            self._buffers_by_id[server_id] = buffer
            if not buffer.server_id:
                buffer.server_id = server_id
                buffer.deduplication_key = server_id
        self.buffers_by_index[index] = buffer
        return buffer

    def _find_buffer(self, index: Any, server_id: str, name: str, arguments: str) -> ToolCallBuffer | None:
        index_match = self.buffers_by_index.get(index)
        id_match = self._buffers_by_id.get(server_id)
        opens_object = _opens_object(arguments)
        if id_match and index_match:
            return index_match if index_match.server_id == server_id else id_match
        if id_match:  # the server may increment the index for each fragment
            continues_call = name == id_match.name and arguments and not (id_match.fragments and opens_object)
            return id_match if not name or continues_call else None
        if name or server_id or not self._builder.call_buffers:
            return index_match
        last_buffer = self._builder.call_buffers[-1]
        if index_match is None:
            return None if opens_object or last_buffer.is_closed else last_buffer
        awaits_arguments = last_buffer.name and not last_buffer.fragments
        if index is None or (awaits_arguments and opens_object and _has_final_arguments(index_match)):
            return last_buffer  # the index is missing or wrong
        return index_match

    def _is_new_call(self, buffer: ToolCallBuffer, server_id: str, name: str, arguments: str) -> bool:
        if not buffer.name:
            return False
        has_new_id = bool(server_id and buffer.server_id) and self._buffers_by_id.get(server_id) is not buffer
        if name != buffer.name:
            specs_by_name = self._builder.request.specs_by_name
            is_declared = buffer.name in specs_by_name
            continues_name = name.startswith(buffer.name) or buffer.name + name in specs_by_name or not is_declared
            return bool(buffer.fragments) or not continues_name or (has_new_id and is_declared)
        if has_new_id and not self._has_unstable_ids:
            return not arguments or (bool(buffer.fragments) and (_opens_object(arguments) or buffer.is_closed))
        if (buffer.server_id and not self._has_unstable_ids) or buffer is self.buffers_by_index.get(LEGACY_INDEX):
            return False
        return _opens_object(arguments) and _has_final_arguments(buffer)

    def merge_buffers(self) -> None:
        """Merge each unnamed buffer into the call that it continues, and discard a legacy duplicate."""
        merged: list[ToolCallBuffer] = []
        for buffer in self._builder.call_buffers:
            if merged and not buffer.name and not (buffer.fragments and merged[-1].is_closed):
                merged[-1].fragments += buffer.fragments
                merged[-1].state = merged[-1].state or buffer.state
            else:
                merged.append(buffer)
        legacy_key = _format_index_key(LEGACY_INDEX)
        self._builder.retain_calls([buffer for buffer in merged if buffer.deduplication_key != legacy_key] or merged)


def _format_index_key(index: Any) -> str:
    return f"index {index}"


def _opens_object(arguments: str) -> bool:
    return arguments.lstrip().startswith("{")


def _has_final_arguments(buffer: ToolCallBuffer) -> bool:
    """Whether `buffer` holds a complete object. Some servers send "{}" as a placeholder before the arguments."""
    return buffer.is_closed and buffer.fragments != ["{}"]
