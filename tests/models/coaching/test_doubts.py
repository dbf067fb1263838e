"""Drafts that sit badly with the request: asked for again, or completed."""

from typing import Annotated, Literal

import pytest
from pydantic import Field

from callwright import tool
from tests.support.coached_server import Script, call
from tests.support.coaching_tools import bucks, made, place_order


def ship(
    item: str,
    day: Annotated[str, Field(description="As DD/MM/YYYY.")] = "",
    speed: Annotated[int, Field(description="1 for standard post, 2 for courier.")] = 1,
    route: Annotated[str, Field(description="The way to go (air, sea, road).")] = "",
    kilos: float = 0,
    boxes: int = 1,
) -> None:
    """Ship an item."""


def tides(port: str, month: str, unit: str = "metres") -> None:
    """Get the tides of a port."""


def book(port: str, month: str) -> None:
    """Book a berth."""


@pytest.mark.parametrize(
    ("said", "first", "second"),
    [
        ("A Margherita for Jan Nowak.", {"note": "Ring twice"}, {}),
        ("A Margherita for Jan Nowak.", {"express": True}, {}),
        ("A Margherita for Jan Nowak.", {"products": ["Margherita", "Cola"]}, {}),
        ("A Margherita for Jan Nowak.", {"products": ["Margherita"] * 2}, {}),
        ("A Margherita for Jan Nowak.", {"products": ["a Margherita for Jan"]}, {}),
        ("A Margherita for Jan Nowak.", {"products": ["Margherita", "Jan Nowak"]}, {}),
        ("A Margherita for Jan Nowak, thanks.", {"products": ["Margherita", "Thanks"]}, {}),
        ("Jan Nowak, table 2, a Margherita.", {"products": ["Margherita"] * 2}, {}),
        ("Three Margheritas for Jan Nowak.", {}, {"products": ["Margherita"] * 3}),
        ("A Margherita for Jan.", {}, {"user": "Jan"}),
        ("An express Margherita for Jan Nowak.", {}, {"express": True}),
        ("An express Margherita for Jan Nowak.", {"express": False}, {"express": True}),
        ("A pizza, Margherita, for Jan Nowak.", {"products": ["pizza"]}, {}),
        ("A Frutti di Mare for Jan Nowak.", {"products": ["Fritti di Mare"]}, {"products": ["Frutti di Mare"]}),
        ("Jan Nowak, zamawiam Capricciosę.", {"products": ["Capriccio"]}, {"products": ["Capricciosa"]}),
        ("a margherita for Jan Nowak", {"products": ["Cola"]}, {}),
    ],
)
def test_an_order_is_asked_for_again(start_server, said, first, second):
    plain = {"user": "Jan Nowak", "products": ["Margherita"]}
    drafts = [[call("place_order", **plain | each)] for each in (first, second)]
    script = Script(
        start_server, {"pizza": -0.5, "Cola": -1, "Fritti": -0.7, "Capriccio": -0.5}, {"pizza": ["Marg"]}, calls=drafts
    )
    assert made(script.agent(place_order).propose(said)) == [("place_order", plain | second)]


@pytest.mark.parametrize(
    ("said", "products"),
    [
        ("A Margherita for Jan Nowak, not express.", ["Margherita"]),
        ("A four cheese for Jan Nowak.", ["Cheese"]),
        ("Jan Nowak here, customer 2 Margherita please.", ["Margherita"]),
        ("Jan Nowak here. I want Dinner for Two.", ["Dinner for Two"]),
    ],
)
def test_a_sound_order_is_left_alone(start_server, said, products):
    script = Script(start_server, calls=[[call("place_order", user="Jan Nowak", products=products)]])
    assert script.agent(place_order).propose(said).calls[0].arguments["products"] == products
    assert len(script.sent("calls")) == 1


@pytest.mark.parametrize(
    ("said", "first", "second"),
    [
        ("Ship a lamp on 15 March 2031.", {"day": "2031-03-15"}, {"day": "15/03/2031"}),
        ("Ship a lamp on 04/03/2031.", {"day": "2031-04-03"}, {"day": "04/03/2031"}),
        ("Ship a lamp by courier.", {}, {"speed": 2}),
        ("Ship a lamp in two big boxes.", {}, {"boxes": 2}),
        ("Ship a lamp by sea.", {}, {"route": "sea"}),
        ("Ship a lamp by sea.", {"route": "slow_sea"}, {"route": "sea"}),
        ("Ship a lamp of 16 kilos.", {}, {"kilos": 16}),
        ("Ship a lamp of 16 kilos.", {"kilos": 8}, {"kilos": 16}),
        ("Ship the aluminium.", {"item": "aluminum"}, {"item": "aluminium"}),
        ("Ship the Dürer print.", {"item": "Durer print"}, {"item": "Dürer print"}),
        ("Ship the file ~/art/lamp.png now.", {"item": "file"}, {"item": "~/art/lamp.png"}),
    ],
)
def test_a_value_is_asked_for_again(start_server, said, first, second):
    drafts = [[call("ship", **{"item": "lamp"} | each)] for each in (first, second)]
    script = Script(start_server, dict.fromkeys(["slow_sea", "8", "aluminum", "file"], -0.5), calls=drafts)
    assert made(script.agent(ship).propose(said)) == [("ship", {"item": "lamp"} | second)]


