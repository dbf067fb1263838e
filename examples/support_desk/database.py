"""The engine. The rest of the app gets a session factory, and never shares a session."""

from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager, closing
from typing import Any

from sqlalchemy import event
from sqlalchemy.ext.asyncio import AsyncSession, async_sessionmaker, create_async_engine

from .tables import Base

type SessionFactory = async_sessionmaker[AsyncSession]


@asynccontextmanager
async def open_database(url: str) -> AsyncGenerator[SessionFactory]:
    """Connect to `url`, and create the tables that are missing."""
    engine = create_async_engine(url)
    if engine.dialect.name == "sqlite":
        event.listen(engine.sync_engine, "connect", _configure_sqlite)
    try:
        async with engine.begin() as connection:
            await connection.run_sync(Base.metadata.create_all)
        yield async_sessionmaker(engine, expire_on_commit=False)
    finally:
        await engine.dispose()


def _configure_sqlite(connection: Any, _pool_record: object) -> None:
    with closing(connection.cursor()) as cursor:
        cursor.execute("PRAGMA foreign_keys = ON")  # without it, SQLite ignores ON DELETE CASCADE
