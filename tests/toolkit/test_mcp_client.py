import sys

import pytest

from callwright import Agent
from callwright.errors import ConfigError
from callwright.files import File
from callwright.testing import ScriptedModel, call
from callwright.toolkit import code_interpreter, mcp_tools
from tests.support.loopback import ScriptedResponse
from tests.support.mcp_servers import SDK_SERVER_COMMAND, run_calls, start_http_server


@pytest.fixture(scope="module")
def sdk_tools():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TEST_SECRET", "swordfish")
        with mcp_tools(SDK_SERVER_COMMAND, env={"SHOP": "open"}) as tools:
            yield tools


def test_client_calls_sdk_server_over_stdio(sdk_tools):
    records = run_calls(
        sdk_tools,
        call("maths_add", a=2, b="3"),
        call("maths_add", a=2),
        call("get_picture"),
        call("get_setting", name="SHOP"),
        call("get_setting", name="TEST_SECRET"),
    )
    assert (records[0].name, records[1].status) == ("maths.add", "refused")
    assert [record.result for record in records] == [
        5,
        None,
        ["A picture:", File(b"png", "image/png")],
        "open",
        "unset",
    ]
    assert {tool.effect for tool in sdk_tools} == {"write"}


async def test_client_connection_works_on_another_event_loop(sdk_tools):
    result = await Agent(ScriptedModel(call("maths_add", a=2, b=3), "Done."), sdk_tools).arun("Go.")
    assert result.calls[0].content == "5"


@pytest.mark.parametrize(
    ("item", "statuses"), [("tea", ["ok", "repeated"]), ("gin", ["error", "error"]), ("crash", ["unknown", "refused"])]
)
def test_client_repeated_write_is_sent_once(sdk_tools, item, statuses):
    *orders, count = run_calls(
        sdk_tools, call("place_order", item=item), call("place_order", item=item), call("count_orders", item=item)
    )
    assert ([record.status for record in orders], count.content) == (statuses, "1")
    if item == "gin":
        assert "We have no gin." in orders[0].content


@pytest.mark.real
def test_client_crash_or_timeout_gives_unknown_outcome():
    with mcp_tools(SDK_SERVER_COMMAND) as tools:
        crashed, after = run_calls(tools, call("place_order", item="exit"), call("maths_add", a=1, b=1))
    assert (crashed.status, after.content) == ("unknown", "2")
    assert run_calls(tools, call("place_order", item="tea"))[0].content == "Error: The tool's server is not connected."
    with mcp_tools(SDK_SERVER_COMMAND, timeout=0.5) as tools:
        assert run_calls(tools, call("place_order", item="slow"))[0].status == "unknown"


@pytest.mark.real
async def test_client_joins_pages_and_maps_names(caplog):
    async with mcp_tools([*SDK_SERVER_COMMAND, "paged"]) as tools:
        names = [spec.name for spec in Agent(ScriptedModel(), tools).registry.specs]
        records = run_calls(tools, *map(call, names))
    assert [record.result["called"] for record in records] == ["a.b", "a_b", "n" * 100]
    assert "left out" in caplog.text


@pytest.mark.real
def test_client_page_limit_raises_config_error(monkeypatch):
    monkeypatch.setattr("callwright.toolkit.mcp_connection.MAX_PAGES", 5)
    with pytest.raises(ConfigError, match="more than 5 pages"), mcp_tools([*SDK_SERVER_COMMAND, "endless"]):
        pass


@pytest.mark.real
def test_client_over_http_applies_options():
    with start_http_server(*SDK_SERVER_COMMAND, "http") as url:
        with mcp_tools(
            url, headers={"X-Key": "k"}, prefix="shop_", trust_hints=True, approval=["place_order"]
        ) as tools:
            assert [tool.effect for tool in tools[:2]] == ["read", "write"]
            setting_record, order_record = run_calls(
                tools, call("shop_get_setting", name="x-key"), call("shop_place_order", item="tea")
            )
            assert (setting_record.content, order_record.status) == ("k", "denied")
        with mcp_tools(url, only=["maths.add"], trust_hints=True) as tools:
            assert (
                run_calls([code_interpreter(tools)], call("code_interpreter", code="maths_add(1, 2)"))[-1].content
                == "3"
            )
        with pytest.raises(ConfigError, match="no tool 'oder'"), mcp_tools(url, approval=["oder"]):
            pass


def test_client_unusable_server_raises_config_error_without_key(start_server, tmp_path, caplog):
    unauthorized_server = start_server(ScriptedResponse("no", 401))
    for server in (
        [tmp_path / "missing"],
        [sys.executable, "-Sc", ""],
        f"{unauthorized_server.origin}/mcp?key=swordfish",
    ):
        with pytest.raises(ConfigError, match="Could not list the tools") as raised, mcp_tools(server):
            pass
        assert "swordfish" not in str(raised.value) + caplog.text
    with pytest.raises(ConfigError, match="list of arguments"):
        mcp_tools("python server.py")


@pytest.mark.parametrize("value", ["Bearer swordfish\n", "Bearer sword\nfish"])
def test_client_invalid_header_is_not_quoted_in_error(start_server, value):
    url = start_server(ScriptedResponse("no", 401)).url
    with pytest.raises(ConfigError) as raised, mcp_tools(url, headers={"Authorization": value}):
        pass
    assert "sword" not in str(raised.value)
