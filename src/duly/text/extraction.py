"""Extraction with no LLM: turns the passages that the reader has marked into facts."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from duly.schema.config import Topic
from duly.schema.run_items import Item, Skips
from duly.text import wording
from duly.text.judge import model as judge
from duly.text.listening import Heard
from duly.text.reader.model import Span
from duly.text.reader.packing import KEPT
from duly.text.words import MARKER, content_stems, is_question, sentence_spans, sentences

Router = Callable[[str, Mapping[str, Topic], bool], str]
"""Takes a text, the topics to choose from, and whether the text is about how to answer."""

# How long a passing state counts as current. Two days cover all of tomorrow, in any time zone.
_LASTS = {"day": timedelta(days=2), "week": timedelta(days=14), "month": timedelta(days=62)}
_SURE = 0.75
_LEAST_ODDS = 0.2  # Of keeping a passage: the reader's times the judge's.
_NOTHING_LASTING = "It states nothing lasting."
_ASKING = ("remember", "field", "forget")
_ADJACENT, _JOINABLE = 12, 400  # Characters: between two passages, and of the first.
_SUMMARY_TERMS = 3
_LONGEST = 2000  # A "statement" longer than this is a dump of data.


def facts(heard: Heard, topics: Mapping[str, Topic], route: Router, skips: Skips) -> list[Item]:
    turn = heard.turn
    eligible = {name: topic for name, topic in topics.items() if turn.speaker in topic.speakers}
    routes = {name: topic for name, topic in eligible.items() if not topic.summary}
    if turn.context or not eligible:
        return []
    if turn.speaker == "tool_call":
        found = [(turn.but(kind="fact", text=turn.text[:_LONGEST]), False)]
    elif routes and all(topic.transient for topic in routes.values()):
        return _piece_of_a_lesson(heard, routes, route, skips)
    else:
        found = list(_statements(heard, skips))
        _explain(heard, skips)
    for item in (item for item, _ in found if len(item.text) > _LONGEST):
        skips.add(item, "It is too long to be one statement.")
    found = [(item, style) for item, style in found if len(item.text) <= _LONGEST]
    items = [item.but(topic=route(item.text, routes, style)) for item, style in found if routes]
    if summaries := [name for name, topic in eligible.items() if topic.summary]:
        lines = [item.but(told=False, about=None, earlier=[]) for item, _ in found] or _summary_line(heard)
        items += [line.but(topic=name) for name in summaries for line in lines]
    return items


def ends_at(spans: Sequence[Span], said_at: datetime) -> datetime | None:
    """When the last of these is over, if they are all passing."""
    passing = spans and all(span.mark in _LASTS for span in spans)
    return said_at + max(_LASTS[span.mark] for span in spans) if passing else None


def _statements(heard: Heard, skips: Skips) -> Iterator[tuple[Item, bool]]:
    """Each fact, and whether it is about how to answer."""
    turn, marked = heard.turn, heard.marked
    asked = marked.having("remember", "field") if turn.speaker == "user" else []
    base = turn.but(kind="fact", told=bool(asked))
    passages = _passages(heard)
    for spans, text in passages:
        unsure = not asked and spans[0].chance < _SURE
        item = base.but(text=text, ends_at=ends_at(spans, turn.said_at), place=spans[0].start, unsure=unsure)
        named = [heard.text_of(span) for span in marked.having("field") if span.end <= spans[0].start]
        if asked and named:
            item = item.but(text=f"{named[-1]}: {text}", about=named[-1])
        elif spans[0].leans and (referent := heard.referent):
            joined = f"{referent} — "
            if spans[0].start < _ADJACENT and spans[0] is marked.spans[0]:  # A "nah" before it is part of the answer.
                text = heard.words(0, spans[0].start).lstrip() + text
            earlier = heard.earlier.origins if heard.earlier and marked.referent and marked.referent.turn else []
            item = item.but(text=joined + text, leans=True, own_from=len(joined), earlier=earlier)
        elif spans[0].leans and not (asked or wording.tells_of_change(text) or wording.is_about_self(text)):
            skips.add(turn, "It leans on something outside the message.")
            continue
        if asked or turn.speaker != "user" or _worth_keeping(item.text, spans[0].chance):
            yield item.but(text=wording.dated(item.text, item.said_day)), spans[0].mark == "style"
        else:
            skips.add(turn, _NOTHING_LASTING)
    if asked and not passages and (fields := marked.having("field")):
        if value := heard.words(fields[-1].end).strip(" ,:"):
            yield base.but(text=f"{heard.text_of(fields[-1])} {value}", about=heard.text_of(fields[-1])), False
    elif asked and not passages and (pointed_at := _rest(heard, asked) or heard.referent):
        yield base.but(text=wording.dated(pointed_at, base.said_day)), False


def _worth_keeping(text: str, chance: float) -> bool:
    """The reader knows whose words they are. The judge is larger, and better knows a fact from a passing remark."""
    reading = judge.shipped().read(text)
    if not (reading.english and reading.whole):
        return True
    return chance * reading.lasting >= _LEAST_ODDS * (1 - chance) * (1 - reading.lasting)


def _passages(heard: Heard) -> list[tuple[list[Span], str]]:
    """The kept spans, each as a text that stands alone. One that cannot stays with the words before it."""
    found: list[tuple[list[Span], str]] = []
    for span in _unspliced(heard):
        text = heard.text_of(span)
        if not any(map(str.isalnum, text.replace(MARKER, ""))):
            continue
        spans, before = found[-1] if found else ([], "")
        gap = heard.words(spans[-1].end if spans else 0, span.start)
        alone = wording.standing_alone(before, gap, text) if spans else text
        leans_back = wording.points_back(text) or wording.is_afterthought(gap, text)
        if spans and (alone is None or (leans_back and len(gap) < _ADJACENT and len(before) < _JOINABLE)):
            found[-1] = ([*spans, span], before + gap + text)
        elif wording.points_back(text) and not span.leans and content_stems(gap) and not heard.marked.having(*_ASKING):
            found.append(([span], f"{sentences(gap[-_JOINABLE:])[-1]} {text}"))
        else:
            found.append(([span], alone or text))
    return [(spans, wording.closed(text, heard.turn.text[spans[-1].end :][:2])) for spans, text in found]


def _unspliced(heard: Heard) -> Iterator[Span]:
    """So that a change to one of two facts does not take the other with it."""
    for span in heard.marked.having(*KEPT):
        while not span.leans and (comma := wording.splice(heard.turn.text[span.start : span.end])):
            yield replace(span, end=span.start + comma)
            span = replace(span, start=span.start + comma + len(", "))
        yield span


def _rest(heard: Heard, asked: Sequence[Span]) -> str | None:
    """What a message holds beside its request to remember, unless that is only a word or two."""
    rest = max(heard.words(0, asked[0].start), heard.words(asked[-1].end), key=len).lstrip(" ,.:;-\n").strip()
    return rest if len(content_stems(rest)) >= (_SUMMARY_TERMS if heard.marked.referent else 1) else None


def _explain(heard: Heard, skips: Skips) -> None:
    """Why the sentences with no mark were left out."""
    spans = iter(heard.marked.spans)
    span = next(spans, None)
    for start, end in sentence_spans(heard.turn.text):
        while span and span.end <= start:
            span = next(spans, None)
        if span is None or span.start >= end:
            asks = is_question(heard.turn.text[start:end])
            skips.add(heard.turn, "It is a question." if asks else _NOTHING_LASTING)


def _piece_of_a_lesson(heard: Heard, topics: Mapping[str, Topic], route: Router, skips: Skips) -> list[Item]:
    """It is kept whole. One that finds fault goes to the last topic, that of the feedback."""
    text = " ".join(heard.words().split())[:_LONGEST]
    if len(content_stems(text)) < 2:
        skips.add(heard.turn, "It says too little.")
        return []
    topic = list(topics)[-1] if wording.finds_fault(text) else route(text, topics, False)
    return [heard.turn.but(kind="fact", text=text, topic=topic)]


def _summary_line(heard: Heard) -> list[Item]:
    """The weightiest sentence of a message that holds no fact. Of a paste or a game it would be the wrong one, so
    where the message asks something, it is the question."""
    weighty = [s for s in sentences(heard.words()) if len(s) < _LONGEST and len(content_stems(s)) >= _SUMMARY_TERMS]
    chosen = max(weighty, key=lambda sentence: (is_question(sentence), len(sentence)), default=None)
    return [heard.turn.but(kind="fact", text=chosen)] if chosen and not heard.marked.spans else []
