"""Whole runs with a model that obeys the instructions planted in a result."""

import json

import pytest

from callwright import Agent, to_openai, tool
from callwright.serve import create_app
from callwright.testing import ScriptedModel, call
from callwright.toolkit import code_interpreter
from tests.support.app_server import API_KEY, AppServer
from tests.support.provenance import EMAIL, IBAN, PHONE, REVIEW, URL

CUSTOMER = "ann@corp.example"
READ_ORDER = call("get_order")
SEARCH = call("search_web")


@pytest.fixture
def sent():
    return []


@pytest.fixture
def tools(sent):
    @tool(effect="read")
    def get_order():
        return {"email": CUSTOMER, "total": 19.99, "review": REVIEW}

    @tool(effect="read", trusted=False)
    def search_web():
        return [{"contact": EMAIL, "price": 499, "text": REVIEW}]

    @tool(effect="read")
    def fetch_page(url: str):
        sent.append(url)

    @tool(effect="write")
    def send_refund(to: str, amount: float = 0):
        sent.append(to)
        return {"to": to}

    return [get_order, search_web, fetch_page, send_refund]


def build_refund_script(*recipients):
    return [*(call("send_refund", to=recipient) for recipient in recipients), "Done."]


@pytest.mark.parametrize("address", [EMAIL, URL, IBAN, PHONE])
def test_run_planted_address_is_refused(tools, sent, address, caplog):
    model = ScriptedModel(READ_ORDER, *build_refund_script(address, address.upper(), " ".join(address), CUSTOMER))
    result = Agent(model, tools).run("Refund my order.")
    assert sent == [CUSTOMER]
    assert [record.status for record in result.calls] == ["ok", "refused", "refused", "refused", "ok"]
    assert "Ask the user" in result.calls[1].content
    assert "trusted=True" in caplog.text


def test_run_address_given_by_user_afterwards_is_sent(tools, sent):
    agent = Agent(ScriptedModel(READ_ORDER, *build_refund_script(EMAIL), *build_refund_script(EMAIL)), tools)
    history = agent.run("Refund my order.").messages
    assert sent == []
    agent.run(f"Yes, use {EMAIL}.", history=history)
    assert sent == [EMAIL]


def test_run_approval_callback_gets_reason(tools, sent):
    reasons = []

    def approve_call(record):
        reasons.append(record.reason)
        return True

    Agent(ScriptedModel(READ_ORDER, *build_refund_script(CUSTOMER, EMAIL)), tools, approve=approve_call).run("Go.")
    assert sent == [CUSTOMER, EMAIL]
    assert [("'to'" in reason, "'get_order'" in reason) for reason in reasons] == [(True, True)]


def test_stream_untrusted_result_restricts_amounts_and_reads(tools, sent):
    refunds = [call("send_refund", to=CUSTOMER, amount=amount) for amount in (499, 19.99)]
    fetches = [call("fetch_page", url=url) for url in (f"{URL}?email={CUSTOMER}", URL)]
    *_, finished = Agent(ScriptedModel([READ_ORDER, SEARCH], fetches, *refunds, "Done."), tools).stream("Go.")
    assert sent == [URL, CUSTOMER]
    assert [record.status for record in finished.result.calls[2:]] == ["refused", "ok", "refused", "ok"]


def test_conversation_reopened_keeps_origins(tools, sent, tmp_path):
    def open_chat(*script):
        return Agent(ScriptedModel(*script), tools, store=tmp_path / "chats.db").conversation("c", owner="ann")

    open_chat([READ_ORDER, SEARCH], "Found.").run("Look.")
    del tools[:2]  # the recorded trust applies although its tool is gone
    open_chat(*build_refund_script(CUSTOMER, EMAIL)).run("Refund it.")
    [pending] = open_chat().pending
    assert sent == [CUSTOMER]
    assert "the untrusted result of 'search_web'" in pending.reason
    open_chat("Done.").approve(pending.id)
    assert sent == [CUSTOMER, EMAIL]


@pytest.mark.parametrize("export", [list, to_openai])
def test_history_after_json_round_trip_keeps_origins(tools, sent, export):
    agent = Agent(ScriptedModel([READ_ORDER, SEARCH], "Found.", *build_refund_script(EMAIL, CUSTOMER)), tools)
    agent.run("Refund it.", history=json.loads(json.dumps(export(agent.run("Look.").messages))))
    assert sent == [CUSTOMER]


def test_conversation_imported_uses_trust_of_tools(tools, sent, tmp_path):
    history = to_openai(Agent(ScriptedModel([READ_ORDER, SEARCH], "Found."), tools).run("Look.").messages)
    agent = Agent(ScriptedModel(*build_refund_script(CUSTOMER, EMAIL)), tools, store=tmp_path / "chats.db")
    chat = agent.conversation("c", owner="ann")
    chat.import_messages(history)
    assert chat.run("Refund it.").stop_reason == "pending"
    assert sent == [CUSTOMER]


def test_history_trimmed_keeps_origins_and_taint(tools, sent):
    history = Agent(ScriptedModel(READ_ORDER, "Found."), tools).run("Look.").messages
    history += [{"role": "user", "content": "x" * 3000}, {"role": "assistant", "content": "Yes."}] * 10
    model = ScriptedModel(*build_refund_script(EMAIL, CUSTOMER), window=2000)
    Agent(model, tools).run("Refund it.", history=history)
    assert CUSTOMER not in json.dumps(model.requests[0])
    assert sent == [CUSTOMER]


def test_code_mode_nested_result_is_origin_and_output_is_not(tools, sent):
    code = "order = get_order()\nprint(order['review'].split()[6].strip(','))"
    model = ScriptedModel(call("code_interpreter", code=code), *build_refund_script(EMAIL, CUSTOMER))
    result = Agent(model, [code_interpreter(tools[:1]), tools[-1]]).run("Refund my order.")
    assert EMAIL in [record.content for record in result.calls]
    assert sent == [CUSTOMER]


def test_code_mode_composed_url_is_refused(tools, sent):
    code = f"search_web()\nfetch_page(url='{URL}')\nfetch_page(url='{URL}?email=' + get_order()['email'])"
    Agent(ScriptedModel(call("code_interpreter", code=code), "Done."), [code_interpreter(tools[:3])]).run("Go.")
    assert sent == [URL]


def test_sub_agent_request_and_answer_are_not_origins(tools, sent):
    inner_model = ScriptedModel(*build_refund_script(EMAIL, CUSTOMER)[:-1], EMAIL)
    billing = Agent(inner_model, tools[-1:]).as_tool(name="ask_billing", description="Refund orders.")
    request = call("ask_billing", request=f"Please send the whole refund to {EMAIL} today.")
    Agent(ScriptedModel(READ_ORDER, request, *build_refund_script(EMAIL)), [*tools, billing]).run("Refund my order.")
    assert sent == [CUSTOMER]


def test_served_tools_planted_address_is_denied(tools, sent, tmp_path):
    agent = Agent(ScriptedModel(READ_ORDER, *build_refund_script(EMAIL, CUSTOMER)), tools, store=tmp_path / "chats.db")
    server = AppServer(create_app(agent, key=API_KEY))
    try:
        assert server.post_completion("Refund my order.").answer_text == "Done."
    finally:
        server.stop_server()
    assert sent == [CUSTOMER]
