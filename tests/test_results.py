"""Results and events as plain data."""

import dataclasses
import pickle
import re

from fastapi.encoders import jsonable_encoder

from callwright import Agent
from callwright.testing import ScriptedModel, call
from tests.support.turns import add


def test_result_and_events_serialize_as_plain_data():
    agent = Agent(ScriptedModel(call("add", a=1, b=2), "It is 3, not $99."), [add])
    *events, finished = agent.stream("1 + 2?")
    result = finished.result
    for copied in dataclasses.asdict(result), jsonable_encoder(result):
        assert copied["messages"] == result.messages
        assert not any(key.startswith("_") for key in copied)
    assert dataclasses.asdict(events[1]) == {"id": events[0].id, "text": '{"a": 1, "b": 2}'}
    assert pickle.loads(pickle.dumps(result)).unsourced == dataclasses.replace(result).unsourced == ["$99"]


def test_result_html_shows_answer_and_calls_as_text():
    page = Agent(ScriptedModel(call("add", a=1, b=2), "<b>3</b>"), [add]).run("1 + 2?")._repr_html_()
    assert "&lt;b&gt;3&lt;/b&gt;" in page
    assert re.findall(r"<td[^>]*>(\w+)</td>", page) == ["add", "ok", "3"]
