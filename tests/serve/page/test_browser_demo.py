"""`callwright demo --web` in headless Chromium, on the real local model."""

import os
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from callwright.cli.demo_data import QUESTIONS
from tests.support.browser import click_button, save_screenshot, send_prompt

pytestmark = pytest.mark.real

MODEL_TIMEOUT_MILLISECONDS = 600_000


@pytest.fixture
def demo_url(tmp_path):
    # `true` replaces the browser.
    variables = {"XDG_DATA_HOME": str(tmp_path), "BROWSER": "true", "CALLWRIGHT_SERVE_KEY": ""}
    environment = os.environ | variables | {"PIZZERIA_DB": str(tmp_path / "orders.db")}
    command = [sys.executable, "-m", "callwright", "demo", "--web", "--port", "0", "--model", "local"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[1]
        finally:
            process.terminate()


def test_demo_turns_survive_reload_and_order_once(page, demo_url):
    page.goto(demo_url)
    click_button(page, QUESTIONS[1])
    expect(page.locator("#chats a")).to_have_count(1)
    page.reload()
    expect(page.locator(".figure").first).to_contain_text("8", timeout=MODEL_TIMEOUT_MILLISECONDS)
    send_prompt(page, QUESTIONS[0])
    expect(page.get_by_role("button", name="Approve")).to_be_enabled(timeout=MODEL_TIMEOUT_MILLISECONDS)
    save_screenshot(page, "demo")
    click_button(page, "Approve")
    expect(page.locator(".answer")).to_have_count(2, timeout=MODEL_TIMEOUT_MILLISECONDS)
    expect(page.locator(".call", has_text="place_order").locator(".state")).to_have_text(["Done"])
