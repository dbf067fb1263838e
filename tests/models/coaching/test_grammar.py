import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from callwright import Agent, Model
from callwright.models.coaching import Constraint
from callwright.models.coaching.grammar import Grammar
from callwright.models.coaching.proposals import read_proposals
from tests.support.coached_server import accepts, call
from tests.support.loopback import build_completion

ORDER = {
    "type": "object",
    "properties": {
        "note": {"type": ["string", "null"]},
        "size": {"enum": ["S", 'L "XL"']},
        "count": {"type": "integer", "maximum": 9},
        "lines": {"type": "array", "items": {"$ref": "#/$defs/Line"}},
    },
    "required": ["size"],
    "$defs": {"Line": {"type": "object", "properties": {"kg": {"type": "number"}, "next": {"$ref": "#/$defs/Line"}}}},
}
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=6,
)


def grammar_for(**schemas):
    grammar = Grammar()
    return grammar.text(grammar.call(schemas))


@pytest.mark.parametrize(
    ("text", "allowed"),
    [
        (call("order", size="S"), True),
        (call("order", note=None, size='L "XL"', count=2), True),
        (call("order", note="Łódź\n", size="S", lines=[{}, {"kg": -1.5, "next": {"kg": 2}}]), True),
        (call("order", size="S", count=99), True),  # a bound is for the validator, which can name the fault
        (call("ping"), True),
        (call("order"), False),
        (call("order", size="M"), False),
        (call("order", size="S", count="2"), False),
        (call("order", size="S", count=2.5), False),
        (call("order", size="S", colour="red"), False),
        (call("order", size="S", lines=[{"kg": "1"}]), False),
        (call("ping", loud=True), False),
        (call("other"), False),
        (json.dumps({"name": "order", "arguments": {"note": "Ł", "size": "S"}}), False),
    ],
)
def test_a_grammar_allows_the_calls_that_fit_the_schemas(text, allowed):
    assert accepts(grammar_for(order=ORDER, ping={"type": "object", "properties": {}}), text) is allowed


def test_a_letter_cannot_be_escaped_and_escapes_can_be_ruled_out():
    def allowed(text, **options):
        grammar = Grammar(**options)
        return accepts(grammar.text("string"), text)

    assert allowed('"Zieliński\\n"') and not allowed('"Zieli\\u0144ski"')
    assert allowed('"Zieliński"', escapes=False) and not allowed('"a\\n"', escapes=False)


@given(JSON)
def test_an_untyped_parameter_takes_any_json(value):
    assert accepts(grammar_for(f={"properties": {"x": {}}}), call("f", x=value))


@given(st.text(min_size=1, max_size=12))
def test_no_key_or_choice_can_break_out_of_its_literal(text):
    grammar = grammar_for(f={"properties": {text: {"enum": [text]}}, "required": [text]})
    assert accepts(grammar, call("f", **{text: text}))
    assert not accepts(grammar, call("f", **{text: text + "x"}))


def test_a_grammar_grows_in_step_with_the_number_of_options():
    small, large = (grammar_for(f={"properties": {f"key{n}": {} for n in range(count)}}) for count in (100, 1000))
    assert len(large) < 12 * len(small)


@given(st.lists(st.dictionaries(st.text(max_size=5), JSON, max_size=3), min_size=1, max_size=3), st.integers(0, 40))
def test_written_calls_are_read_back_wherever_the_opening_ends(calls, cut):
    text = f"<tool_call>[{', '.join(call('f', **arguments) for arguments in calls)}]"
    assert [each.arguments for each in read_proposals(text[:cut], text[cut:], [])] == calls
    assert read_proposals("", text[:-1], []) is None


@given(st.text(alphabet='{}[]":, \n1a', max_size=30))
def test_damaged_calls_never_raise(damage):
    read_proposals('<tool_call>[{"name": "f", "arguments": {', damage, [])


def add(a: int) -> int:
    return a + 1


def hermes_request(start_server, constraint, **options):
    server = start_server(build_completion(f"<tool_call>\n{call('add', a=1)}\n</tool_call>"), build_completion("Two."))
    model = Model("any", base_url=server.url, dialect="hermes")
    model.coach = constraint
    Agent(model, tools=[add], **options).run("One more than 1?")
    return server.bodies[0]


def test_a_constraint_leaves_prose_free_and_holds_calls_to_their_schema(start_server):
    grammar = hermes_request(start_server, Constraint())["grammar"]
    assert accepts(grammar, "Is 1 < 2? <<tool> <tool_cal")
    assert accepts(grammar, f"Sure. <<tool_call>\n{call('add', a=1)}\n</tool_call>\nDone")
    assert not accepts(grammar, f"Sure. <<tool_call>\n{call('add', a='1')}\n</tool_call>")


def test_a_constraint_enforces_a_required_call_in_the_field_that_vllm_reads(start_server):
    body = hermes_request(start_server, Constraint(vllm=True), tool_choice="required")
    assert "grammar" not in body
    assert not accepts(body["structured_outputs"]["grammar"], "No.")
    assert accepts(body["structured_outputs"]["grammar"], f"<tool_call>{call('add', a=1)}</tool_call>")
