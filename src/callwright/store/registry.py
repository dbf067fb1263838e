"""One Store for each location in a process, so that an agent built for each request opens no connection."""

import atexit
import functools
import os
import re
import threading
from typing import override

from cachetools import LRUCache

from ..errors import ConfigError
from .database import Database
from .sqlite import SQLite
from .store import Store
lazy from .postgres import PostgreSQL

_POSTGRES_SCHEMES = ("postgresql://", "postgres://")
_NOT_A_PATH_PATTERN = re.compile(r"://|\0|(^|\s)(host|dbname|password)\s*=")
_MAX_ACTIVE_STORE_COUNT = 32  # with a file for each customer, idle connections would exhaust the file descriptors


class _ActiveStores(LRUCache[str, Store]):
    """The most recently used stores, which alone keep their idle connections and cached histories."""

    @override
    def popitem(self) -> tuple[str, Store]:
        location, store = super().popitem()
        # A Conversation that already has this store uses it without calling `open_store`.
        store.database.notify_on_reuse(functools.partial(_mark_active, location, store))
        store.release_resources()
        return location, store


_stores: dict[str, Store] = {}
_stores_lock = threading.Lock()
_active_stores = _ActiveStores(_MAX_ACTIVE_STORE_COUNT)
_active_stores_lock = threading.Lock()


def resolve_store_location(location: str | os.PathLike[str]) -> str:
    """Return a PostgreSQL URL unchanged, or a path made absolute so that a change of directory cannot affect it."""
    text = os.fspath(location) if isinstance(location, str | os.PathLike) else ""
    if text.startswith(_POSTGRES_SCHEMES):
        return text
    if text in ("", ":memory:") or _NOT_A_PATH_PATTERN.search(text):
        # The value is not quoted, because it may contain a password.
        raise ConfigError("store= takes the path of a SQLite file, or a postgresql:// URL.")
    return os.path.abspath(os.path.expanduser(text))


def open_store(location: str | os.PathLike[str]) -> Store:
    resolved_location = resolve_store_location(location)
    store = _get_or_create_store(resolved_location)
    _mark_active(resolved_location, store)
    return store


def _mark_active(location: str, store: Store) -> None:
    with _active_stores_lock:
        _active_stores[location] = store


def _get_or_create_store(location: str) -> Store:
    store = _stores.get(location)
    if store and not store.database.is_replaced():
        return store
    with _stores_lock:
        if location in _stores and _stores[location].database.is_replaced():
            _stores.pop(location).database.close_idle_connections()
        if location not in _stores:
            _stores[location] = Store(_open_database(location))
        return _stores[location]


def _open_database(location: str) -> Database:
    if location.startswith(_POSTGRES_SCHEMES):
        return PostgreSQL(location)
    return SQLite(location)


@atexit.register
def _close_all_connections() -> None:
    for store in list(_stores.values()):
        store.database.close_idle_connections()


def _suspend_before_fork() -> None:
    """Close every connection: a child would share its parent's socket, or assume file locks that it does not hold."""
    _stores_lock.acquire()
    for store in _stores.values():
        store.database.suspend_pool()
    _active_stores_lock.acquire()


def _resume_in_parent() -> None:
    _active_stores_lock.release()
    for store in _stores.values():
        store.database.resume_pool()
    _stores_lock.release()


def _reset_in_child() -> None:
    _active_stores_lock.release()
    for store in _stores.values():
        store.reset_after_fork()
    _stores_lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_suspend_before_fork, after_in_parent=_resume_in_parent, after_in_child=_reset_in_child)
