"""A pizzeria on SQLite. Set PIZZERIA_DB to keep its orders in a file.

callwright chat examples/pizzeria.py
"""

import os
import sqlite3
import threading
from typing import Annotated

from callwright import Agent, Sourced, ToolError, tool

CUSTOMERS = {0: "Jan Nowak", 1: "Anna Kowalska", 2: "Maria Garcia"}

# A server runs tools in worker threads, so they take turns on the connection.
database = sqlite3.connect(os.environ.get("PIZZERIA_DB", ":memory:"), check_same_thread=False)
database.execute("CREATE TABLE IF NOT EXISTS orders (id INTEGER PRIMARY KEY, user TEXT, products TEXT)")
lock = threading.Lock()


@tool
def place_order(user: Annotated[str, Sourced], products: list[str]) -> dict:
    """Place a pizza order for a customer.

    Args:
        user: The customer's full name.
        products: The names of the pizzas.
    """
    if not products:
        raise ToolError("The order has no pizza in it.")
    with lock, database:
        order = database.execute("INSERT INTO orders VALUES (NULL, ?, ?)", (user, "\n".join(products)))
    return {"order_id": order.lastrowid, "user": user, "products": products}


@tool(effect="read")
def get_orders(user: Annotated[str, Sourced]) -> list[dict]:
    """List the orders that a customer has placed.

    Args:
        user: The customer's full name.
    """
    with lock:
        rows = database.execute("SELECT id, products FROM orders WHERE user = ?", (user,)).fetchall()
    return [{"order_id": order_id, "products": products.split("\n")} for order_id, products in rows]


@tool(effect="read")
def get_name_from_id(customer_id: Annotated[int, Sourced]) -> str:
    """Look up a customer's full name from their customer id."""
    if customer_id not in CUSTOMERS:
        raise ToolError("No customer has that id.")
    return CUSTOMERS[customer_id]


if __name__ == "__main__":
    agent = Agent("local", tools=[place_order, get_orders, get_name_from_id], grounded=True)
    result = agent.run("My customer id is 0. Order me a Margherita.")
    for call in result.calls:
        print(call.name, call.arguments, "->", call.content)
    print(result.text)
