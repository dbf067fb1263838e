"""The lock that lets one turn at a time change a conversation.

A lease is fenced: every commit first checks, in its own transaction, that the lease's token is still the stored one.
So a process that stalled and lost its lease can neither claim a write nor append a message.
"""

import logging
import os
import secrets
import threading
import time
from collections import defaultdict
from functools import partial

from ..errors import StoreError
from . import queries
from .database import Database, Session
from .errors import BusyError
from .process_identity import get_process_identity, is_process_dead
from .records import ConversationRow
from .work_queue import WorkQueue

logger = logging.getLogger("callwright")

LEASE_SECONDS = 15.0  # a lease expires this long after its last renewal
_RENEWALS_PER_LEASE = 3
_MAX_RENEWAL_THREAD_COUNT = 4
_MAX_REMAINING_SECONDS = 60  # a lease with more time left was written before the clock was set back


def is_lease_active(conversation: ConversationRow) -> bool:
    """Whether a turn is running in `conversation`."""
    if not conversation.lease_token:
        return False
    if conversation.lease_process == get_process_identity():  # this needs no clock
        return _heartbeat.has_lease(conversation.lease_token)
    is_unexpired = 0 < conversation.lease_remaining_seconds <= _MAX_REMAINING_SECONDS
    return is_unexpired and not is_process_dead(conversation.lease_process)


class Lease:
    """One turn's lock on a conversation. The methods that take a session run in the caller's transaction."""

    def __init__(self, database: Database, conversation_id: str) -> None:
        self._database = database
        self._conversation_id = conversation_id
        self._token = secrets.token_hex(16)

    def start_heartbeat(self) -> None:
        """Call this before `try_acquire`, so that other threads never see the token stored but inactive."""
        _heartbeat.add_lease(self._token, self._database, self._conversation_id)

    def stop_heartbeat(self) -> None:
        _heartbeat.remove_lease(self._token)

    def try_create_conversation(self, session: Session, owner: str) -> str | None:
        """Create the conversation with this lease on it. Return its uid, or None if it exists."""
        return queries.insert_conversation(session, self._conversation_id, owner, self._token, LEASE_SECONDS)

    def try_acquire(self, session: Session, conversation: ConversationRow) -> bool:
        if conversation.lease_token == self._token:  # an earlier commit succeeded without an acknowledgement
            return True
        if is_lease_active(conversation):
            return False
        return queries.acquire_lease(session, conversation, self._token, LEASE_SECONDS)

    def reserve_positions(self, session: Session, uid: str, positions: range, *, should_release: bool) -> None:
        """Extend the history over `positions`, and renew or release the lease. Raise BusyError if it was lost.

        The check of `positions` also rejects a second attempt at a commit whose acknowledgement was lost.
        """
        next_token = None if should_release else self._token
        if not queries.advance_length(session, uid, self._token, positions, next_token, LEASE_SECONDS):
            raise BusyError(
                f"Conversation {self._conversation_id!r} was taken over or deleted while this process was stalled. "
                "This process made no further change. Send the same key again to get the turn's result."
            )

    def release(self, session: Session, uid: str) -> bool:
        """Return False if the lease was already lost."""
        return queries.release_lease(session, uid, self._token)


class _Heartbeat:
    """Renews the process's leases from dedicated threads, so that a blocked event loop or tool cannot lose one."""

    def __init__(self) -> None:
        self.reset_state()

    def reset_state(self) -> None:
        self._leases_by_token: dict[str, tuple[Database, str]] = {}
        self._renewing_databases: set[Database] = set()
        self._renewal_queue = WorkQueue(_MAX_RENEWAL_THREAD_COUNT)  # so that one locked database delays no other
        self._lock = threading.Lock()
        self._is_running = False

    def has_lease(self, token: str) -> bool:
        return token in self._leases_by_token

    def add_lease(self, token: str, database: Database, conversation_id: str) -> None:
        with self._lock:
            self._leases_by_token[token] = (database, conversation_id)
            if not self._is_running:
                self._is_running = True
                threading.Thread(target=self._renew_until_idle, name="callwright-heartbeat", daemon=True).start()

    def remove_lease(self, token: str) -> None:
        with self._lock:
            self._leases_by_token.pop(token, None)

    def _renew_until_idle(self) -> None:
        while True:
            time.sleep(LEASE_SECONDS / _RENEWALS_PER_LEASE)
            leases_by_database = defaultdict(list)
            with self._lock:
                if not self._leases_by_token:
                    self._is_running = False
                    return
                for token, (database, conversation_id) in self._leases_by_token.items():
                    leases_by_database[database].append((conversation_id, token))
            for database in leases_by_database.keys() - self._renewing_databases.copy():
                self._renewing_databases.add(database)
                self._renewal_queue.submit_job(partial(self._renew_leases, database, leases_by_database[database]))

    def _renew_leases(self, database: Database, leases: list[tuple[str, str]]) -> None:
        try:
            with database.open_transaction(timeout=LEASE_SECONDS / _RENEWALS_PER_LEASE) as session:
                for conversation_id, token in sorted(leases):  # every process locks rows in this order
                    queries.renew_lease(session, conversation_id, token, LEASE_SECONDS)
        except StoreError as error:
            logger.warning("The leases were not renewed. %s", error)
        finally:
            self._renewing_databases.discard(database)


_heartbeat = _Heartbeat()  # shared by all stores, since two locations may name one database
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_heartbeat.reset_state)
