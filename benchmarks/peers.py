"""Other products, set up with Duly's embedder and with nothing that talks to the network."""

import logging
import os
from functools import cache

from duly.schema.settings import Settings
from duly.text.embedder import make_embedder

DIMENSIONS = 384


@cache
def embedder():
    made = make_embedder(Settings())
    made.embed(["Downloads the model, if need be."])
    return made


class _Embeddings:
    def embed(self, text, memory_action=None):
        return embedder().embed([text])[0].tolist()

    def embed_batch(self, texts, memory_action=None):
        return embedder().embed(texts).tolist()


def mem0(folder, vector_store=None):
    embedder()
    os.environ.update(MEM0_TELEMETRY="False", MEM0_DIR=folder)
    logging.getLogger("mem0").setLevel(logging.ERROR)
    from mem0 import Memory

    unused = {"provider": "openai", "config": {"api_key": "none", "openai_base_url": "http://127.0.0.1:9/v1"}}
    store = vector_store or {"provider": "qdrant", "config": {"path": f"{folder}/qdrant"}}
    store["config"]["embedding_model_dims"] = DIMENSIONS
    memory = Memory.from_config(
        {"vector_store": store, "llm": unused, "embedder": unused, "history_db_path": f"{folder}/history.db"}
    )
    memory.embedding_model = _Embeddings()
    # Its keyword model is a download that a plain install does not make, so its search is by vector alone.
    memory.vector_store._get_bm25_encoder = lambda: None
    return memory
