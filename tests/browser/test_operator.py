"""The questions that an operator brings to the console, on both databases."""

import json

import httpx2
import pytest
from playwright.sync_api import expect

from duly import Duly
from tests.browser.conftest import button, sign_in
from tests.support import ADMIN_KEY, contents, correct, save, say, serving, user


@pytest.fixture
def server(store, stack, page):
    return stack.enter_context(serving(store))


def link(page, name):
    return page.get_by_role("main").get_by_role("link", name=name)


def test_from_an_answer_to_the_message_behind_it_and_who_did_what(page, server):
    admin = sign_in(page, server)
    app = Duly(server, api_key=admin.keys.create("app", name="shop backend").key)
    app.recall(message := "I live in Leeds, where can I swim?", user_id="mira")
    run = say(app, [user(message)])
    app.receipts.attach(app.recall("Where do I live?", user_id="mira").id, output="In sunny Yorkshire.")

    page.goto(f"{server}/console/receipts?q=YORKSHIRE")
    link(page, "Where do I live?").click()
    link(page, "I live in Leeds.").click()
    expect(page.get_by_text("with the key “shop backend”")).to_be_visible()
    expect(link(page, "Where do I live?")).to_be_visible()
    button(page, "Pin").click()
    expect(page.get_by_text("with the key “DULY_API_KEY”, as reviewer")).to_be_visible()
    link(page, "the message that it came from").first.click()
    link(page, "What was learned from this message").click()
    expect(page.get_by_role("main")).to_contain_text("took")
    expect(link(page, "I live in Leeds.")).to_be_visible()

    page.goto(f"{server}/console/runs")
    page.get_by_label("Run id").fill(f" {run.id} ")
    page.keyboard.press("Enter")
    page.wait_for_url(f"**/runs/{run.id}")
    page.goto(f"{server}/console/audit")
    page.get_by_label("Action").select_option(label="Queue text for extraction")
    button(page, "Filter").click()
    expect(page.get_by_role("listitem")).to_contain_text(["shop backend"])
    expect(page.get_by_role("listitem")).to_have_count(1)


def test_what_is_hurting_and_a_profile_as_it_was(page, server):
    admin = sign_in(page, server)
    save(admin, "I live in Lisbon.")
    admin.feedback(signal="profile", user_id="mira", fields={"job": "luthier", "diet": "vegan"})
    outcome = correct(admin, "Where do I live?", "I moved to Porto.")
    admin.feedback(signal="profile", user_id="mira", fields={"job": "teacher"})
    page.goto(f"{server}/console/receipts/{outcome.receipt_id}")
    expect(link(page, "job: luthier")).to_contain_text("diet: vegan")
    page.goto(f"{server}/console/metrics")
    page.get_by_role("listitem").filter(has_text="Lisbon").get_by_role("link", name="read them").click()
    expect(page.locator("blockquote")).to_have_text(["I moved to Porto."])
    page.goto(f"{server}/console/feedback?signal=profile")
    expect(page.get_by_role("listitem")).to_have_count(2)
    page.goto(f"{server}/console/users")
    expect(page.get_by_role("listitem")).to_contain_text("memories: 2 ")


def test_export_stands_beside_erase_which_says_what_it_takes(page, server):
    admin = sign_in(page, server, "/console/users")
    save(admin, "I keep bees.")
    admin.reviews.approve(correct(admin, "Price?", "Give prices with tax.", share=True).review_id)
    page.reload()
    with page.expect_download() as download:
        link(page, "Export").click()
    assert json.loads(download.value.path().read_text())["memories"][0]["content"] == "I keep bees."
    link(page, "Erase").click()
    expect(page.get_by_role("main")).to_contain_text("Give prices with tax.")
    button(page, "Yes, erase").dblclick()
    expect(page.get_by_text("No users yet.")).to_be_visible()
    assert contents(admin) == []


def test_keys(page, server):
    admin = sign_in(page, server, "/console/keys")
    expect(page.get_by_text("The only admin key cannot be revoked")).to_be_visible()
    form = {"csrf": page.locator("[name=csrf]").first.input_value(), "id": admin.keys.list()[0].id}
    assert page.request.post(f"{server}/console/do/revoke", form=form).status == 409
    for count, name in enumerate(("Create key", "Rotate"), 2):
        button(page, name).last.dblclick()
        expect(page.get_by_role("status")).to_contain_text("duly_")
        page.reload()
        assert len(admin.keys.list()) == count
    page.locator("summary").last.click()
    button(page, "Yes, revoke").last.click()
    expect(page.get_by_role("listitem").last).to_contain_text("revoked")


def test_search_sign_in_and_unknown_pages(page, server):
    with Duly(server, api_key=ADMIN_KEY) as admin:
        save(admin, "Émile живёт в Москве (2).")
    page.goto(f"{server}/console/memories?q=émile+москве+(2)")
    page.get_by_label("Admin key").fill(ADMIN_KEY)
    page.keyboard.press("Enter")
    expect(page.get_by_label("Words")).to_have_value("émile москве (2)")
    expect(link(page, "Émile")).to_be_visible()
    page.get_by_label("Words").fill(" ")
    page.keyboard.press("Enter")
    page.wait_for_url("**/memories?q=+&*")
    link(page, "Émile").click()

    other = page.context.new_page()
    other.goto(f"{server}/console/sign-in?to=//example.org")
    other.get_by_label("Admin key").fill(ADMIN_KEY)
    other.keyboard.press("Enter")
    other.wait_for_url(f"{server}/console")
    button(page, "Forget").click()
    expect(page.get_by_role("status")).to_have_text("Forgot 1 memory.")
    for path in ("/console/nothing", "/nothing"):
        assert page.goto(server + path).status == 404
        expect(page.get_by_text("There is no such page.")).to_be_visible()
    assert httpx2.get(f"{server}/v1/nothing", headers={"Accept": "text/html"}).json()["status"] == 404


def test_a_reviewers_key_opens_the_reviews_alone(page, server):
    with Duly(server, api_key=ADMIN_KEY) as admin:
        save(admin, "Refund window is 30 days.", None, topic="Lessons")
        correct(admin, "How long for refunds?", "Refund window is 60 days.", share=True)
        page.goto(f"{server}/console")
        page.get_by_label("Admin key").fill(admin.keys.create("reviewer").key)
        page.keyboard.press("Enter")
        expect(page.get_by_text("Would replace: Refund window is 30 days.")).to_be_visible()
        button(page, "Approve").click()
        expect(page.get_by_text("Nothing is waiting")).to_be_visible()
        assert contents(admin) == ["Refund window is 60 days."]
        assert {page.goto(server + path).status for path in ("/console/memories", "/console/users", "/playground")} == {
            403
        }
