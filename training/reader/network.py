"""The reader's network: a multilingual BERT with a role for each token, and a smaller vocabulary."""

import json
from collections import Counter
from pathlib import Path

import torch
import wordfreq
from huggingface_hub import snapshot_download
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor, nn

from duly.text.reader.packing import ASSISTANT, BEGINS, EARLIER, ENDS, LEANS, NEW_LINE, REFERENT, SECRET
from training.layer import BaseLayer

BASE = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
WIDTH, HEADS, LAYERS, PLACES = 384, 12, 12, 512
VOCABULARY = 69_000  # More would pass 50 MB.
# How much each language counts when the vocabulary is chosen. Others are still read, in smaller pieces.
LANGUAGES = {"en": 10, **dict.fromkeys(["zh", "es", "fr", "de", "pt", "ru", "ar", "hi", "ja", "id", "bn", "ur"], 1)}
LANGUAGES |= dict.fromkeys(["it", "ko", "tr", "vi", "nl", "pl"], 0.2)


class Layer(BaseLayer):
    def forward(self, hidden: Tensor, padding: Tensor) -> Tensor:
        query, key, value = (
            part(hidden).unflatten(-1, (HEADS, WIDTH // HEADS)).transpose(1, 2)
            for part in (self.query, self.key, self.value)
        )
        weights = (query * (WIDTH // HEADS) ** -0.5 @ key.transpose(-1, -2) + padding).softmax(-1)
        return self.finish(hidden, weights @ value)


class Network(nn.Module):
    def __init__(self, vocabulary: int) -> None:
        super().__init__()
        self.words = nn.Embedding(vocabulary, WIDTH).requires_grad_(False)
        self.places = nn.Embedding(PLACES, WIDTH).requires_grad_(False)
        self.word_norm = nn.LayerNorm(WIDTH, 1e-12).requires_grad_(False)
        self.roles = nn.Embedding(EARLIER + 1, WIDTH).requires_grad_(False)
        self.layers = nn.ModuleList(Layer(WIDTH, 1e-12, dropout=0.1) for _ in range(LAYERS))
        self.output = nn.Linear(WIDTH, REFERENT + 1)

    def forward(self, tokens: Tensor, roles: Tensor) -> Tensor:
        """Padding has the role -1."""
        places = (torch.ones_like(tokens).cumsum(1) - 1).clamp(max=PLACES - 1)
        hidden = self.word_norm(self.words(tokens) + self.places(places) + self.roles(roles.clamp(min=0)))
        padding = torch.where(roles < 0, -1e4, 0.0)[:, None, None]
        for layer in self.layers:
            hidden = layer(hidden, padding)
        return 4 * self.output(hidden)  # The base's outputs are small, which would make this layer slow to learn.


_LAYER_NAMES = {
    "query": "attention.self.query",
    "key": "attention.self.key",
    "value": "attention.self.value",
    "mix": "attention.output.dense",
    "first_norm": "attention.output.LayerNorm",
    "widen": "intermediate.dense",
    "narrow": "output.dense",
    "second_norm": "output.LayerNorm",
}


def _commonest(tokenizer: Tokenizer, pieces: list) -> list[int]:
    """The special tokens, the single characters that are not rare, and the pieces of the commonest words."""
    use: Counter[int] = Counter()
    for language, weight in LANGUAGES.items():
        shares = dict(list(wordfreq.get_frequency_dict(language).items())[:30_000])
        for spell, often in ((str, 1), (str.capitalize, 0.1)):
            encoded = tokenizer.encode_batch([spell(word) for word in shares], add_special_tokens=False)
            for tokens, share in zip(encoded, shares.values(), strict=True):
                for token in tokens.ids:
                    use[token] += weight * often * share
    for at, (piece, score) in enumerate(pieces):
        if at < 4 or (len(piece) == 1 and score > -15) or (score > -13 and not any(map(str.isalpha, piece))):
            use[at] = 1000
    return sorted(at for at, _ in use.most_common(VOCABULARY))


def pretrained() -> tuple[Network, Tokenizer]:
    folder = Path(snapshot_download(BASE, revision=REVISION, allow_patterns=["tokenizer.json", "model.safetensors"]))
    described = json.loads((folder / "tokenizer.json").read_text("utf-8"))
    described.update(added_tokens=[], post_processor=None, truncation=None, padding=None)
    pieces = described["model"]["vocab"]
    kept = _commonest(Tokenizer.from_str(json.dumps(described)), pieces)
    described["model"]["vocab"] = [[pieces[at][0], round(pieces[at][1], 3)] for at in kept]
    described["model"]["vocab"][:3] = [[f"\x00{at}", 0] for at in range(3)]  # So that nobody can type them.

    base = load_file(folder / "model.safetensors")
    names = {"word_norm": "embeddings.LayerNorm"}
    for at in range(LAYERS):
        names |= {f"layers.{at}.{ours}": f"encoder.layer.{at}.{its}" for ours, its in _LAYER_NAMES.items()}
    state = {f"{ours}.{part}": base[f"{its}.{part}"] for ours, its in names.items() for part in ("weight", "bias")}
    words = state["words.weight"] = base["embeddings.word_embeddings.weight"][kept]
    state["places.weight"] = base["embeddings.position_embeddings.weight"]
    # The lowest layers are not trained, so each role gets a fixed direction that the higher ones can learn to read.
    roles = base["embeddings.token_type_embeddings.weight"][[0] * (EARLIER + 1)].clone()
    directions = torch.randn(3, WIDTH, generator=torch.Generator().manual_seed(0))
    roles[[NEW_LINE, ASSISTANT, EARLIER]] += 0.45 * words.std() * directions
    state["roles.weight"] = roles
    state["output.weight"] = 0.01 * torch.randn(REFERENT + 1, WIDTH)
    bias = state["output.bias"] = torch.full((REFERENT + 1,), -0.8)
    bias[[0, 1]], bias[[BEGINS, ENDS, LEANS]], bias[SECRET] = 0.2, -0.6, -1.2
    network = Network(len(kept))
    network.load_state_dict(state)
    return network, Tokenizer.from_str(json.dumps(described))
