"""Fits the choice of memories for a request, on people whose requests name the memories that they need."""

import random
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from duly.recall.request import with_history
from duly.schema.records import MemoryRecord, Vectors
from duly.search import ranking
from duly.search.index import ScopeIndex
from duly.search.relevance import KIND_COLUMNS, TRAITS, Relevance, described
from training.relevance import files
from training.relevance.files import KINDS

RULES_OUT = """
    pregnancy faith food_allergy diet alcohol animal_allergy air_allergy skin drug_allergy medicine diet_illness
    heart_illness injury mobility colour_vision sight hearing travel_fear
""".split()  # noqa: SIM905
PRIVATE = ["breakup", "grief", "mental_health", "income", "numbers"]
# What a mistake weighs, against showing one memory too many.
MISSED, MISSED_IN_A_CHAT, MISSED_CONSTRAINT, SHOWN_WHEN_IDLE, SHOWN_THOUGH_PRIVATE = 4, 12, 16, 4, 6
SHOWN = 0.8  # The share of the needed memories of the held-out people that the threshold lets through.
STEPS, BATCH, SCALE = 1000, 48, 6


@dataclass
class Request:
    arguments: tuple  # Those of `Relevance.features`.
    features: np.ndarray
    itself: np.ndarray
    memories: np.ndarray
    wanted: np.ndarray
    weight: np.ndarray


class Network(nn.Module):
    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.choice, self.dropout = nn.Linear(features, 1), nn.Dropout(0.3)
        self.request_traits, self.memory_traits = nn.Linear(width, TRAITS), nn.Linear(width, TRAITS)

    def forward(self, features, requests, memories):
        """There is a row for each pair of a request and a memory."""
        ours = self.request_traits(self.dropout(SCALE * requests))
        theirs = self.memory_traits(self.dropout(SCALE * memories))
        return self.choice(features)[:, 0] + (ours * theirs).sum(1) / TRAITS**0.5


def layer(name, linear, scale=1):
    return {name: scale * linear.weight.detach().numpy().T, f"{name}_bias": linear.bias.detach().numpy()}


def requests_of(person, embed, relevance):
    memories, requests = person
    index, vectors = ScopeIndex(None), embed(memories)
    records = (MemoryRecord(user_id="", group="", topic="", content=text) for text in memories)
    index.apply(list(zip(records, map(Vectors, vectors), strict=True)))
    kinds = relevance.kinds(vectors)
    rules_out, private = (kinds[:, KIND_COLUMNS] @ np.isin(KINDS, some) for some in (RULES_OUT, PRIVATE))
    for needed, (*history, query) in requests:
        vector, needs = with_history(embed, relevance, query, " ".join(history))
        [scored] = ranking.score([index], {"": {}}, query, vector)
        arguments = (needs, kinds, scored.cosine, scored.keyword, scored.cosine.max())
        wanted = np.array([at in needed for at in range(len(memories))])
        missed = MISSED_IN_A_CHAT if history else MISSED
        surplus = (1 if needed else SHOWN_WHEN_IDLE) + (SHOWN_THOUGH_PRIVATE - 1) * private
        yield Request(
            arguments,
            relevance.features(*arguments).T,
            np.tile(described(needs.vector, needs.kinds), (len(memories), 1)),
            described(vectors, kinds[:, KIND_COLUMNS]),
            wanted,
            np.where(wanted, missed + (MISSED_CONSTRAINT - missed) * rules_out, surplus),
        )


def fitted(requests):
    network, chance = Network(requests[0].features.shape[1], requests[0].itself.shape[1]), random.Random(0)
    traits = [*network.request_traits.parameters(), *network.memory_traits.parameters()]
    groups = [{"params": traits, "weight_decay": 2}, {"params": network.choice.parameters(), "lr": 0.08}]
    optimizer = torch.optim.AdamW(groups, 3e-3, weight_decay=0)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, STEPS)
    for _ in range(STEPS):
        batch = chance.sample(requests, BATCH)
        *inputs, wanted, weight = (
            torch.tensor(np.concatenate([getattr(request, name) for request in batch]), dtype=torch.float32)
            for name in ("features", "itself", "memories", "wanted", "weight")
        )
        functional.binary_cross_entropy_with_logits(network(*inputs), wanted, weight).backward()
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
    weights = layer("memory_traits", network.memory_traits, SCALE)
    weights |= {
        name: part / TRAITS**0.5 for name, part in layer("request_traits", network.request_traits, SCALE).items()
    }
    return weights | {"choice": network.choice.weight.detach().numpy()[0], "choice_bias": network.choice.bias.item()}


def choice(embed, maps):
    """Every fifth person is held out, to choose the threshold."""
    width = len(maps["kinds"]) + len(KINDS)
    weights = {"rules_out": np.isin(KINDS, RULES_OUT), "private": np.isin(KINDS, PRIVATE), "least": 0}
    weights |= {"memory_traits": np.zeros((width, TRAITS)), "memory_traits_bias": np.zeros(TRAITS)}
    people, relevance = files.people(), Relevance(maps | weights)
    taught = [person for at, person in enumerate(people) if at % 5]
    weights |= fitted([request for person in taught for request in requests_of(person, embed, relevance)])

    relevance = Relevance(maps | weights)
    held_out = [request for person in people[::5] for request in requests_of(person, embed, relevance)]
    rows = [(relevance.fitted_margins(*r.arguments, np.arange(len(r.wanted))), r.wanted) for r in held_out]
    least = np.quantile(np.concatenate([margins[wanted] for margins, wanted in rows]), 1 - SHOWN)
    others = np.mean([(margins[~wanted] > least).sum() for margins, wanted in rows])
    empty = np.mean([margins.max() <= least for margins, wanted in rows if not wanted.any()])
    print(f"weights {weights['choice'].round(2)}, threshold {least:.2f}")
    print(f"{others:.1f} others a request, and {empty:.0%} of idle requests left empty")
    return weights | {"least": least}
