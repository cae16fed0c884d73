"""The small fitted models. `training/fit.py` makes them."""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from duly.core.reconcile import Claim
from duly.core.records import Vector
from duly.language.features import Pair, add_lead, claim_reading
from duly.language.words import grams

PROBE = "I moved to a smaller flat near the harbour last spring."
_SURE, _UNSURE = 0.92, 0.45
_SIGNS_OF_CHANGE = (
    *("explicit", "cue_change", "has_former", "denies_any", "other_value"),
    *("plain_swap", "plain_restatement", "same_attribute", "memory_single"),
)


class Linear:
    """A logistic model over words, pairs of words and, if it has weights for one, an embedding."""

    def __init__(self, weights: Mapping[str, Any]) -> None:
        self._bias: float = weights["bias"]
        self._grams: dict[str, float] = weights["grams"]
        self._vector = np.array(weights["vector"], np.float32)

    def logit(self, found: Sequence[str], vector: Vector) -> float:
        semantic = float(self._vector @ vector) if len(self._vector) else 0.0
        return self._bias + semantic + sum(self._grams.get(gram, 0.0) for gram in found)


class Network:
    """One hidden layer over named features."""

    def __init__(self, weights: Mapping[str, Any]) -> None:
        self._names: list[str] = weights["names"]
        self._hidden, self._hidden_bias, self._output = (
            np.array(weights[name]) for name in ("hidden", "hidden_bias", "output")
        )
        self._bias: float = weights["bias"]

    def probabilities(self, rows: Sequence[Mapping[str, float]]) -> list[float]:
        inputs = np.array([[row[name] for name in self._names] for row in rows], np.float64)
        logits = np.maximum(inputs @ self._hidden + self._hidden_bias, 0) @ self._output + self._bias
        return [float(value) for value in 1 / (1 + np.exp(-np.clip(logits, -30, 30)))]


class Models:
    def __init__(self, weights: Mapping[str, Any]) -> None:
        self.lasting, self.change, self.stale, self.shape = (
            Linear(weights[name]) for name in ("lasting", "change", "stale", "shape")
        )
        self.network = Network(weights["network"])
        self.thresholds: dict[str, float] = weights["thresholds"]

    def falsified(self, claim: Claim, pairs: Sequence[Pair]) -> list[float]:
        """For each pair, the probability that the claim makes the stored statement false."""
        change = self.change.logit(grams(claim_reading(claim).words), claim.vectors.content)
        scores = [
            (
                change,
                self.stale.logit(pair.memory_grams, pair.candidate.vectors.content),
                self.shape.logit(pair.pair_grams, interplay(claim, pair)),
            )
            for pair in pairs
        ]
        odds = self.network.probabilities(stack(pairs, scores))
        return [bounded(chance, pair) for chance, pair in zip(odds, pairs, strict=True)]


def bounded(chance: float, pair: Pair) -> float:
    """Some shapes are right more than nine times in ten in training, whatever else the network sees. Others
    are too often harmless to retire anything, so at most they are offered."""
    values = pair.values
    if values["agreeing_refusal"]:
        return 0
    rival = values["same_attribute"] and values["rival_value"] > 0.3 and not values["limited"]
    if rival or values["full_denial"] or values["full_reversal"] or values["answer_swap"]:
        chance = max(chance, _SURE)
    # In chat, likeness alone is no sign of a change.
    worded = any(values[name] for name in _SIGNS_OF_CHANGE) or values["stance"] < 0
    return chance if worded and not (values["only_about_other"] or values["about_answer"]) else min(chance, _UNSURE)


def interplay(claim: Claim, pair: Pair) -> Vector:
    """In which directions the two embeddings agree."""
    said = claim.vectors.content if claim.vectors.occasion is None else claim.vectors.occasion
    return said * pair.candidate.vectors.content


def stack(pairs: Sequence[Pair], scores: Sequence[tuple[float, float, float]]) -> list[dict[str, float]]:
    """The network's inputs: each pair's features, and the linear models' scores."""
    rows = [
        {**pair.values, "change": change, "stale": stale, "shape": shape}
        for pair, (change, stale, shape) in zip(pairs, scores, strict=True)
    ]
    add_lead(rows, "shape")
    return rows


@cache
def _weights() -> dict[str, Any]:
    weights: dict[str, Any] = json.loads((files("duly.language") / "weights.json").read_text("utf-8"))
    return weights


def fitted_on(probe: Vector) -> bool:
    """Whether the embedder that gave this vector for PROBE is the one that training used, under any name."""
    known = np.array(_weights()["probe"], np.float32)
    return known.shape == probe.shape and float(known @ probe) > 0.97


@cache
def models(semantic: bool) -> Models:
    """With another embedder, the models that rest on wording alone."""
    return Models(_weights()["semantic" if semantic else "lexical"])
