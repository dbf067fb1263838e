"""The store's own errors."""

from ..errors import ConflictError, StoreError


class BusyError(ConflictError):
    """Another turn holds the conversation's lease. The same request may succeed later."""


class LockTimeoutError(StoreError):
    """A database lock was not acquired in time, and the transaction was rolled back."""


def create_key_conflict_error(key: str) -> ConflictError:
    return ConflictError(f"The key {key!r} was already used with another prompt. Give each request its own key.")
