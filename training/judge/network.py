"""The judge's network: DeBERTa-v3 with positions and attention laid out by `duly.text.judge.packing`.

It is written out here because the library's version takes no positions, and because it needs only short distances,
which makes a step on a CPU much cheaper.
"""

import json
from pathlib import Path

import torch
from huggingface_hub import snapshot_download
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional

from duly.text.judge.model import WRONG
from training.layer import BaseLayer

BASE = "cross-encoder/nli-deberta-v3-base"
REVISION = "6c749ce3425cd33b46d187e45b92bbf96ee12ec7"
WIDTH, HEADS, LAYERS = 768, 12, 12
REACH = 64  # Longer distances count as this one.
COMMON_TOKENS = 52_000  # The base's vocabulary is ordered by frequency. Rarer words are read in pieces.


class Layer(BaseLayer):
    def forward(self, hidden: Tensor, distances: Tensor, distance: Tensor, hidden_from: Tensor) -> Tensor:
        def heads(rows: Tensor) -> Tensor:
            return rows.unflatten(-1, (HEADS, WIDTH // HEADS)).transpose(-2, -3)

        scale = (3 * WIDTH // HEADS) ** -0.5
        query, key = heads(self.query(hidden)) * scale, heads(self.key(hidden))
        to_distance = (query @ heads(self.key(distances)).transpose(-1, -2)).gather(-1, distance)
        from_distance = (heads(self.query(distances)) * scale @ key.transpose(-1, -2)).gather(-2, distance)
        weights = (query @ key.transpose(-1, -2) + to_distance + from_distance + hidden_from).softmax(-1)
        return self.finish(hidden, weights @ heads(self.value(hidden)))


class Network(nn.Module):
    def __init__(self, vocabulary: int) -> None:
        super().__init__()
        self.words = nn.Embedding(vocabulary, WIDTH).requires_grad_(False)
        self.word_norm = nn.LayerNorm(WIDTH, 1e-7).requires_grad_(False)
        self.distances = nn.Parameter(torch.zeros(2 * REACH, WIDTH), requires_grad=False)
        self.layers = nn.ModuleList(Layer(WIDTH, 1e-7, dropout=0) for _ in range(LAYERS))
        self.pool, self.output = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WRONG + 1)

    def forward(self, tokens: Tensor, positions: Tensor, segments: Tensor) -> Tensor:
        """Padding has the segment -1."""
        reader, read = segments[:, :, None], segments[:, None, :]
        both_cls = (positions[:, :, None] == 0) & (positions[:, None, :] == 0)
        visible = ((reader == read) | (reader == 0) | (read == 0) | both_cls) & (read >= 0)
        hidden_from = torch.where(visible, 0.0, -1e4)[:, None]
        distance = (positions[:, :, None] - positions[:, None, :] + REACH).clamp(0, 2 * REACH - 1)
        distance = distance[:, None].expand(-1, HEADS, -1, -1)
        hidden = self.word_norm(self.words(tokens).float())
        for layer in self.layers:
            hidden = layer(hidden, self.distances, distance, hidden_from)
        return self.output(functional.gelu(self.pool(hidden)))


_LAYER_NAMES = {
    "query": "attention.self.query_proj",
    "key": "attention.self.key_proj",
    "value": "attention.self.value_proj",
    "mix": "attention.output.dense",
    "first_norm": "attention.output.LayerNorm",
    "widen": "intermediate.dense",
    "narrow": "output.dense",
    "second_norm": "output.LayerNorm",
}


def pretrained() -> tuple[Network, Tokenizer]:
    """The base model with a smaller vocabulary. Its three classes start off the judge's four verdicts."""
    folder = Path(snapshot_download(BASE, revision=REVISION, allow_patterns=["tokenizer.json", "model.safetensors"]))
    described = json.loads((folder / "tokenizer.json").read_text("utf-8"))
    pieces = described["model"]["vocab"]
    kept = [at for at, (piece, _) in enumerate(pieces) if at < COMMON_TOKENS or len(piece) == 1]
    described["model"]["vocab"] = [[pieces[at][0], round(pieces[at][1], 3)] for at in kept]
    # With no added tokens, a user who types "[SEP]" gets ordinary letters.
    described["model"]["vocab"][:3] = [[f"\x00{at}", 0] for at in range(3)]
    described.update(added_tokens=[], post_processor=None, truncation=None, padding=None)

    base = load_file(folder / "model.safetensors")
    names = {"word_norm": "deberta.embeddings.LayerNorm", "pool": "pooler.dense"}
    for at in range(LAYERS):
        names |= {f"layers.{at}.{ours}": f"deberta.encoder.layer.{at}.{its}" for ours, its in _LAYER_NAMES.items()}
    state = {f"{ours}.{part}": base[f"{its}.{part}"] for ours, its in names.items() for part in ("weight", "bias")}
    state["words.weight"] = base["deberta.embeddings.word_embeddings.weight"][kept]
    distances = base["deberta.encoder.rel_embeddings.weight"][256 - REACH : 256 + REACH]
    norm = (base[f"deberta.encoder.LayerNorm.{part}"] for part in ("weight", "bias"))
    state["distances"] = functional.layer_norm(distances, (WIDTH,), *norm, 1e-7)

    contradiction, entailment, neutral = range(3)
    classes = [neutral, contradiction, contradiction, entailment]
    state["output.weight"] = torch.cat([base["classifier.weight"][classes] / 2, 0.02 * torch.randn(4, WIDTH)])
    state["output.bias"] = torch.tensor([1.0, 0, -2, -1, 0, -2, 1, -1])
    network = Network(len(kept))
    network.load_state_dict(state)
    return network, Tokenizer.from_str(json.dumps(described))
