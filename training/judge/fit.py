"""Trains the judge. It saves its place every few minutes, and carries on from there when it is run again.

python -m training.judge.fit [--data DIR] [--work DIR] [--passes N]
"""

import zlib

import torch
from torch.nn import functional

from duly.text.judge.model import COMPATIBLE, FOREIGN, FRAGMENT, LASTING, PARTLY, REPLACED, SAME, WRONG
from duly.text.judge.packing import pack
from training import adapters, loop
from training.judge import examples, network, passages

# A pass is one of ten slices of the data, so that an unfinished model can be tried, and data added, between them.
SLICES, PASSES = 10, 20
RATE, WARM_UP = 6e-4, 0.15  # The rate rises over this much of a pass, and then falls evenly to 0.
SLOW_TO_LEARN = ("labels", "pooling", "repeats", "several", "starts")  # These kinds are seen twice as often.
BATCH_TOKENS = 900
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
    options = loop.options(__doc__, "judge", PASSES)
    model, tokenizer = network.pretrained()
    adapters.adapt(model.layers)
    model.layers[:FROZEN_LAYERS].requires_grad_(False)
    model.pool.weight.requires_grad_(False)
    slow = [case for kind in SLOW_TO_LEARN for case in examples.family_cases("families", f"{kind}-*.txt")]
    cases = examples.single_cases(options.data) + examples.shortlisted(examples.family_cases("families") + slow)
    cases += passages.cases()

    def draw(number, chance):
        drawn = [case for case in cases if zlib.crc32(case.wordings[0].encode()) % SLICES == number % SLICES]
        rows = [(example, packed(tokenizer, example)) for example in examples.variants(drawn, chance)]
        return loop.batches(rows, BATCH_TOKENS, chance)

    def rate(passes):
        return RATE * min(passes / WARM_UP, 1 - passes / PASSES)

    def loss(batch):
        return sum(loss_of(*row, output) for row, output in zip(batch, run(model, batch).unbind(), strict=True))

    loop.train(model, options, draw, rate, loss)


if __name__ == "__main__":
    main()
