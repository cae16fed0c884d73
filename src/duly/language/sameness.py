"""Whether two statements are copies of one fact."""

import re
import unicodedata

from duly.core.records import Statement
from duly.language.wording import read
from duly.language.words import fold, terms, text_key, vocabulary, words

_NO_MATTER = vocabulary("a an the i my user am is are be do does please pls actually really")
_BEFORE_VERB = vocabulary("always never usually often sometimes only also still not")
_NAGGING = re.compile(
    r"^(?:(?:no|nope|again|ugh|remember|seriously|(?:as |like )?i(?: have|'ve)? (?:already |just )?(?:said|told you)"
    r"(?: already| before)?)\b[\s,.:;!-]+(?<![a-z] )|(?:i (?:already )?(?:said|told you)) (?:to |that )?)+"
)


def fingerprint(text: str, speaker: str = "") -> tuple[str, ...]:
    """Looser than `gist`. Stored marks are hashes of it, so it is part of the store's format and must not change."""
    kept, signs = _essentials(text, speaker)
    return (*map(_plain_verb, kept), *signs) or (text_key(text),)


def gist(text: str, speaker: str = "") -> tuple[str, ...]:
    """Equal for "I like tea" and "The user likes tea.", but not if order, tense, person or a symbol differ."""
    kept, signs = _essentials(text, speaker)
    at = next((at for at, word in enumerate(kept) if word not in _BEFORE_VERB), len(kept))
    # "Prefers tea" opens with a verb, but "Williams is here" and "HTTPS only" with a name.
    if kept[at + 1 :] and kept[at].upper() not in text and f"{kept[at]} is " not in fold(text):
        kept[at] = _plain_verb(kept[at])
    symbols = (character for character in text if not character.isascii() and unicodedata.category(character) == "So")
    return (*kept, *signs, *symbols) or (text_key(text),)


def _essentials(text: str, speaker: str) -> tuple[list[str], list[str]]:
    plain = _NAGGING.sub("", fold(text)) or fold(text)
    kept = [word for word in words(plain) if word not in _NO_MATTER and word != speaker]
    return kept, re.findall(r"(?<![\w-])-(?=\d)|[$€£¥%<>=]", plain)


def _plain_verb(word: str) -> str:
    return "have" if word == "has" else word.removesuffix("s")


def same_fact(one: Statement, other: Statement) -> bool:
    """Whether two statements of one user are copies, of which one may be a line of the profile."""
    if one.occasion and other.occasion and one.occasion != other.occasion:
        return False
    speaker = fold(one.user_id)
    if gist(one.content, speaker) == gist(other.content, speaker):
        return True
    line, prose = (one, other) if one.parent_id and one.slot else (other, one)
    if not (line.parent_id and line.slot) or prose.slot:
        return False
    value, said = line.content.partition(":")[2], read(prose.content, speaker)
    own = not (said.negated or said.people or "past" in said.cues)
    return gist(value) == gist(prose.content, speaker) or (own and set(terms(line.content)) == said.terms)
