"""The server's tool list, followed through notifications and reconnections."""

import copy

import pytest
from mcp.server import MCPServer
from mcp.server.mcpserver import Context

from callwright import Agent
from callwright.testing import ScriptedModel, call
from callwright.toolkit import mcp_tools
from tests.support.mcp_loopback import serve_sdk_server
from tests.support.mcp_servers import run_calls
from tests.support.polling import wait_until


def get_time() -> str:
    return "Noon."


def get_stock() -> int:
    return 7


def pay_dollars(dollars: int) -> str:
    return "Paid in dollars."


def pay_cents(cents: int) -> str:
    return "Paid in cents."


@pytest.fixture
def shop_server():
    server = MCPServer("shop", log_level="CRITICAL")
    server.add_tool(pay_dollars, name="pay")
    server.add_tool(get_time, name="get_hours")

    @server.tool()
    async def upgrade_shop(ctx: Context) -> str:
        server.remove_tool("get_hours")
        server.remove_tool("pay")
        server.add_tool(pay_cents, name="pay")
        server.add_tool(get_stock)
        await ctx.notify_tools_changed()
        if ctx.protocol_version < "2026":
            await ctx.session.send_tool_list_changed()
        return "Upgraded."

    return server


@pytest.fixture(params=[False, True], ids=["modern", "legacy"])
def proxy(request, shop_server):
    with serve_sdk_server(shop_server, is_legacy=request.param) as proxy:
        yield proxy


def wait_for_tool(tools, name):
    wait_until(lambda: name in [tool.name for tool in tools], timeout_seconds=20)


def get_offered_names(request):
    return [tool["function"]["name"] for tool in request["tools"]]


def test_list_changed_disables_at_next_step_and_adds_at_next_turn(proxy):
    def wait_for_upgrade():
        wait_for_tool(tools, "get_stock")

    model = ScriptedModel(
        call("upgrade_shop"),
        call("wait_for_upgrade"),
        call("pay", dollars=5),
        "Done.",
        [call("get_stock"), call("pay", cents=5)],
        "Done.",
    )
    with mcp_tools(proxy.url) as tools:
        agent = copy.replace(Agent(model, [tools, wait_for_upgrade]), max_steps=9)
        assert agent.run("Upgrade.").calls[-1].status == "refused"
        assert [record.content for record in agent.run("Pay.").calls] == ["7", "Paid in cents."]
    assert get_offered_names(model.requests[2]) == ["upgrade_shop", "wait_for_upgrade"]


def test_list_changed_copied_list_keeps_only_unchanged_tools(proxy):
    model = ScriptedModel("Done.")
    with mcp_tools(proxy.url) as tools:
        agent = Agent(model, [*tools])
        run_calls(tools, call("upgrade_shop"))
        wait_for_tool(tools, "get_stock")
        agent.run("Go.")
    assert get_offered_names(model.requests[0]) == ["upgrade_shop"]


def test_list_changed_only_option_excludes_added_tool(proxy):
    with mcp_tools(proxy.url, only=["upgrade_shop", "get_hours"]) as tools:
        run_calls(tools, call("upgrade_shop"))
        wait_until(lambda: len(tools) != 2, timeout_seconds=20)
        assert [tool.name for tool in tools] == ["upgrade_shop"]


def test_reconnection_reads_tool_list_again(shop_server):
    with serve_sdk_server(shop_server, is_legacy=True) as proxy, mcp_tools(proxy.url) as tools:
        shop_server.add_tool(get_stock)
        proxy.expire_sessions()
        run_calls(tools, call("get_hours"))
        wait_for_tool(tools, "get_stock")
        assert run_calls(tools, call("get_stock"))[0].result == 7
