"""A shop with a store, whose one write appends to a ledger file that outlives a crash."""

import contextlib
import sqlite3
from pathlib import Path

from callwright import Agent, Context, ToolError, tool
from callwright.store import open_store, registry
from callwright.testing import ScriptedModel, call

FIXTURE_DIRECTORY = Path(__file__).parents[1] / "data/stores"
ORDER = call("order", item="pizza")


def raise_connection_error():
    raise ConnectionResetError("the order service closed the connection")


def raise_not_found():
    raise ToolError("No such order.")


def get_statuses(result):
    return [record.status for record in result.calls]


def order_then_answer(request):
    return "Done." if request["messages"][-1]["role"] == "tool" else ORDER


def close_stores():
    """Close and unregister every store, so that the next use opens it as a new process would."""
    while registry._stores:
        registry._stores.popitem()[1].release_resources()


def connect_database(location):
    """Return a connection in autocommit mode that bypasses callwright, as a context manager."""
    if "://" not in location:
        return contextlib.closing(sqlite3.connect(location, isolation_level=None, check_same_thread=False))
    import psycopg

    return psycopg.connect(location, autocommit=True)


class Shop:
    def __init__(self, location, ledger_path):
        self.location = location
        self._ledger_path = ledger_path
        ledger_path.touch()

    @property
    def store(self):
        return open_store(self.location)

    @property
    def orders(self):
        """The `ctx.key` of each order that was placed."""
        return self._ledger_path.read_text().split()

    def create_agent(self, *replies, before=None, after=None, tools=(), **tool_options):
        """`before` and `after` are called around the side effect."""

        def order(ctx: Context, item: str) -> str:
            if before:
                before()
            with self._ledger_path.open("a") as file:
                file.write(f"{ctx.key}\n")
            if after:
                after()
            return f"{item} ordered"

        self.model = ScriptedModel(*replies)
        return Agent(self.model, [tool(order, **tool_options), *tools], store=self.location)

    def open_chat(self, *replies, id="chat", owner="alice", **options):
        return self.create_agent(*replies, **options).conversation(id, owner=owner)

    def execute_sql(self, statement, *parameters):
        with self.store.database.open_transaction() as session:
            session.execute(statement, *parameters)

    def fetch_rows(self, query, *parameters):
        with self.store.database.open_transaction() as session:
            return [tuple(dict(row).values()) for row in session.fetch_all(query, *parameters)]

    def settle_only_claim(self, **outcome):
        (claim,) = self.store.unknown()
        self.store.settle(claim.conversation, claim.call_id, **outcome)
