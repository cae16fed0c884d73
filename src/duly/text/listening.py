"""Reads each new turn of a chat together with the turns that it follows."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from duly.schema.run_items import Item
from duly.text.reader import model
from duly.text.reader.model import Marked, Span
from duly.text.reader.packing import KEPT, TURN_CHARS, Before
from duly.text.words import MARKER

_SCENE_TURNS = 15  # How far back a game may have been set up.
_POINTED_AT = 0.4  # The least chance at which words are joined to an earlier sentence of the user's.
_SHORT_REQUEST = 80  # Characters.
_SHORTEST_ECHO, _LONGEST_REFERENT = 4, 300


@dataclass
class Heard:
    turn: Item
    marked: Marked = field(default_factory=Marked)
    before: Before = Before()  # noqa: RUF009
    earlier: Item | None = None  # The user's turn before this one.
    passwords: Collection[str] = ()  # Those of the whole chat, since people and assistants repeat them.

    def words(self, start: int = 0, end: int | None = None) -> str:
        """A passage of the turn, less its secrets."""
        text, kept = self.turn.text[:end], []
        for first, last in self.marked.secrets:
            if last > start and first < len(text):
                kept += [text[start:first], MARKER]
                start = last
        return self.masked("".join([*kept, text[start:]]))

    def masked(self, text: str) -> str:
        for password in filter(text.__contains__, self.passwords):
            text = re.sub(rf"(?<![\w\[]){re.escape(password)}(?!\w)", MARKER, text)
        return text

    def text_of(self, span: Span) -> str:
        return self.words(span.start, span.end).strip()

    @property
    def referent(self) -> str | None:
        """The earlier sentence that the turn points at, unless that was off the record."""
        found = self.marked.referent
        if found is None or (found.turn and (found.chance < _POINTED_AT or is_private(self.before.user))):
            return None
        return self.masked(self.before[found.turn][found.start : found.end])[-_LONGEST_REFERENT:]


def is_private(text: str) -> bool:
    return bool(model.shipped().read(text[:TURN_CHARS] + text[TURN_CHARS:][-TURN_CHARS:]).having("private"))


def listen(turns: Sequence[Item], speakers: Collection[str], *, masks: bool) -> Iterator[Heard]:
    """Every turn. Only those of these speakers are marked, and not those that were read before."""
    assistant, said = "", list[Item]()
    passwords: set[str] = set()
    for turn in turns:
        if said and not _same_chat(said[-1], turn):
            assistant, said = "", []
        heard = Heard(turn, passwords=passwords)
        if turn.speaker == "user":
            heard.before, heard.earlier = Before(assistant, said[-1].text if said else ""), next(reversed(said), None)
        if turn.speaker in speakers and turn.speaker != "tool_call" and not turn.context:
            heard.marked = _mark(heard, said[-_SCENE_TURNS:] if turn.speaker == "user" else [])
            if not masks:
                heard.marked.secrets = []
            values = (turn.text[start:end] for start, end in heard.marked.secrets)
            # One of letters alone may be an everyday word too.
            passwords.update(value for value in values if len(value) >= _SHORTEST_ECHO and not value.isalpha())
        if turn.speaker == "user":
            assistant = ""
            said.append(turn)
        elif turn.speaker == "assistant" and turn.text.strip():
            assistant = turn.text
        yield heard


def _same_chat(one: Item, other: Item) -> bool:
    return one.run_id == other.run_id and (one.chat or one.index == other.index)


def _mark(heard: Heard, said: Sequence[Item]) -> Marked:
    """During a game, the turn that set it up takes the place of the user's earlier turn."""
    reader = model.shipped()
    marked = reader.read(heard.turn.text, heard.before)
    if not marked.spans and len(heard.turn.text) <= _SHORT_REQUEST:
        # The turns before can hide a request to forget everything. Duly asks first, so a second look risks nothing.
        marked.spans = reader.read(heard.turn.text).having("wipe")
    if not marked.having(*KEPT):
        return marked
    openings = [turn.text[:TURN_CHARS] for turn in said]
    start = next((at for at in reversed(range(len(said))) if reader.read(openings[at]).having("scene")), None)
    if start is None:
        return marked
    since = (reader.read(text, Before(user=openings[start])) for text in openings[start + 1 :])
    if any(later.having("real", "private", "remember", "forget", "wipe") for later in since):
        return marked
    return reader.read(heard.turn.text, heard.before._replace(user=said[start].text))
