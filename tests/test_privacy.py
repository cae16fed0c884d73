"""Nothing of one user's reaches another, outlives its erasure, or is lost through another's."""

import json
import subprocess
import sys
import uuid

import httpx2
import pytest
import sqlalchemy as sa

from duly import AuthError, ConflictError, Duly, ValidationError
from tests.support import ADMIN_KEY, command, connected, contents, correct, save, say, traces_of, user

SHARED_ONLY = "[groups.team.topics.Notes]\nuser_scoped = false\n"
LESSON = "Quote prices in Zanzibar shillings."


def test_a_group_of_shared_topics_refuses_a_users_chat_unless_it_says_so(store, toml):
    with Duly(store, config=toml(SHARED_ONLY)) as duly:
        with pytest.raises(ValidationError, match="from_users"):
            duly.memories.add("I keep bees.", user_id="mira", group="team")
        assert duly.runs.list() == []
    with Duly(store, config=toml(f"{SHARED_ONLY}from_users = true")) as duly:
        say(duly, "I keep bees.", group="team")
        assert contents(duly, "theo", group="team") == ["I keep bees."]


def test_an_engram_import_opens_such_a_group_and_says_so(store, tmp_path):
    (folder := tmp_path / "export").mkdir()
    (folder / "groups.toml").write_text(SHARED_ONLY)
    row = {"project_id": "p", "group": "team", "topic": "Notes", "content": "The door is blue."}
    (folder / "memories.jsonl").write_text(json.dumps(row))
    done = command("import", folder, "--store", store)
    assert "team/Notes has from_users" in done.stdout + done.stderr
    with Duly(store) as duly:
        assert say(duly, "I keep bees.", group="team").committed_operations.created


def test_an_erased_memory_leaves_the_message_that_it_came_from(store):
    said = "I'm vegetarian and allergic to zanzibars."
    with Duly(store) as duly:
        duly.recall(f"{said} What can I cook?", user_id="mira")
        other = duly.recall("What is on tonight?", user_id="mira")
        say(duly, [user(said)])
    with Duly(store, workers=0) as idle:
        queued = idle.memories.add(f"As I said, {said} I keep bees.", user_id="mira")
        idle.memories.erase(idle.memories.search("zanzibars", user_id="mira")[0].id)
        assert traces_of(store, "zanzibar") == [] and idle.receipts.get(other.id).query == other.query
    with Duly(store) as duly:
        duly.runs.wait(queued.id)
        assert contents(duly) == ["I keep bees.", "I'm vegetarian."]


def test_a_retry_after_erasure_stores_nothing(store):
    with Duly(store) as duly:
        calls = (
            lambda: duly.remember("I live in Zanzibar.", user_id="mira", idempotency_key="a"),
            lambda: duly.memories.add("I love Zanzibar.", user_id="mira", idempotency_key="b"),
        )
        for call in calls:
            call()
        duly.erase_user("mira")
        for call in calls:
            with pytest.raises(ConflictError, match="erased"):
                call()
    assert traces_of(store, "Zanzibar") == traces_of(store, "mira") == []


def test_users_may_share_an_idempotency_key_on_feedback(duly):
    for name in ("ann", "bo"):
        outcome = correct(duly, "A drink?", f"I drink tea with {name}.", name, idempotency_key="k")
        assert duly.undo(outcome.id, idempotency_key="k").undoes == outcome.id
    with pytest.raises(ConflictError, match="different request"):
        correct(duly, "A meal?", "I eat fish.", "ann", idempotency_key="k")


@pytest.mark.parametrize("how", ["author", "lesson", "retention"])
def test_erasing_a_lesson_takes_its_words_from_others_and_nothing_else(store, toml, how):
    with Duly(store, config=toml("[retention]\ndeleted_days = 0")) as duly:
        lesson = correct(duly, "A price?", LESSON, "ann", share=True).review_id
        duly.reviews.approve(lesson)
        receipt = duly.recall("How much is the kettle?", user_id="bo")
        duly.receipts.attach(receipt.id, output=f"I was told: {LESSON.lower()} It is 40.", steps=[{"tool": "price"}])
        duly.feedback(receipt.id, "comment", comment="The page is slow.", about="product")
        if how == "author":
            assert [memory.id for memory in duly.preview_erasure("ann")] == [lesson]
            assert LESSON in command("erase-user", "ann", "--dry-run", "--store", store).stdout
            assert duly.preview_erasure("bo") == [] and contents(duly, "bo") == [LESSON]
            duly.erase_user("ann")
        else:
            duly.memories.forget([lesson], hard=how == "lesson")
            command("prune", "--store", store)
        after = duly.receipts.get(receipt.id)
        assert (after.query, after.output) == (receipt.query, "I was told: [erased]. It is 40.")
        [ticket] = duly.reviews.list()
        assert ticket.feedback.text == {"comment": "The page is slow."} and after.steps == [{"tool": "price"}]
    assert traces_of(store, "Zanzibar") == []


