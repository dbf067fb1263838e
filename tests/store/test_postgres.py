"""PostgreSQL's settings, directly and behind PgBouncer in transaction mode."""

import asyncio
import secrets

import pytest

from tests.conftest import get_service_address
from tests.support.stored_shop import Shop, close_stores, connect_database, order_then_answer

pytestmark = pytest.mark.real


@pytest.fixture
def pooler_url():
    """The URL of an empty database, since PgBouncer does not forward a search_path."""
    name = f"test_{secrets.token_hex(6)}"
    with connect_database(get_service_address("CALLWRIGHT_TEST_POSTGRES")) as connection:
        server_url = get_service_address("CALLWRIGHT_TEST_PGBOUNCER")
        connection.execute(f"CREATE DATABASE {name}")
        yield f"{server_url}/{name}"
        close_stores()
        connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


async def test_transaction_pooler_runs_concurrent_turns_and_keeps_no_setting(pooler_url, tmp_path):
    shop = Shop(pooler_url, tmp_path / "ledger")
    agent = shop.create_agent(*[order_then_answer] * 160)
    chats = [agent.conversation(str(number), owner="alice") for number in range(40)]
    results = await asyncio.gather(*(chat.arun("Pizza") for chat in chats * 2))
    assert ({result.text for result in results}, len(set(shop.orders))) == ({"Done."}, 80)
    with connect_database(pooler_url) as connection:
        assert (
            connection.execute("SELECT name FROM pg_settings WHERE name ~ 'timeout' AND source = 'session'").fetchall()
            == []
        )
        assert connection.execute("SELECT name FROM pg_prepared_statements").fetchall() == []


@pytest.mark.parametrize(("setting", "expected"), [("off", "on"), ("local", "on"), ("remote_apply", "remote_apply")])
def test_transaction_overrides_weaker_synchronous_commit(postgres_url, tmp_path, setting, expected):
    url = postgres_url.replace("options=", f"options=-csynchronous_commit%3D{setting}%20")
    assert Shop(url, tmp_path / "ledger").fetch_rows("SHOW synchronous_commit") == [(expected,)]
