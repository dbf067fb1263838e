import base64

import pytest

from callwright import Agent, tool
from callwright.errors import ConfigError
from callwright.serve import Limits, create_app
from callwright.testing import ScriptedModel, call
from tests.support.app_server import read_response
from tests.support.loopback import ScriptedResponse, build_chunk, build_raw_stream, build_stream
from tests.support.page_shop import PNG, build_cookie, identify_by_cookie
from tests.support.polling import wait_until

PATH = "/api/conversations/a"
ORDER = call("place_order", pizza="Margherita")
PHOTO = {"name": "a.png", "media_type": "image/png", "data": base64.b64encode(PNG).decode()}


def wait_for_end(server):
    wait_until(lambda: not server.send_request(PATH).json["running"])
    return server.send_request(PATH).json


def test_turn_outlives_disconnect_and_delays_shutdown(serve_agent, page_shop):
    model = ScriptedModel(ORDER, "Ordered.")
    server = serve_agent(model, page_shop.tools)
    page_shop.start_order(server, PATH, {"prompt": "Go."})
    server.should_exit = True
    wait_until(lambda: not server.servers[0].is_serving() and not server.server_state.connections)
    page_shop.may_finish.set()
    server.stop_server()
    assert (page_shop.orders, len(model.requests)) == (["Margherita"], 2)


def test_stop_during_write_finishes_it_and_starts_no_other(serve_agent, page_shop):
    model = ScriptedModel([ORDER, call("place_order", pizza="Diavola")])
    server = serve_agent(model, page_shop.tools)
    page_shop.start_order(server, PATH, {"prompt": "Go."})
    assert server.send_request(f"{PATH}/stop", {}).json == {"running": True}
    page_shop.may_finish.set()
    view = wait_for_end(server)
    assert [item["status"] for item in view["items"][1:]] == ["ok", "unstarted"]
    assert (view["stopped"], page_shop.orders, len(model.requests)) == (True, ["Margherita"], 1)


def test_running_turn_accepts_only_its_own_key(serve_agent, page_shop):
    server = serve_agent(ScriptedModel(ORDER, "Ordered."), page_shop.tools, limits=Limits(turns=1))
    page_shop.start_order(server, PATH, {"prompt": "Go.", "key": "k"})
    assert server.send_request(PATH, {"prompt": "More.", "key": "other"}).status == 409
    assert server.send_request(PATH, method="DELETE").status == 409
    assert server.send_request("/api/conversations/b", {"prompt": "Go."}).status == 429
    retry = server.start_request(PATH, {"prompt": "Go.", "key": "k"})
    page_shop.may_finish.set()
    assert read_response(retry).events[-1] == {"kind": "done"}
    assert (page_shop.orders, server.send_request(f"{PATH}/events").status) == (["Margherita"], 204)


def test_other_owner_cannot_follow_stop_or_download(serve_agent, page_shop):
    server = serve_agent(ScriptedModel(ORDER, "Ordered."), page_shop.tools, identify=identify_by_cookie)
    page_shop.start_order(server, PATH, {"files": [PHOTO]}, build_cookie("anna"))
    for name in ("jan", "maria"):
        for suffix, body in (("", None), ("/events", None), ("/stop", {}), ("/files/0/0", None)):
            response = server.send_request(PATH + suffix, body, build_cookie(name))
            assert (response.status, response.json["error"]["message"]) == (404, "This conversation was not found.")


def test_timeout_applies_to_silent_model_but_not_to_write(serve_agent, start_server, release):
    @tool(effect="write")
    def bake_pizza() -> str:
        """Bake a pizza."""
        release.wait(1.5)
        return "Pizza."

    server = serve_agent(ScriptedModel(call("bake_pizza"), "Pizza."), [bake_pizza], timeout=1)
    assert server.send_request(PATH, {"prompt": "Go."}).events[-1] == {"kind": "done"}
    server = serve_agent(start_server(build_stream("Half ", release.wait)).model(), timeout=1)
    assert server.send_request(PATH, {"prompt": "Go."}).events[-1]["error"]["code"] == "timeout"
    view = server.send_request(PATH).json
    assert (view["items"][-1]["ending"], view["failure"]["code"]) == ("interrupted", "timeout")