def test_an_erased_lesson_is_cut_as_whole_words_only(store):
    with Duly(store) as duly:
        duly.reviews.approve(correct(duly, "Indent?", "Use tabs.", "ann", share=True).review_id)
        receipt = duly.recall("It broke because tabs were mixed in", user_id="bo")
        duly.erase_user("ann")
        assert duly.receipts.get(receipt.id).query == receipt.query


def test_a_policy_too_large_for_the_budget_leaves_the_rest(duly):
    policy = save(duly, "Be careful. " * 100, None, topic="Policies")
    save(duly, "I am allergic to peanuts.", pinned=True)
    receipt = duly.recall("A snack?", user_id="mira", max_tokens=100)
    assert "peanuts" in receipt.context and receipt.omitted == [policy]


@pytest.mark.parametrize(("origin", "shown"), [({}, True), ({"Origin": "https://page.example"}, False)])
def test_an_agent_on_mcp_over_http_gets_the_policies(server, admin, origin, shown):
    pytest.importorskip("mcp")
    save(admin, "Never give refunds.", None, topic="Policies")
    call = {"name": "recall", "arguments": {"query": "I want a refund"}}
    headers = {
        "Authorization": f"Bearer {admin.tokens.create('mira').token}",
        "Accept": "application/json, text/event-stream",
    }
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    answer = httpx2.post(f"{server}/mcp", json=body, headers=headers | origin)
    assert "receipt_id" in answer.text and ("Never give refunds." in answer.text) == shown


def test_a_token_cannot_undo_a_reviewers_or_an_evaluators_outcome(server, admin):
    receipt = admin.recall("A drink?", user_id="mira")
    theirs = [
        admin.feedback(receipt.id, "score", score=0.1, actor="evaluator"),
        admin.remember("Mira is on the free plan.", user_id="mira", actor="reviewer"),
    ]
    with Duly(server, api_key=admin.tokens.create("mira").token) as browser:
        for outcome in theirs:
            with pytest.raises(AuthError, match="reviewer"):
                browser.undo(outcome.id)
        assert browser.undo(admin.remember("I drink tea.", user_id="mira").id).status == "applied"


def test_a_copied_cookie_ends_at_sign_out_and_is_secure_behind_tls(server):
    signed_in = httpx2.post(f"{server}/console/sign-in", data={"key": ADMIN_KEY}, headers={"Forwarded": "proto=https"})
    assert "Secure" in signed_in.headers["set-cookie"]
    copy = {"Cookie": signed_in.headers["set-cookie"].partition(";")[0]}
    csrf = httpx2.get(f"{server}/console", headers=copy).text.partition('name="csrf" value="')[2].partition('"')[0]
    httpx2.post(f"{server}/console/sign-out", data={"csrf": csrf}, headers=copy)
    assert httpx2.get(f"{server}/console", headers=copy).headers["location"].endswith("/console/sign-in")


def test_a_sign_in_link_is_not_logged_and_does_not_pass_a_proxy(store):
    def playground(check):
        arguments = [sys.executable, "-m", "duly", "serve", "--port", "0", "--store", store]
        with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as process:
            try:
                return check(next(line for line in process.stdout if "Playground" in line).split()[-1])
            finally:
                process.terminate()

    def cookies(link):
        return ["set-cookie" in httpx2.get(link, headers=h).headers for h in ({"X-Forwarded-For": "a"}, {})]

    assert playground(cookies) == [False, True]  # The first start, which shows the admin key too.
    assert playground(str).endswith("/playground")


def test_no_other_postgres_role_reads_the_tables(new_store):
    store, role = new_store("postgres"), f"anon_{uuid.uuid4().hex}"
    readable = sa.text(
        "SELECT count(*) FROM pg_tables "
        "WHERE starts_with(tablename, 'duly_') AND has_table_privilege(:role, tablename, 'SELECT')"
    ).bindparams(role=role)
    with connected(store) as connection:
        connection.exec_driver_sql(f"CREATE ROLE {role}")
        try:
            for grant in (
                f"ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO {role}",
                "GRANT SELECT ON duly_statements TO PUBLIC",
            ):
                connection.exec_driver_sql(grant)
                Duly(store).close()
                assert connection.execute(readable).scalar() == 0
        finally:
            connection.exec_driver_sql(f"DROP OWNED BY {role}")
            connection.exec_driver_sql(f"DROP ROLE {role}")
