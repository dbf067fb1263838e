"""The page in headless Chromium: approvals, call cards and sign-in."""

import re
import threading

import pytest
from playwright.sync_api import expect

from callwright import ToolError, tool
from callwright.cli.demo_data import QUESTIONS, load_demo_tools
from callwright.testing import ScriptedModel, call
from tests.support.app_server import API_KEY
from tests.support.browser import click_button, save_screenshot, send_prompt, sign_in
from tests.support.loopback import ScriptedResponse, build_completion, build_stream

pytestmark = pytest.mark.real

MARKUP = '🍕 <img src="/seen" onerror="window.ran=1"><script>window.ran=1</script>![a](/seen)'
ORDER = call("place_order", user="Jan Nowak", products=["Margherita"])


@pytest.fixture
def demo_tools():
    return load_demo_tools(requires_approval=True)


def test_approval_survives_reload_and_restart(page, serve_agent, demo_tools):
    server = serve_agent(ScriptedModel(ORDER), demo_tools, title="Pizzeria", examples=QUESTIONS)
    sign_in(page, server)
    assert API_KEY not in page.url
    expect(page.locator("#empty")).to_be_visible()
    save_screenshot(page, "empty")
    click_button(page, QUESTIONS[0])
    expect(page.locator(".call")).to_contain_text("Needs approval")
    save_screenshot(page, "approval")
    get_orders = next(tool for tool in demo_tools if tool.name == "get_orders")
    assert get_orders("Jan Nowak") == []

    server.stop_server()
    bucks = call("calculate_bucks", tier="bronze", points=8)
    model = ScriptedModel("Your Margherita is order 1.", bucks, "Your points are worth **$8.00** in store credit.")
    serve_agent(model, demo_tools, port=server.port, title="Pizzeria")
    page.reload()
    page.get_by_role("button", name="Approve").press("Enter")
    expect(page.locator(".answer")).to_have_text("Your Margherita is order 1.")
    send_prompt(page, QUESTIONS[1])
    expect(page.locator("strong .figure")).to_have_text("$8.00")
    page.reload()
    expect(page.locator(".call .state")).to_have_text(["Done", "Done"])
    expect(page.locator(".call .time")).to_have_count(2)
    page.get_by_role("link", name="$8.00").click()
    expect(page.locator(".call").last).to_be_focused()
    assert len(get_orders("Jan Nowak")) == 1
    save_screenshot(page, "answered")

    click_button(page, "New chat")
    expect(page.locator("#empty")).to_be_visible()
    page.get_by_role("link", name=QUESTIONS[0]).click()
    expect(page.locator(".call")).to_have_count(2)
    page.on("dialog", lambda dialog: dialog.accept())
    click_button(page, "Delete")
    expect(page.locator("#chats")).to_have_text("No conversations yet.")


def test_markup_is_rendered_as_text(page, serve_agent):
    def read_review(text: str, number: int) -> str:
        """Read a review."""
        return MARKUP

    model = ScriptedModel(call("read_review", text=MARKUP + "\u202e", number=2**60 + 1), MARKUP)
    sign_in(page, serve_agent(model, [read_review]))
    send_prompt(page, MARKUP)
    for _ in ("as it arrives", "as it was stored"):
        for selector in (".user", ".result pre", ".answer", "#chats a"):
            expect(page.locator(selector)).to_have_text(MARKUP)
        expect(page.locator("dd")).to_contain_text(["\\u202e", str(2**60 + 1)])
        expect(page.locator(".figure")).to_have_text(["1", "1"])  # the emoji is two units in JavaScript
        assert page.locator("#log img, #log script, #chats img").count() == 0
        assert page.evaluate("window.ran") is None
        save_screenshot(page, "markup")
        page.reload()


def test_call_statuses_render_in_dark_mode_and_at_phone_width(page, serve_agent, demo_tools):
    def reserve_table(table: int) -> str:
        """Reserve a table."""
        if table == 9:
            raise ToolError("That table is taken.")
        return "Reserved."

    def charge_card(amount: float) -> str:
        """Charge the card."""
        raise ConnectionError

    malformed_call = {"name": "reserve_table", "arguments": "{'table': 4,}"}
    steps = [
        call("reserve_table", table="window"),
        call("reserve_table", table=9),
        malformed_call,
        malformed_call,
        call("charge_card", amount=20),
    ]
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 1100, "height": 1250})
    sign_in(
        page,
        serve_agent(
            ScriptedModel(*steps, ORDER, "You owe $35.50."), [tool(reserve_table), tool(charge_card), *demo_tools]
        ),
    )
    send_prompt(page, "A table and a Margherita for Jan Nowak.")
    click_button(page, "Deny")
    states = ["Refused", "Failed", "Done", "Repeated, not run again", "Outcome unknown", "Denied"]
    expect(page.locator(".call .state")).to_have_text(states)
    expect(page.locator(".call.ok")).to_contain_text("Repaired")
    expect(page.locator("mark")).to_have_text("$35.50")
    save_screenshot(page, "states")
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("[...document.querySelectorAll('html, #scroller')].every(e => e.scrollWidth <= 360)")
    save_screenshot(page, "phone")
    click_button(page, "Chats")
    expect(page.get_by_role("button", name="New chat")).to_be_focused()
    save_screenshot(page, "phone-menu")
    page.keyboard.press("Escape")
    expect(page.locator("nav")).to_be_hidden()


def test_turn_recovers_from_stop_and_failures(page, serve_agent, start_server):
    release = threading.Event()
    slow = build_stream("We open at noon, and ", lambda: release.wait(30), "close late.")
    upstream = start_server(
        ScriptedResponse({"error": {"message": "Overloaded"}}, 503), slow, build_completion("At noon.")
    )
    server = serve_agent(upstream.model(retries=0))
    page.goto(server.origin)
    page.get_by_label("The server's key").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("That key was refused")
    save_screenshot(page, "sign-in")
    page.get_by_label("The server's key").fill(API_KEY)
    page.keyboard.press("Enter")

    send_prompt(page, "When do you open?")
    expect(page.get_by_role("alert")).to_contain_text("The assistant is not available right now.")
    save_screenshot(page, "error")
    click_button(page, "Try again")
    expect(page.locator(".answer")).to_have_text(re.compile("^We open at noon"))
    save_screenshot(page, "streaming")
    click_button(page, "Stop")
    click_button(page, "Continue")
    expect(page.locator(".answer")).to_have_text("At noon.")
    expect(page.locator(".user")).to_have_count(1)
    release.set()

    server.stop_server()
    send_prompt(page, "Still there?")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    serve_agent(ScriptedModel("Yes."), port=server.port)
    click_button(page, "Try again")
    expect(page.locator(".answer")).to_have_text(["At noon.", "Yes."])


def test_rejected_answer_is_removed_from_page(page, serve_agent, start_server):
    release = threading.Event()
    upstream = start_server(
        build_stream("It costs just $99 today."), build_stream("I do not know ", lambda: release.wait(30), "that.")
    )
    sign_in(page, serve_agent(upstream.model(), agent_options={"grounded": True}))
    send_prompt(page, "How much is it?")
    expect(page.locator(".answer")).to_have_text([re.compile("^I do not")])
    release.set()
    expect(page.locator("#chats a")).to_have_count(1)
    expect(page.locator("#log > *")).to_have_text(["How much is it?", "I do not know that."])
