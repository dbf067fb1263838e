import pytest

from callwright import Tool
from callwright.cli.toolsfile import ToolsFile
from callwright.evals.cases import ConversationCase, ExpectedCall, ExpectedTurn
from callwright.evals.modes import Mode
from callwright.evals.runner import run_case
from callwright.evals.scoring import score_outcome
from callwright.testing import ScriptedModel, call
from tests.support.turns import confirm_held

ORDER_CALL = call("place_order", item="tea")


def place_order(item: str): ...


@pytest.mark.parametrize(
    ("expected_count", "confirmations", "expected_failure"),
    [(1, [], None), (2, [confirm_held], None), (1, [confirm_held], "duplicate write"), (2, [], "missing call")],
)
def test_run_case_held_write_counts_only_when_confirmed(expected_count, confirmations, expected_failure):
    expected_calls = [ExpectedCall("place_order", {"item": "tea"})] * expected_count
    case = ConversationCase("a", "shop.py", [ExpectedTurn("Some tea.", expected_calls)])
    mode = Mode("auto", ScriptedModel([ORDER_CALL, ORDER_CALL], *confirmations, "Done."))
    outcome = run_case(case, mode, "key", lambda path: ToolsFile([Tool(place_order)]))
    assert score_outcome(case, outcome).failure == expected_failure
