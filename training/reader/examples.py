"""Gathers the reader's examples, and draws fresh variants of them for every pass."""

import random
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks import datasets
from training.judge import memora
from training.judge.examples import DATA, family_cases
from training.reader import chats
from training.reader.chats import Span, Turn

NO_TURN = Turn(False, "")


@dataclass
class Example:
    message: Turn
    assistant: Turn
    user: Turn
    language: str = "en"
    exact: bool = True  # False if it is only known that the whole message is worth keeping.


def written(folder: str = "chats", pattern: str = "*.txt") -> list[Example]:
    """Each message with the turns before it. During a game, the user's earlier turn is the one that set it up."""
    examples = []
    for path in sorted((DATA / folder).glob(pattern)):
        for chat in chats.read(path):
            assistant = user = scene = NO_TURN
            for turn in chat:
                if not turn.by_user:
                    assistant = turn
                    continue
                examples.append(Example(turn, assistant, scene if scene.text else user, path.name[:2]))
                marks = {span.mark for span in turn.spans}
                scene = turn if "scene" in marks else NO_TURN if "real" in marks else scene
                assistant, user = NO_TURN, turn
    return examples


def whole(text: str, keep: bool, exact: bool = False) -> Example:
    return Example(Turn(True, text, [Span("fact", 0, len(text))] * keep), NO_TURN, NO_TURN, exact=exact or not keep)


def unmarked(public: Path) -> list[Example]:
    """Sentences from the judge's data and from public sets, which are to be kept whole or not at all."""
    chance = random.Random(0)
    lasting, passing = ((DATA / name).read_text("utf-8").splitlines() for name in ("lasting.txt", "passing.txt"))
    cases = family_cases("families", "[!f]*.txt")
    lasting += [case.wordings[0] for case in memora.changes(public)][::2]
    lasting += chance.sample([c.wordings[0] for c in cases if c.lasting and not c.request and not c.wrong_words], 2000)
    lasting += chance.sample(sorted({text for case in cases for text, about in case.memories if not about}), 1500)
    passing += (
        memora.chatter(public) + datasets.small_talk(public, "train")[::5] + datasets.orders(public, "train")[::4]
    )
    passing += datasets.errands(public)[::20]
    return [whole(text, True) for text in lasting] + [whole(text, False) for text in passing]


def variants(examples: list[Example], chance: random.Random) -> list[Example]:
    facts, simple = defaultdict(list), defaultdict(list)
    for example in examples:
        turn = example.message
        if example.exact and "{" not in turn.text and "\n" not in turn.text:
            if not (example.assistant.text or example.user.text) and all(s.mark in chats.KEPT for s in turn.spans):
                simple[example.language].append(turn)
            facts[example.language] += _first_person(turn, example.language)
    replies = [example for example in examples if example.assistant.text and example.language == "en"]
    replies = [
        reply for reply in replies if not any(s.mark == "scene" for s in reply.user.spans) and reply.message.spans
    ]

    drawn = []
    for example in examples:
        language, framed = example.language, re.search(r"\{paste\}|\{own\}", example.message.text)
        for _ in range(2 if framed or language != "en" else 1):
            turns = (
                _filled(turn, facts[language], chance) for turn in (example.message, example.assistant, example.user)
            )
            variant = _vary_context(Example(*turns, language, example.exact), replies, chance)
            drawn.append(replace(variant, message=_roughen(variant.message, chance)))
    for language, turns in simple.items():
        for _ in range(len(turns) // 12):
            several = chance.sample(turns, chance.choice((2, 2, 3, 5)))
            drawn.append(Example(_joined(several, chance.choice("  \n")), NO_TURN, NO_TURN, language))
        # The sentences that fill frames are facts when they stand alone.
        drawn += [whole(text, True, True) for text in chance.sample(facts[language], len(facts[language]) // 4)]
    return drawn


def _first_person(turn: Turn, language: str) -> list[str]:
    if any(span.mark == "secret" for span in turn.spans):
        return []
    texts = [
        turn.text[s.start : s.end] for s in turn.spans if s.mark == "fact" and not s.leans and s.end - s.start < 80
    ]
    stop = "。" if language in ("zh", "ja") else "."
    texts = [text for text in texts if language != "en" or re.match(r"(?i)(?:i|im|my|we)\b", text)]
    return [text[0].upper() + text[1:] + ("" if text[-1] in ".!。।۔！" else stop) for text in texts]


def _joined(turns: list[Turn], gap: str) -> Turn:
    joined = Turn(True, "")
    for turn in turns:
        if joined.text:
            joined.text += gap if gap == "\n" or not joined.text[-1].isalnum() else ". "
        shift = len(joined.text)
        joined.spans += [replace(span, start=span.start + shift, end=span.end + shift) for span in turn.spans]
        joined.text += turn.text
    return joined


def _filled(turn: Turn, facts: list[str], chance: random.Random) -> Turn:
    while found := re.search(r"\{paste\}|\{own\}", turn.text):
        body = _joined([whole(t, True).message for t in chance.sample(facts, chance.choice((1, 1, 2, 2, 3)))], " ")
        start, grown = found.start(), len(body.text) - len(found[0])
        spans = [
            replace(span, start=span.start + grown * (span.start > start), end=span.end + grown * (span.end > start))
            for span in turn.spans
        ]
        if found[0] == "{own}":
            spans += [replace(span, start=span.start + start, end=span.end + start) for span in body.spans]
        turn = Turn(turn.by_user, turn.text[:start] + body.text + turn.text[found.end() :], spans)
    return turn


def _vary_context(example: Example, replies: list[Example], chance: random.Random) -> Example:
    """A message that stands alone means the same after any turn."""
    alone = not (example.assistant.text or example.user.text)
    if alone and chance.random() < 0.1 and not example.message.spans[1:] and len(example.message.text) > 25:
        other = chance.choice(replies)
        if not any(span.mark == "remember" for span in example.message.spans) and "{" not in other.user.text:
            return replace(example, assistant=Turn(False, other.assistant.text), user=Turn(True, other.user.text))
    return example


def _roughen(turn: Turn, chance: random.Random) -> Turn:
    """So that neither capitals nor a full stop decides anything."""
    text = turn.text
    if chance.random() < 0.12 and len(text.lower()) == len(text):
        text = text.lower().rstrip(".!?。") or text
    elif chance.random() < 0.15 and text[-1].isalnum() and text.isascii():
        stopped = (replace(s, end=s.end + (s.end == len(text) and s.mark in chats.KEPT)) for s in turn.spans)
        return Turn(True, f"{text[0].upper()}{text[1:]}.", list(stopped))
    return Turn(True, text, turn.spans)
