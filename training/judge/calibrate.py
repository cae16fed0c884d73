"""Chooses the judge's thresholds on the quantised model, from cases by a writer and on subjects that it never saw.

python -m training.judge.calibrate [--model DIR] [--errors]
"""

import argparse
import json
from dataclasses import asdict, replace
from pathlib import Path
from statistics import mean

from duly.schema.claims import Verdict
from duly.text.judge.model import FOLDER, Judge, Thresholds
from duly.text.judge.verdicts import verdict_on
from training.judge.examples import family_cases

# The shares of cases that the thresholds may get wrong. Harm and doubt are two or three times as common on
# the hard benchmark.
HARMED, DOUBTED, HARMED_IN_CHAT, DOUBTED_IN_CHAT, TAKEN_FOR_A_REPEAT = 0.011, 0.085, 0.012, 0.06, 0.01
LOST_COMMENTS = 0.025
# Below these, the benchmarks show more harm and doubt than the tuning cases do.
LEAST_SURE, LEAST_SURE_IN_CHAT, LEAST_DOUBT = 0.9, 0.9, 0.22
STEPS = [step / 200 for step in range(1, 200)]


def verdicts(reading, *, retire=1.0, ask=1.0, same=1.0):
    opinions = [replace(opinion, readable=opinion.readable and reading.english) for opinion in reading.opinions]
    return [verdict_on(opinion, opinions, retire=retire, ask=ask, same=same) for opinion in opinions]


def wrongly(verdict, allowed, rows, **limits):
    """The share of cases in which a memory with none of the allowed labels gets this verdict."""
    return mean(
        any(
            found is verdict and case.labels.get(at, "-") not in allowed
            for at, found in enumerate(verdicts(reading, **limits))
        )
        for case, reading in rows
    )


def caught(wanted, label, rows, **limits):
    """The share of the memories with this label that get one of the wanted verdicts."""
    return mean(
        verdicts(reading, **limits)[at] in wanted
        for case, reading in rows
        for at in case.labels
        if case.labels[at] == label
    )


def retire_and_ask(name, rows, least, harmed, doubted):
    retire = next(t for t in STEPS if t >= least and wrongly(Verdict.REPLACED, "r", rows, retire=t) <= harmed)
    steps = (t for t in STEPS if t >= LEAST_DOUBT)
    ask = next(t for t in steps if wrongly(Verdict.DOUBTFUL, "rp", rows, retire=retire, ask=t) <= doubted)
    retired = caught({Verdict.REPLACED}, "r", rows, retire=retire)
    offered = caught({Verdict.REPLACED, Verdict.DOUBTFUL}, "r", rows, retire=retire, ask=ask)
    print(f"{name}: {retired:.1%} retired, {offered:.1%} retired or offered")
    return retire, ask


def worth_keeping(name, rows, lost):
    threshold = max(
        t for t in STEPS if mean(r.lasting < t for case, r in rows if case.lasting) <= lost or t == STEPS[0]
    )
    print(f"{name}: {mean(r.lasting >= threshold for case, r in rows if not case.lasting):.1%} of the junk is kept")
    return threshold


def print_errors(rows, limits):
    for case, reading in rows:
        for at, opinion in enumerate(reading.opinions):
            label = case.labels.get(at, "-")
            missed, harmed = (
                label == "r" and opinion.replaced < 0.3,
                label != "r" and opinion.replaced >= 0.8 * limits.retire,
            )
            if missed or harmed:
                print(f"{label} {opinion.replaced:.2f} | {case.memories[at][0]} | {case.request} | {case.wordings[0]}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, default=FOLDER)
    parser.add_argument("--errors", action="store_true", help="list the cases that it gets wrong")
    options = parser.parse_args()
    target = options.model / "thresholds.json"
    if not target.exists():
        target.write_text(json.dumps(asdict(Thresholds(*[0.5] * 6))))
    model, cases = Judge(options.model), family_cases("tuning")
    rows = [(case, model.read(case.wordings[0], case.memories, case.request, case.answer)) for case in cases]
    corrections, chat = ([row for row in rows if bool(row[0].request) == asked] for asked in (True, False))
    same = next(t for t in STEPS if t >= 0.5 and wrongly(Verdict.SAME, "s", rows, same=t) <= TAKEN_FOR_A_REPEAT)
    print(f"repeats: {caught({Verdict.SAME}, 's', rows, same=same):.1%} recognised")
    limits = Thresholds(
        *retire_and_ask("corrections", corrections, LEAST_SURE, HARMED, DOUBTED),
        *retire_and_ask("chat", chat, LEAST_SURE_IN_CHAT, HARMED_IN_CHAT, DOUBTED_IN_CHAT),
        same,
        worth_keeping("comments", corrections, LOST_COMMENTS),
    )
    target.write_text(json.dumps(asdict(limits), indent=1) + "\n")
    print(limits)
    if options.errors:
        print_errors(rows, limits)


if __name__ == "__main__":
    main()
