"""Cases from three of Memora's personas: tastes that are taken up, changed and dropped, and idle chat."""

import random
from pathlib import Path

from benchmarks import datasets
from duly.text.words import sentences, terms
from training.judge.families import Case


def _sentences(chat, *, flagged=False):
    turns = datasets.user_turns(chat, flagged=flagged)
    return [sentence for turn in turns for sentence in sentences(turn)]


def _overlap(one: str, other: str) -> int:
    return len(set(terms(one)) & set(terms(other)))


def _statement(chat):
    """The sentence that names the chat's item."""
    details = chat["operation_details"]
    item = f"{details['item']} {details.get('old_item', '')}"
    said = _sentences(chat, flagged=True)
    best = max(said, key=lambda sentence: _overlap(item, sentence), default="")
    return best if _overlap(item, best) else None


def changes(data: Path) -> list[Case]:
    cases = []
    for timeline in datasets.memora(data, training=True):
        held, withdrawn = {}, []
        for chat in datasets.preference_chats(timeline):
            statement, (target, key) = _statement(chat), datasets.preference_keys(chat)
            old = held.pop(target, None)
            if statement and (old or target is None):
                # A withdrawal of the same item is no longer true once the item is taken up again.
                item = chat["operation_details"]["item"]
                others = [*held.values(), *(text for text in withdrawn if not _overlap(item, text))]
                others.sort(key=lambda text: -_overlap(statement, text))
                memories = [(text, None) for text in [old, *others[:2]] if text]
                cases.append(Case(memories, [statement], labels={0: "r"} if old else {}, lasting=True))
            if statement and key:
                held[key] = statement
            elif statement:
                withdrawn.append(statement)
    return cases


def chatter(data: Path) -> list[str]:
    chats = (chat for timeline in datasets.memora(data, training=True) for chat in timeline)
    said = {text for chat in chats if chat["session_type"] == "no_memory" for text in _sentences(chat)}
    remarks = sorted(text for text in said if not text.endswith("?"))
    return random.Random(0).sample(remarks, min(1200, len(remarks)))
