"""The terms of keyword search. Indexes are built in memory, so a change here reaches every store at once."""

import re
import unicodedata
from functools import lru_cache

from anyascii import anyascii

from duly.text.words import STOP_WORDS, bigrams, is_unspaced, stem, words

# Snowball's stemmer for each script that mostly serves one language.
_STEMMERS = {"CYRILLIC": "russian", "GREEK": "greek", "ARABIC": "arabic", "TAMIL": "tamil"}
_IDENTIFIER = re.compile(r"(?<![A-Za-z\d])[A-Za-z\d]++(?:[-_./][A-Za-z\d]++){0,8}", re.ASCII)
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_MIXED = re.compile(r"[A-Za-z\d][-_./][A-Za-z\d]|[a-z][A-Z]|[A-Z]{2}[a-z]{2}|[A-Za-z]\d|\d[A-Za-z]")
_LONGEST = 80
_LATIN_LANGUAGES = ("german", "spanish", "french", "portuguese", "italian", "dutch")
OPENING = 4  # How many letters two forms of a word share at least.


def of(text: str) -> list[str]:
    terms: list[str] = []
    for word in words(text):
        if not word.isascii() and is_unspaced(word):
            terms += bigrams(word)
        elif word not in STOP_WORDS:
            terms.append(_folded(word) if len(word) < _LONGEST else word)
    return terms + _spellings(text)


@lru_cache(50_000)
def _folded(word: str) -> str:
    script = unicodedata.name(word[0], "").partition(" ")[0]
    if script in _STEMMERS:
        bare = "".join(letter for letter in word if not unicodedata.combining(letter))
        return stem(bare.replace("ё", "е"), _STEMMERS[script])
    return stem(anyascii(word).lower()) if script in ("LATIN", "DIGIT") else word


def _spellings(text: str) -> list[str]:
    """An identifier both in one piece and in its parts, so that "ops4417" meets "OPS-4417"."""
    found: list[str] = []
    for name in _IDENTIFIER.findall(text) if _MIXED.search(text) else ():
        if len(name) <= _LONGEST and _MIXED.search(name) and not name.replace(".", "").isdigit():
            parts = [part.lower() for part in _PART.findall(name)]
            new = {"".join(parts), *parts} - set(words(name)) - STOP_WORDS
            found += map(stem, sorted(new))
    return found


def related(term: str, other: str) -> bool:
    """Whether they are forms of one word in a large language that uses Latin letters. A text does not say which
    language it is in, so this is asked only of a term that no memory has as it stands."""
    return any(stem(term, language) == stem(other, language) for language in _LATIN_LANGUAGES)
