"""Fits the maps of relevance, in a few minutes, and writes them into the package.

python -m training.relevance.fit [--data DIR]
"""

import argparse
import random
from itertools import compress
from pathlib import Path

import numpy as np
import torch
import wordfreq
from torch import nn
from torch.nn import functional

from benchmarks import datasets
from duly.schema.settings import load_settings
from duly.search.relevance import FILE, FOLLOWS, FOREIGN, PERSONAL, chance
from duly.text.embedder import make_embedder
from duly.text.words import words
from training.reader import chats, examples
from training.relevance import files
from training.relevance.choice import choice, layer
from training.relevance.files import KINDS

CODE = ["dev_stack", "dev_tools", "code_style"]
WIDTH, SCALE = 256, 12  # Unit vectors have small entries, from which a layer learns slowly.


def fit(network, inputs, targets, known, *, steps, decay, noise):
    """`known` weighs each target, and is 0 where it is not known."""
    inputs, targets, known = (
        torch.tensor(np.array(values), dtype=torch.float32) for values in (inputs, targets, known)
    )
    optimizer = torch.optim.AdamW(network.parameters(), 5e-3, weight_decay=decay)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, steps)
    for _ in range(steps):
        batch = torch.randint(len(inputs), (256,))
        logits = network(SCALE * (inputs[batch] + noise * torch.randn(256, inputs.shape[1])))
        functional.binary_cross_entropy_with_logits(logits, targets[batch], known[batch]).backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()


def from_chats(pick):
    """Passages of the reader's chats: those in English, and those in other languages."""
    found = {True: [], False: []}
    for example in examples.written():
        found[example.language == "en"] += [text for text in pick(example.message) if "{" not in text and len(text) > 8]
    # Chats in any language hold English logs and code.
    common = set(wordfreq.top_n_list("en", 5000))
    found[False] = [text for text in found[False] if sum(len(w) > 3 and w in common for w in words(text)) < 2]
    return (random.Random(0).sample(texts, 1000) for texts in found.values())


def table(embed, width, *parts):
    """Each part is (texts, the columns that are set for each, the columns that are known)."""
    inputs, targets, known = [], [], []
    for texts, labels, columns in parts:
        inputs += list(embed(texts))
        for label in labels if isinstance(labels, list) else [labels] * len(texts):
            targets.append(np.zeros(width))
            known.append(np.zeros(width))
            targets[-1][list(label)], known[-1][columns] = 1, 1
    return inputs, targets, known


def kinds_of_memories(embed):
    labels, texts = zip(*files.labelled("memories"), strict=True)
    english, foreign = from_chats(lambda turn: [turn.text[s.start : s.end] for s in turn.spans if s.mark in chats.KEPT])
    everything, network = slice(None), nn.Linear(384, len(KINDS) + 1)
    parts = (texts, list(labels), everything), (english, (), FOREIGN), (foreign, (FOREIGN,), everything)
    nn.init.constant_(network.bias, -5)
    fit(network, *table(embed, len(KINDS) + 1, *parts), steps=3000, decay=0.05, noise=0.02)
    return layer("kinds", network, SCALE)


def instructions(embed, by_kind):
    """Whether a memory says how to answer, whatever is asked. A rule for code does not, since only code needs it."""
    spans = [(e.message.text[s.start : s.end], s) for e in examples.written() for s in e.message.spans if not s.leans]
    styles, facts = (sorted({text for text, span in spans if span.mark == mark}) for mark in ("style", "fact"))
    for_code = (
        chance(embed(styles) @ by_kind["kinds"] + by_kind["kinds_bias"])[:, :FOREIGN] @ np.isin(KINDS, CODE) > 0.2
    )
    facts += 2 * [*compress(styles, for_code), *(text for _, text in files.labelled("memories"))]
    styles = [*compress(styles, ~for_code), *5 * (files.FOLDER / "instructions.txt").read_text("utf-8").splitlines()]
    network = nn.Linear(384, 1)
    fit(network, *table(embed, 1, (styles, (0,), 0), (facts, (), 0)), steps=2500, decay=0.03, noise=0.025)
    return layer("instructs", network, SCALE)


def needs_of_requests(embed, data):
    labels, texts = zip(*files.labelled("requests"), strict=True)
    english, foreign = from_chats(lambda turn: [turn.text])
    follow_ups = (files.FOLDER / "follow-ups.txt").read_text("utf-8").splitlines()
    parts = (
        (texts, [[*kinds, PERSONAL] if kinds else [] for kinds in labels], slice(None)),
        (datasets.small_talk(data, "train")[::4], (), slice(None)),
        (follow_ups, (FOLLOWS,), [FOLLOWS, FOREIGN]),
        (english, (), FOREIGN),
        (foreign, (FOREIGN,), FOREIGN),
    )
    network = nn.Sequential(nn.Linear(384, WIDTH), nn.ReLU(), nn.Dropout(0.3), nn.Linear(WIDTH, len(KINDS) + 3))
    fit(network, *table(embed, len(KINDS) + 3, *parts), steps=2500, decay=0.4, noise=0.04)
    return layer("hidden", network[0], SCALE) | layer("needs", network[3])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="folder of the public sets")
    torch.manual_seed(0)
    embed = make_embedder(load_settings()).embed
    weights = kinds_of_memories(embed)
    weights |= instructions(embed, weights) | needs_of_requests(embed, parser.parse_args().data)
    weights |= choice(embed, weights)
    np.savez_compressed(FILE, **{name: np.asarray(values, np.float16) for name, values in weights.items()})


if __name__ == "__main__":
    main()
