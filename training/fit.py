"""Fits the local interpreter's models and writes src/duly/language/weights.json.

    python -m training.fit [--data DIR]

Thresholds come from cross-validation on the training data. The benchmarks' held-out parts are never read.
"""

import argparse
import json
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

from duly.core.settings import Settings
from duly.language import features, fitted, words
from duly.language.embedder import make_embedder
from duly.language.local import LocalInterpreter
from training import examples

OUTPUT = Path(fitted.__file__).with_name("weights.json")
FOLDS = 5
NETWORKS, HIDDEN = 4, 48
# What the thresholds are set to allow, out of fold: the share of cases in which a true memory is retired,
# offers a case, and the share of passing remarks kept.
HARM = {"correction": 0.02, "chat": 0.018}
OFFERS = {"correction": 0.58, "chat": 0.2}
CHATTER = 0.09


def fit_linear(grams, vectors, labels, *, strength, scale):
    """`scale` weighs the embedding against the words; 0 leaves it out."""
    counts = Counter(gram for row in grams for gram in row)
    known = {gram: at for at, gram in enumerate(sorted(gram for gram, count in counts.items() if count >= 3))}
    cells = [(row, known[gram]) for row, found in enumerate(grams) for gram in found if gram in known]
    inputs = sparse.csr_matrix((np.ones(len(cells)), tuple(zip(*cells, strict=True))), (len(grams), len(known)))
    if scale:
        inputs = sparse.hstack([inputs, scale * np.array(vectors)], format="csr")
    model = LogisticRegression(C=strength, max_iter=500).fit(inputs, labels)
    weights = model.coef_[0]
    return {
        "bias": round(float(model.intercept_[0]), 3),
        "grams": {gram: round(float(weights[at]), 2) for gram, at in known.items() if abs(weights[at]) >= 0.015},
        "vector": [round(float(scale * weight), 3) for weight in weights[len(known) :]],
    }


def out_of_fold(grams, vectors, labels, folds, **options):
    """The model fitted on everything, and each example's score from a model that did not see it."""
    scores = np.zeros(len(labels))
    for fold in range(FOLDS):
        seen = np.flatnonzero(folds != fold)
        model = fitted.Linear(
            fit_linear(*([column[at] for at in seen] for column in (grams, vectors, labels)), **options)
        )
        for at in np.flatnonzero(folds == fold):
            scores[at] = model.logit(grams[at], vectors[at])
    return fit_linear(grams, vectors, labels, **options), scores


def fit_network(names, rows, labels):
    """Averages several small networks, which is one wider network."""
    inputs = np.array([[row[name] for name in names] for row in rows], float)
    mean, spread = inputs.mean(axis=0), inputs.std(axis=0) + 1e-6
    members = [
        MLPClassifier(
            (HIDDEN,), alpha=0.8, batch_size=512, learning_rate_init=0.004, max_iter=26, random_state=seed
        ).fit((inputs - mean) / spread, labels)
        for seed in range(NETWORKS)
    ]
    hidden = np.hstack([member.coefs_[0] for member in members]) / spread[:, None]
    return {
        "names": names,
        "hidden": hidden.round(4).tolist(),
        "hidden_bias": (np.hstack([member.intercepts_[0] for member in members]) - mean @ hidden).round(4).tolist(),
        "output": (np.hstack([member.coefs_[1][:, 0] for member in members]) / NETWORKS).round(4).tolist(),
        "bias": round(float(np.mean([member.intercepts_[1] for member in members])), 4),
    }


