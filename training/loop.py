"""The training loop of both models. It saves its place every few minutes, and carries on from there."""

import argparse
import random
import time
from pathlib import Path

import torch

SAVE_SECONDS = 180


def options(description, name, passes):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="folder of the public sets")
    parser.add_argument("--work", type=Path, default=Path("build", name), help="folder of the checkpoint")
    parser.add_argument("--passes", type=int, default=passes, help="stop after this many")
    torch.manual_seed(0)
    return parser.parse_args()


def batches(rows, tokens, chance):
    """Of similar lengths, so that little is padding."""
    rows.sort(key=lambda row: len(row[1].tokens) + 3 * chance.random())
    found = [[]]
    for row in rows:
        if (len(found[-1]) + 1) * len(row[1].tokens) > tokens:
            found.append([])
        found[-1].append(row)
    chance.shuffle(found)
    return found


def train(model, options, draw, rate, loss_of):
    """`draw` gives one pass's batches, and `rate` the learning rate after so many passes, such as 2.5."""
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

    for number in range(done[0], options.passes):
        steps = draw(number, random.Random(number))
        losses, saved_at = [], time.monotonic()
        for step in range(done[1] if number == done[0] else 0, len(steps)):
            optimizer.param_groups[0]["lr"] = rate(number + step / len(steps))
            loss = loss_of(steps[step])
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
