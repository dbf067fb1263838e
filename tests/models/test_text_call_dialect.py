"""The client tells the response builder which dialect the model was prompted with."""

import pytest

from callwright import Agent
from callwright.testing import ScriptedModel
from tests.support.turns import Shop, get_statuses


@pytest.mark.parametrize(("dialect", "expected_status"), [("llama3-json", "ok"), ("hermes", "refused")])
def test_bare_json_write_runs_only_in_dialect_that_prompts_for_it(dialect, expected_status):
    model = ScriptedModel('{"name": "order", "parameters": {"item": "tea"}}', "Done.", dialect=dialect)
    assert get_statuses(Agent(model, [Shop().order]).run("Tea, please.")) == [expected_status]
