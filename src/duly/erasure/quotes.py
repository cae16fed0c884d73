"""Finds the words of erased memories in what was said around them."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

from duly.schema.records import DATE_NOTE, VersionRecord
from duly.text.words import content_stems, sentences, text_key

ERASED = "[erased]"
_SHORTEST_QUOTE = 8
_SOURCE_SHARE = 0.6  # Of a memory's content words, in a text that it may have been drawn from.


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in (*value, *value.values()) if isinstance(value, dict) else value:
            yield from _texts(inner)


class Quotes:
    def __init__(self, versions: Sequence[VersionRecord]) -> None:
        contents = {DATE_NOTE.sub("", version.state["content"]) for version in versions}
        self._keys = {key for key in map(text_key, contents) if len(key) >= _SHORTEST_QUOTE}
        self._stems = [stems for stems in map(content_stems, contents) if stems]
        longest_first = sorted(self._keys, key=len, reverse=True)
        spaced = (r"\s+".join(map(re.escape, key.split())).replace("'", "['’]") for key in longest_first)
        # Whole words only: "Use tabs" is not in "because tabs".
        self._patterns = [re.compile(rf"(?<![a-z0-9]){pattern}(?![a-z0-9])", re.IGNORECASE) for pattern in spaced]

    @property
    def telltales(self) -> list[str] | None:
        """A word that each quotation must hold, for the database to look for. None if one has no such word."""
        words = [max(re.findall("[a-z0-9]+", key), key=len, default="") for key in self._keys]
        return words if all(words) and len(words) < 100 else None

    def quoted_in(self, value: object) -> bool:
        """Whether any text within a JSON value repeats one of them."""
        return any(pattern.search(said) for said in map(text_key, _texts(value)) for pattern in self._patterns)

    def said_in(self, value: object) -> bool:
        """Also in other words: extraction splits a sentence, and an LLM rewords it."""
        return self.quoted_in(value) or any(
            len(stems & said) >= math.ceil(_SOURCE_SHARE * len(stems))
            for said in map(content_stems, _texts(value))
            for stems in self._stems
        )

    def cut(self, value: Any) -> Any:
        """The JSON value with a marker in place of each quotation, and nothing else changed."""
        if isinstance(value, dict):
            return {self.cut(key): self.cut(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [self.cut(inner) for inner in value]
        if not self.quoted_in(value):
            return value
        for pattern in self._patterns:
            value = pattern.sub(ERASED, value)
        return ERASED if self.quoted_in(value) else value  # It was spelled with other code points.

    def without_sources(self, message: str) -> str:
        """The message less the sentences that say one of them."""
        if not self.said_in(message):
            return message
        rest = " ".join(sentence for sentence in sentences(message) if not self.said_in(sentence))
        return "" if self.said_in(rest) else rest
