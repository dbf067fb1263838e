"""The tools that the coach is tested on."""

from typing import Literal

from callwright import ToolError, tool
from tests.support.coached_server import call

ORDER = call("place_order", user="Jan Nowak", products=["Margherita"])
LOOK_UP = call("get_name", customer_id=0)
NO = {"No": -0.1, "Yes": -3}


def place_order(user: str, products: list[str], note: str = "", express: bool = False) -> str:
    """Place a pizza order."""
    if "Sushi" in products:
        raise ToolError("We only have Margherita.")
    if "Bomba" in products:
        raise RuntimeError("the oven exploded")
    return "Order 1 placed"


@tool(effect="read")
def get_name(customer_id: int) -> str:
    """Find a user's name."""
    return "Jan Nowak"


@tool(effect="read")
def bucks(tier: Literal["bronze", "silver", "gold"], points: int) -> str:
    """Convert points to credit."""
    return f"${points * 2}.00"


def made(result):
    return [(each.name, each.arguments) for each in result.calls]


def orders(result):
    return [
        (each.arguments["user"], *each.arguments["products"]) for each in result.calls if each.name == "place_order"
    ]
