import json
from pathlib import Path

from tests.support.command_line import invoke_cli
from tests.support.loopback import build_completion, build_tool_call

EXAMPLES = Path(__file__).parents[1] / "examples"


def run_example(start_server, name, question, *steps):
    """Make one call in each of `steps`, and return the results of the example's tools."""
    responses = [
        build_completion(calls=[build_tool_call(tool, arguments, f"c{n}")]) for n, (tool, arguments) in enumerate(steps)
    ]
    result = invoke_cli(
        "run", EXAMPLES / name, question, "--json", server=start_server(*responses, build_completion("Done."))
    )
    return [call["content"] for call in json.loads(result.stdout)["calls"]]


def test_loyalty_example_converts_points(start_server):
    steps = [
        ("calculate_bucks", {"tier": "bronze", "points": 8}),
        ("calculate_bucks", {"tier": "silver", "points": 2000}),
    ]
    question = "Bronze with 8 points? And silver with 1200 and a bonus of 800?"
    assert run_example(start_server, "loyalty.py", question, *steps) == ["$8.00", "$4000.00"]


def test_pizzeria_example_places_and_lists_order(start_server):
    order = ("place_order", {"user": "Jan Nowak", "products": ["Margherita"]})
    steps = [("get_name_from_id", {"customer_id": 0}), order, ("get_orders", {"user": "Jan Nowak"})]
    name, placed, listed = run_example(
        start_server, "pizzeria.py", "My customer id is 0. A Margherita, please.", *steps
    )
    assert name == "Jan Nowak"
    assert [entry["order_id"] for entry in json.loads(listed)] == [json.loads(placed)["order_id"]]


def test_user_lookup_example_returns_user(start_server):
    arguments = {"user_id": 7890, "special": "black"}
    (user_info,) = run_example(start_server, "user_lookup.py", "User 7890, black.", ("get_user_info", arguments))
    assert json.loads(user_info).items() >= arguments.items()
