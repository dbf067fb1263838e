"""The real SmolLM2, embedded. The first run downloads 3.4 GB."""

import copy
import runpy
from pathlib import Path

import pytest

from callwright import Agent
from callwright.events import TextDelta
from callwright.models.coaching import BarePrompt
from callwright.testing import ScriptedModel, call
from callwright.toolkit import code_interpreter

pytestmark = pytest.mark.real
EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def pizzeria(monkeypatch):
    monkeypatch.setenv("PIZZERIA_DB", ":memory:")
    example = runpy.run_path(str(EXAMPLES / "pizzeria.py"))
    tools = [example[name] for name in ("place_order", "get_orders", "get_name_from_id")]
    yield (
        Agent("local", tools=tools),
        lambda: example["database"].execute("SELECT user, products FROM orders").fetchall(),
    )
    example["database"].close()


@pytest.mark.parametrize(
    ("prompt", "user", "pizza"),
    [
        ("I'd like to order a Margherita for Jan Nowak.", "Jan Nowak", "margherit"),
        ("Chciałbym złożyć zamówienie na pizzę Margherittę na nazwisko Jan Nowak.", "Jan Nowak", "margherit"),
        ("My customer id is 0. Order me a Margherita.", "Jan Nowak", "margherit"),
        ("Put a Marinara on the way for Olivia Brandt, would you?", "Olivia Brandt", "marinara"),
        ("Dzień dobry, poproszę pizzę Vesuvio na nazwisko Karol Bąk.", "Karol Bąk", "vesuvio"),
    ],
)
def test_local_model_order_request_places_exactly_one_order(pizzeria, prompt, user, pizza):
    agent, get_orders = pizzeria
    assert agent.run(prompt).text
    ((ordered_user, products),) = get_orders()
    assert ordered_user == user
    assert pizza in products.lower()


def test_local_model_conversation_orders_once_after_all_details(pizzeria):
    agent, get_orders = pizzeria
    greeting = agent.run("Hello!")
    question = agent.run("I want a pizza.", history=greeting.messages)
    assert (greeting.calls, get_orders()) == ([], [])
    assert "?" in question.text
    confirmation = agent.run("A Diavola, for Hugo Klein.", history=question.messages)
    agent.run("Thank you for the Diavola!", history=confirmation.messages)
    assert [(user, "diavola" in products.lower()) for user, products in get_orders()] == [("Hugo Klein", True)]


@pytest.mark.parametrize(
    ("prompt", "expected_credit"),
    [
        ("I am in the bronze tier with 8 points. How much store credit is that?", "$8.00"),
        ("What can I spend if I've collected 8 points at bronze level?", "$8.00"),
        ("I am silver with 1200 points and a bonus of 800. How much store credit is that?", "$4000"),
    ],
)
def test_local_model_grounded_stream_reports_balance(prompt, expected_credit):
    example = runpy.run_path(str(EXAMPLES / "loyalty.py"))
    agent = Agent("local", tools=[example["calculate_bucks"], example["reverse_string"]], grounded=True)
    events = list(agent.stream(prompt))
    assert expected_credit in events[-1].result.text.replace(",", "")
    assert "".join(event.text for event in events if isinstance(event, TextDelta)).endswith(events[-1].result.text)


def test_local_model_square_root_uses_code_interpreter():
    result = Agent("local", tools=[code_interpreter()]).run("What is the square root of 23131231?")
    assert [record.name for record in result.calls] == ["code_interpreter"]
    assert "4809.49" in result.text.replace(",", "")


@pytest.mark.parametrize("coach", [BarePrompt(), None], ids=["looping prompt", "uncoached"])
def test_local_model_without_coaching_never_confirms_second_order(pizzeria, coach):
    agent, get_orders = pizzeria
    order = call("place_order", user="Jan Nowak", products=["Margherita"])
    scripted_agent = copy.replace(agent, model=ScriptedModel(order, order, "Done."))
    history = scripted_agent.run("I'd like to order a Margherita for Jan Nowak.").messages[:-1]
    assert "confirm_call" in history[-1].text
    agent.model.coach = coach
    result = agent.run(history=history, max_steps=4, settings={"temperature": 0, "max_tokens": 70})
    assert len(result.calls) > 2  # it did go on calling
    assert len(get_orders()) == 1
