"""Plain marks of English wording, on which the rules of extraction rest."""

import re

from duly.text.words import NEGATORS, fold, stem, vocabulary, words

SELF = vocabulary("i me my mine myself we us our ours user")
THIRD_PERSON = vocabulary("he she him his her hers they them their theirs it its")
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


def other_people(text: str) -> set[str]:
    return {stem(word) for word in words(text) if word in _PEOPLE}


def is_negated(text: str) -> bool:
    """An opening "No," objects to an answer, and negates nothing."""
    found = words(text)
    return not NEGATORS.isdisjoint(found[1:] if found[:1] == ["no"] else found)


def is_bare_choice(text: str) -> bool:
    """As "No, tea" is. "No nuts" rules something out instead."""
    return bool(re.fullmatch(r"no,(?: [\w'-]+){1,5}[.!]?", fold(text))) and not is_negated(text)


def tells_of_change(text: str) -> bool:
    return bool(_CHANGE.search(" ".join(words(text))))


def tells_of_past(text: str) -> bool:
    return bool(_PAST.search(fold(text)))
