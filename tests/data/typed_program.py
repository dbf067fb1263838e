"""A program for type checkers. Exactly the lines that have an error comment must be reported."""

from dataclasses import dataclass
from functools import partial
from typing import Literal, assert_type

from callwright import Agent, Context, Tool, tool


@dataclass
class Customer:
    name: str


@dataclass
class Receipt:
    total: int


@tool(effect="read")
def list_orders(ctx: Context[Customer], limit: int) -> list[str]:
    return [ctx.data.name] * limit


@tool
def get_time(zone: str) -> str:
    return zone


def get_date(zone: str) -> str:
    return zone


class Shop:
    @tool(effect="write")
    def refund_order(self, ctx: Context[Customer], amount: int) -> str:
        return f"{ctx.data.name} {amount}"

    @tool
    def get_price(self, item: str) -> int:
        return len(item)


async def check_types(shop: Shop, customer: Customer) -> None:
    assert_type(shop.get_price("tea"), int)
    shop.get_price(5)  # error
    assert_type(list_orders(Context(customer), limit=1), list[str])

    others = Tool.from_schema({"name": "f"}, get_date)
    agent = Agent[Customer, Receipt](
        "local", [get_time, list_orders, get_date, partial(get_date), others], output=Receipt
    )
    assert_type(agent.run("go", context=customer).output, Receipt)
    assert_type((await agent.arun("go", context=customer, output=list[int])).output, list[int])
    assert_type(agent.run("go", output=Literal["yes"]).output, Literal["yes"])
    assert_type(agent.conversation("chat", owner="ada", context=customer).run("go").output, Receipt)
    agent.run("go", context="Ada")  # error
    agent.stream("go", context="Ada")  # error
    agent.conversation("chat", owner="ada", context="Ada")  # error

    Agent("local", tools=[shop.refund_order]).run("go", context=customer)
    Agent("local", tools=[shop.refund_order]).run("go", context=1)  # error
    Agent("local", [get_time, get_date]).run("go", context="anything")
    assert_type(Agent("local", [get_time, list_orders], output=Receipt).run("go", context=customer).output, Receipt)
    Agent[int]("local", [get_time, list_orders])  # error
