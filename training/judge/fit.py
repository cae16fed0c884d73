"""Trains the judge. It saves its place every few minutes, and carries on from there when it is run again.

python -m training.judge.fit [--data DIR] [--work DIR] [--passes N]
"""

import argparse
import random
import time
from pathlib import Path

import torch
from torch.nn import functional

from duly.text.judge.model import COMPATIBLE, FOREIGN, FRAGMENT, LASTING, PARTLY, REPLACED, SAME, WRONG
from duly.text.judge.packing import pack
from training.judge import examples, network

# For each pass: whether it has the families, the share of the single cases that it has, and its first and last rate.
PASSES = [(False, 1.0, 1e-5, 9e-5), (True, 0.5, 9e-5, 4e-5), (True, 0.5, 4e-5, 0)]
BATCH_TOKENS = 1300
FROZEN_LAYERS = 3
SAVE_SECONDS = 180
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


def batches(tokenizer, drawn, chance):
    """Of similar lengths, so that little is padding."""
    rows = [(example, packed(tokenizer, example)) for example in drawn]
    rows.sort(key=lambda row: len(row[1].tokens) + 3 * chance.random())
    found = [[]]
    for row in rows:
        if (len(found[-1]) + 1) * len(row[1].tokens) > BATCH_TOKENS:
            found.append([])
        found[-1].append(row)
    chance.shuffle(found)
    return found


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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="folder of the public sets")
    parser.add_argument("--work", type=Path, default=Path("build/judge"), help="folder of the checkpoint")
    parser.add_argument("--passes", type=int, default=len(PASSES), help="stop after this many")
    options = parser.parse_args()
    torch.manual_seed(0)
    model, tokenizer = network.pretrained()
    model.layers[:FROZEN_LAYERS].requires_grad_(False)
    trained = [weights for weights in model.parameters() if weights.requires_grad]
    optimizer = torch.optim.AdamW(trained, weight_decay=0.01, betas=(0.9, 0.98), fused=True)
    options.work.mkdir(parents=True, exist_ok=True)
    checkpoint, done = options.work / "checkpoint.pt", (0, 0)
    if checkpoint.exists():
        saved = torch.load(checkpoint)
        model.load_state_dict(saved["model"])
        optimizer.load_state_dict(saved["optimizer"])
        done = saved["done"]

    def save(*place):
        state = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "done": place}
        torch.save(state, checkpoint.with_suffix(".new"))
        checkpoint.with_suffix(".new").replace(checkpoint)

    singles = examples.single_cases(options.data)
    for number in range(done[0], options.passes):
        with_families, share, first_rate, last_rate = PASSES[number]
        chance = random.Random(number)
        cases = chance.sample(singles, round(share * len(singles)))
        cases += examples.family_cases("families") if with_families else []
        steps = batches(tokenizer, examples.variants(cases, chance), chance)
        losses, saved_at = [], time.monotonic()
        for step in range(done[1] if number == done[0] else 0, len(steps)):
            optimizer.param_groups[0]["lr"] = first_rate + (last_rate - first_rate) * step / len(steps)
            outputs = run(model, steps[step])
            loss = sum(loss_of(*row, output) for row, output in zip(steps[step], outputs.unbind(), strict=True))
            (loss / 16).backward()
            torch.nn.utils.clip_grad_norm_(trained, 2.0)
            optimizer.step()
            optimizer.zero_grad()
            losses.append(loss.item() / len(steps[step]))
            if time.monotonic() - saved_at > SAVE_SECONDS:
                save(number, step + 1)
                print(
                    f"pass {number + 1}, step {step + 1} of {len(steps)}: {sum(losses) / len(losses):.3f}", flush=True
                )
                losses, saved_at = [], time.monotonic()
        save(number + 1, 0)


if __name__ == "__main__":
    main()
