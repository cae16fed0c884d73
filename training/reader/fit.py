"""Trains the reader. If it is stopped, run it again and it carries on.

python -m training.reader.fit [--data DIR] [--work DIR] [--passes N]
"""

import torch
from torch.nn import functional

from duly.text.reader.packing import BEGINS, ENDS, KEPT, LEANS, MARKS, REFERENT, SECRET, Before, pack
from training import loop
from training.reader import examples, network

# For each pass: how much of a full draw it has, the share of the unmarked sentences in that, its shares of HARD and
# of HARDEST, and its first and last rate.
PASSES = [
    (0.1, 0.15, 0.1, 0, 1e-5, 2e-4),
    (1, 0.4, 0, 0, 2e-4, 1.4e-4),
    (1, 0.4, 0, 0, 1.4e-4, 6e-5),
    (1, 0.4, 0, 0, 6e-5, 0),
    (1, 0.15, 0, 0, 1.5e-4, 8e-5),
    (1, 0.15, 0, 0, 8e-5, 0),
    (1, 0.12, 0, 0, 1e-4, 0),
    (0.4, 0.15, 0, 0, 6e-5, 0),
    (0.02, 0.15, 0.04, 0, 5e-6, 1.2e-4),
    (0.4, 0.15, 1, 0, 1.2e-4, 9e-5),
    (0.4, 0.15, 1, 0, 9e-5, 5e-5),
    (0.45, 0.15, 1, 0, 5e-5, 0),
    (0.35, 0.15, 0.45, 1, 7e-5, 4e-5),
    (0.35, 0.15, 0.45, 1, 4e-5, 0),
]
# The chats that the model is slowest to learn.
HARD = {"en-clipped", "en-later-turns", "en-news", "en-not-meant", "en-what-it-points-at"}
HARD |= {f"en-among-{number}" for number in range(1, 5)}
HARDEST = {"en-errands", "en-friendly-1", "en-friendly-2", "en-passwords", "en-pretending"}
REQUEST_WEIGHT = 2.5  # Requests are rare, and a missed one is noticed at once.
BATCH_TOKENS = 1300
FROZEN_LAYERS = 3
COLUMNS = REFERENT + 1
FLAG_WEIGHTS = {BEGINS: 1.5, ENDS: 1.5, LEANS: 0.5, SECRET: 3, REFERENT: 0.5}


def targets(example, laid):
    """For each token: 1 under each mark that is allowed and each flag that is set, and what each column weighs."""
    wanted, weight = torch.zeros(len(laid.tokens), COLUMNS), torch.zeros(len(laid.tokens), COLUMNS)

    def rows(span, part):
        first, offsets = laid.parts[part]
        return [first + at for at, (start, end) in enumerate(offsets) if start < span.end and end > span.start]

    own = slice(1, 1 + len(laid.parts[0][1]))
    wanted[:, 0], weight[own, 0], weight[own, SECRET] = 1, 1, 1
    for span in example.message.spans:
        inside = rows(span, 0)
        if span.mark == "secret":
            wanted[inside, SECRET] = 1
        elif inside and span.mark != "referent":
            wanted[inside, 0] = 0
            for mark in [span.mark] if example.exact else KEPT[:2]:
                wanted[inside, MARKS.index(mark)] = 1
            wanted[inside[0], BEGINS], wanted[inside[-1], ENDS], wanted[inside, LEANS] = 1, 1, float(span.leans)
            weight[inside, LEANS] = 1
            weight[inside, 0] = 1 if span.mark in KEPT else REQUEST_WEIGHT
            if example.exact:
                weight[inside, BEGINS] = weight[inside, ENDS] = 1
            else:
                weight[inside, 0], weight[inside, SECRET] = 0.5, 0
    marks = {span.mark for span in example.message.spans}
    if "remember" in marks or any(span.leans for span in example.message.spans):
        for part, turn in ((1, example.assistant), (2, example.user)):
            first, offsets = laid.parts[part]
            weight[first : first + len(offsets), REFERENT] = 1
            for span in (span for span in turn.spans if span.mark == "referent"):
                wanted[rows(span, part), REFERENT] = 1
    # A long message counts for more than a short one, but not in proportion.
    return wanted, weight / max(4, len(laid.parts[0][1])) ** 0.7


def loss_of(model, batch):
    def padded(rows, filler):
        return torch.nn.utils.rnn.pad_sequence(list(rows), batch_first=True, padding_value=filler)

    tokens, roles = (
        padded((torch.tensor(getattr(laid, name)) for _, laid in batch), filler)
        for name, filler in (("tokens", 1), ("roles", -1))
    )
    wanted, weight = (padded(rows, 0) for rows in zip(*(targets(*row) for row in batch), strict=True))
    output = model(tokens, roles)
    marks = output[..., : len(MARKS)].log_softmax(-1)
    allowed = (marks + torch.where(wanted[..., : len(MARKS)] > 0, 0, -1e4)).logsumexp(-1)
    loss = -((0.99 * allowed + 0.01 * marks.mean(-1)) * weight[..., 0]).sum()
    for column, factor in FLAG_WEIGHTS.items():
        loss = loss + factor * functional.binary_cross_entropy_with_logits(
            output[..., column], wanted[..., column], weight[..., column], reduction="sum"
        )
    return loss


def main():
    options = loop.options(__doc__, "reader", len(PASSES))
    model, tokenizer = network.pretrained()
    model.layers[:FROZEN_LAYERS].requires_grad_(False)
    unmarked = examples.unmarked(options.data)
    names = {path.stem for path in (examples.DATA / "chats").iterdir()}
    others, hard, hardest = (
        [example for name in sorted(chosen) for example in examples.written(pattern=f"{name}.txt")]
        for chosen in (names - HARD - HARDEST, HARD, HARDEST)
    )

    def draw(number, chance):
        size, share, hard_share, hardest_share, _, _ = PASSES[number]

        def some(rows, part):
            return chance.sample(rows, round(part * len(rows)))

        drawn = some(examples.variants(others + some(unmarked, share), chance), size)
        drawn += some(examples.variants(hard, chance), hard_share)
        drawn += some(examples.variants(hardest, chance), hardest_share)
        rows = [(e, pack(tokenizer, e.message.text, Before(e.assistant.text, e.user.text))) for e in drawn]
        return loop.batches(rows, BATCH_TOKENS, chance)

    def rate(passes):
        *_, first, last = PASSES[int(passes)]
        return first + (last - first) * (passes % 1)

    loop.train(model, options, draw, rate, lambda batch: loss_of(model, batch))


if __name__ == "__main__":
    main()
