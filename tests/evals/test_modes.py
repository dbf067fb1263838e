import pytest

from callwright import Model
from callwright.errors import ConfigError
from callwright.evals.modes import Mode
from callwright.models.coaching import LEVERS, BarePrompt

COACHED_PROPS = {"model_alias": "SmolLM2", "chat_template": "<|im_start|>"}


@pytest.fixture(autouse=True)
def clear_disabled_levers(monkeypatch):
    monkeypatch.delenv("CALLWRIGHT_LEVERS_OFF", raising=False)


def prepare_mode(name, server):
    mode = Mode.from_name(name, lambda dialect: Model("m", base_url=server.url, dialect=dialect or "auto"))
    mode.prepare_model()
    return mode


def test_mode_ablation_disables_levers_only_in_that_mode(start_server):
    server = start_server(COACHED_PROPS)
    before, ablated, after = (prepare_mode(name, server) for name in ("coached", "without:people,names", "coached"))
    assert ablated.model.coach.levers == set(LEVERS) - {"people", "names"}
    assert before.model.coach.levers == after.model.coach.levers == set(LEVERS)


def test_mode_ablation_adds_to_environment_variable(start_server, monkeypatch):
    monkeypatch.setenv("CALLWRIGHT_LEVERS_OFF", "totals")
    mode = prepare_mode("without:people", start_server(COACHED_PROPS))
    assert mode.model.coach.levers == set(LEVERS) - {"totals", "people"}
    assert mode.disabled_levers == "totals,people"


def test_mode_uncoached_and_unguarded_replace_coach(start_server):
    server = start_server(COACHED_PROPS)
    assert prepare_mode("uncoached", server).model.coach is None
    assert prepare_mode("unguarded", server).model.coach == BarePrompt()


@pytest.mark.parametrize(
    ("name", "props", "message"),
    [
        ("without:peeple", COACHED_PROPS, "peeple"),
        ("coached", {"chat_template": "<|im_start|>"}, "no coaching"),
        ("fastest", COACHED_PROPS, "no mode 'fastest'"),
    ],
)
def test_mode_invalid_name_raises_config_error(start_server, name, props, message):
    with pytest.raises(ConfigError, match=message):
        prepare_mode(name, start_server(props))
