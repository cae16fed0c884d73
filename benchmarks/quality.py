"""Prints the quality figures as a Markdown table. With DULY_MODEL set, Duly's column scores that LLM."""

import argparse
import os
import sys
from collections import defaultdict
from contextlib import closing
from pathlib import Path

from benchmarks import chats, datasets, prompts, systems, tasks

SYSTEMS = {
    "duly": systems.DulyMemory,
    "oracle": systems.Oracle,
    "append": systems.AppendOnly,
    "nearest": systems.ReplaceNearest,
    "mem0": systems.Mem0,
}


def suite(data, every):
    """`every` thins out the larger sets."""

    def idle_chats():
        chats = (chat for timeline in datasets.memora(data, training=False) for chat in timeline)
        return [datasets.user_turns(chat) for chat in chats if chat["session_type"] == "no_memory"][::every]

    def preferences():
        return [[pair["preference"]] for topic in datasets.prefeval(data) for pair in topic][::every]

    def corrections(path, field="correction"):
        return lambda system: tasks.corrections(system, datasets.read_lines(path)[::every], field)

    return {
        "Hard corrections": corrections(datasets.HARD),
        "Unseen corrections": corrections(datasets.UNSEEN),
        "Unseen, sent as comments": corrections(datasets.UNSEEN, "comment"),
        "Tuning corrections": corrections(datasets.TUNING),
        "People's corrections": corrections(data / "sgd" / "corrections.jsonl"),
        "Corrections in other languages": corrections(datasets.LANGUAGES),
        "Venting": lambda s: tasks.venting(s, datasets.read_lines(datasets.VENTING)),
        "Easier corrections": corrections(datasets.HELD_OUT),
        "Complaints that contradict nothing": lambda s: tasks.agreement(s, datasets.read_lines(datasets.AGREEMENT)),
        "Memora changes": lambda s: tasks.memora_changes(s, data),
        "MSC personas": lambda s: tasks.compatible(s, datasets.personas(data)[:: 2 * every]),
        "PrefEval preferences": lambda s: tasks.stored(s, preferences()),
        "Memora chats with nothing to keep": lambda s: tasks.stored(s, idle_chats()),
        "CLINC small talk": lambda s: tasks.stored(s, [[text] for text in datasets.small_talk(data, "val")][::every]),
        "Taskmaster orders": lambda s: tasks.stored(
            s, [[text] for text in datasets.orders(data, "test")][:: 3 * every]
        ),
        "LoCoMo": lambda s: tasks.locomo(s, data),
        "PrefEval search": lambda s: tasks.prefeval(s, data),
        "PAHF": lambda s: tasks.pahf(s, data, every),
    }


def own_suite(data, every):
    """What only Duly does."""
    return {
        "Unseen chats": lambda s: chats.whole_chats(s.duly, datasets.read_lines(datasets.UNSEEN_CHATS)),
        "Unseen borrowed words": lambda s: chats.borrowed(s.duly, datasets.read_lines(datasets.UNSEEN_BORROWED)),
        "Whole chats": lambda s: chats.whole_chats(s.duly, datasets.read_lines(datasets.CHATS)),
        "Borrowed words": lambda s: chats.borrowed(s.duly, datasets.read_lines(datasets.BORROWED)),
        "People's chats": lambda s: chats.peoples_turns(s.duly, list(datasets.msc_turns(data))[::every]),
        "A month of chats": lambda s: prompts.month(s.duly, datasets.read_lines(datasets.MONTH)),
        "PrefEval prompts": lambda s: prompts.prefeval(s.duly, datasets.prefeval(data)),
        "iKAT prompts": lambda s: prompts.ikat(s.duly, datasets.ikat(data)),
        "Constraints": lambda s: prompts.constraints(s.duly, datasets.read_json(datasets.CONSTRAINTS)),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of the public sets")
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS))
    parser.add_argument("--only", nargs="+", default=[""], help="run the tasks whose names contain one of these")
    parser.add_argument("--every", type=int, default=1, help="use every Nth case of the larger sets")
    parser.add_argument("--chart", type=Path, help="draw the unseen corrections in this image")
    options = parser.parse_args()
    figures = defaultdict(dict)
    names = []
    for kind in (SYSTEMS[key] for key in options.systems):
        model = os.environ.get("DULY_MODEL") if kind is systems.DulyMemory else None
        names.append(f"{kind.name} with {model}" if model else kind.name)
        own = own_suite(options.data, options.every) if kind is systems.DulyMemory else {}
        for task, run in (own | suite(options.data, options.every)).items():
            can_run = kind is not systems.Oracle or "corrections" in task.lower()
            if can_run and any(part.lower() in task.lower() for part in options.only):
                print(f"{names[-1]}: {task}", file=sys.stderr)
                with closing(kind()) as system:
                    for measure, value in run(system).items():
                        figures[f"{task}: {measure}"][names[-1]] = round(value, 2)
    print(f"| Measure | {' | '.join(names)} |\n|---|{'--:|' * len(names)}")
    for measure, row in figures.items():
        digits = 2 if "a case" in measure else 1
        cells = (f"{row[name]:.{digits}f}" if name in row else "" for name in names)
        print(f"| {measure} | {' | '.join(cells)} |")
    if options.chart:
        chart(figures, options.chart)


def chart(figures, path):
    from matplotlib import pyplot

    measures = ["stale memory retired at once, %", "retired or offered, %", "cases with a true memory retired, %"]
    figure, panels = pyplot.subplots(1, 3, figsize=(10, 2.4), sharey=True, layout="constrained")
    for panel, measure in zip(panels, measures, strict=True):
        row = dict(reversed(figures[f"Unseen corrections: {measure}"].items()))
        bars = panel.barh(list(row), list(row.values()), color=["#0c6b60" if "Duly" in n else "#a3b0b2" for n in row])
        panel.bar_label(bars, fmt="%.1f", padding=3)
        panel.set(title=measure.capitalize(), xlim=(0, 110), xticks=[])
        panel.title.set_size(10)
        panel.spines[["top", "right", "bottom"]].set_visible(False)
    figure.savefig(path, dpi=110)


if __name__ == "__main__":
    main()
