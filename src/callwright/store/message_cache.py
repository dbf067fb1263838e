"""An LRU cache of histories. A history is append-only, so a process decodes, and later encodes, each message once."""

import threading
from typing import NamedTuple

from cachetools import LRUCache

from ..errors import StoreError
from . import message_queries
from .database import Session
from .records import StoredMessage

_MAX_CACHE_BYTES = 128 * 2**20
_MESSAGE_OVERHEAD_BYTES = 1000


class _History(NamedTuple):
    stored_messages: list[StoredMessage]
    byte_count: int


_EMPTY_HISTORY = _History([], 0)


class MessageCache:
    def __init__(self) -> None:
        self._histories: LRUCache[str, _History] = LRUCache(_MAX_CACHE_BYTES, getsizeof=_get_cache_weight)
        self._lock = threading.Lock()

    def load_history(self, session: Session, uid: str, message_count: int) -> list[StoredMessage]:
        """Return the first `message_count` messages, reading only those that are not cached."""
        with self._lock:
            history = self._histories.get(uid, _EMPTY_HISTORY)
        stored_messages = history.stored_messages[:message_count]
        # The last cached message is read again: its timestamp differs if the database was restored and has diverged.
        rows = message_queries.select_message_rows(session, uid, max(len(stored_messages) - 1, 0), message_count)
        if stored_messages and rows and rows.pop(0)["written"] != stored_messages[-1].written:
            self.evict_history(uid)
            return self.load_history(session, uid, message_count)
        stored_messages += message_queries.decode_message_rows(session, uid, rows)
        if len(stored_messages) != message_count:
            store_name = session.database.display_name
            raise StoreError(f"Messages are missing from the store {store_name}. Restore it from a backup.")
        return stored_messages

    def cache_history(self, uid: str, stored_messages: list[StoredMessage]) -> None:
        """Cache `stored_messages`, all of which must be committed."""
        with self._lock:
            previous = self._histories.pop(uid, _EMPTY_HISTORY)
            added_byte_count = sum(map(_estimate_size, stored_messages[len(previous.stored_messages) :]))
            self._histories[uid] = _History(stored_messages, previous.byte_count + added_byte_count)

    def evict_history(self, uid: str) -> None:
        with self._lock:
            self._histories.pop(uid, None)

    def clear(self) -> None:
        with self._lock:
            self._histories.clear()


def _get_cache_weight(history: _History) -> int:
    return min(history.byte_count, _MAX_CACHE_BYTES)  # an oversized history is cached alone


def _estimate_size(stored: StoredMessage) -> int:
    message = stored.message
    call_byte_count = sum(len(call.arguments) for call in message.calls)
    file_byte_count = sum(len(file.base64) for file in message.files)
    return len(message.text) + call_byte_count + file_byte_count + _MESSAGE_OVERHEAD_BYTES
