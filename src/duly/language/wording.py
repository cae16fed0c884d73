"""Plain marks of English wording, on which the rules of extraction rest."""

import re

from duly.language.words import STOP_WORDS, fold, stem, vocabulary, words

SELF = vocabulary("i me my mine myself we us our ours user")
THIRD_PERSON = vocabulary("he she him his her hers they them their theirs it its")
_NEGATORS = vocabulary("not no never nor neither none without")
_FILLERS = vocabulary("""
    actually really please pls thanks sorry oh ok okay well yeah yes nope nah ugh hmm wow honestly quite
    absolutely definitely totally completely simply still already anymore longer lately recently instead rather
""")
_PEOPLE = vocabulary("""
    wife husband partner boyfriend girlfriend spouse fiance fiancee son daughter kid kids child children baby twins
    mum mom mother dad father parent parents brother sister sibling aunt uncle cousin niece nephew grandma grandpa
    grandmother grandfather grandson granddaughter friend friends neighbour neighbor roommate flatmate housemate
    colleague coworker boss manager client guests dog cat
""")
_CHANGE = re.compile(
    r"\b(?:now|nowadays|anymore|any more|no longer|these days|since|as of|used to|chang\w+|switch\w+|moved?|"
    r"instead|stopped|quit|g[ai]ven? up|from now|again)\b"
)
_PAST = re.compile(r"\b(?:was|were|had|did|ago|once|last (?:year|month|week)|in (?:19|20)\d\d|as a (?:child|kid))\b")
_SENTENCE_END = re.compile(
    r"(?<=[.!?…])(?<!\b[A-Z]\.)(?<!\b(?:Dr|Mr|Ms|St|vs|Jr)\.)(?<!\bMrs\.)(?<!\b(?:e\.g|i\.e|a\.m|p\.m)\.)\s+"
    r"|(?<=[.!?][\"”’'])\s+|(?<=[。！？])|\n+"
)


def sentences(text: str) -> list[str]:
    return [part.strip() for part in _SENTENCE_END.split(text) if part.strip()]


def is_content(word: str) -> bool:
    return word not in STOP_WORDS and word not in _FILLERS and word not in _NEGATORS and word != "user"


def content_stems(text: str) -> set[str]:
    return {stem(word) for word in words(text) if is_content(word)}


def other_people(text: str) -> set[str]:
    return {stem(word) for word in words(text) if word in _PEOPLE}


def is_negated(text: str) -> bool:
    """An opening "No," objects to an answer, and negates nothing."""
    found = words(text)
    return not _NEGATORS.isdisjoint(found[1:] if found[:1] == ["no"] else found)


def tells_of_change(text: str) -> bool:
    return bool(_CHANGE.search(" ".join(words(text))))


def tells_of_past(text: str) -> bool:
    return bool(_PAST.search(fold(text)))