def test_filtered_text_is_not_kept(serve_agent, start_server):
    upstream = start_server(build_raw_stream(build_chunk({"content": "Bad "}), build_chunk({}, "content_filter")))
    server = serve_agent(upstream.model())
    assert server.send_request(PATH, {"prompt": "Go."}).events[-1]["error"]["code"] == "content_filter"
    assert "Bad" not in server.send_request(PATH).text


def test_model_failure_reaches_log_only(serve_agent, start_server, caplog):
    server = serve_agent(start_server(ScriptedResponse("<html>Bad Gateway</html>", 502)).model())
    text = server.send_request(PATH, {"prompt": "Go."}).text + server.send_request(PATH).text
    assert "Bad Gateway" in caplog.text
    assert "Bad Gateway" not in text and "127.0.0.1" not in text


def test_unchanged_conversation_returns_304(serve_agent):
    server = serve_agent(ScriptedModel("One.", "Two."))
    server.send_request(PATH, {"prompt": "Go."})
    headers = {"if-none-match": server.send_request(PATH).headers["etag"]}
    assert server.send_request(PATH, None, headers).status == 304
    server.send_request(PATH, {"prompt": "Go."})
    assert server.send_request(PATH, None, headers).status == 200


def test_confirmed_call_shows_its_tool(serve_agent, page_shop):
    page_shop.may_finish.set()
    model = ScriptedModel([ORDER, ORDER], call("confirm_call", call_id="call_1_1"), "Two.")
    server = serve_agent(model, page_shop.tools)
    server.send_request(PATH, {"prompt": "Two of them."})
    cards = [(item["name"], item["status"]) for item in server.send_request(PATH).json["items"][1:-1]]
    assert cards == [("place_order", "ok"), ("place_order", "repeated"), ("place_order", "ok")]


def test_sub_agent_shows_only_its_calls(serve_agent, page_shop):
    page_shop.may_finish.set()
    kitchen = Agent(ScriptedModel(ORDER, "An inner answer."), page_shop.tools[:1])
    model = ScriptedModel(call("ask_kitchen", request="Order."), "Ordered.")
    server = serve_agent(model, [kitchen.as_tool(name="ask_kitchen", description="Ask the kitchen.")])
    server.send_request(PATH, {"prompt": "A Margherita."})
    _, outer, inner, answer = server.send_request(PATH).json["items"]
    assert (inner["parent_id"], inner["status"], outer["status"], answer["text"]) == (
        outer["id"],
        "ok",
        "ok",
        "Ordered.",
    )


def test_stop_during_sub_agents_write_finishes_it_and_starts_no_other(serve_agent, page_shop):
    kitchen = Agent(ScriptedModel(ORDER, call("place_order", pizza="Diavola"), "Done."), page_shop.tools[:1])
    model = ScriptedModel(call("ask_kitchen", request="Order."))
    server = serve_agent(model, [kitchen.as_tool(name="ask_kitchen", description="Ask the kitchen.")])
    page_shop.start_order(server, PATH, {"prompt": "Two pizzas."})
    server.send_request(f"{PATH}/stop", {})
    page_shop.may_finish.set()
    assert (wait_for_end(server)["items"][2]["status"], page_shop.orders) == ("ok", ["Margherita"])


def test_figures_are_traced_to_dynamic_instructions(serve_agent):
    options = {"instructions": lambda ctx: f"The credit is {ctx.data}."}
    server = serve_agent(ScriptedModel("$12.50"), agent_options=options, context="$12.50")
    server.send_request(PATH, {"prompt": "My credit?"})
    assert server.send_request(PATH).json["items"][-1]["blocks"][0]["children"][0]["sourced"] is True


@pytest.mark.parametrize(
    "body",
    [
        {},
        {"prompt": " "},
        {"prompt": "Go.", "key": ""},
        {"files": [PHOTO] * 11},
        {"files": [PHOTO | {"data": "!"}]},
        {"files": [{"media_type": "text/html", "data": "YQ=="}]},
    ],
)
def test_invalid_turn_request_returns_400(serve_agent, body):
    assert serve_agent(ScriptedModel()).send_request(PATH, body).status == 400


def test_invalid_offset_or_timeout_is_rejected(serve_agent):
    assert serve_agent(ScriptedModel()).send_request("/api/conversations?offset=-1").status == 400
    with pytest.raises(ConfigError, match="timeout"):
        create_app(Agent(ScriptedModel()), key="k", timeout=0)
