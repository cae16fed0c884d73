import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from duly import Duly
from tests.support import ADMIN_KEY, serving

expect.set_options(timeout=15_000)


@pytest.fixture(scope="module")
def browser():
    """Playwright holds its thread's event loop, so it stops again before other tests need one."""
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not program:
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-quic"])


@pytest.fixture
def page(browser):
    faults = []
    with browser.new_context(viewport={"width": 1280, "height": 860}) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        yield page
    assert faults == []


@pytest.fixture
def server(new_store, stack, page):
    return stack.enter_context(serving(new_store("sqlite")))


@pytest.fixture
def script():
    """The text of a file from an npm package that .ci/run has installed."""

    def read(path):
        if "DULY_TEST_NODE_MODULES" not in os.environ:
            pytest.skip("needs axe-core and React from npm: set DULY_TEST_NODE_MODULES")
        return Path(os.environ["DULY_TEST_NODE_MODULES"], path).read_text("utf-8")

    return read


def button(scope, name, exact=False):
    return scope.get_by_role("button", name=name, exact=exact)


def sign_in(page, server, path="/console"):
    page.goto(f"{server}/console")
    page.get_by_label("Admin key").fill(ADMIN_KEY)
    page.keyboard.press("Enter")
    page.wait_for_url("**/console")
    page.goto(server + path)
    return Duly(server, api_key=ADMIN_KEY)


def ask(page, prompt):
    page.get_by_label("Message").fill(prompt)
    page.keyboard.press("Enter")
    return page.locator("duly-feedback").last