def test_a_second_try_that_the_model_finds_unlikely_is_not_used(start_server):
    drafts = [[call("bucks", tier=tier, points=5)] for tier in ("silver", "gold")]
    script = Script(start_server, {"gold": -11}, calls=drafts, choice=[{"sil": -0.5, "not": -1.5}])
    assert script.agent(bucks).propose("I am one below gold, 5 points.").calls[0].arguments["tier"] == "silver"


def test_one_given_item_does_not_vouch_for_the_rest(start_server, monkeypatch):
    monkeypatch.setenv("CALLWRIGHT_LEVERS_OFF", "unasked,copies,mentions")
    script = Script(
        start_server, {"Cola": -1}, calls=[[call("place_order", user="Jan Nowak", products=["Funghi", "Cola"])]]
    )
    assert script.agent(place_order).run("Funghi for Jan Nowak.").calls == []


def test_a_mended_value_is_offered_to_the_calls_that_copied_it(start_server):
    wrong, right = (
        [call("tides", port=port, month="May", unit=u) for port in ("Brest", "Cork")] for u in ("m", "feet")
    )
    script = Script(start_server, {"m": -0.5}, {"m": ["fe"]}, calls=[wrong, right[:1], right])
    result = script.agent(tides).propose("Tides for May, please, in feet: Brest and Cork.")
    assert [each.arguments["unit"] for each in result.calls] == ["feet", "feet"]


@pytest.mark.parametrize(("function", "ending", "count"), [(tides, "", 4), (tides, " respectively", 2), (book, "", 2)])
def test_two_lists_are_crossed_only_for_a_tool_that_just_looks(start_server, function, ending, count):
    name = function.__name__
    script = Script(
        start_server, calls=[[call(name, port="Brest", month="May"), call(name, port="Cork", month="June")]]
    )
    calls = script.agent(function).propose(f"Brest and Cork in May and June{ending}.").calls
    assert len({tuple(each.arguments.values()) for each in calls}) == len(calls) == count


def test_a_look_up_that_was_left_out_is_added_and_a_write_is_not(start_server):
    @tool(effect="read")
    def ferries(route: int) -> None: ...

    first = call("tides", port="Brest", month="May")
    script = Script(start_server, calls=[[first], [first, call("ferries", route=44)]])
    result = script.agent(tides, ferries, book).propose("Tides at Brest in May, ferries on 44, and can I book?")
    assert [each.name for each in result.calls] == ["tides", "ferries"]
    assert "book" not in script.sent("calls")[1]["grammar"]


@pytest.mark.parametrize(
    ("options", "added"),
    [
        ({"description": "Find the ferries."}, True),
        ({"description": "Find the ferries.", "effect": "write"}, False),
        ({"description": "Find and reserve the ferries."}, False),
    ],
)
def test_a_look_up_that_shows_any_sign_of_a_side_effect_is_never_added(start_server, options, added):
    def ferries(route: int) -> None: ...

    first = call("tides", port="Brest", month="May")
    script = Script(start_server, calls=[[first], [first, call("ferries", route=44)]])
    result = script.agent(tides, tool(ferries, **options)).propose("Tides at Brest in May, and ferries on 44.")
    assert len(result.calls) == 1 + added


def test_a_tool_whose_words_are_not_in_the_request_gives_way_to_its_like(start_server):
    def value_car(make: str, city: str, age: int) -> None:
        """Estimate what a car is worth."""

    def find_car(make: str, city: str, budget: int) -> None:
        """Find a car for sale."""

    given = {"make": "Fiat", "city": "Turin"}
    script = Script(start_server, calls=[[call("value_car", **given, age=7)], [call("find_car", **given, budget=900)]])
    result = script.agent(value_car, find_car).propose("A Fiat for sale in Turin, for 900")
    assert made(result) == [("find_car", given | {"budget": 900})]


def test_the_order_of_keys_is_lifted_where_it_forced_the_model(start_server):
    def film(director: str = "", genre: Literal["comedy", "drama"] = "drama", star: str = "") -> None: ...

    drafts = [[call("film", star="Ada Roe_dontcare")], [call("film", star="Ada Roe", director="Bo Lin")]]
    script = Script(start_server, {"Roe_dontcare": -6}, {"Roe_dontcare": ["Roe"]}, calls=drafts)
    result = script.agent(film).propose("A film with Ada Roe, by Bo Lin.")
    assert made(result) == [("film", {"star": "Ada Roe", "director": "Bo Lin"})]
