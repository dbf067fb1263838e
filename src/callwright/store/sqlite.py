"""The SQLite back end: one file with mode 0600, in WAL mode, with full sync."""

import contextlib
import os
import sqlite3
import time
from pathlib import Path
from typing import override

from ..errors import StoreError
from .database import LOCK_TIMEOUT_SECONDS, Database, Session
from .errors import LockTimeoutError
from .schema import FORMAT_VERSION, migrate_schema, read_format_version

_MIN_PAGE_BYTES = 512
_DEFAULT_PAGE_BYTES = 4096
_MAX_INTEGRITY_CHECK_BYTES = 16 * 2**20  # a larger file is not read in full at each start
_WAL_RETRY_SECONDS = 0.01
_CHECKPOINT_TIMEOUT_SECONDS = 1  # a long reader, such as a backup, must not block every turn
_RECOVERY_HINT = "It was left untouched. Restore it from a backup, or give store= another path."


class SQLite(Database):
    _driver_error = sqlite3.Error
    _now_expression = "((julianday('now') - 2440587.5) * 86400.0)"
    _placeholder = "?"
    max_writer_count = 1  # writers queue on a semaphore, because SQLite's busy handler polls with sleeps

    def __init__(self, path: str) -> None:
        super().__init__(path)
        self._path = Path(path)
        if not self._path.parent.is_dir() or self._path.is_dir():
            raise StoreError(f"The store {path} cannot be created. store= must name a file in an existing directory.")
        with self._translate_errors():
            with contextlib.suppress(FileExistsError):
                os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
            self._initial_stat = self._path.stat()
            version = self._validate_file()
            if version == 0:
                self._path.chmod(0o600)
        self._enable_wal()  # a restored backup may be in another journal mode
        if version < FORMAT_VERSION:
            with self.open_transaction() as session:
                migrate_schema(session, has_tables=bool(_list_schema_names(session)))

    @override
    def is_replaced(self) -> bool:
        try:
            return not os.path.samestat(self._initial_stat, self._path.stat())
        except OSError:
            return True

    @override
    def purge_deleted_rows(self) -> None:
        with (
            contextlib.suppress(LockTimeoutError),  # the deletion is committed, and a later checkpoint completes it
            self._acquire_slot(self._writer_slots, _CHECKPOINT_TIMEOUT_SECONDS),
            self.open_session() as session,
        ):
            _set_lock_timeout(session, _CHECKPOINT_TIMEOUT_SECONDS)
            session.fetch_all("PRAGMA wal_checkpoint(TRUNCATE)")

    @override
    def _is_lock_timeout(self, error: Exception) -> bool:
        return getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")

    @override
    def _is_connection_usable(self, connection: sqlite3.Connection) -> bool:
        return not self.is_replaced()  # SQLite would continue to write to a deleted file

    @override
    def _open_connection(self) -> sqlite3.Connection:
        if self.is_replaced():
            raise FileNotFoundError("its file was deleted or replaced")
        connection = self._open_file("rw")
        connection.executescript("PRAGMA synchronous=FULL; PRAGMA fullfsync=ON; PRAGMA secure_delete=ON")
        return connection

    @override
    def _begin_read(self, session: Session, timeout: float) -> None:
        _set_lock_timeout(session, timeout)

    @override
    def _begin_transaction(self, session: Session, is_durable: bool, timeout: float) -> None:
        _set_lock_timeout(session, timeout)
        if session.is_durable != is_durable:
            session.execute(f"PRAGMA synchronous={'FULL' if is_durable else 'NORMAL'}")
            session.is_durable = is_durable
        session.execute("BEGIN IMMEDIATE")

    def _open_file(self, mode: str) -> sqlite3.Connection:
        connection = sqlite3.connect(
            f"{self._path.as_uri()}?mode={mode}",
            timeout=LOCK_TIMEOUT_SECONDS,
            uri=True,
            isolation_level=None,
            check_same_thread=False,
        )
        connection.row_factory = sqlite3.Row
        return connection

    def _validate_file(self) -> int:
        """Reject a corrupt, foreign or newer file without modifying it. Return its format, or 0 if it is empty."""
        # A writable connection would checkpoint an existing log; a read-only one would leave a new log behind.
        has_log = any(os.path.exists(f"{self._path.resolve()}-{suffix}") for suffix in ("wal", "journal"))
        with contextlib.closing(self._open_file("ro" if has_log else "rw")) as connection:
            session = Session(connection, self)
            names = self._read_verified_schema(session)
            if not names:
                return 0
            if "callwright_format" not in names:
                raise StoreError(
                    f"{self._path} is another program's database, not a callwright store. {_RECOVERY_HINT}"
                )
            return read_format_version(session)

    def _read_verified_schema(self, session: Session) -> list[str]:
        """Return the names in the schema. Raise StoreError if the file is corrupt."""
        file_size = self._initial_stat.st_size
        try:
            if 0 < file_size < _MIN_PAGE_BYTES:  # SQLite treats a one-byte file as an empty database
                raise sqlite3.DatabaseError("it is too short")
            names = _list_schema_names(session)
            if file_size <= _MAX_INTEGRITY_CHECK_BYTES:
                check_result = session.fetch_value("quick_check", "PRAGMA quick_check(1)")
                if check_result != "ok":
                    raise sqlite3.DatabaseError(check_result)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname == "SQLITE_READONLY_ROLLBACK" and file_size <= _DEFAULT_PAGE_BYTES:
                return []  # the process that created the file was killed while enabling WAL
            raise
        except (sqlite3.DatabaseError, UnicodeError) as error:
            cause = self._format_error(error)
            raise StoreError(f"{self._path} is corrupt or not a callwright store ({cause}). {_RECOVERY_HINT}") from None
        return names

    def _enable_wal(self) -> None:
        deadline = time.monotonic() + LOCK_TIMEOUT_SECONDS
        with self.open_session() as session:
            while True:
                try:
                    mode = session.fetch_value("journal_mode", "PRAGMA journal_mode=WAL")
                    break
                except sqlite3.OperationalError as error:  # this statement ignores the busy timeout
                    if not self._is_lock_timeout(error) or time.monotonic() > deadline:
                        raise
                    time.sleep(_WAL_RETRY_SECONDS)
        if mode != "wal":
            self.close_idle_connections()
            raise StoreError(
                f"The store {self._path} cannot use WAL mode (its journal mode is {mode!r}). "
                "Move it to a local file system, or give store= a postgresql:// URL."
            )


def _set_lock_timeout(session: Session, seconds: float) -> None:
    if session.lock_timeout != seconds:
        session.connection.execute(f"PRAGMA busy_timeout={round(seconds * 1000)}")
        session.lock_timeout = seconds


def _list_schema_names(session: Session) -> list[str]:
    return [row["name"] for row in session.fetch_all("SELECT name FROM sqlite_master")]
