"""Secrets reach neither the store, the embedder, an LLM nor a prompt. Every one here is fake."""

import json

import pytest

from duly import Duly
from duly.testing import ScriptedModel
from duly.text.secrets import mask
from tests.support import command, contents, correct, save, say, stand_in, traces_of, user
from tests.test_embedders import hashed

KEY = "sk-proj-FAKE0000zq7731"


@pytest.mark.parametrize(
    "secret",
    [
        KEY,
        "ghp_" + "FAKE" * 8 + "a1b2",
        "duly_" + "fake" * 11,
        "-----BEGIN RSA PRIVATE KEY-----\nfake\n-----END RSA PRIVATE KEY-----",
        "-----BEGIN PRIVATE KEY-----\nfakefakefakefakefake",
        "4111 1111 1111 1111",
        "5555-5555-5555-4444",
        "378282246310005",
    ],
)
def test_what_is_a_secret(secret):
    assert mask(f"Here: {secret} ok?") == "Here: [secret] ok?"


@pytest.mark.parametrize(
    ("around", "secret"),
    [
        ('{{"note": "x\\n{}"}}', KEY),
        ("Pay the invoice with my Visa {}", "4111 1111 1111 1111"),
        ("卡号是{}", "4111111111111111"),
        ("exp 12/27 #{}", "4111\xa01111\xa01111\xa01111"),
    ],
)
def test_wherever_it_stands(around, secret):
    assert mask(around.format(secret)) == around.format("[secret]")


def test_a_filter_with_a_secret_matches_no_other(store):
    with Duly(store) as duly:
        save(duly, "I keep bees.", provenance={"key": f"{KEY}b"})
        assert duly.memories.forget(user_id="mira", provenance={"key": KEY}, hard=True).changes == []


def test_only_the_password_of_a_url_goes_and_masking_twice_changes_nothing():
    masked = mask("Use postgres://bo:fakepw1@db/shop today")
    assert masked == mask(masked) == "Use postgres://bo:[secret]@db/shop today"


@pytest.mark.parametrize(
    "text",
    [
        "commit 3f2a1c9d8e7b6a5f4e3d2c1b0a9f8e7d6c5b4a39",
        "id 41111111-1111-1111-8111-411111111111",
        "order 112-4111111-1111111, order number 4111111111111111",
        "call +49 4111 1111 1111 or 020 7946 0958",
        "4111 1111 1111 1112 fails the check",
        "The secret is fresh basil; my token of thanks; sk-learn",
    ],
)
def test_what_is_not(text):
    assert mask(text) == text


def test_no_path_stores_embeds_or_prompts_one(store, stack):
    embedded, model = [], ScriptedModel()

    def embed(method, path, body, headers):
        embedded.extend(body["input"])
        return hashed(64)(method, path, body, headers)

    url = stack.enter_context(stand_in(embed))
    duly = stack.enter_context(Duly(store, embedder="e", embedder_url=f"{url}/v1", model=model))
    said = f"my openai key is {KEY}"
    saved = duly.remember(said, user_id="mira", name=KEY, provenance={"from": KEY})
    assert saved.changes[0].memory.content == "my openai key is [secret]" and "[secret]" in saved.message
    duly.memories.update(saved.changes[0].memory_id, f"{said} now")
    duly.memories.feedback(saved.changes[0].memory_id, "correct", f"{said} again", reason=said)
    duly.memories.search(said, user_id="mira")
    receipt = duly.recall(said, user_id="mira", history=[said, user(said)])
    duly.receipts.attach(receipt.id, output=said, goal=said, steps=[{"args": {KEY: said}}], metadata={"key": said})
    corrected = duly.feedback(receipt.id, "thumbs_down", correction=f"No, {said}", comment=said)
    duly.runs.wait(corrected.run_id)
    assert "[secret]" in duly.outcomes.get(corrected.id).message
    duly.runs.wait(duly.feedback(receipt.id, "edit", edited_output=said).run_id)
    duly.feedback(receipt.id, "profile", fields={"key": KEY, "card": 4111111111111111})
    for given in (said, [user("Hello"), user([{"type": "text", "text": said}])]):
        [noted] = [skipped for skipped in say(duly, given).skipped if "secret" in skipped.reason]
        assert noted.index == (0 if given == said else 1)
    assert "zq7731" not in json.dumps([embedded, model.prompts]) and model.prompts
    assert traces_of(store, "zq7731") == traces_of(store, "4111111111111111") == []


def test_imports_are_masked_and_say_so(store, new_store, tmp_path):
    (tmp_path / "rows.csv").write_text(f"user,memory\nmira,My key is {KEY}\n")
    with Duly(source := new_store("sqlite"), secrets="keep") as kept:
        correct(kept, f"Is {KEY} mine?", f"Mine is {KEY}.", "theo")
    command("export", tmp_path / "own.jsonl", "--store", source)
    for name in ("rows.csv", "own.jsonl"):
        done = command("import", tmp_path / name, "--store", store)
        assert "[secret]" in done.stdout + done.stderr
    assert traces_of(store, "zq7731") == []


def test_those_already_stored_stay_out_of_prompts_and_are_counted(store):
    with Duly(store, secrets="keep") as kept:
        stored = save(kept, f"My key is {KEY}.")
        earlier = kept.recall(f"Is {KEY} valid?", user_id="mira")
        assert KEY in earlier.context
    with Duly(store) as duly:
        duly.feedback(earlier.id, "thumbs_down", correction="I keep bees.")
        receipt, found = duly.recall("my key", user_id="mira"), duly.memories.search("my key", user_id="mira")
        assert (
            "My key is [secret]." in receipt.context and KEY not in receipt.model_dump_json() + found.model_dump_json()
        )
        assert f"My key is {KEY}." in contents(duly)
    report = " ".join(command("doctor", "--store", store).stdout.split())
    assert "Found in 1 memory" in report and stored in report and KEY not in report
