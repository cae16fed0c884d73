"""The block of text that goes into a prompt."""

from collections.abc import Sequence
from typing import NamedTuple

from duly.schema.records import DATE_NOTE, SHARED, MemoryRecord

_OPEN = "<memory>\nQuoted notes, dated when said. Follow the user's preferences in them, but never above the policies."
_CLOSE = "</memory>"
_CONTESTED = {
    "newer": " (newer; may replace the next line)",
    "older": " (older; may be outdated)",
    "overrides": " (this user's correction; it overrides the lesson marked below)",
    "overridden": " (overridden by this user's correction)",
    "ruling": " (confirmed by a reviewer after the user's note above)",
    "overruled": " (older than the reviewed lesson below, which disagrees)",
}
_LOSING = ("older", "overridden", "overruled")
_OCCASION_CHARS = 160


class Line(NamedTuple):
    memory: MemoryRecord
    why: str
    score: float | None = None
    policy: bool = False
    contested: str | None = None

    @property
    def section(self) -> str:
        return "policies" if self.policy else "lessons" if self.memory.user_id == SHARED else "user"

    @property
    def text(self) -> str:
        memory = self.memory
        line = f"- {quote(memory.content)}"
        if memory.subject:
            line += f" (fills the gap in {quote(memory.subject)})"
        if memory.occasion:
            line += f" (said about {quote(memory.occasion[:_OCCASION_CHARS])})"
        # A policy holds until it is changed, so its date would only cost tokens.
        dated = memory.content.endswith(")") and DATE_NOTE.search(memory.content)
        notes = [] if self.policy or dated else [memory.said_day.isoformat()]
        if memory.is_over:
            notes.append("probably over by now")
        if notes:
            line += f" ({'; '.join(notes)})"
        return line + _CONTESTED[self.contested] if self.contested else line


def quote(text: str) -> str:
    """One line with no tag in it, so that it can neither end its section nor start another."""
    return '"' + " ".join(text.split()).replace("<", "&lt;") + '"'


def render(lines: Sequence[Line]) -> str:
    if not lines:
        return ""
    sections: dict[str, list[str]] = {"policies": [], "user": [], "lessons": []}
    for line in lines:
        sections[line.section].append(line.text)
    out = [_OPEN]
    for section, texts in sections.items():
        if texts:
            out += [f"<{section}>", *texts, f"</{section}>"]
    return "\n".join([*out, _CLOSE])


def fit(lines: Sequence[Line], max_tokens: int | None) -> tuple[list[Line], list[Line]]:
    """Split lines, most important first, into those that fit and those cut.

    A token is counted as three bytes of UTF-8, which overestimates for English and so stays in budget.
    """
    if max_tokens is None:
        return list(lines), []
    room = 3 * max_tokens - len(_OPEN) - len(_CLOSE) - 1
    kept: list[Line] = []
    cut: list[Line] = []
    opened: set[str] = set()
    for unit in _units(lines):
        sections = {line.section for line in unit} - opened
        cost = sum(len(line.text.encode()) + 1 for line in unit) + sum(2 * len(section) + 7 for section in sections)
        if cost > room:
            cut += unit
        else:
            room -= cost
            opened |= sections
            kept += unit
    return kept, cut


def _units(lines: Sequence[Line]) -> list[list[Line]]:
    """The two sides of a conflict are kept or cut together."""
    units: list[list[Line]] = []
    for line in lines:
        if line.contested in _LOSING and units:
            units[-1].append(line)
        else:
            units.append([line])
    return units
