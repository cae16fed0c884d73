"""Trains the judge. It saves its place every few minutes, and carries on from there when it is run again.

python -m training.judge.fit [--data DIR] [--work DIR] [--passes N]
"""

import torch
from torch.nn import functional

from duly.text.judge.model import COMPATIBLE, FOREIGN, FRAGMENT, LASTING, PARTLY, REPLACED, SAME, WRONG
from duly.text.judge.packing import pack
from training import loop
from training.judge import examples, network

# For each pass: its share of the single cases, of the families, of HARD and of HARDEST, and its first and last rate.
PASSES = [
    (1, 0, 0, 0, 1e-5, 9e-5),
    (0.5, 1, 1, 0, 9e-5, 4e-5),
    (0.5, 1, 1, 0, 4e-5, 0),
    (0.005, 0.015, 0.05, 0, 5e-6, 8e-5),
    (0.04, 0.17, 1, 0, 8e-5, 7e-5),
    (0.04, 0.17, 1, 0, 7e-5, 5e-5),
    (0.04, 0.17, 1, 0, 5e-5, 2.5e-5),
    (0.04, 0.17, 1, 0, 2.5e-5, 0),
    (0.08, 0.17, 0.3, 1, 5e-5, 3e-5),
    (0.08, 0.17, 0.3, 1, 3e-5, 0),
    (0.03, 0.06, 0.1, 0.6, 2e-5, 0),
]
# The kinds that the model is slowest to learn.
HARD = {"bare", "besides", "confirmations", "elsewhere", "everyday", "lives", "lookalikes", "oblique"}
HARDEST = {"several", "starts", "strangers"}
FROZEN_LAYERS = 3
ALLOWED = {
    None: [COMPATIBLE],
    "r": [REPLACED],
    "p": [PARTLY],
    "s": [SAME],
    "true": [COMPATIBLE, SAME],
    "unknown": [COMPATIBLE, REPLACED, PARTLY, SAME],
}


def packed(tokenizer, example):
    memories = [(memory.content, memory.about) for memory in example.memories]
    return pack(tokenizer, example.statement, example.request, example.answer, memories)


def run(model, batch):
    width = max(len(laid.tokens) for _, laid in batch)

    def padded(name, filler):
        return torch.tensor([getattr(laid, name) + [filler] * (width - len(laid.tokens)) for _, laid in batch])

    return model(padded("tokens", 0), padded("positions", 1), padded("segments", -1))


def _yes_or_no(logit, truth):
    target = torch.tensor(truth, dtype=torch.float32)
    return functional.binary_cross_entropy_with_logits(logit, 0.99 * target + 0.005, reduction="sum")


def _language(words, english):
    return 0.5 * _yes_or_no(words[:, FOREIGN].mean(), not english)


def loss_of(example, laid, output):
    loss = _language(output[laid.statement], example.english)
    if example.lasting is not None:
        loss = loss + 0.5 * _yes_or_no(output[0, LASTING], example.lasting)
    if not example.memories:
        return loss
    heads = output[laid.starts]
    verdicts = heads[:, : SAME + 1].log_softmax(-1)
    for memory, verdict, start, offsets in zip(example.memories, verdicts, laid.starts, laid.offsets, strict=True):
        loss = loss - verdict[ALLOWED[memory.label]].logsumexp(0)
        loss = loss + 0.5 * _language(output[start + 1 : start + 1 + len(offsets)], memory.english)
        if memory.wrong_words is not None:
            loss = loss + 0.5 * _yes_or_no(output[start, FRAGMENT], bool(memory.wrong_words))
        if memory.wrong_words:
            first = memory.content.index(memory.wrong_words)
            wrong = [end > first and begin < first + len(memory.wrong_words) for begin, end in offsets]
            loss = loss + 0.25 * _yes_or_no(output[start + 1 : start + 1 + len(offsets), WRONG], wrong)
    # The memories compete: one that is changed must stand out from those that are not.
    change = verdicts[:, [REPLACED, PARTLY]].logsumexp(-1) - verdicts[:, [COMPATIBLE, SAME]].logsumexp(-1)
    changed = [at for at, memory in enumerate(example.memories) if memory.label in ("r", "p")]
    unchanged = [at for at, memory in enumerate(example.memories) if memory.label in (None, "s")]
    for at in changed:
        loss = loss - 0.5 / len(changed) * change[[at, *unchanged]].log_softmax(0)[0]
    return loss


def main():
    options = loop.options(__doc__, "judge", len(PASSES))
    model, tokenizer = network.pretrained()
    model.layers[:FROZEN_LAYERS].requires_grad_(False)
    kinds = {path.stem.partition("-")[0] for path in (examples.DATA / "families").iterdir()}
    sources = [examples.single_cases(options.data)]
    for chosen in (kinds - HARD - HARDEST, HARD, HARDEST):
        cases = [case for kind in sorted(chosen) for case in examples.family_cases("families", f"{kind}-*.txt")]
        sources.append(examples.shortlisted(cases))

    def draw(number, chance):
        *shares, first_rate, last_rate = PASSES[number]
        cases = []
        for source, share in zip(sources, shares, strict=True):
            cases += chance.sample(source, round(share * len(source)))
        return [(example, packed(tokenizer, example)) for example in examples.variants(cases, chance)], (
            first_rate,
            last_rate,
        )

    def loss(batch):
        return sum(loss_of(*row, output) for row, output in zip(batch, run(model, batch).unbind(), strict=True))

    loop.train(model, options, draw, loss)


if __name__ == "__main__":
    main()
