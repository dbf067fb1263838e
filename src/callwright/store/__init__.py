"""Stored conversations: the same logic on SQLite and on PostgreSQL."""

from .errors import BusyError, LockTimeoutError, create_key_conflict_error
from .identifiers import validate_identifier
from .records import Claim, ConversationSnapshot, StoredApproval, StoredMessage
from .registry import open_store, resolve_store_location
from .store import Store
from .turn_log import TurnLog

__all__ = [
    "BusyError",
    "Claim",
    "ConversationSnapshot",
    "LockTimeoutError",
    "Store",
    "StoredApproval",
    "StoredMessage",
    "TurnLog",
    "create_key_conflict_error",
    "open_store",
    "resolve_store_location",
    "validate_identifier",
]
