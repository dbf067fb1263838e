"""The page in headless Chromium: stopping, failing and recovering."""

import re

import pytest
from playwright.sync_api import expect

from callwright import tool
from callwright.testing import ScriptedModel, call
from tests.support.app_server import API_KEY
from tests.support.browser import click_button, save_screenshot, send_prompt, sign_in, sign_in_as, wait_for_turn_end
from tests.support.loopback import ScriptedResponse, build_chunk, build_completion, build_raw_stream, build_stream
from tests.support.page_shop import identify_by_cookie

pytestmark = pytest.mark.real

ORDER = call("place_order", pizza="Margherita")


def test_stop_during_write_shows_it_going_through_then_done(page, serve_agent, page_shop):
    model = ScriptedModel(ORDER, "It is ordered.")
    sign_in(page, serve_agent(model, page_shop.tools))
    send_prompt(page, "A Margherita.")
    expect(page.locator(".progress")).to_have_text("Contacting the kitchen")
    expect(page.get_by_role("progressbar")).to_have_attribute("value", "0.5")
    click_button(page, "Stop")
    expect(page.locator(".call .state")).to_have_text("Still going through")
    page.reload()
    expect(page.locator(".call .state")).to_have_text("Still going through")
    save_screenshot(page, "stopping")
    page_shop.may_finish.set()
    expect(page.locator("#status")).to_contain_text("Stopped.")
    expect(page.locator(".call .state")).to_have_text("Done")
    assert len(model.requests) == 1
    click_button(page, "Continue")
    expect(page.locator(".answer")).to_have_text("It is ordered.")
    assert page_shop.orders == ["Margherita"]


def test_reload_and_second_tab_during_write_attach_to_turn(page, serve_agent, page_shop):
    sign_in(page, serve_agent(ScriptedModel(ORDER, "It is ordered."), page_shop.tools))
    second_tab = page.context.new_page()
    second_tab.goto(page.url)
    expect(second_tab.locator("#empty")).to_be_visible()
    send_prompt(page, "A Margherita.")
    expect(page.locator(".call .state")).to_have_text("Running")
    page.reload()
    for tab in (page, second_tab):
        expect(tab.locator(".call .state")).to_have_text("Running")
        expect(tab.locator(".user")).to_have_text("A Margherita.")
    page_shop.may_finish.set()
    for tab in (page, second_tab):
        expect(tab.locator(".answer")).to_have_text("It is ordered.")
        expect(tab.locator(".call .state")).to_have_text("Done")
    assert page_shop.orders == ["Margherita"]


def test_stop_in_long_answer_keeps_marked_text(page, serve_agent, start_server, release):
    upstream = start_server(build_stream("We open at noon, and ", release.wait, "close."), build_completion("Yes."))
    sign_in(page, serve_agent(upstream.model()))
    send_prompt(page, "When do you open?")
    expect(page.locator(".answer")).to_have_text("We open at noon, and")
    click_button(page, "Stop")
    marked_text = re.compile(r"We open at noon, and\s*This answer was interrupted")
    expect(page.locator(".answer")).to_have_text(marked_text)
    save_screenshot(page, "stopped")
    page.reload()
    expect(page.locator(".answer")).to_have_text(marked_text)
    send_prompt(page, "On Sundays too?")
    wait_for_turn_end(page)
    expect(page.locator(".answer")).to_have_text([marked_text, "Yes."])


def test_broken_model_stream_keeps_marked_text(page, serve_agent, start_server):
    upstream = start_server(build_raw_stream(build_chunk({"content": "We open at noon, and "})))
    sign_in(page, serve_agent(upstream.model()))
    send_prompt(page, "When do you open?")
    expect(page.get_by_role("alert")).to_contain_text("not available")
    expect(page.locator(".answer")).to_have_text(re.compile(r"^We open at noon, and\s*This answer was interrupted"))


def test_dropped_connection_keeps_text_and_attaches_again(page, serve_agent, start_server, release):
    upstream = start_server(build_stream("We open at noon, and ", release.wait, "close late."))
    server = serve_agent(upstream.model())
    sign_in(page, server)
    send_prompt(page, "When do you open?")
    expect(page.locator(".answer")).to_have_text("We open at noon, and")
    page.context.set_offline(True)
    server.drop_connections()
    expect(page.locator("#status")).to_contain_text("Reconnecting")
    expect(page.locator(".answer")).to_have_text("We open at noon, and")
    page.context.set_offline(False)
    expect(page.get_by_role("button", name="Stop")).to_be_visible()
    release.set()
    expect(page.locator(".answer")).to_have_text("We open at noon, and close late.")
    assert len(upstream.bodies) == 1


def test_switching_conversation_leaves_turn_running_and_listed(page, serve_agent, start_server, release):
    upstream = start_server(build_stream("We open at noon, and ", release.wait, "close late."))
    sign_in(page, serve_agent(upstream.model()))
    send_prompt(page, "When do you open?")
    expect(page.locator(".answer")).to_have_text("We open at noon, and")
    expect(page.locator("#chats a")).to_have_text(["When do you open?"])
    click_button(page, "New chat")
    expect(page.locator("#empty")).to_be_visible()
    page.get_by_role("link", name="When do you open?").click()
    expect(page.locator(".answer")).to_have_text("We open at noon, and")
    release.set()
    expect(page.locator(".answer")).to_have_text("We open at noon, and close late.")
    assert len(upstream.bodies) == 1


