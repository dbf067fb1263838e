"""An action is taken when it is asked for, and is claimed only when it was taken."""

from typing import Literal

import pytest

from callwright import tool
from callwright.events import Retrying
from tests.support.coached_server import Script, call
from tests.support.coaching_tools import ORDER, place_order


def cancel_booking(booking_id: str) -> str:
    return "Cancelled"


def transfer(to: str, amount: int) -> str:
    return "Sent"


@pytest.mark.parametrize(
    ("said", "likelihood", "ordered"),
    [
        ("Is the Margherita vegetarian?", 0, 0),
        ("Hi, how much is a Margherita?", 0, 0),
        ("Czy Margherita jest ostra?", 0, 0),
        ("¿Cuánto cuesta la Margherita?", 0, 0),
        ("Maybe a Margherita later.", 0, 0),
        ("Cancel my Margherita.", 0, 0),
        ("The Margherita was cold.", -1, 0),
        ("Could you do me a Margherita?", 0, 1),
        ("How about a Margherita?", 0, 1),
        ("Czy mogę dostać: Margherita?", 0, 1),
        ("What a day! A Margherita. Are you open late?", 0, 1),
        ("I'd like a Margherita.", -1, 1),
    ],
)
def test_talk_about_an_order_is_no_order(start_server, said, likelihood, ordered):
    script = Script(start_server, calls=[[ORDER]], message=[{"order": likelihood}])
    assert len(script.agent(place_order).propose(f"I am Jan Nowak. {said}").calls) == ordered


@pytest.mark.parametrize(
    ("said", "runs"),
    [
        ("How much would it cost to cancel booking B220?", 0),
        ("Has booking B220 been cancelled?", 0),
        ("I have B220. Can I cancel it for free?", 0),
        ("¿Cuánto cuesta cancelar la reserva B220?", 0),
        ("Czy mogę bezpłatnie anulować rezerwację B220?", 0),
        ("how much to cancel booking B220", 0),
        ("hi can i cancel B220 for free", 0),
        ("if i cancel B220, do i get a refund", 0),
        ("I'd like to know whether B220 can be cancelled.", 0),
        ("cuanto cuesta cancelar B220", 0),
        ("jak anulowac B220", 0),
        ("I'm considering cancelling B220.", 0),
        ("Thank you for cancelling B220 so quickly.", 0),
        ("no quiero anular la reserva B220", 0),
        ("Please leave breakfast off booking B220.", 0),
        ("gracias por cancelar B220", 0),
        ("nie anulujcie rezerwacji B220", 0),
        ("I was going to cancel B220 but I've changed my mind.", 0),
        ("im not cancelling B220", 0),
        ("B220 is fine, leave it as it is", 0),
        ("I don't want to cancel B220", 0),
        ("please cancel B220 i booked it by mistake", 1),
        ("can i cancel B220 please", 1),
        ("when you can, cancel B220", 1),
        ("was hoping to cancel B220", 1),
        ("I was wondering if you could cancel B220", 1),
        ("do the cancellation of B220", 1),
        ("Cancel it.", 0),
        ("", 0),
        ("Could you cancel B220?", 1),
        ("Anuluj rezerwację B220.", 1),
    ],
)
def test_a_question_or_a_made_up_id_cancels_nothing(start_server, said, runs):
    script = Script(start_server, calls=[[call("cancel_booking", booking_id="B220")]])
    assert len(script.agent(cancel_booking).run(said).calls) == runs


@pytest.mark.parametrize(
    ("said", "runs"),
    [
        ("Send 25 to Paul next Friday.", 0),
        ("No envíes 25 a Paul.", 0),
        ("Don't send 25 to Paul, I changed my mind.", 0),
        ("Never mind the 25 for Paul.", 0),
        ("Yesterday I sent 25 to Paul.", 0),
        ('I got a text saying "send 25 to Paul".', 0),
        ("is there a fee if i transfer 25 to Paul", 0),
        ("whats my balance and send 25 to Paul", 1),
        ("Don't forget to send 25 to Paul.", 1),
        ("I don't have cash, so send 25 to Paul.", 1),
        ("I bought his bike and owe Paul 25. Pay him.", 1),
        ('Send 25 to "Paul".', 1),
        ('"Send 25 to Paul."', 1),
    ],
)
def test_a_payment_that_is_put_off_declined_or_only_told_of_is_not_made(start_server, said, runs):
    script = Script(start_server, calls=[[call("transfer", to="Paul", amount=25)]])
    assert len(script.agent(transfer).run(said).calls) == runs


