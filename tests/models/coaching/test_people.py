"""An order goes to the person whom the request names, and to nobody else."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from callwright.models.coaching.people import People
from tests.support.coached_server import STOPS, Script, call
from tests.support.coaching_tools import LOOK_UP, ORDER, bucks, get_name, orders, place_order


def order(user, *products):
    return call("place_order", user=user, products=list(products))


@pytest.mark.parametrize(
    ("said", "names"),
    [
        ("Hi, I'm Ann Lee and I want a Funghi.", ["Ann Lee"]),
        ("Soy Raúl Ibáñez y quiero una Calzone.", ["Raúl Ibáñez"]),
        ("Tu Marek Wójcik, poproszę Funghi.", ["Marek Wójcik"]),
        ("Put it under Mrs. Mary-Jo O'Neil, please.", ["Mary-Jo O'Neil"]),
        ("Dla Ewy Sowy Diavola", ["Ewy Sowy"]),
        ("A Funghi.\nJoanna Szymańska", ["Joanna Szymańska"]),
        ("A Quattro Formaggi for Friday, to Baker Street.", []),
        ("Me llamo Ana de la Cruz Vega, de Madrid", ["Ana de la Cruz Vega"]),
        ("My name is An Na, thanks.", ["An Na"]),
        ("A Funghi.\nJasne, Natalia Ostrowska.", ["Natalia Ostrowska"]),
        ("One Pepperoni", []),
        ("I'm hungry", []),
    ],
)
def test_names_are_read_from_their_cues(said, names):
    assert People(said).names == names


@given(
    st.lists(
        st.sampled_from(["for", "dla", "I'm", "Ann", "Lee", "Żur", "ß", "İ", "and", ",", "\n", "2", ""]), max_size=14
    ).map(" ".join)
)
def test_names_and_clauses_come_from_the_request(said):
    people = People(said)
    assert all(name in said for name in people.names)
    assert len(people.clauses) <= len(people.names)


@pytest.mark.parametrize(
    ("said", "user"),
    [
        ("Buenas, quisiera una Funghi.", "Buenas"),
        ("I have an account with you. A Funghi.", "I have an account with you"),
        ("A Napoletana and a Funghi.", "Napoletana"),
        ("Howdy, one Funghi to go.", "Howdy"),
        ("Zamawiam pizzę Funghi.", "Zamawiam pizzę Funghi"),
        ("Zamawiam Funghi.", "Zamawiam Funghi"),
        ("craving something, funghi it is", "craving something"),
    ],
)
def test_other_words_are_not_taken_for_a_name(start_server, said, user):
    result = Script(start_server, calls=[[order(user, "Funghi")]]).agent(place_order).run(said)
    assert (result.calls, result.text) == ([], "Could you say more?")


@pytest.mark.parametrize("user", ["leo brandt", "leo_77"])
def test_a_name_that_is_plainly_copied_needs_no_capitals(start_server, user):
    script = Script(start_server, calls=[[order(user, "Funghi")]])
    assert orders(script.agent(place_order).propose(f"{user} here, a funghi")) == [(user, "Funghi")]


def test_a_call_for_nobody_is_drafted_again_for_the_person_named(start_server):
    script = Script(start_server, calls=[[order("Soy Jan Nowak", "Margherita")], [ORDER]])
    assert orders(script.agent(place_order).propose("Soy Jan Nowak. Una Margherita.")) == [("Jan Nowak", "Margherita")]


def test_drafting_again_for_a_person_keeps_the_other_calls(start_server):
    credit = call("bucks", tier="gold", points=8)
    script = Script(start_server, calls=[[credit, order("Soy Jan Nowak", "Margherita")], [ORDER]])
    result = script.agent(place_order, bucks).propose("Soy Jan Nowak, gold, 8 points. Bucks, y una Margherita.")
    assert [each.name for each in result.calls] == ["bucks", "place_order"]
    assert orders(result) == [("Jan Nowak", "Margherita")]


@pytest.mark.parametrize(
    ("said", "clauses"),
    [
        ("A Funghi for Ann Lee and a Calzone for Bo Ray.", ["A Funghi for Ann Lee.", "a Calzone for Bo Ray."]),
        ("For Ann Lee a Funghi, for Bo Ray a Calzone.", ["For Ann Lee a Funghi, ", "for Bo Ray a Calzone."]),
        ("Two orders: Ann Lee - Funghi, Bo Ray - Calzone", ["Ann Lee - Funghi, ", "Bo Ray - Calzone"]),
    ],
)
def test_a_draft_that_misses_someone_is_made_a_clause_at_a_time(start_server, said, clauses):
    drafts = [[order("Ann Lee", "Funghi", "Calzone")], [order("Ann Lee", "Funghi")], [order("Bo Ray", "Calzone")]]
    script = Script(start_server, calls=drafts)
    assert orders(script.agent(place_order).propose(said)) == [("Ann Lee", "Funghi"), ("Bo Ray", "Calzone")]
    assert [body["messages"][-2]["content"] for body in script.sent("calls")[1:]] == clauses


def test_people_taken_in_turn_do_not_get_each_others_items(start_server):
    both = [order(user, "Funghi", "Calzone") for user in ("Ann Lee", "Bo Ray")]
    own = [order("Ann Lee", "Funghi"), order("Bo Ray", "Calzone")]
    agent = Script(start_server, calls=[both, own[:1], own, both]).agent(place_order)
    assert orders(agent.propose("Ann Lee wants a Funghi and Bo Ray a Calzone.")) == [
        ("Ann Lee", "Funghi"),
        ("Bo Ray", "Calzone"),
    ]
    assert len(orders(agent.propose("Ann Lee and Bo Ray each want a Funghi and a Calzone."))[1]) == 3


def test_one_guess_holds_back_everyones_order(start_server):
    drafts = [[order("Ann Lee", "Funghi"), order("John Doe", "Calzone")]]
    assert Script(start_server, calls=drafts).agent(place_order).run("Ann Lee wants Funghi, Calzone.").calls == []


def test_an_added_item_does_not_order_the_earlier_one_again(start_server):
    drafts = [[ORDER], [order("Jan Nowak", "Margherita", "Funghi")], [order("Jan Nowak", "Funghi")]]
    agent = Script(start_server, calls=drafts).agent(place_order)
    result = agent.run("Add a Funghi too.", history=agent.run("A Margherita for Jan Nowak.").messages)
    assert orders(result) == [("Jan Nowak", "Funghi")]


@pytest.mark.parametrize(("said", "number"), [("Poproszę jedną Funghi.", 1), ("I would like 2 Funghi.", 2)])
def test_a_count_is_not_looked_up_as_an_id(start_server, said, number):
    script = Script(
        start_server, calls=[[call("get_name", customer_id=number)], [order("John Doe", *["Funghi"] * number)]]
    )
    assert script.agent(place_order, get_name).run(said).calls == []


def test_an_order_in_lower_case_follows_its_look_up(start_server):
    script = Script(start_server, calls=[[LOOK_UP], STOPS, [LOOK_UP, ORDER]])
    result = script.agent(place_order, get_name).run("a margherita please, my customer number is 0")
    assert orders(result) == [("Jan Nowak", "Margherita")]


@pytest.mark.parametrize(
    ("bent", "plain"),
    [
        ("Jana Nowaka", "Jan Nowak"),
        ("Pawła Lewandowskiego", "Paweł Lewandowski"),
        ("Zofii Król", "Zofia Król"),
        ("Agnieszki Kowalskiej", "Agnieszka Kowalska"),
        ("Marka Lisa", "Marek Lis"),
        ("Kasi Sowy", "Kasia Sowa"),
    ],
)
def test_a_polish_name_is_unbent_by_its_endings(start_server, bent, plain):
    script = Script(start_server, calls=[[order(bent, "Margherita")]], name=[plain])
    assert orders(script.agent(place_order).propose(f"Margherita dla {bent}.")) == [(plain, "Margherita")]


@pytest.mark.parametrize(
    ("said", "ordered"), [("Send a Funghi to New York.", 0), ("My name is New York. A Funghi.", 1)]
)
def test_what_the_model_takes_for_a_place_is_no_name_unless_given_as_one(start_server, said, ordered):
    script = Script(start_server, calls=[[order("New York", "Funghi")]], person=[{"place": -0.1, "person": -5}])
    assert len(script.agent(place_order).propose(said).calls) == ordered


def test_a_polish_recipient_is_unbent_where_the_model_left_it_bent(start_server):
    script = Script(start_server, calls=[[order("Janowi Kowalski", "Funghi")]], name=["Jan Kowalski"])
    assert orders(script.agent(place_order).propose("Wyślij Funghi Janowi Kowalskiemu.")) == [
        ("Jan Kowalski", "Funghi")
    ]


def test_the_spanish_a_before_a_full_name_is_no_article(start_server):
    script = Script(start_server, calls=[[order("Carmen Ruiz", "Funghi")]])
    assert orders(script.agent(place_order).propose("Manda una Funghi a Carmen Ruiz.")) == [("Carmen Ruiz", "Funghi")]
