"""Fetches an embedding model from huggingface.co, once."""

from collections.abc import Sequence
from pathlib import Path

from duly.schema.settings import DEFAULT_EMBEDDER

# Other weights under the same name would give other vectors than those that stores hold.
_REVISIONS = {DEFAULT_EMBEDDER: "751bff37182d3f1213fa05d7196b954e230abad9"}
_TOKENIZER = ("config.json", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json")


def download(repository: str, files: Sequence[str], cache_dir: Path, *, again: bool = False) -> Path:
    """Fetches each file that is missing or, with `again`, every file. A file appears only once it is whole.

    fastembed's own download would retry for a minute when offline.
    """
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import RevisionNotFoundError

    folder = cache_dir / repository.replace("/", "--")
    for name in (name for name in (*_TOKENIZER, *files) if again or not (folder / name).exists()):
        try:
            hf_hub_download(
                repository, name, local_dir=folder, force_download=again, revision=_REVISIONS.get(repository)
            )
        except RevisionNotFoundError:  # A mirror may serve only the main branch.
            hf_hub_download(repository, name, local_dir=folder, force_download=again)
    return folder
