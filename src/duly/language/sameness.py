"""Whether two statements are copies of one fact."""

import re

from duly.core.records import Statement
from duly.language.wording import read
from duly.language.words import fold, terms, text_key, vocabulary, words

_NO_MATTER = vocabulary("a an the i my user am is are be do does please pls actually really")
_NAGGING = re.compile(
    r"^(?:(?:no|nope|again|ugh|remember|seriously|(?:as |like )?i(?: have|'ve)? (?:already |just )?(?:said|told you)"
    r"(?: already| before)?)\b[\s,.:;!-]+(?<![a-z] )|(?:i (?:already )?(?:said|told you)) (?:to |that )?)+"
)


def gist(text: str, speaker: str = "") -> tuple[str, ...]:
    """Equal for "I'm a vegetarian" and "The user is vegetarian.", but not if order, tense or person differ."""
    plain = _NAGGING.sub("", fold(text)) or fold(text)
    kept = (word for word in words(plain) if word not in _NO_MATTER and word != speaker)
    signs = re.findall(r"(?<![\w-])-(?=\d)|[$€£¥%<>=]", plain)
    return (*("have" if word == "has" else word.removesuffix("s") for word in kept), *signs) or (text_key(text),)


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