def test_hanging_model_shows_waiting_and_retrying_then_timeout(page, serve_agent, start_server, release):
    upstream = start_server(lambda _: release.wait() and ScriptedResponse("", 503))
    sign_in(page, serve_agent(upstream.model()))
    send_prompt(page, "Hello?")
    expect(page.locator("#chats a")).to_have_count(1)
    expect(page.locator("#status")).to_have_text("Still waiting for the assistant…")
    save_screenshot(page, "waiting")

    upstream = start_server(ScriptedResponse("", 503), lambda _: release.wait())
    sign_in(page, serve_agent(upstream.model(), timeout=4))
    send_prompt(page, "Hello?")
    expect(page.locator("#status")).to_contain_text("Trying again")
    expect(page.get_by_role("alert")).to_contain_text("took too long")
    expect(page.get_by_role("button", name="Try again")).to_be_visible()


def test_double_click_on_send_runs_one_turn(page, serve_agent, start_server, release):
    upstream = start_server(build_stream("Hello ", release.wait, "there."))
    sign_in(page, serve_agent(upstream.model()))
    page.get_by_label("Message").fill("Hi.")
    box = page.get_by_role("button", name="Send").bounding_box()
    center = (box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    page.mouse.dblclick(*center)
    expect(page.locator(".answer")).to_have_text("Hello")
    page.mouse.click(*center)
    release.set()
    expect(page.locator("#log > *")).to_have_text(["Hi.", "Hello there."])
    assert len(upstream.bodies) == 1


def test_message_sent_offline_or_signed_out_is_kept(page, serve_agent):
    server = serve_agent(ScriptedModel("First.", "Second."), identify=identify_by_cookie)
    sign_in_as(page, server, "anna")
    message_box = page.get_by_label("Message")
    page.context.set_offline(True)
    send_prompt(page, "Sent offline.")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    expect(message_box).to_have_value("Sent offline.")
    save_screenshot(page, "offline")
    page.context.set_offline(False)
    page.reload()
    expect(message_box).to_have_value("Sent offline.")
    click_button(page, "Send")
    expect(page.locator(".answer")).to_have_text("First.")
    wait_for_turn_end(page)

    message_box.fill("Sent signed out.")
    page.context.clear_cookies()
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="You are signed out")).to_be_visible()
    save_screenshot(page, "signed-out")
    page.context.add_cookies([{"name": "user", "value": "anna", "url": server.origin}])
    click_button(page, "Try again")
    expect(message_box).to_have_value("Sent signed out.")
    click_button(page, "Send")
    expect(page.locator("#log > *")).to_have_text(["Sent offline.", "First.", "Sent signed out.", "Second."])
    page.reload()
    expect(page.locator(".answer")).to_have_count(2)
    expect(message_box).to_have_value("")


def test_approval_in_second_tab_says_already_decided(page, serve_agent):
    @tool(approval=True)
    def reserve_table() -> str:
        """Reserve a table."""
        return "Reserved."

    sign_in(page, serve_agent(ScriptedModel(call("reserve_table"), "It is reserved."), [reserve_table]))
    send_prompt(page, "A table.")
    second_tab = page.context.new_page()
    second_tab.add_init_script("Object.defineProperty(document, 'hidden', { value: true })")  # it does not poll
    expect(page.get_by_role("button", name="Approve")).to_be_enabled()
    second_tab.goto(page.url)
    expect(second_tab.get_by_role("button", name="Approve")).to_be_enabled()
    click_button(page, "Approve")
    expect(page.locator(".answer")).to_have_text("It is reserved.")
    click_button(second_tab, "Approve")
    expect(second_tab.locator("#status")).to_have_text("This request was already decided.")
    expect(second_tab.locator(".call .state")).to_have_text("Done")


def test_model_errors_are_plain_with_detail_in_log(page, serve_agent, start_server, caplog):
    upstream = start_server(
        ScriptedResponse({"error": {"message": "Bad key"}}, 401),
        ScriptedResponse({"error": {"message": "Slow down"}}, 429),
        ScriptedResponse("<html>Bad Gateway</html>", 502),
    )
    sign_in(page, serve_agent(upstream.model(retries=0)))
    unavailable = "The assistant is not available right now. Try again later."
    busy = "The assistant is busy right now. Try again in a moment."
    for expected_text, detail in ((unavailable, "Bad key"), (busy, "Slow down"), (unavailable, "Bad Gateway")):
        send_prompt(page, "Hello?")
        expect(page.get_by_role("alert").locator("span")).to_have_text(expected_text)
        assert detail in caplog.text


def test_old_sign_in_link_keeps_working_key(page, serve_agent):
    server = serve_agent(ScriptedModel("Hello."))
    sign_in(page, server)
    page.goto(f"{server.origin}/#key=expired")
    expect(page).to_have_url(re.compile("#chat="))
    page.reload()
    send_prompt(page, "Hi.")
    expect(page.locator(".answer")).to_have_text("Hello.")
    assert API_KEY in page.evaluate("Object.values(localStorage)")
