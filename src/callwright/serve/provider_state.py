"""Keeps the provider state, such as signatures and reasoning, that a standard client drops from its history.

A reply with state is cached, and looked up by its call ids, or else by its content and the preceding message.
"""

import contextlib
import json
import secrets
from collections.abc import Sequence
from dataclasses import replace

from cachetools import LRUCache

from ..messages import Call, Message
from .digest import compute_digest

ENTRY_OVERHEAD_BYTES = 2048  # added to each cache entry's size, so that the number of small entries is bounded too
_MAX_STATE_BYTES = 64 * 2**20
_ID_PREFIX_LENGTH = 29  # "call_" and 24 hex digits; a call id is this prefix and the call's index


class ProviderStateCache:
    def __init__(self, max_bytes: int = _MAX_STATE_BYTES) -> None:
        self._replies = LRUCache[str, list[Message]](max_bytes, getsizeof=_get_entry_size)

    def save_reply(
        self, messages: list[Message], previous: Message, owner: str, *, has_call_ids: bool
    ) -> Sequence[Call]:
        """Cache a reply that has state, and return its calls with the ids to send to the client.

        `messages` ends with the reply. The corrections before it are cached too, because a signature covers them.
        """
        reply = messages[-1]
        calls: Sequence[Call] = reply.calls
        if not reply.state and not any(call.state for call in calls):
            return calls
        if has_call_ids and calls:
            id_prefix = f"call_{secrets.token_hex(12)}"  # a provider's own ids may repeat
            key = compute_digest(owner, id_prefix)
            calls = [replace(call, id=f"{id_prefix}{index}") for index, call in enumerate(calls)]
        else:
            key = _compute_content_key(reply, previous, owner)
        with contextlib.suppress(ValueError):  # larger than the whole cache
            self._replies[key] = messages
        return calls

    def restore_history(self, history: list[Message], owner: str) -> list[Message]:
        """Return `history` with the provider's state, call ids and corrections restored."""
        if not self._replies:
            return history
        restored: list[Message] = []
        original_calls: dict[str, Call] = {}  # by the id that the client received
        for index, message in enumerate(history):
            if message.call_id in original_calls:
                call_id = original_calls[message.call_id].id
                message = Message("tool", message.text, call_id=call_id, name=message.name, status=message.status)
            elif message.role == "assistant":
                cached, original_calls = self._find_reply(message, history[index - 1], owner)
                calls = [_restore_call(call, original_calls.get(call.id)) for call in message.calls]
                restored += cached[:-1]
                message = Message("assistant", message.text, calls=calls, state=cached[-1].state)
            restored.append(message)
        return restored

    def _find_reply(self, reply: Message, previous: Message, owner: str) -> tuple[list[Message], dict[str, Call]]:
        """Return the cached messages that end with `reply`, and its original calls by the client's ids."""
        if reply.calls:
            id_prefix = reply.calls[0].id[:_ID_PREFIX_LENGTH]
            cached = self._replies.get(compute_digest(owner, id_prefix))
            if cached:
                return cached, {f"{id_prefix}{index}": call for index, call in enumerate(cached[-1].calls)}
        cached = self._replies.get(_compute_content_key(reply, previous, owner))
        if cached:
            return cached, {call.id: original for call, original in zip(reply.calls, cached[-1].calls, strict=True)}
        return [reply], {}


def _get_entry_size(messages: list[Message]) -> int:
    return len(json.dumps(messages)) + ENTRY_OVERHEAD_BYTES


def _restore_call(call: Call, original: Call | None) -> Call:
    if original is None:
        return call
    return replace(call, id=original.id, state=original.state)


def _compute_content_key(reply: Message, previous: Message, owner: str) -> str:
    calls = [(call.name, json.loads(call.arguments)) for call in reply.calls]
    return compute_digest(json.dumps([owner, previous.text, calls or reply.text.strip()], sort_keys=True))