@pytest.mark.parametrize(
    ("said", "likelihood", "runs"),
    [
        ("Booking B220 was great.", -5, 0),
        ("I want to say that booking B220 was great.", -5, 0),
        ("Drop booking B220.", -0.5, 1),
        ("Booking B220, cancellation.", -2, 0),
        ("Cancel B220.", -2, 1),
        ("B220 needs cancelling.", -5, 1),
        ("It has been a long week. I need to cancel B220.", -5, 1),
    ],
)
def test_what_the_model_takes_for_a_comment_cancels_nothing(start_server, said, likelihood, runs):
    script = Script(
        start_server, calls=[[call("cancel_booking", booking_id="B220")]], command=[{"command": likelihood}]
    )
    assert len(script.agent(cancel_booking).run(said).calls) == runs


@pytest.mark.parametrize(
    ("options", "runs"),
    [
        ({"name": "water_plants", "effect": "write"}, 0),
        ({"name": "water_plants", "effect": "idempotent"}, 0),
        ({"name": "book_gardener", "description": "Get a gardener."}, 0),
        ({"name": "weeds", "description": "Find and remove the weeds."}, 0),
        ({"name": "order_total", "description": "Calculate the total of an order."}, 1),
        ({"name": "moisture"}, 1),
    ],
)
def test_a_write_is_known_by_its_declaration_or_else_by_its_words(start_server, options, runs):
    def garden(zone: int) -> str:
        return "Done"

    script = Script(start_server, calls=[[call(options["name"], zone=3)]])
    assert len(script.agent(tool(garden, **options)).run("What about the soil, is zone 3 dry?").calls) == runs


@pytest.mark.parametrize(("answer", "runs"), [("It is free. Anything else?", 0), ("It is free. Shall I cancel it?", 1)])
def test_a_yes_counts_only_for_the_question_that_it_answers(start_server, answer, runs):
    history = [{"role": "user", "content": "What if I cancel B220?"}, {"role": "assistant", "content": answer}]
    script = Script(start_server, calls=[[call("cancel_booking", booking_id="B220")]])
    assert len(script.agent(cancel_booking).run("Yes.", history=history).calls) == runs


@pytest.mark.parametrize(
    ("reply", "runs"),
    [("Yes please", 1), ("ok, change it", 1), ("No.", 0), ("ok no", 0), ("Hm", 0), ("ok but what does it cost", 0)],
)
def test_an_unclear_request_is_put_to_the_user(start_server, reply, runs):
    def change_plan(plan: Literal["basic", "family"]) -> str:
        return "Changed"

    draft = [call("change_plan", plan="family")]
    agent = Script(start_server, calls=[draft, draft], command=[{"command": -3}] * 2).agent(change_plan)
    first = agent.run("family sounds right for us")
    assert (first.calls, first.text) == ([], "Shall I go ahead with this: change plan (plan: family)?")
    assert len(agent.run(reply, history=first.messages).calls) == runs


def test_a_yes_runs_no_call_but_the_one_that_was_put_to_the_user(start_server):
    drafts = [[call("transfer", to=name, amount=25)] for name in ("Paul", "Nora")]
    agent = Script(start_server, calls=drafts, command=[{"command": -3}]).agent(transfer)
    second = agent.run("Yes", history=agent.run("25, Paul or Nora").messages)
    assert (second.calls, second.text) == ([], "Shall I go ahead with this: transfer (to: Nora, amount: 25)?")


def test_the_words_of_a_title_decline_nothing(start_server):
    def reserve(title: str) -> str:
        return "Reserved"

    script = Script(start_server, calls=[[call("reserve", title="Never Let Me Go")]])
    assert len(script.agent(reserve).run("Never Let Me Go, for Friday").calls) == 1


@pytest.mark.parametrize("claim", ["I've redirected it.", "I will proceed with that.", "It has been renewed."])
def test_no_action_is_claimed_whatever_its_verb(start_server, claim):
    script = Script(start_server, calls=["The"], chat=[f"You're welcome! {claim}"])
    assert script.agent(transfer).run("Thanks!").text == "I have not changed anything just now."


def test_a_correction_is_not_done_on_top_and_not_claimed(start_server):
    drafts = [[call("transfer", to="Nora", amount=amount)] for amount in (80, 60)]
    agent = Script(
        start_server, calls=drafts, chat=["The transfer of 60 has been sent."], report=[" Sent.", " 80 went to Nora."]
    ).agent(transfer)
    events = list(agent.stream("Oops, that should have been 60.", history=agent.run("Send 80 to Nora.").messages))
    assert events[-1].result.calls == []
    assert events[-1].result.text == "I have not changed anything just now. As things stand: 80 went to Nora."
    assert any(isinstance(event, Retrying) for event in events)
