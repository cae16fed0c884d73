"""Extraction by an LLM. A fact is kept only if the words of an eligible speaker back it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from duly.schema.config import Topic
from duly.schema.run_items import Item, Skips
from duly.text.extraction import ends_at
from duly.text.listening import Heard, is_private
from duly.text.llm import prompts
from duly.text.llm.model import ModelError
from duly.text.reader import model as reader
from duly.text.reader.model import Span
from duly.text.reader.packing import KEPT
from duly.text.words import sentences, text_key

_CONTEXT_CHARS = 600
_CONTEXT_TURNS = 2
_SURELY_A_FACT = 0.9


class CutShort(ModelError):
    def __init__(self) -> None:
        super().__init__("The model's answer overran its output limit.")


@dataclass(frozen=True)
class _Piece:
    at: int  # The place of its turn in the chat.
    heard: Heard
    text: str
    eligible: bool


def weight(text: str) -> int:
    """About three times its tokens, in any script, together with the JSON around it. With the default chunk, a request
    and its answer then fit the 4,096 tokens at which Ollama cuts a prompt without saying so."""
    return len(text.encode()) + 80


@dataclass
class Extraction:
    ask: Callable[[dict[str, Any]], list[prompts.Fact]]
    backs: Callable[[str, str], bool]
    topics: Mapping[str, Topic]
    skips: Skips
    chunk_chars: int

    @property
    def speakers(self) -> set[str]:
        return {speaker for topic in self.topics.values() for speaker in topic.speakers}

    def facts(self, chat: Sequence[Heard]) -> list[list[Item]]:
        """Those of each turn."""
        chunks: list[list[_Piece]] = [[]]
        size = 0
        for piece in self._pieces(chat):
            if chunks[-1] and size + weight(piece.text) > self.chunk_chars:
                chunks.append([])
                size = 0
            chunks[-1].append(piece)
            size += weight(piece.text)
        found: list[list[Item]] = [[] for _ in chat]
        for chunk in chunks:
            for at, item in self._extract(chunk):
                found[at].append(item)
        return found

    def _pieces(self, chat: Sequence[Heard]) -> Iterator[_Piece]:
        """The LLM is not shown what is off the record, nor more of the old turns than explain the new."""
        for at, heard in enumerate(chat):
            turn = heard.turn
            if heard.marked.having("private") or all(h.turn.context for h in chat[at : at + 1 + _CONTEXT_TURNS]):
                continue
            if turn.context and turn.speaker == "user" and is_private(turn.text):
                continue
            leans = any(span.leans for span in heard.marked.spans)
            eligible = turn.speaker in self.speakers and not turn.context and (leans or not turn.again)
            text = heard.words().strip()
            if not eligible:
                text = text[-min(_CONTEXT_CHARS, self.chunk_chars) :]
            most, start = self.chunk_chars * len(text) // max(1, len(text.encode())), 0
            while start < len(text):
                end = start + most
                if end < len(text):
                    breaks = (text.rfind(gap, start + most // 2, end) for gap in ("\n", ". ", " "))
                    end = next((place + 1 for place in breaks if place > 0), end)
                yield _Piece(at, heard, text[start:end], eligible)
                start = end

    def _extract(self, chunk: Sequence[_Piece]) -> list[tuple[int, Item]]:
        if not any(piece.eligible for piece in chunk):
            return []
        data = {
            "topics": [
                {"name": name, **topic.model_dump(include={"description", "speakers", "summary"})}
                for name, topic in self.topics.items()
            ],
            "messages": [
                {
                    "message": at,
                    "speaker": piece.heard.turn.speaker,
                    "said_at": f"{piece.heard.turn.said_day:%A %Y-%m-%d}",
                    "text": piece.text,
                    **({} if piece.eligible else {"context": True}),
                }
                for at, piece in enumerate(chunk)
            ],
        }
        try:
            facts = self.ask(data)
        except CutShort:
            if not (halves := _halves(chunk)):
                raise
            return [pair for half in halves for pair in self._extract(half)]
        found = [pair for fact in facts if (pair := self._backed(fact, chunk))]
        for piece in chunk:
            if piece.eligible and not any(at == piece.at for at, _ in found):
                self.skips.add(piece.heard.turn, "The model found nothing in it to remember.")
        return found

    def _backed(self, fact: prompts.Fact, chunk: Sequence[_Piece]) -> tuple[int, Item] | None:
        topic, quote = self.topics.get(fact.topic), text_key(fact.quote).strip()
        allowed = topic.speakers if topic and fact.action == "remember" else ["user"]
        named = [chunk[fact.message]] if 0 <= fact.message < len(chunk) else []
        sources = (piece for piece in (*named, *chunk) if piece.eligible and piece.heard.turn.speaker in allowed)
        source = next((piece for piece in sources if quote and quote in text_key(piece.text)), None)
        if source is None or (topic is None and fact.action == "remember"):
            reason = "A fact was rejected: it has no known topic, or no eligible speaker's quote."
            self.skips.add((*named, *chunk)[0].heard.turn.but(context=False), reason)
            return None
        heard, content = source.heard, fact.content.strip()
        if fact.action == "remember" and not _keeps_script(fact.quote, content):
            content = fact.quote.strip()
        spans = [s for s in heard.marked.spans if quote in (key := text_key(heard.text_of(s))) or key in quote]
        kept = [span for span in spans if span.mark in KEPT]
        asks_to_forget = any(span.mark in ("forget", "retract", "wipe") for span in spans) and not kept
        leans = any(span.leans for span in kept) or (heard.marked.having("remember") and not heard.marked.having(*KEPT))
        backing = " ".join((*heard.before, fact.quote)) if leans else fact.quote
        if not self.backs(backing, content) or (asks_to_forget and fact.action == "remember"):
            self.skips.add(heard.turn, "A fact was rejected: its quote does not support it.")
            return None
        if fact.action == "forget":  # If the reader saw no such request, it is only put to the user.
            obeyed = heard.marked.having("forget", "retract", "wipe")
            return None if obeyed else (source.at, heard.turn.but(kind="forget", text=content))
        if not spans and _is_borrowed(fact.quote):
            self.skips.add(heard.turn, "A fact was rejected: its quote is not the speaker's own.")
            return None
        return source.at, _as_item(heard, kept).but(text=heard.masked(content), topic=fact.topic)


def _as_item(heard: Heard, spans: Sequence[Span]) -> Item:
    turn = heard.turn
    return turn.but(
        kind="fact",
        reworded=True,
        told=turn.speaker == "user" and bool(heard.marked.having("remember")),
        ends_at=ends_at(spans, turn.said_at),
        place=spans[0].start if spans else 0,
        leans=any(span.leans for span in spans),
    )


def _is_borrowed(quote: str) -> bool:
    """For words that the reader left unmarked. If they are a plain fact when alone, then it is the words around them
    that show them to be pasted or made up."""
    return any(span.chance >= _SURELY_A_FACT for span in reader.shipped().read(quote).having("fact"))


def _halves(chunk: Sequence[_Piece]) -> list[Sequence[_Piece]]:
    if len(chunk) > 1:
        return [chunk[: len(chunk) // 2], chunk[len(chunk) // 2 :]]
    parts = sentences(chunk[0].text)
    sides = (parts[: len(parts) // 2], parts[len(parts) // 2 :])
    return [[replace(chunk[0], text=" ".join(side))] for side in sides] if len(parts) > 1 else []


def _keeps_script(quote: str, content: str) -> bool:
    """False when words in another script have been translated or transliterated away."""
    foreign = {character for character in quote if character.isalpha() and character > "\u024f"}
    return not foreign or not foreign.isdisjoint(content)
