"""Typed and grounded answers."""

from typing import Annotated, Literal

import pydantic
import pytest

from callwright import Agent, Sourced, tool
from callwright import events as ev
from callwright.errors import ReplyError, UnsourcedError
from callwright.testing import ScriptedModel, call
from tests.support.loopback import (
    build_completion,
    build_stream,
    build_tool_call,
)
from tests.support.turns import add


class Total(pydantic.BaseModel):
    amount: int


@pytest.mark.parametrize(
    ("output", "answer", "value"),
    [
        (Total, 'Here:\n```json\n{"amount": "3"}\n```', Total(amount=3)),
        (list[Total], '[{"amount": 3}]', [Total(amount=3)]),
        (Literal["yes", "no"], "Yes", "yes"),
        (bool, "false", False),
    ],
)
def test_typed_answer_is_corrected_and_parsed(output, answer, value):
    model = ScriptedModel("I think so, yes.", answer)
    assert Agent(model, [add], output=output).run("go").output == value
    assert "invalid" in model.requests[1]["messages"][-1]["content"]


def test_typed_answer_never_valid_raises():
    with pytest.raises(ReplyError, match="output type"):
        Agent(ScriptedModel(*["{}"] * 3)).run("go", output=Total)


@tool(effect="read")
def get_balance(user: Annotated[str, Sourced]):
    return {"user": user, "balance": 4250.5}


def test_grounded_stream_hides_unsourced_number(start_server):
    requested = build_completion(calls=[build_tool_call("get_balance", {"user": "Ada"})])
    server = start_server(
        requested, build_stream("You have $4,", "520.50 now."), build_stream("You have $4,", "250.50 now.")
    )
    events = list(Agent(server.model(), [get_balance], grounded=True).stream("I am Ada. My balance?"))
    shown = "".join(e.text if isinstance(e, ev.TextDelta) else "|" * isinstance(e, ev.Retrying) for e in events)
    assert shown == "You have |You have $4,250.50 now."
    assert events[-1].result.unsourced == []


def test_grounded_answer_never_corrected_raises():
    model = ScriptedModel(call("add", a=999, b="999x"), *["You have $999."] * 3)
    with pytest.raises(UnsourcedError) as raised:
        Agent(model, [add], grounded=True).run("My balance?")
    assert "999" not in str(raised.value) + raised.value.result.text
    assert not any("999" in message.text for message in raised.value.result.messages if message.role == "assistant")
