"""The words by which forgotten and erased text is known again.

Stored tombstones are hashes of `fingerprint`, so it is part of the store's format. Any change to what it returns,
here or in `words`, would let erased text come back.
"""

import re

from duly.text.words import fold, text_key, vocabulary, words

_NO_MATTER = vocabulary("a an the i my user am is are be do does please pls actually really")
_NAGGING = re.compile(
    r"^(?:(?:no|nope|again|ugh|remember|seriously|(?:as |like )?i(?: have|'ve)? (?:already |just )?(?:said|told you)"
    r"(?: already| before)?)\b[\s,.:;!-]+(?<![a-z] )|(?:i (?:already )?(?:said|told you)) (?:to |that )?)+"
)


def fingerprint(text: str, speaker: str = "") -> tuple[str, ...]:
    kept, signs = essentials(text, speaker)
    return (*map(plain_verb, kept), *signs) or (text_key(text),)


def essentials(text: str, speaker: str) -> tuple[list[str], list[str]]:
    """The words that matter, and the signs."""
    plain = _NAGGING.sub("", fold(text)) or fold(text)
    kept = [word for word in words(plain) if word not in _NO_MATTER and word != speaker]
    return kept, re.findall(r"(?<![\w-])-(?=\d)|[$€£¥%<>=]", plain)


def plain_verb(word: str) -> str:
    return "have" if word == "has" else word.removesuffix("s")
