"""A fork-safe connection pool, and transactions. `sqlite.py` and `postgres.py` implement the back ends."""

import contextlib
import functools
import json
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from typing import Any, ClassVar

from ..errors import StoreError
from .errors import LockTimeoutError

LOCK_TIMEOUT_SECONDS = 30
_RESERVED_READER_COUNT = 2  # connections that writers never take, so that a query does not queue behind every turn

lock_timeout_override: ContextVar[float] = ContextVar("lock_timeout_override")  # set by a caller that retries

type Row = Mapping[str, Any]


class Session:
    """One connection. Statements use `?` for parameters and `{now}` for the database's clock."""

    def __init__(self, connection: Any, database: Database) -> None:
        self.connection = connection
        self.database = database
        self._cursor = connection.cursor()
        self.is_durable = True  # whether the connection is set to sync each commit to disk
        self.lock_timeout: float = LOCK_TIMEOUT_SECONDS  # as the connection is set

    def execute(self, statement: str, *parameters: object) -> int:
        """Execute `statement`, and return the number of rows that it changed."""
        row_count: int = self._cursor.execute(self.database.translate_statement(statement), parameters).rowcount
        return row_count

    def fetch_all(self, query: str, *parameters: object) -> list[Row]:
        rows: list[Row] = self._cursor.execute(self.database.translate_statement(query), parameters).fetchall()
        return rows

    def fetch_value(self, column: str, query: str, *parameters: object) -> Any:
        """Return `column` of the first row, or None if there is no row."""
        for row in self.fetch_all(query, *parameters):
            return row[column]
        return None


class Database(ABC):
    """The connections to one database. Every driver error leaves this class as a StoreError."""

    _driver_error: ClassVar[type[Exception]]
    _now_expression: ClassVar[str]
    _placeholder: ClassVar[str]
    max_writer_count: ClassVar[int]

    def __init__(self, display_name: str) -> None:
        self.display_name = display_name  # for error messages, so it never contains a password
        self._max_connection_count = self.max_writer_count + _RESERVED_READER_COUNT
        self._on_reuse: Callable[[], None] | None = None
        self.reset_pool()

    @abstractmethod
    def _open_connection(self) -> Any:
        """Return a connection in autocommit mode, whose rows are indexed by column name."""

    @abstractmethod
    def _is_connection_usable(self, connection: Any) -> bool: ...

    @abstractmethod
    def _is_lock_timeout(self, error: Exception) -> bool: ...

    @abstractmethod
    def _begin_read(self, session: Session, timeout: float) -> None:
        """Prepare `session` for queries that wait at most `timeout` seconds for a lock."""

    def _end_read(self, session: Session) -> None:  # noqa: B027
        """Undo `_begin_read`."""

    @abstractmethod
    def _begin_transaction(self, session: Session, is_durable: bool, timeout: float) -> None: ...

    def is_replaced(self) -> bool:
        """Whether the location no longer refers to the database that was opened."""
        return False

    def purge_deleted_rows(self) -> None:  # noqa: B027
        """Remove the remaining copies of deleted rows from disk, if the back end lets a client do so."""

    def translate_statement(self, statement: str) -> str:
        return _translate_statement(statement, self._now_expression, self._placeholder)

    @contextlib.contextmanager
    def open_session(self) -> Iterator[Session]:
        """Borrow a connection for queries, each of which sees the latest commit."""
        timeout = lock_timeout_override.get(LOCK_TIMEOUT_SECONDS)
        with self._borrow_session(timeout) as session:
            self._begin_read(session, timeout)
            try:
                yield session
            except StoreError:
                self._end_read(session)
                raise
            self._end_read(session)

    @contextlib.contextmanager
    def open_transaction(self, *, is_durable: bool = True, timeout: float | None = None) -> Iterator[Session]:
        """Commit when the block ends. If `is_durable` is false, the sync may wait for the next durable commit.

        `timeout` covers the wait for this process's other writers and the wait for the database's lock together.
        """
        if timeout is None:
            timeout = lock_timeout_override.get(LOCK_TIMEOUT_SECONDS)
        deadline = time.monotonic() + timeout
        with self._acquire_slot(self._writer_slots, timeout), self._borrow_session(timeout) as session:
            # Rounded, so that an uncontended connection keeps its setting.
            self._begin_transaction(session, is_durable, max(round(deadline - time.monotonic(), 2), 0))
            try:
                yield session
            except StoreError:
                session.execute("ROLLBACK")
                raise
            session.execute("COMMIT")

    @contextlib.contextmanager
    def _acquire_slot(self, slots: threading.Semaphore, timeout: float) -> Iterator[None]:
        if not slots.acquire(timeout=timeout):
            raise LockTimeoutError(self._format_failure("database is locked"))
        try:
            yield
        finally:
            slots.release()

    @contextlib.contextmanager
    def _borrow_session(self, timeout: float) -> Iterator[Session]:
        with self._acquire_slot(self._connection_slots, timeout), self._translate_errors():
            session = self._check_out_session()
            try:
                yield session
            except StoreError:
                self._check_in_session(session)
                raise
            except BaseException:
                session.connection.close()  # which also rolls back
                raise
            self._check_in_session(session)

    def _check_in_session(self, session: Session) -> None:
        self._idle_sessions.append(session)
        on_reuse = self._on_reuse
        if on_reuse:
            self._on_reuse = None
            on_reuse()

    def _check_out_session(self) -> Session:
        for session in self._pop_idle_sessions():
            if self._is_connection_usable(session.connection):
                return session
            session.connection.close()
        return Session(self._open_connection(), self)

    def _pop_idle_sessions(self) -> Iterator[Session]:
        # Other threads pop too, so a test for emptiness would be a race.
        with contextlib.suppress(IndexError):
            while True:
                yield self._idle_sessions.pop()

    @contextlib.contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except StoreError:  # OwnerError is also an OSError
            raise
        except json.JSONDecodeError:
            raise StoreError(f"A record in {self.display_name} is corrupt. Restore it from a backup.") from None
        except (self._driver_error, OSError) as error:
            error_type = LockTimeoutError if self._is_lock_timeout(error) else StoreError
            raise error_type(self._format_failure(self._format_error(error))) from None

    def _format_failure(self, cause: str) -> str:
        return (
            f"The store {self.display_name} failed: {cause}. No write starts unless it is recorded. "
            "Check the disk or the database, then resume the conversation."
        )

    def _format_error(self, error: Exception) -> str:
        return " ".join(str(error).split())

    def notify_on_reuse(self, callback: Callable[[], None]) -> None:
        """Call `callback` once, when a connection next becomes idle."""
        self._on_reuse = callback

    def close_idle_connections(self) -> None:
        for session in self._pop_idle_sessions():
            session.connection.close()

    def suspend_pool(self) -> None:
        """Wait for every session to end, and hold no connection until `resume_pool` or `reset_pool`."""
        for _ in range(self._max_connection_count):
            self._connection_slots.acquire()
        self.close_idle_connections()

    def resume_pool(self) -> None:
        self._connection_slots.release(self._max_connection_count)

    def reset_pool(self) -> None:
        self._idle_sessions: list[Session] = []
        self._connection_slots = threading.Semaphore(self._max_connection_count)
        self._writer_slots = threading.Semaphore(self.max_writer_count)


@functools.lru_cache(maxsize=256)
def _translate_statement(statement: str, now_expression: str, placeholder: str) -> str:
    return statement.replace("{now}", now_expression).replace("?", placeholder)
