"""The PostgreSQL back end, for many machines."""

import contextlib
import selectors
from typing import Any, override

from ..errors import StoreError, require_extra
from .database import LOCK_TIMEOUT_SECONDS, Database, Session
from .schema import migrate_schema

with require_extra("postgres"):
    import psycopg
    from psycopg.rows import dict_row

_SCHEMA_LOCK_ID = 0x63616C6C
_DEFAULT_PARAMETERS: dict[str, Any] = {
    "connect_timeout": 10,
    "tcp_user_timeout": LOCK_TIMEOUT_SECONDS * 1000,
    "keepalives_idle": LOCK_TIMEOUT_SECONDS,
    "fallback_application_name": "callwright",
}
# Settings are local to a transaction and no statement is prepared, since a pooler shares connections among clients.
_BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL lock_timeout = {}"
# The idle timeout releases the locks of a process that stalls inside a transaction.
# A synchronous_commit of 'local' would not wait for a standby.
_WRITE_SETTINGS = (
    f"SET LOCAL idle_in_transaction_session_timeout = '{LOCK_TIMEOUT_SECONDS // 3}s'; "
    "SELECT set_config('synchronous_commit', 'on', true) "
    "WHERE current_setting('synchronous_commit') IN ('off', 'local')"
)
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


class PostgreSQL(Database):
    _driver_error = psycopg.Error
    _now_expression = "date_part('epoch', clock_timestamp())"
    _placeholder = "%s"
    max_writer_count = 6

    def __init__(self, url: str) -> None:
        self._parameters = _parse_url(url)
        super().__init__(f"{self._parameters.get('host', 'localhost')}/{self._parameters.get('dbname', '')}")
        with self.open_transaction() as session:
            session.fetch_all("SELECT pg_advisory_xact_lock(?)", _SCHEMA_LOCK_ID)
            query = "SELECT 1 FROM pg_tables WHERE tablename = 'callwright_format' AND schemaname = current_schema()"
            migrate_schema(session, has_tables=bool(session.fetch_all(query)))

    @override
    def _open_connection(self) -> Any:
        parameters = _DEFAULT_PARAMETERS | self._parameters
        return psycopg.connect(autocommit=True, prepare_threshold=None, row_factory=dict_row, **parameters)

    @override
    def _is_lock_timeout(self, error: Exception) -> bool:
        return isinstance(error, psycopg.errors.LockNotAvailable | psycopg.errors.DeadlockDetected)

    @override
    def _begin_read(self, session: Session, timeout: float) -> None:
        session.execute(_format_begin(timeout))

    @override
    def _end_read(self, session: Session) -> None:
        session.execute("ROLLBACK")

    @override
    def _begin_transaction(self, session: Session, is_durable: bool, timeout: float) -> None:
        # Always durable, since lease holders survive a crash of the server.
        session.execute(f"{_format_begin(timeout)}; {_WRITE_SETTINGS}")

    @override
    def _is_connection_usable(self, connection: Any) -> bool:
        if connection.closed:
            return False
        # An idle socket is readable only when the server has closed the connection.
        with _Selector() as selector:
            selector.register(connection.fileno(), selectors.EVENT_READ)
            return not selector.select(0)

    @override
    def _format_error(self, error: Exception) -> str:
        text = str(error)
        if isinstance(error, psycopg.Error) and error.diag.message_primary:
            text = error.diag.message_primary  # the full message may quote the rejected row
        if password := self._parameters.get("password"):
            text = text.replace(password, "[password]")
        return " ".join(text.split())


def _format_begin(timeout: float) -> str:
    return _BEGIN.format(max(round(timeout * 1000), 1))  # 0 would disable the timeout


def _parse_url(url: str) -> dict[str, Any]:
    with contextlib.suppress(psycopg.Error, UnicodeError):  # these errors quote the URL, so they are not chained
        parameters: dict[str, Any] = psycopg.conninfo.conninfo_to_dict(url)
        # An unescaped @ or / moves the rest of a password into these parameters, which error messages show.
        if not any("@" in parameters.get(name, "") for name in ("host", "port", "dbname")):
            return parameters
    raise StoreError(
        "The store's URL is not valid. Write postgresql://user:password@host/name, "
        "with any @, / or % in the password as %40, %2F or %25."
    )
