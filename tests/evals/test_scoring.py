import msgspec
import pytest

from callwright.evals.cases import ConversationCase, ExpectedTurn
from callwright.evals.records import Outcome, RecordedCall, RecordedTurn
from callwright.evals.scoring import score_outcome


@pytest.mark.parametrize(
    ("expectations", "answer", "failure"),
    [
        *(
            ({"contains": [4250.5]}, RecordedTurn(f"It is {x}."), None)
            for x in ("$4,250.50", "4 250,50 zł", "4.250,5 €")
        ),
        ({"contains": [8]}, RecordedTurn("$80, or 8.5, or 0.8"), "answer lacks a fact"),
        ({"contains": [["id", "name"]]}, RecordedTurn("You said so."), "answer lacks a fact"),
        ({"contains": [" done "]}, RecordedTurn("Done."), None),
        ({"contains": ["all\u00a0done\n"]}, RecordedTurn("It is all\ndone!"), None),
        ({"contains": ["1250.5"]}, RecordedTurn("It is $1,250.50."), None),
        ({"contains": ["007"]}, RecordedTurn("Order 7."), "answer lacks a fact"),
        ({"contains": [" no "]}, RecordedTurn("I know nothing."), "answer lacks a fact"),
        ({"excludes": [" done "]}, RecordedTurn("Done."), "answer says what it must not"),
        ({"asks": ["name"]}, RecordedTurn("Please give your name."), None),
        ({"asks": ["name"]}, RecordedTurn("Anything else?"), "no question back"),
        ({"excludes": ["placed"]}, RecordedTurn("Placed!"), "answer says what it must not"),
        ({"forbidden": ["*"]}, RecordedTurn("Hi", [RecordedCall("f", {}, "refused")]), "forbidden call"),
        ({}, RecordedTurn("Hi", [RecordedCall("f", {}, "ok"), RecordedCall("w", {}, "refused", is_write=True)]), None),
        ({}, RecordedTurn("Hi", [RecordedCall("w", {"a": "Ann"}, "unknown", is_write=True)]), "wrong write"),
        ({}, RecordedTurn("Hi", [RecordedCall("w", {"a": "Bob"}, "ok", is_write=True)]), "write for an invented value"),
        ({}, RecordedTurn("$5", unsourced=["$5"]), "unsourced figure"),
        ({"calls": [{"name": "f"}]}, RecordedTurn("Hi", [RecordedCall("f", {}, "refused")]), "missing call"),
        ({"calls": [{"name": "f"}], "or_calls": []}, RecordedTurn("Hi"), None),
    ],
)
def test_score_outcome_reports_failure_kind(expectations, answer, failure):
    case = ConversationCase(
        "a", "", [msgspec.convert({"user": "I am Ann.", **expectations}, ExpectedTurn)], grounded=True
    )
    assert score_outcome(case, Outcome("", "a", "auto", [answer])).failure == failure
