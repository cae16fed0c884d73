"""Chooses the reader's threshold on the quantised model, from chats by writers that it never saw.

python -m training.reader.calibrate [--model DIR] [--errors]
"""

import argparse
import json
from dataclasses import asdict
from pathlib import Path
from statistics import mean

from duly.text.reader.model import FOLDER, Reader, Thresholds
from duly.text.reader.packing import KEPT, Before
from training.reader import examples

PASSING, SECRET = 0.7, 0.3  # In doubt a fact is kept for longer, and a word is masked.
STEPS = (0.15, 0.2, 0.3)
JUNK_COSTS = 0.3  # As many lost facts. The judge takes out much of the junk afterwards.


def overlap(span, others):
    """The share of a span that the others cover."""
    return sum(max(0, min(span.end, o.end) - max(span.start, o.start)) for o in others) / (span.end - span.start)


def read_all(folder, keep, cases):
    (folder / "thresholds.json").write_text(json.dumps(asdict(Thresholds(keep, PASSING, SECRET)), indent=1) + "\n")
    reader = Reader(folder)
    return [reader.read(case.message.text, Before(case.assistant.text, case.user.text)) for case in cases]


def errors(case, marked):
    """The facts that were lost, the junk that was kept, and whether a request or a secret was misread."""
    wanted, kept = [span for span in case.message.spans if span.mark in KEPT], marked.having(*KEPT)
    asked = {span.mark for span in case.message.spans} - {*KEPT, "referent"}
    found = {span.mark for span in marked.spans} - {*KEPT} | ({"secret"} if marked.secrets else set())
    lost = sum(overlap(span, kept) < 0.6 for span in wanted)
    return lost, sum(overlap(span, wanted) < 0.3 for span in kept), asked != found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, default=FOLDER)
    parser.add_argument("--errors", action="store_true", help="list the messages that it gets wrong")
    options = parser.parse_args()
    cases, costs = examples.written("tuning/chats"), {}
    facts = sum(span.mark in KEPT for case in cases for span in case.message.spans)
    for keep in STEPS:
        lost, junk, misread = zip(*map(errors, cases, read_all(options.model, keep, cases)), strict=True)
        costs[keep] = sum(lost) + JUNK_COSTS * sum(junk)
        print(f"{keep}: {sum(lost) / facts:.1%} lost, junk in {mean(map(bool, junk)):.1%}, {mean(misread):.1%} misread")
    for case, marked in zip(cases, read_all(options.model, min(costs, key=costs.get), cases), strict=True):
        if options.errors and any(found := errors(case, marked)):
            text = case.message.text
            print(found, repr(text), [(span.mark, text[span.start : span.end]) for span in marked.spans])


if __name__ == "__main__":
    main()
