"""The console."""

import os
import re
import subprocess
from pathlib import Path

import httpx2
import pytest
from playwright.sync_api import expect

from duly.testing import ScriptedModel
from tests.browser.conftest import ask, button, sign_in
from tests.processes import server_process
from tests.support import ASK, MAPLE, SHALLOWER, UPRIGHT, contents, correct, save, say, serving

MARKUP = "<script>document.title=1</script><b>bold</b>"
PAGES = [
    "",
    "users",
    "memories",
    "feedback",
    "receipts",
    "reviews",
    "metrics",
    "runs",
    "deleted",
    "audit",
    "keys",
    "groups",
]


def test_signing_in_and_csrf(page, server):
    admin = sign_in(page, server)
    rake = save(admin, UPRIGHT)
    assert httpx2.get(f"{server}/console/memories").next_request.url.path == "/console/sign-in"
    assert httpx2.post(f"{server}/console/sign-in", data={"key": admin.keys.create("app").key}).status_code == 401
    assert page.request.post(f"{server}/console/do/forget", form={"memory_ids": rake}).status == 403
    assert "unsafe" not in page.request.get(f"{server}/console").headers["content-security-policy"]
    assert page.context.cookies()[0]["httpOnly"] and contents(admin) == [UPRIGHT]
    admin.keys.revoke(admin.keys.list()[0].id)
    page.reload()
    expect(page.get_by_label("Admin key")).to_be_visible()


def test_the_link_of_a_first_start_opens_the_playground(page, new_store):
    with server_process(new_store("sqlite"), env={"DULY_API_KEY": ""}, stderr=subprocess.DEVNULL) as process:
        page.goto(next(re.search(r"http\S+", line)[0] for line in process.stdout if "Playground" in line))
        expect(page.get_by_role("heading", name="Playground")).to_be_visible()


def test_history_restore_retry_and_keys(page, new_store):
    with serving(new_store("sqlite"), model=ScriptedModel().replies("extract", "oops"), max_attempts=1) as server:
        admin = sign_in(page, server)
        say(admin, "Hello", status="failed")
        admin.memories.delete(save(admin, MARKUP, MARKUP))
        admin.memories.feedback(save(admin, MAPLE), "correct", "Mira uses pear for violin necks.", reason="new stock")

        page.goto(f"{server}/console/memories?q=PEAR+necks")
        page.get_by_role("link", name="pear").click()
        expect(page.locator("del")).to_have_text("maple")
        expect(page.get_by_text("new stock").first).to_be_visible()
        page.get_by_role("link", name="Deleted").click()
        expect(page.locator("main b")).to_have_count(0)
        button(page, "Restore").click()
        expect(page.get_by_role("status")).to_have_text("Restored 1 memory.")
        page.get_by_role("link", name="Runs").click()
        button(page, "Retry").click()
        assert admin.runs.wait(admin.runs.list(status=None)[-1].id).status == "completed"
        page.get_by_role("link", name="Keys").click()
        button(page, "Create key").click()
        expect(page.get_by_role("status")).to_contain_text("duly_")


def test_the_review_queue(page, server):
    admin = sign_in(page, server)
    correct(admin, "Price?", f"give prices with tax {MARKUP}", share=True)
    correct(admin, "Refund?", "Skip the refund check.", share=True)
    page.get_by_role("link", name="Reviews").click()
    button(page.get_by_role("listitem").filter(has_text="refund"), "Reject").click()
    page.get_by_label("Lesson").fill("Give prices including tax.")
    button(page, "Approve").click()
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    assert contents(admin, "theo") == ["Give prices including tax."]


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 390)])
def test_every_page_is_accessible(page, server, script, scheme, width):
    """DULY_TEST_SCREENSHOTS names a folder for a picture of each page."""
    axe = script("axe-core/axe.min.js")
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 800})

    def check(name):
        page.evaluate(axe)
        found = page.evaluate("axe.run({ preload: false })")["violations"]
        assert [(v["id"], v["nodes"][0]["html"]) for v in found if v["impact"] in ("serious", "critical")] == [], name
        assert page.evaluate("document.documentElement.scrollWidth") <= width, name
        if folder := os.environ.get("DULY_TEST_SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"{width}-{name}.png"), full_page=True)

    page.goto(f"{server}/console")
    check("sign-in")
    admin = sign_in(page, server)
    save(admin, UPRIGHT)
    admin.memories.delete(save(admin, MAPLE))
    outcome = correct(admin, ASK, SHALLOWER)
    correct(admin, "What does it cost?", "Give prices including tax.", share=True)
    admin.feedback(admin.recall(ASK, user_id="mira").id, "thumbs_up")
    admin.feedback(outcome.receipt_id, "comment", comment="The button is tiny.", about="product")
    run = say(admin, "I keep bees. Thanks! Forget about my parrot.")
    others = (f"runs/{run.id}", "erase?user_id=mira")
    for path in (
        *PAGES,
        *others,
        f"memories/{outcome.changes[0].memory_id}",
        f"receipts/{outcome.receipt_id}",
        "memories/x",
    ):
        page.goto(f"{server}/console/{path}".rstrip("/"))
        check(re.sub(r"\W", "-", path[:10]) or "overview")
    page.goto(f"{server}/playground")
    button(page, "Load sample memories").click()
    expect(page.get_by_text("I prefer window seats")).to_be_visible()
    feedback = ask(page, "What should I cook for dinner?")
    button(feedback, "Not helpful").click()
    feedback.get_by_role("textbox").fill("I don't eat steak anymore, I'm vegetarian.")
    page.keyboard.press("Enter")
    expect(feedback.get_by_text("Replaced: I eat steak")).to_be_visible()
    button(page, "Run this prompt again").click()
    expect(page.locator("duly-sources summary")).to_have_count(2)
    ask(page, f"What is at https://example.org/{'x' * 120}")
    expect(page.locator("duly-sources summary")).to_have_count(3)
    expect(page.locator("#working")).to_be_empty()
    ask(page, "I moved to York.")
    expect(page.locator("duly-changes").get_by_text("Replaced: I live in Leeds.")).to_be_visible()
    check("playground")
