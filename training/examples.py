"""The training examples."""

import json
from dataclasses import dataclass
from pathlib import Path

from benchmarks import datasets
from duly.core.reconcile import Candidate, Claim
from duly.core.records import Statement, Vectors
from duly.language import features, speech, wording

DATA = Path(__file__).with_name("data")


@dataclass
class Case:
    source: str
    family: int  # Variants of one case share a fold.
    claim: Claim
    pairs: list
    false: set


def rows(name):
    return [json.loads(line) for line in (DATA / name).read_text("utf-8").splitlines()]


def make_case(local, source, family, row, *, explicit, query):
    text, occasion = row["correction"], row["query"] if query else None
    vectors = local.embedder.embed([*row["memories"], text, *([f"{occasion} {text}", occasion] if query else [])])
    stored, said = vectors[: len(row["memories"])], vectors[len(row["memories"]) :]
    output = row.get("output") if query else None
    claim = Claim(text, Vectors(*said[:2]), explicit, occasion, said[2] if query else None, output)
    candidates = [
        Candidate(Statement(user_id="u", id=str(at), group="", topic="", content=memory), Vectors(vector))
        for at, (memory, vector) in enumerate(zip(row["memories"], stored, strict=True))
    ]
    return Case(
        source,
        family,
        claim,
        features.pairs(claim, candidates, local.recent.embed),
        set(map(str, row["retire"])),
    )


def cases(local, data):
    found = []
    for family, row in enumerate(rows("corrections.jsonl")):
        found.append(make_case(local, "correction", family, row, explicit=True, query=True))
        if row["kind"] != "terse":
            found.append(make_case(local, "correction without a query", family, row, explicit=True, query=False))
    for family, row in enumerate(rows("chat.jsonl")):
        found.append(make_case(local, "chat", family, row, explicit=False, query=False))
    for family, row in enumerate(memora_rows(local, data)):
        found.append(make_case(local, "memora", family // 40, row, explicit=False, query=False))
    return found


def memora_statement(chat):
    """The sentence that names the chat's item."""
    details = chat["operation_details"]
    item = wording.read(f"{details['item']} {details.get('old_item', '')}").terms
    said = [
        speech.without_preface(s) for turn in datasets.user_turns(chat, flagged=True) for s in wording.sentences(turn)
    ]
    for at in reversed(range(1, len(said))):
        if speech.refers_back(said[at]):
            said[at - 1 : at + 1] = [" ".join(said[at - 1 : at + 1])]
    best = max(said, key=lambda sentence: len(item & wording.read(sentence).terms), default="")
    return best if item & wording.read(best).terms else None


def memora_rows(local, data):
    for timeline in datasets.memora(data, training=True):
        state, withdrawn = {}, []
        for chat in datasets.preference_chats(timeline):
            statement, (target, key) = memora_statement(chat), datasets.preference_keys(chat)
            old = state.pop(target, None)
            if statement and state and (old or target is None):
                memories = [*state.values(), *withdrawn]
                vectors = local.embedder.embed([statement, *memories])
                nearest = [memories[at] for at in (vectors[1:] @ vectors[0]).argsort()[-8:]]
                nearest += [
                    m for m in memories if m not in nearest and wording.read(m).terms & wording.read(statement).former
                ][:8]
                # A withdrawal of the same item is no longer true once the item is taken up again.
                item = wording.read(chat["operation_details"]["item"]).terms
                nearest = [m for m in nearest if m not in withdrawn or not item <= wording.read(m).terms]
                if old or nearest:
                    yield {
                        "memories": [old, *nearest] if old else nearest,
                        "correction": statement,
                        "retire": [0] * bool(old),
                    }
            if statement and key:
                state[key] = statement
            elif statement:
                withdrawn.append(statement)


def sentences(data):
    """(text, whether it is lasting, source)"""
    found = [
        (line, name == "lasting", name)
        for name in ("lasting", "passing")
        for line in (DATA / f"{name}.txt").read_text("utf-8").splitlines()
    ]
    found += [(row["correction"], True, "chat") for row in rows("chat.jsonl")]
    found += [(row["memories"][0], True, "memories") for row in rows("chat.jsonl") + rows("corrections.jsonl")[::3]]
    found += [
        (row["correction"], True, "corrections")
        for row in rows("corrections.jsonl")[::4]
        if row["kind"] not in ("terse", "agreement")
    ]
    found += [(row["query"], False, "queries") for row in rows("corrections.jsonl")[::2]]
    found += [
        (text, False, "clinc") for text in datasets.small_talk(data, "train")[::2] if not speech.is_question(text)
    ]
    timelines = datasets.memora(data, training=True)
    statements = filter(
        None, (memora_statement(chat) for timeline in timelines for chat in datasets.preference_chats(timeline))
    )
    found += [(text, True, "memora") for text in statements]
    idle = (
        turn
        for timeline in timelines
        for chat in timeline
        if chat["session_type"] == "no_memory"
        for turn in datasets.user_turns(chat)
    )
    remarks = {speech.without_preface(sentence) for turn in idle for sentence in wording.sentences(turn)}
    found += [(text, False, "memora chatter") for text in sorted(remarks) if text and not speech.is_question(text)]
    return found
