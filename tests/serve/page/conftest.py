import shutil
import threading

import pytest
lazy from playwright.sync_api import sync_playwright

from tests.support.page_shop import PageShop
lazy from tests.support.browser import WIDE_VIEWPORT

OFFLINE_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    executable = shutil.which("chromium") or shutil.which("google-chrome")
    assert executable, "Install Chromium, for example with: apt-get install chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=[*OFFLINE_FLAGS, "--disable-gpu"])


@pytest.fixture
def open_page(browser):
    """Opens a page in a new browser profile. A script error, a policy violation or a loaded image fails the test."""
    contexts = []
    errors = []

    def create_page():
        context = browser.new_context(viewport=WIDE_VIEWPORT)
        contexts.append(context)
        context.on("weberror", lambda error: errors.append(error.error))
        context.on("console", lambda line: "Content Security" in line.text and errors.append(line.text))
        context.on("request", lambda request: "/seen" in request.url and errors.append(request.url))
        return context.new_page()

    yield create_page
    for context in contexts:
        context.close()
    assert not errors


@pytest.fixture
def page(open_page):
    return open_page()


@pytest.fixture
def page_shop():
    shop = PageShop()
    yield shop
    shop.may_finish.set()


@pytest.fixture
def release():
    """An event for a scripted model stream to wait on."""
    event = threading.Event()
    yield event
    event.set()
