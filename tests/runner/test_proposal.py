"""`propose`."""

from callwright import Agent, Tool
from callwright.testing import ScriptedModel, call
from tests.support.turns import add


def test_propose_requests_corrected_calls():
    definition = {"name": "math.add", "parameters": add.spec.parameters}
    model = ScriptedModel([call("math_add", a=1, b="2"), call("math_add", a=1)], [call("math_add", a=1, b="2")] * 2)
    result = Agent(model, [Tool.from_schema(definition)]).propose("go")
    assert [(c.name, c.arguments) for c in result.calls] == [("math.add", {"a": 1, "b": 2})] * 2
    assert '"b" is a required' in model.requests[1]["messages"][-1]["content"]


def test_propose_keeps_valid_calls_after_corrections_fail():
    mixed = Agent(ScriptedModel([call("add", a=1, b=2), call("nope")], "Sorry."), [add]).propose("go")
    hopeless = Agent(ScriptedModel(*[call("nope")] * 3, "Sorry."), [add]).propose("go")
    assert [record.name for record in mixed.calls] == ["add"]
    assert (hopeless.calls, hopeless.text) == ([], "Sorry.")