def fit_judge(cases, semantic):
    owner = np.array([at for at, case in enumerate(cases) for _ in case.pairs])
    pairs = [pair for case in cases for pair in case.pairs]
    labels = np.array([pair.candidate.statement.id in cases[at].false for at, pair in zip(owner, pairs, strict=True)])
    case_folds = np.array([case.family % FOLDS for case in cases])
    folds = case_folds[owner]
    weights = {}
    weights["change"], change = out_of_fold(
        [words.grams(features.claim_reading(case.claim).words) for case in cases],
        [case.claim.vectors.content for case in cases],
        [bool(case.false) for case in cases],
        case_folds,
        strength=0.3,
        scale=2 * semantic,
    )
    weights["stale"], stale = out_of_fold(
        [pair.memory_grams for pair in pairs],
        [pair.candidate.vectors.content for pair in pairs],
        labels,
        folds,
        strength=0.05,
        scale=2 * semantic,
    )
    weights["shape"], shape = out_of_fold(
        [pair.pair_grams for pair in pairs],
        [fitted.interplay(cases[at].claim, pair) for at, pair in zip(owner, pairs, strict=True)],
        labels,
        folds,
        strength=0.1,
        scale=20 * semantic,
    )
    scores = iter(zip(change[owner], stale, shape, strict=True))
    rows = [row for case in cases for row in fitted.stack(case.pairs, [next(scores) for _ in case.pairs])]
    names = sorted(name for name in rows[0] if semantic or name.removesuffix("_lead") not in features.SEMANTIC)
    probabilities = np.zeros(len(rows))
    for fold in range(FOLDS):
        network = fit_network(names, [rows[at] for at in np.flatnonzero(folds != fold)], labels[folds != fold])
        probabilities[folds == fold] = fitted.Network(network).probabilities(
            [rows[at] for at in np.flatnonzero(folds == fold)]
        )
    probabilities = np.array(list(map(fitted.bounded, probabilities, pairs)))
    weights["network"] = fit_network(names, rows, labels)
    weights["thresholds"] = choose_thresholds(cases, owner, labels, probabilities)
    return weights


def choose_thresholds(cases, owner, labels, probabilities):
    thresholds = {}
    source = np.array([cases[at].source for at in owner])
    highest = np.zeros(len(cases))
    np.maximum.at(highest, owner, probabilities)
    first = probabilities == highest[owner]
    totals = Counter(case.source for case in cases)

    def rates(name, retire, offer):
        chosen = source == name
        total = totals[name]
        retired = chosen & (probabilities >= retire)
        offered = chosen & ~retired & (probabilities >= offer * np.where(first, 1, 2))
        stale = sum(len(case.false) for case in cases if case.source == name)
        return {
            "retired": (retired & labels).sum() / stale,
            "or offered": ((retired | offered) & labels).sum() / stale,
            "offers": offered.sum() / total,
            "harm": len(set(owner[retired & ~labels])) / total,
        }

    steps = [step / 200 for step in range(1, 200)]
    for mode in HARM:
        retire = thresholds[f"retire_{mode}"] = next(t for t in steps if rates(mode, t, 1)["harm"] <= HARM[mode])
        thresholds[f"offer_{mode}"] = next(t for t in steps if rates(mode, retire, t)["offers"] <= OFFERS[mode])
    for name in sorted(set(source)):
        mode = "correction" if name.startswith("correction") else "chat"
        found = rates(name, thresholds[f"retire_{mode}"], thresholds[f"offer_{mode}"])
        print(f"  {name}: " + ", ".join(f"{key} {value:.3f}" for key, value in found.items()))
    return thresholds


def fit_gate(sentences, vectors, semantic):
    texts, labels, source = (np.array(column) for column in zip(*sentences, strict=True))
    grams = [features.lasting_grams(text) for text in texts]
    weights, scores = out_of_fold(
        grams, vectors, labels, np.arange(len(texts)) % FOLDS, strength=0.5, scale=4 * semantic
    )
    threshold = float(np.quantile(scores[source == "passing"], 1 - CHATTER))
    print(
        "  kept: "
        + ", ".join(f"{name} {(scores[source == name] > threshold).mean():.3f}" for name in sorted(set(source)))
    )
    return weights, round(threshold, 3)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="folder of the public sets")
    data = parser.parse_args().data
    warnings.simplefilter("ignore", ConvergenceWarning)  # Stopping early is the regulariser.
    embedder = make_embedder(Settings())
    cases = examples.cases(LocalInterpreter(embedder), data)
    sentences = examples.sentences(data)
    vectors = embedder.embed([text for text, _, _ in sentences])
    weights = {"probe": [round(float(value), 3) for value in embedder.embed([fitted.PROBE])[0]]}
    for name, semantic in (("semantic", True), ("lexical", False)):
        print(f"{name}, out of fold:")
        weights[name] = fit_judge(cases, semantic)
        weights[name]["lasting"], weights[name]["thresholds"]["lasting"] = fit_gate(sentences, vectors, semantic)
        print(f"  thresholds: {weights[name]['thresholds']}")
    OUTPUT.write_text(json.dumps(weights, separators=(",", ":"), sort_keys=True) + "\n", "utf-8")


if __name__ == "__main__":
    main()
