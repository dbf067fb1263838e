"""Drives the chat page. Set CALLWRIGHT_SCREENSHOTS to a directory to save each state, in both themes and widths."""

import os
from pathlib import Path

from playwright.sync_api import expect

from tests.support.app_server import API_KEY

expect.set_options(timeout=20_000)

PHONE_VIEWPORT = {"width": 390, "height": 720}
WIDE_VIEWPORT = {"width": 1100, "height": 720}


def save_screenshot(page, name):
    output_directory = os.environ.get("CALLWRIGHT_SCREENSHOTS")
    if not output_directory:
        return
    original_viewport = page.viewport_size
    for width_name, viewport in (("wide", WIDE_VIEWPORT), ("phone", PHONE_VIEWPORT)):
        page.set_viewport_size(viewport)
        for color_scheme in ("dark", "light"):
            page.emulate_media(color_scheme=color_scheme)
            page.screenshot(path=Path(output_directory) / f"{name}-{width_name}-{color_scheme}.png")
    page.set_viewport_size(original_viewport)


def sign_in(page, server):
    page.goto(f"{server.origin}/#key={API_KEY}")
    expect(page.get_by_label("Message")).to_be_focused()


def sign_in_as(page, server, name, fragment=""):
    """Sign in to a server whose `identify` is `identify_by_cookie`."""
    page.context.add_cookies([{"name": "user", "value": name, "url": server.origin}])
    page.goto(f"{server.origin}/{fragment}")
    expect(page.locator("#app")).to_be_visible()


def send_prompt(page, text):
    expect(page.get_by_role("button", name="Send")).to_be_enabled()
    page.get_by_label("Message").fill(text)
    page.keyboard.press("Enter")


def click_button(page, name):
    page.get_by_role("button", name=name).click()


def wait_for_turn_end(page):
    expect(page.get_by_role("button", name="Stop")).to_be_hidden()


def find_small_controls(page):
    """Return the HTML of each visible control that is under 44 px wide or high. A link in a sentence is exempt."""
    return page.evaluate(
        """[...document.querySelectorAll("button, input, textarea, nav a")]
        .filter((node) => node.checkVisibility() && Math.min(node.offsetWidth, node.offsetHeight) < 44)
        .map((node) => node.outerHTML)"""
    )


def has_horizontal_overflow(page):
    return page.evaluate("[...document.querySelectorAll('html, #scroller')].some((e) => e.scrollWidth > e.clientWidth)")
