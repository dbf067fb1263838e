import pytest

from callwright.errors import ConfigError
from callwright.serve import Visitor
from callwright.testing import ScriptedModel, call
from tests.support.app_server import read_response
from tests.support.page_shop import build_cookie, identify_by_cookie, load_context

PATH = "/api/conversations/a"
REFUND = call("refund_order", order_id=7, amount=500)
ANNA, MARIA, OLGA = map(build_cookie, ("anna", "maria", "olga"))
APPROVAL = {"conversation_id": "a", "approved": True}


@pytest.fixture
def request_refund(serve_agent, page_shop):
    """Has Anna ask for a refund, and returns the server and the path of the request."""

    def start_app(*later_replies, **options):
        model = ScriptedModel(REFUND, *later_replies)
        options.setdefault("load_context", load_context)
        server = serve_agent(model, page_shop.tools, identify=identify_by_cookie, **options)
        server.send_request(PATH, {"prompt": "A refund."}, ANNA)
        (request,) = server.send_request("/api/approvals", None, MARIA).json["requests"]
        return server, f"/api/approvals/{request['id']}"

    return start_app


def test_request_without_its_role_is_hidden_and_cannot_be_decided(request_refund, page_shop):
    server, path = request_refund()
    for approved in (True, False):
        for visitor in (ANNA, OLGA):
            assert server.send_request("/api/approvals", None, visitor).json["requests"] == []
            assert server.send_request(path, APPROVAL | {"approved": approved}, visitor).status == 403
        decision = {"approval": path.rpartition("/")[2], "approved": approved}
        assert server.send_request(PATH, decision, ANNA).status == 403
        assert server.send_request(PATH, decision, MARIA).status == 404
    assert page_shop.refunds == []


def test_approval_runs_once_with_owners_context_and_reveals_no_answer(request_refund, page_shop):
    async def load_context_async(owner):
        return load_context(owner)

    server, path = request_refund("A private answer.", load_context=load_context_async)
    connections = [server.start_request(path, APPROVAL, MARIA) for _ in range(2)]
    accepted, rejected = sorted(map(read_response, connections), key=lambda response: response.status)
    assert (accepted.json, rejected.json["error"]["code"]) == ({"status": "ok"}, "already_decided")
    assert page_shop.refunds == [("context of anna", 7, 500, "")]
    view = server.send_request(PATH, None, ANNA).json
    assert (view["items"][1]["content"], view["items"][-1]["text"]) == ("Refunded 500.", "A private answer.")
    assert "failure" not in view


def test_denial_gives_model_its_reason(request_refund, page_shop):
    server, path = request_refund(lambda request: request["messages"][-1]["content"])
    denial = APPROVAL | {"approved": False, "reason": "Too late"}
    assert server.send_request(path, denial, MARIA).json == {"status": "denied"}
    assert "Too late" in server.send_request(PATH, None, ANNA).json["items"][-1]["text"]
    assert page_shop.refunds == []


@pytest.mark.parametrize("amount", ['"many"', "4 00"])
def test_invalid_edit_returns_400_and_leaves_request_open(request_refund, amount):
    server, path = request_refund()
    response = server.send_request(path, APPROVAL | {"arguments": {"order_id": "7", "amount": amount}}, MARIA)
    assert (response.status, "amount" in response.json["error"]["message"]) == (400, True)
    view = server.send_request(PATH, None, ANNA).json
    assert (view["items"][1]["status"], view["unfinished"], "failure" in view) == ("pending", False, False)


def test_approval_during_owners_turn_waits_for_it(request_refund, page_shop):
    server, path = request_refund(call("place_order", pizza="Diavola"), "Ordered.", "Refunded.")
    page_shop.start_order(server, PATH, {"prompt": "A Diavola."}, ANNA)
    connection = server.start_request(path, APPROVAL, MARIA)
    page_shop.may_finish.set()
    assert read_response(connection).json == {"status": "ok"}


def test_approval_without_load_context_runs_nothing(request_refund, page_shop, caplog):
    server, path = request_refund(load_context=None)
    assert server.send_request(path, APPROVAL, MARIA).status == 500
    assert (page_shop.refunds, "load_context=" in caplog.text) == ([], True)


def test_key_holder_with_role_decides_own_request(serve_agent, page_shop):
    model = ScriptedModel(REFUND, "Refunded.")
    server = serve_agent(model, page_shop.tools, context="shared", roles=["manager"])
    server.send_request(PATH, {"prompt": "A refund."})
    (request,) = server.send_request("/api/approvals").json["requests"]
    assert server.send_request(f"/api/approvals/{request['id']}", APPROVAL).json == {"status": "ok"}
    assert page_shop.refunds == [("shared", 7, 500, "")]


def test_visitor_with_string_roles_raises():
    with pytest.raises(ConfigError, match="collection"):
        Visitor("maria", roles="manager")
