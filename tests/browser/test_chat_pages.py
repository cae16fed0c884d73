"""The playground and the example chat, and what the widget shows in them."""

import pytest
from playwright.sync_api import expect

from duly.testing import ScriptedModel
from duly.text.llm.model import ModelError
from examples.chat.app import create_app
from tests.browser.conftest import ask, button, sign_in
from tests.support import ADMIN_KEY, closed_port, contents, save, serving, serving_app

USER = "duly-playground"


@pytest.fixture
def admin(page, server):
    with sign_in(page, server, "/playground") as duly:
        yield duly


def changes_after(page, message):
    before = page.locator("duly-changes").count()
    expect(page.locator("#working")).to_be_empty()
    ask(page, message)
    return page.locator("duly-changes").nth(before)


def test_what_a_message_changed_is_shown_under_it(page, admin):
    save(admin, "I live in Leeds.", USER)
    save(admin, "I have a beagle called Rufus.", USER)
    moved = changes_after(page, "I moved to York.")
    expect(moved.get_by_text("Replaced: I live in Leeds.")).to_be_visible()
    expect(page.locator("duly-memories").get_by_text("York")).to_be_visible()
    button(moved, "Undo").click()
    expect(page.locator("duly-memories").get_by_text("Leeds")).to_be_visible()

    expect(changes_after(page, "Forget that I play the tuba.").get_by_text("Nothing was forgotten.")).to_be_visible()
    dog = changes_after(page, "Forget about my dog")
    dog.get_by_label("beagle").check()
    button(dog, "Remove selected").click()
    expect(dog.get_by_text("Forgot: I have a beagle")).to_be_visible()
    button(changes_after(page, "Forget everything about me"), "Forget everything").click()
    expect(page.get_by_text("Nothing yet.")).to_be_visible()


def test_an_open_question_outlasts_reruns(page, admin):
    save(admin, "I am vegetarian and allergic to peanuts.", USER)
    feedback = ask(page, "What should I cook?")
    button(feedback, "Not helpful").click()
    feedback.get_by_role("textbox").fill("I'm not vegetarian anymore.")
    page.keyboard.press("Enter")
    expect(page.get_by_text("no longer true")).to_be_visible()
    for count in (2, 3):
        button(page, "Run this prompt again").click()
        expect(page.locator("pre")).to_have_count(count)
        expect(page.locator("#working")).to_be_empty()
    expect(page.get_by_text("no longer true")).to_be_visible()


def test_erasing_reaches_every_element_and_tab(page, server, admin):
    other = page.context.new_page()
    other.goto(f"{server}/playground")
    for tab, message in ((page, "I keep bees."), (other, "Do my bees need syrup?")):
        ask(tab, message)
        expect(tab.locator("duly-memories").get_by_text("I keep bees.")).to_be_visible()
        assert "bees" not in tab.evaluate("JSON.stringify(sessionStorage)")
    button(page, "Erase everything").click()
    button(page, "Yes, erase").click()
    for tab in (page, other):
        expect(tab.get_by_text("bees")).to_have_count(0)
        expect(tab.locator("duly-memories").get_by_text("Nothing yet.")).to_be_visible()


def test_editing_keeps_lines_and_gives_focus_back(page, admin):
    save(admin, "Flat 2\n14 Mill Lane", USER)
    page.reload()
    button(page, "Edit:").click()
    page.keyboard.press("Escape")
    expect(button(page, "Edit:")).to_be_focused()
    page.keyboard.press("Enter")
    page.keyboard.press("ControlOrMeta+End")
    page.keyboard.press("Shift+Enter")
    page.keyboard.type("York\n")
    expect(page.get_by_text("From your correction")).to_be_visible()
    assert contents(admin, USER) == ["Flat 2\n14 Mill Lane\nYork"]


def test_chips_turn_on_and_off_and_a_note_is_saved_as_it_now_reads(page, admin):
    feedback = ask(page, "What should I cook?")
    button(feedback, "Not helpful").click()
    pressed = feedback.locator('.chip[aria-pressed="true"]')
    for chip, after in (
        ("Too long", ["Too long"]),
        ("Too formal", ["Too long", "Too formal"]),
        ("Too formal", ["Too long"]),
    ):
        button(feedback, chip).click()
        expect(pressed).to_have_text(after)
        expect(feedback.locator("[aria-busy]")).to_have_count(0)
    feedback.get_by_role("textbox").fill("This is useless")
    page.keyboard.press("Enter")
    expect(button(feedback, "Remember it anyway")).to_be_visible()
    feedback.get_by_role("textbox").fill("Never suggest soup.")
    button(feedback, "Remember it anyway").click()
    expect(feedback.get_by_text("Saved: Never suggest soup.")).to_be_visible()
    assert len(contents(admin, USER)) == 2


def test_a_stale_view_refreshes_and_says_so_in_plain_words(page, admin):
    bees = save(admin, "I keep bees.", USER)
    page.reload()
    button(page, "Edit:").click()
    admin.memories.feedback(bees, "correct", "I keep goats.")
    page.keyboard.type("!\n")
    memories = page.locator("duly-memories")
    expect(memories.get_by_role("alert")).to_have_text(
        "This had changed in the meantime, so nothing was done. You now see its latest state."
    )
    expect(memories.get_by_text("I keep goats.")).to_be_visible()


@pytest.mark.parametrize("example", [True, False])
def test_a_chat_page_behaves_like_a_chat(page, new_store, stack, example):
    port = closed_port()
    server = stack.enter_context(serving(new_store("sqlite"), cors_origins=f"http://127.0.0.1:{port}"))
    page.set_viewport_size({"width": 390, "height": 700})
    if example:
        page.goto(stack.enter_context(serving_app(create_app(server, ADMIN_KEY), port)))
    else:
        sign_in(page, server, "/playground")
    path, box, held = "**/chat" if example else "**/playground/ask", page.get_by_label("Message"), []
    page.route(path, lambda route: held.append(route), times=2)
    ask(page, f"مرحبا https://example.org/{'x' * 200}")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Working…")).to_be_visible()
    page.keyboard.type("And next\n")
    [request] = held
    request.continue_()
    expect(button(page, "Not helpful")).to_be_visible()
    expect(box).to_have_value("And next")
    asked = page.locator("article p").first
    expect(asked).to_be_in_viewport()
    expect(asked).to_have_css("direction", "rtl")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert min(button(page, "Not helpful").bounding_box()[side] for side in ("width", "height")) >= 44

    page.route(path, lambda route: route.abort())
    page.keyboard.press("Enter")
    expect(page.get_by_text("could not be reached")).to_be_visible()
    expect(box).to_have_value("And next")


def test_a_model_that_fails(page, new_store):
    model = ScriptedModel().replies("chat", ModelError("The model's server answered 500."), "Soup,\nperhaps.")
    with serving(new_store("sqlite"), model=model) as server:
        sign_in(page, server, "/playground")
        ask(page, "Dinner?")
        expect(page.locator("article").get_by_text("The model gave no full answer.")).to_be_visible()
        button(page, "Run this prompt again").click()
        expect(page.locator("pre").last).to_have_text("Soup,\nperhaps.")
        expect(page.get_by_text("The model gave no full answer.")).to_have_count(0)
