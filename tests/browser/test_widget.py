"""The widget, in the playground and on other origins."""

import json
import time

from fastapi import FastAPI
from fastapi.responses import HTMLResponse
from playwright.sync_api import expect

from duly import Duly
from duly.testing import ScriptedModel
from examples.chat.app import create_app
from tests.browser.conftest import ask, button, sign_in
from tests.support import ADMIN_KEY, closed_port, contents, save, serving, serving_app

USER = "duly-playground"
MARKUP = '<img src=x onerror="document.title=1"><b>bold</b>'


def test_chip_write_changed_context_pin_edit_and_undo(page, server):
    admin = sign_in(page, server, "/playground")
    expect(page.get_by_text("No model is connected")).to_be_visible()
    feedback = ask(page, "What should I cook?")
    button(feedback, "Not helpful").click()
    button(feedback, "Too long").click()
    expect(feedback.get_by_text("Saved: Keep answers short")).to_be_visible()

    button(page, "Run this prompt again").click()
    expect(page.locator("pre").nth(1)).to_contain_text("Keep answers short")
    expect(page.locator("pre").nth(0)).not_to_contain_text("Keep answers short")

    page.reload()
    feedback = page.locator("duly-feedback").first
    expect(button(feedback, "Not helpful")).to_have_attribute("aria-pressed", "true")
    button(feedback, "Pin:").click()
    expect(button(page.locator("duly-memories"), "Unpin:")).to_be_visible()
    button(feedback, "Edit:").click()
    page.keyboard.press("ControlOrMeta+A")
    page.keyboard.type("Two sentences at most.\n")
    expect(feedback.get_by_text("Saved: Two sentences at most.")).to_be_visible()
    for left in (["Keep answers short: one or two sentences where possible."], []):
        button(feedback, "Undo").click()
        expect(feedback.locator("p.card", has_text="Undone.")).to_have_count(2 - len(left))
        assert contents(admin, USER) == left


def test_a_conflict_is_settled_and_a_failed_request_keeps_the_text(page, server):
    admin = sign_in(page, server, "/playground")
    save(admin, "I am vegetarian and allergic to peanuts.", USER)
    feedback = ask(page, "What should I cook?")
    button(feedback, "Not helpful").click()
    feedback.get_by_role("textbox").fill("I'm not vegetarian anymore.")
    page.route("**/v1/feedback", lambda route: route.abort(), times=1)
    button(feedback, "Send").click()
    expect(feedback.get_by_role("alert")).to_contain_text("may not have been saved")
    expect(feedback.get_by_text("Saved:")).to_have_count(0)
    button(feedback, "Send").click()
    feedback.get_by_label("allergic to peanuts").check()
    button(feedback, "Remove selected").click()
    expect(feedback.get_by_text("Replaced: I am vegetarian")).to_be_visible()
    assert contents(admin, USER) == ["I'm not vegetarian anymore."]


def test_sources_and_memories(page, server):
    admin = sign_in(page, server, "/playground")
    save(admin, MARKUP, USER)
    button(page, "Load sample memories").click()
    memories = page.locator("duly-memories")
    expect(memories.get_by_text("I prefer window seats")).to_be_visible()
    ask(page, "What should I cook where I live?")
    sources = page.locator("duly-sources")
    sources.locator("summary").click()
    button(sources, "Not relevant: I am allergic").click()
    expect(sources.get_by_text("· Left out of requests like this")).to_be_visible()
    assert "I am allergic to peanuts." in contents(admin, USER)
    button(sources, "Forget: I cook for two").click()
    expect(sources.get_by_text("No longer used")).to_be_visible()
    button(sources, "Correct this: I live in Leeds").click()
    sources.get_by_role("textbox").fill("I live in York.")
    page.keyboard.press("Enter")
    expect(memories.get_by_role("listitem").filter(has_text="York")).to_contain_text("From your correction")
    memories.locator("summary").click()
    button(memories, "Restore: I cook for two").click()
    expect(button(memories, "Forget: I cook for two")).to_be_visible()
    expect(sources.locator(".gone")).to_have_text(["I live in Leeds."])
    expect(memories.get_by_text(MARKUP)).to_be_visible()
    expect(page.locator("img, b")).to_have_count(0)

    with page.expect_download() as download:
        button(memories, "Download").click()
    assert len(json.loads(download.value.path().read_text())["memories"]) == 7
    button(memories, "Erase everything").click()
    button(memories, "Yes, erase").click()
    expect(memories.get_by_text("Everything has been erased")).to_be_visible()
    assert contents(admin, USER, include_inactive=True) == []


def test_answers_stream_from_a_model(page, new_store):
    model = ScriptedModel().replies("chat", lambda asked: f"{MARKUP}\nknows steak: {'steak' in str(asked)}")
    with serving(new_store("sqlite"), model=model) as server:
        admin = sign_in(page, server, "/playground")
        save(admin, "I eat steak.", USER)
        ask(page, "Dinner?")
        expect(page.locator("pre")).to_have_text(f"{MARKUP}\nknows steak: True")


def test_the_example_app_on_another_origin(page, new_store, stack):
    port = closed_port()
    server = stack.enter_context(serving(new_store("sqlite"), cors_origins=f"http://127.0.0.1:{port}"))
    page.goto(stack.enter_context(serving_app(create_app(server, ADMIN_KEY), port)))
    page.evaluate("document.addEventListener('duly-feedback', (event) => (window.last = event.detail))")
    feedback = ask(page, "Hello. I am vegetarian.")
    expect(page.locator("duly-memories").get_by_text("I am vegetarian.")).to_be_visible()
    expect(page.locator("duly-changes").get_by_text("Saved: I am vegetarian.")).to_be_visible()
    button(feedback, "Not helpful").click()
    button(feedback, "Too formal").click()
    expect(page.locator("duly-memories").get_by_text("casual, friendly")).to_be_visible()
    assert page.evaluate("window.last.status") == "applied"

    page.goto(stack.enter_context(serving_app(create_app(server, ADMIN_KEY))))  # An origin that is not allowed.
    expect(page.get_by_role("alert")).to_contain_text("could not be reached")


def test_in_react_with_an_expired_token(page, new_store, stack, script):
    port = closed_port()
    server = stack.enter_context(serving(new_store("sqlite"), cors_origins=f"http://127.0.0.1:{port}"))
    admin, host = Duly(server, api_key=ADMIN_KEY), FastAPI()
    stale, fresh = admin.tokens.create("mira", ttl_seconds=1).token, admin.tokens.create("mira").token
    host.get("/")(lambda: HTMLResponse(f'<div id="root"></div><script src="{server}/widget.js"></script>'))
    page.goto(stack.enter_context(serving_app(host, port)))
    for path in ("react/umd/react.production.min.js", "react-dom/umd/react-dom.production.min.js"):
        page.add_script_tag(content=script(path))
    time.sleep(1)
    page.evaluate(
        """(props) => {
            document.addEventListener("duly-token-expired", () => (window.expired = true));
            const ref = (element) => element && (element.labels = { stars: "{n} Sterne" });
            ReactDOM.createRoot(root).render(React.createElement("duly-feedback", { ...props, ref }));
        }""",
        {"receipt-id": admin.recall("Hello", user_id="mira").id, "token": stale, "mode": "stars"},
    )
    expect(page.get_by_role("alert")).to_contain_text("session has ended")
    assert page.evaluate("window.expired")
    page.evaluate("(token) => Duly.configure({ getToken: async () => token })", fresh)
    button(page, "5 Sterne").click()
    expect(button(page, "5 Sterne")).to_have_attribute("aria-pressed", "true")
