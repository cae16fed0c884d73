"""Extraction with no LLM: keeps a speaker's lasting statements, and obeys remember, change and forget."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

from duly.schema.config import Topic
from duly.schema.run_items import NOT_OWN, Item, Skips
from duly.text import speech
from duly.text.judge.model import shipped
from duly.text.wording import tells_of_change
from duly.text.words import content_stems, sentences, words

Router = Callable[[str, Mapping[str, Topic]], str]
_AROUND = 10  # How many statements before a request to forget may be naming the same thing.
_SUMMARY_TERMS = 3
_LONGEST = 2000  # A "sentence" longer than this is a dump of data.


def extract(route: Router, messages: Sequence[Item], topics: Mapping[str, Topic], skips: Skips) -> list[Item]:
    found: list[Item] = []
    for message in messages:
        eligible = {name: topic for name, topic in topics.items() if message.speaker in topic.speakers}
        if not eligible:
            continue
        routes = {name: topic for name, topic in eligible.items() if not topic.summary}
        reader = _Reader(route, message, routes, skips)
        items = reader.read()
        found += items
        if not any(item.kind == "forget" for item in items):
            lines = [item.text for item in items] or reader.extract_for_summary()
            for name in (name for name, topic in eligible.items() if topic.summary):
                found += [message.but(kind="fact", text=line, topic=name) for line in lines]
    return [item for item in found if item.topic or item.kind == "forget"]


def _is_lasting(sentence: str) -> bool:
    """One that the judge cannot read is kept unless it is short."""
    reading = shipped().read(sentence)
    if not reading.english:
        return len(sentence.split()) > 2 or (not sentence.isascii() and len(sentence) > 6)
    return reading.lasting >= shipped().thresholds.lasting_in_chat


class _Reader:
    """Reads one message."""

    def __init__(self, route: Router, message: Item, topics: Mapping[str, Topic], skips: Skips) -> None:
        self.route, self.message, self.topics, self.skips = route, message, topics, skips
        self.own = speech.own_words(message.text)
        self.sentences = [cleaned for part in sentences(self.own) if (cleaned := speech.without_preface(part))]
        self.items: list[Item] = []
        self.is_lasting = cache(_is_lasting)  # A log or a table says the same sentence many times.
        self.follows_fact = False
        self.forgotten: set[str] = set()

    def read(self) -> list[Item]:
        if self.message.speaker == "tool_call":
            self._keep(self.message.text[:_LONGEST])
            return self.items
        if self.topics and all(topic.transient for topic in self.topics.values()):
            return self._as_piece()
        if len(self.own.strip()) < len(self.message.text.strip()):
            self.skips.add(self.message, NOT_OWN)
        for sentence in self.sentences:
            reason = self._sentence(sentence)
            self.follows_fact = reason is None and bool(self.items) and self.items[-1].kind == "fact"
            if reason:
                self.skips.add(self.message, reason)
        said_at = self.message.said_at
        return [item.but(text=speech.dated(item.text, said_at)) if item.kind == "fact" else item for item in self.items]

    def _as_piece(self) -> list[Item]:
        """A piece of a lesson is kept whole. One that finds fault goes to the last topic, that of the feedback."""
        text = " ".join(self.sentences)[:_LONGEST]
        if len(content_stems(text)) < 2:
            self.skips.add(self.message, "It says too little.")
            return []
        self._keep(text)
        return [self.items[0].but(topic=list(self.topics)[-1])] if speech.finds_fault(text) else self.items

    def extract_for_summary(self) -> list[str]:
        weighty = [s for s in self.sentences if len(s) < _LONGEST and len(content_stems(s)) >= _SUMMARY_TERMS]
        told = any(speech.to_forget(sentence) is not None for sentence in self.sentences)
        return [max(weighty, key=len)] if weighty and not told else []

    def _keep(self, text: str, **values: object) -> None:
        topic = self.route(text, self.topics) if self.topics else None
        self.items.append(self.message.but(kind="fact", text=text, topic=topic, **values))

    def _sentence(self, sentence: str) -> str | None:
        """Returns why nothing was kept, if nothing was."""
        if len(sentence) > _LONGEST:
            return "It is too long to be one statement."
        if self.message.speaker == "user" and self._obey(sentence):
            return None
        if speech.is_question(sentence):
            return "It is a question."
        if self.message.chat and speech.refers_back(sentence, surely=True) and not self.follows_fact:
            if not tells_of_change(sentence):
                return "It leans on something outside the message."
        elif self.follows_fact and speech.refers_back(sentence) and len(self.items[-1].text) < _LONGEST:
            self.items[-1] = self.items[-1].but(text=f"{self.items[-1].text} {sentence}")
            return None
        if not self._wanted(sentence):
            return "It states nothing lasting."
        for fact in speech.split_facts(sentence):
            self._keep(fact)
        return None

    def _wanted(self, sentence: str) -> bool:
        if sentence.isascii() and sum(word.isalpha() for word in words(sentence)) < 2:
            return False
        return speech.is_milestone(sentence) or self.is_lasting(sentence)

    def _obey(self, sentence: str) -> bool:
        if fact := speech.to_remember(sentence):
            for part in speech.split_facts(fact):
                self._keep(part, told=True)
        elif change := speech.to_change(sentence):
            self._keep(f"{change[0]}: {change[1]}", told=True, about=change[0])
        elif (what := speech.to_forget(sentence)) is not None:
            if not what and self.follows_fact:
                what = self.items.pop().text
            # The words around a request to forget tend to repeat the very thing.
            named = content_stems(what)
            around = self.items[-_AROUND:]
            self.items[-_AROUND:] = [i for i in around if i.kind == "forget" or not named & content_stems(i.text)]
            self.items.append(self.message.but(kind="forget", text=what))
            self.forgotten |= named
        else:
            return bool(self.forgotten) and (
                speech.refers_back(sentence) or bool(self.forgotten & content_stems(sentence))
            )
        return True
