"""Passages as the reader cuts them out of chats. The judge learns to give a second opinion on keeping each."""

import random
from collections.abc import Iterator
from itertools import pairwise

from duly.text.words import is_question, sentence_spans, sentences
from training.judge.examples import DATA
from training.judge.families import Case
from training.reader import chats

# Their unmarked sentences are someone else's or made up, which a passage alone does not show.
NEED_THE_MESSAGE = ("borrowed", "frames", "not-meant", "others", "passwords", "pretending", "reviews", "whose-words")
KEPT, DROPPED, QUESTIONS = 3000, 3000, 300
SHORT_ANSWER = 40  # Characters.


def cases() -> list[Case]:
    lines = [line for path in sorted((DATA / "passages").iterdir()) for line in path.read_text("utf-8").splitlines()]
    rows = [(line[2:], line[0] == "+") for line in lines if line]
    marked = sorted({row for chat in _plain_chats() for row in _passages(chat)})
    chance = random.Random(0)
    rows += chance.sample([(text, keep) for text, keep in marked if keep], KEPT)
    rows += chance.sample([(text, keep) for text, keep in marked if not keep and not is_question(text)], DROPPED)
    rows += chance.sample([(text, keep) for text, keep in marked if not keep and is_question(text)], QUESTIONS)
    return [Case([], [text], lasting=keep) for text, keep in rows]


def _plain_chats() -> Iterator[list[chats.Turn]]:
    for path in sorted((DATA / "chats").glob("en-*.txt")):
        if not path.stem.removeprefix("en-").startswith(NEED_THE_MESSAGE):
            for chat in chats.read(path):
                if all(span.mark in (*chats.KEPT, "referent") for turn in chat for span in turn.spans):
                    yield chat


def _passages(chat: list[chats.Turn]) -> Iterator[tuple[str, bool]]:
    """A short answer follows its question, as it is stored."""
    for before, turn in pairwise([chats.Turn(False, ""), *chat]):
        if not turn.by_user or any(sign in turn.text for sign in '{\n"'):
            continue
        asked = f"{sentences(before.text)[-1]} — " if before.text.endswith("?") and not before.by_user else ""
        for span in turn.spans:
            if span.mark in chats.KEPT and (asked or not span.leans):
                yield (asked if span.leans else "") + turn.text[span.start : span.end], True
        for start, end in sentence_spans(turn.text):
            if not any(span.start < end and span.end > start for span in turn.spans):
                yield (asked if len(turn.text) < SHORT_ANSWER else "") + turn.text[start:end].strip(), False
