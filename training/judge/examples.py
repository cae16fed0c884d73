"""Gathers the training cases, and draws a fresh variant of each for every pass."""

import random
import re
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks import datasets
from duly.schema.settings import load_settings
from duly.text.embedder import make_embedder
from duly.text.judge.packing import MOST_MEMORIES, blank
from training.judge import families, memora
from training.judge.families import Case

DATA = Path(__file__).parents[1] / "data"


@dataclass
class Memory:
    content: str
    about: str | None = None
    label: str | None = None
    wrong_words: str | None = None  # Empty if the statement stands alone, and None if that is not known.
    english: bool = True


@dataclass
class Example:
    statement: str
    request: str | None
    answer: str | None
    memories: list[Memory]
    lasting: bool | None
    english: bool


def family_cases(folder: str, pattern: str = "*.txt") -> list[Case]:
    return [
        replace(case, english=not path.name.startswith("foreign"))
        for path in sorted((DATA / folder).glob(pattern))
        for family in families.read(path)
        for case in family
    ]


def shortlisted(cases: list[Case]) -> list[Case]:
    """Of a whole life's memories the judge sees only those nearest to the statement, as it does in use."""
    long = [case for case in cases if len(case.memories) > MOST_MEMORIES]
    if not long:
        return cases
    texts = sorted({text for case in long for text in (case.wordings[0], *dict(case.memories))})
    vectors = dict(zip(texts, make_embedder(load_settings()).embed(texts), strict=True))

    def nearest(case: Case) -> Case:
        closeness = [vectors[text] @ vectors[case.wordings[0]] for text, _ in case.memories]
        kept = sorted(range(len(closeness)), key=lambda at: (at not in case.labels, -closeness[at]))[:MOST_MEMORIES]
        labels = {place: case.labels[at] for place, at in enumerate(kept) if at in case.labels}
        return replace(case, memories=[case.memories[at] for at in kept], labels=labels, wrong_words=None)

    return [nearest(case) if len(case.memories) > MOST_MEMORIES else case for case in cases]


def single_cases(public: Path) -> list[Case]:
    """The cases that come one by one, and the lone sentences that teach what is worth keeping."""
    cases = memora.changes(public)
    for name in ("corrections.jsonl", "chat.jsonl"):
        for row in datasets.read_lines(DATA / name):
            memories, labels = [(text, None) for text in row["memories"]], dict.fromkeys(row["retire"], "r")
            if row["kind"] == "agreement":  # These do not say whether the complaint only repeats a memory.
                labels = dict.fromkeys(range(len(memories)), "true")
            lasting = None if row["kind"] in ("exception", "agreement") else True
            cases.append(
                Case(memories, [row["correction"]], row.get("query"), row.get("output"), labels, None, lasting)
            )
    lasting, passing = ((DATA / name).read_text("utf-8").splitlines() for name in ("lasting.txt", "passing.txt"))
    passing += memora.chatter(public) + datasets.small_talk(public, "train")[::4]
    cases += [Case([], [text], lasting=True) for text in lasting]
    return cases + [Case([], [text], lasting=False) for text in passing]


def plain(case: Case, wording: str) -> Example:
    memories = [
        Memory(content, about, case.labels.get(at), None, case.english)
        for at, (content, about) in enumerate(case.memories)
    ]
    if case.wrong_words is not None:
        for at, label in case.labels.items():
            memories[at].wrong_words = case.wrong_words.get(at, "") if label == "r" else None
    return Example(wording, case.request, case.answer, memories, case.lasting, case.english)


def variants(cases: list[Case], chance: random.Random) -> list[Example]:
    examples = []
    by_language = {english: [c for c in cases if c.english == english and c.memories] for english in (True, False)}
    for case in cases:
        first, *others = chance.sample(case.wordings, len(case.wordings))
        example = plain(case, first)
        if others and case.lasting and not {"s", "p"} & set(case.labels.values()) and chance.random() < 0.5:
            examples.append(_said_again(plain(case, others[0]), first, chance))
        if (
            case.memories
            and (strangers := by_language[not case.english])
            and chance.random() < (0.04 if case.english else 0.3)
        ):
            content, about = chance.choice(chance.choice(strangers).memories)
            example.memories.append(Memory(content, about, "unknown", english=not case.english))
        examples.append(example)
    return [_roughen(_thin(example, chance), chance) for example in examples]


def _said_again(example: Example, earlier: str, chance: random.Random) -> Example:
    """The same statement in other words has already been stored, as Duly would have stored it."""
    about = example.request if chance.random() < 0.8 else None
    for memory in example.memories:
        if memory.wrong_words:
            start = memory.content.index(memory.wrong_words)
            about = blank(memory.content, start, start + len(memory.wrong_words))
    kept = [memory for memory in example.memories if memory.label != "r"]
    return replace(example, memories=[*kept, Memory(earlier, about, "s", english=example.english)])


def _thin(example: Example, chance: random.Random) -> Example:
    """Leaves out some memories that share no word with anything that matters, which teach less for their cost."""

    def long_words(text: str) -> set[str]:
        return {word[:5] for word in re.findall(r"\w{4,}|\d+", text.lower())} - {"user"}

    named = [memory for memory in example.memories if memory.label]
    said = long_words(" ".join([example.statement, example.request or "", *(m.content for m in named)]))
    kept = [m for m in example.memories if m.label or chance.random() < (0.95 if said & long_words(m.content) else 0.7)]
    # With its target gone, a statement that stands alone must not fall on a sibling.
    if len(kept) > len(named) > 0 and all(m.wrong_words == "" for m in named) and chance.random() < 0.06:
        kept = [memory for memory in kept if not memory.label]
    return replace(example, memories=kept or example.memories[:1])


def _roughen(example: Example, chance: random.Random) -> Example:
    """So that neither capitals, a full stop nor a slip of the finger decides anything."""
    text = example.statement
    if chance.random() < 0.15:
        text = text.lower().rstrip(".!")
    elif chance.random() < 0.15:
        text = text[0].upper() + text[1:] + ("." if text[-1].isalnum() else "")
    if chance.random() < 0.05 and (long := list(re.finditer(r"\b[a-z]{6,}", text))):
        at = chance.choice(long).start() + chance.randint(2, 4)
        text = text[:at] + text[at + 1 :]
    return replace(example, statement=text)
