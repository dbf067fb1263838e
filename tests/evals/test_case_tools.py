import pytest

from callwright import Tool
from callwright.cli.toolsfile import ToolsFile
from callwright.errors import ConfigError
from callwright.evals.case_tools import load_case_tools
from callwright.evals.cases import ConversationCase, ExpectedCall, ExpectedTurn


def place_order(cups: int, postcode: str | None = None, sizes: list[float] | None = None, gift: bool = False): ...


TOOLS_FILE = ToolsFile([Tool(place_order)])


def load_expecting(arguments):
    case = ConversationCase("a", "shop.py", [ExpectedTurn("Tea.", [ExpectedCall("place_order", arguments)])])
    return load_case_tools(case, lambda path: TOOLS_FILE)


@pytest.mark.parametrize(
    "arguments",
    [{"cups": "2"}, {"cups": "*"}, {"postcode": 90210}, {"gift": "false"}, {"sizes": {"any_order": ["1"]}}],
)
def test_load_case_tools_expected_value_of_wrong_type_raises(arguments):
    with pytest.raises(ConfigError, match="can never match"):
        load_expecting(arguments)


@pytest.mark.parametrize(
    "arguments",
    [{"cups": 2.0}, {"cups": {"any_of": ["two", 2]}}, {"postcode": "9*"}, {"gift": None}, {"sizes": [1, 2.5]}],
)
def test_load_case_tools_expected_value_of_allowed_type_loads(arguments):
    assert load_expecting(arguments) is TOOLS_FILE
