import asyncio
import contextlib

import httpx2
import pytest
from mcp import MCPError, types
from mcp.server import MCPServer

from callwright import Agent
from callwright.errors import ConfigError
from callwright.testing import ScriptedModel, call
from callwright.toolkit import mcp_tools
from tests.support.mcp_loopback import serve_sdk_server
from tests.support.mcp_servers import run_calls

ORDER_CALL = call("place_order", item="tea")


@pytest.fixture
def orders():
    return []


@pytest.fixture
def shop_server(orders):
    server = MCPServer("shop", log_level="CRITICAL")

    @server.tool()
    async def place_order(item: str, error_code: int = 0) -> str:
        if error_code:
            raise MCPError(error_code, "Rejected.")
        orders.append(item)
        return "Ordered."

    return server


@pytest.fixture(params=[False, True], ids=["modern", "legacy"])
def proxy(request, shop_server):
    with serve_sdk_server(shop_server, is_legacy=request.param) as proxy:
        yield proxy


async def test_call_expired_session_reconnects_and_runs_once(shop_server, orders):
    async def place_order(tools):
        result = await Agent(ScriptedModel(ORDER_CALL, "Done."), tools).arun("Go.")
        return result.calls[0].status

    with serve_sdk_server(shop_server, is_legacy=True) as proxy:
        async with mcp_tools(proxy.url) as tools:
            proxy.expire_sessions()
            statuses = await asyncio.gather(*(place_order(tools) for _ in range(5)))
    assert (statuses, orders, proxy.methods.count("initialize")) == (["ok"] * 5, ["tea"] * 5, 2)


def test_call_rejected_by_http_status_is_error_and_may_be_retried(proxy, orders):
    proxy.statuses = [401, 403, 429]
    with mcp_tools(proxy.url) as tools:
        records = run_calls(tools, *[ORDER_CALL] * 4)
    assert ([record.status for record in records], orders) == (["error", "error", "error", "ok"], ["tea"])
    assert "HTTP status 429" in records[2].content


def test_call_gateway_timeout_is_unknown_and_locks_tool(proxy):
    proxy.statuses = [504]
    with mcp_tools(proxy.url) as tools:
        failed, later = run_calls(tools, ORDER_CALL, call("place_order", item="coffee"))
    assert (failed.status, later.content.startswith("Not run")) == ("unknown", True)


def test_call_rejected_by_protocol_error_is_error(proxy):
    codes = [types.HEADER_MISMATCH, types.MISSING_REQUIRED_CLIENT_CAPABILITY, types.UNSUPPORTED_PROTOCOL_VERSION]
    with mcp_tools(proxy.url) as tools:
        records = run_calls(tools, *(call("place_order", item="tea", error_code=code) for code in codes))
    assert [record.status for record in records] == ["error"] * 3


def test_call_stopped_server_is_error(shop_server):
    with contextlib.ExitStack() as stack:
        with serve_sdk_server(shop_server) as proxy:
            tools = stack.enter_context(mcp_tools(proxy.url))
        [record] = run_calls(tools, ORDER_CALL)
    assert (record.status, record.content) == ("error", "Error: The tool's server is not connected.")


def test_connect_unauthorized_names_http_status(proxy):
    proxy.token = "swordfish"
    with pytest.raises(ConfigError, match="HTTP status 401"), mcp_tools(proxy.url):
        pass


def test_auth_function_supplies_current_token(proxy, orders, caplog):
    tokens = ["swordfish1"]
    proxy.token = "swordfish1"
    with mcp_tools(proxy.url, auth=lambda: tokens[-1]) as tools:
        proxy.token = "swordfish2"
        [rejected] = run_calls(tools, ORDER_CALL)
        tokens.append("swordfish2")
        [accepted] = run_calls(tools, ORDER_CALL)
    assert (rejected.status, accepted.status, orders) == ("error", "ok", ["tea"])
    assert "swordfish" not in caplog.text + rejected.content


@pytest.mark.parametrize(("statuses", "expected_status"), [([], "ok"), ([502], "unknown")])
def test_auth_flow_retry_decides_outcome(proxy, statuses, expected_status):
    class RefreshingAuth(httpx2.Auth):
        def auth_flow(self, request):
            response = yield request
            if response.status_code == 401:
                request.headers["Authorization"] = "Bearer fresh"
                yield request

    proxy.token = "fresh"
    proxy.statuses = list(statuses)
    with mcp_tools(proxy.url, auth=RefreshingAuth()) as tools:
        assert run_calls(tools, ORDER_CALL)[0].status == expected_status


@pytest.mark.parametrize(
    ("server", "options", "message"),
    [
        ("http://127.0.0.1/mcp", {"auth": "swordfish"}, "auth must be"),
        (["server"], {"auth": lambda: "swordfish"}, "apply to a URL"),
        (["server"], {"effects": {"a": "readonly"}}, "effect must be"),
        (["server"], {"trusted": "yes"}, "trusted must be"),
    ],
)
def test_mcp_tools_invalid_option_raises_before_connecting(server, options, message):
    with pytest.raises(ConfigError, match=message) as raised:
        mcp_tools(server, **options)
    assert "swordfish" not in str(raised.value)
