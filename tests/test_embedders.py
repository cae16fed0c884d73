"""Other embedders, and moving between them."""

import zlib

import pytest

from duly import Duly, UnavailableError
from duly.schema.settings import Settings
from tests.support import ASK, MAPLE, SHALLOWER, UPRIGHT, actions, command, correct, save, stand_in


def hashed(size):
    """An embeddings server whose vectors count words."""

    def answer(method, path, body, headers):
        assert path == "/v1/embeddings"
        buckets = [[zlib.crc32(word.encode()) % size for word in text.lower().split()] for text in body["input"]]
        rows = [{"index": at, "embedding": [found.count(n) for n in range(size)]} for at, found in enumerate(buckets)]
        return {"data": rows[::-1]}

    return answer


@pytest.mark.parametrize("size", [1024, 384])
def test_vector_spaces_are_never_mixed(store, stack, size):
    old = stack.enter_context(Duly(store))
    save(old, UPRIGHT)
    save(old, MAPLE)
    other = {"embedder": "counts", "embedder_url": f"{stack.enter_context(stand_in(hashed(size)))}/v1"}
    with pytest.raises(UnavailableError, match=r"MiniLM.*counts.*duly reindex"):
        Duly(store, **other)

    command("reindex", "--store", store, env={f"DULY_{name.upper()}": value for name, value in other.items()})
    new = stack.enter_context(Duly(store, **other))
    assert new.memories.search("maple for necks", user_id="mira", retrieval_config="vector")[0].content == MAPLE
    assert ("superseded", UPRIGHT) in actions(correct(new, ASK, "I no longer want an upright pegbox rake."))
    for attempt in (lambda: save(old, SHALLOWER), lambda: old.recall(ASK, user_id="mira")):
        with pytest.raises(UnavailableError, match="reindex"):
            attempt()


def test_a_local_folder(new_store):
    folder = Settings().model_cache.expanduser() / "Xenova--all-MiniLM-L6-v2"
    with Duly(new_store("sqlite"), embedder=str(folder)) as duly:
        save(duly, UPRIGHT)
        assert ("superseded", UPRIGHT) in actions(correct(duly, ASK, SHALLOWER))
