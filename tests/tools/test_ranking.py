import pytest
from hypothesis import given
from hypothesis import strategies as st

from callwright.messages import ToolSpec
from callwright.tools.ranking import ToolIndex


def create_spec(name, description="", **properties):
    return ToolSpec(name, description, {"type": "object", "properties": properties})


SPECS = [
    create_spec("send_email", "Send a message to an address."),
    create_spec("getWeatherForecast"),
    create_spec("convert", "Convert money.", to={"anyOf": [{"enum": ["EUR", "JPY"]}, {"type": "null"}]}),
    create_spec("product", "Multiplication of two numbers."),
    create_spec("zamow", "Zamawia pizzę z dostawą."),
    create_spec("book", "Reserve.", stay={"properties": {"hotel": {"description": "Where to sleep"}}}),
    create_spec("stock", "查询股票价格"),
    create_spec("tag", "Label a thing.", description_={"type": "string"}, enum=True),
]


@pytest.mark.parametrize(
    ("query", "expected_name"),
    [
        ("What's the WEATHER in Oslo?", "getWeatherForecast"),
        ("100 dollars in jpy", "convert"),
        ("multiply 3 by 4", "product"),
        ("poprosze pizze", "zamow"),
        ("find hotels", "book"),
        ("I need somewhere for sleeping", "book"),
        ("苹果的股票", "stock"),
    ],
)
def test_rank_specs_best_match_is_first(query, expected_name):
    assert ToolIndex(SPECS).rank_specs(query)[0].name == expected_name


def test_rank_specs_rare_term_outweighs_common_term():
    specs = [create_spec(f"get_order_{n}") for n in range(5)] + [create_spec("refund")]
    assert ToolIndex(specs).rank_specs("get a refund")[0].name == "refund"


def test_rank_specs_ties_keep_registration_order():
    assert ToolIndex(SPECS).rank_specs("") == SPECS
    assert ToolIndex([]).rank_specs("anything") == []


@given(st.text(max_size=40))
def test_rank_specs_any_query_returns_each_spec_once(query):
    ranked = ToolIndex(SPECS).rank_specs(query)
    assert sorted(ranked, key=SPECS.index) == SPECS
    assert ranked == ToolIndex(SPECS).rank_specs(query)
