"""Common shapes of an English statement: a swapped value, a taste, an attribute, a choice, several facts."""

import re
from difflib import SequenceMatcher
from itertools import takewhile

from duly.language.wording import (
    AUXILIARIES,
    DISLIKING,
    FILLERS,
    LIGHT,
    LIGHT_STEMS,
    LIKING,
    SELF,
    THIRD_PERSON,
    Reading,
    is_content,
    read,
)
from duly.language.words import fold, stem, vocabulary, words

_JOINED = re.compile(r"[.!;]\s|\n|,?\s(?:but|plus|as well as)\s|, (?=(?:it|they|he|she)\b)")
SPLICE = re.compile(r"\A((?:i|my|we)\b[^,]+), (?=(?:i|we)\b)", re.IGNORECASE)  # "I'm Tom, I work as a nurse."
_NO_FRAME = FILLERS | vocabulary("a an the i my we our user am is are now")
_ATTRIBUTES = {
    name: re.compile(rf"\b(?:{verbs}) (?P<value>.+)")
    for name, verbs in {
        "home": "(?:lives?|living|based|resides?|settled) in|(?:moved|relocated)(?: from \\w+(?: \\w+)?)? to",
        "employer": "(?:works?|working|employed|job) (?:at|for|by)",
        "name": "name is|call me|go by",
        "language": "(?:reply|respond|answer|replies|responses|answers)(?: to me| only)? in",
    }.items()
}
_TASTE = re.compile(
    rf"\bi (?:(?!would)\w+ ){{0,4}}(?:(?:{'|'.join(sorted(LIKING - {'want'} | DISLIKING))})(?:e?d|ing)?|into|stand) "
    r"(?!(?:that|this|it|how|your?|to (?:know|learn|hear)|the (?:idea|way))\b)(?P<object>.+)"
)
_LONG_AGO = re.compile(r"\b(?:(?:19|20)\d\d|years ago|when|as a|used to|will|would|might|if|also|too)\b")
_OBJECTION = re.compile(r"^(?:(?:no|nope|nah|wrong|actually|sorry|that is (?:wrong|not it|not right)) )+")
_CHOOSING = re.compile(
    r"(?:i (?:(?:really|actually|now) )?(?:want(?:ed)?|prefer|need(?:ed)?|meant|"
    r"would (?:like|prefer|rather(?: have)?))|"
    r"(?:please )?(?:(?:bring|give|get) me|(?:put|place) (?:it|them))|it should (?:be|go)) "
)
_VERBAL = SELF | AUXILIARIES | LIGHT | vocabulary("am be you add remove include avoid write answer reply stop")


def substitution(old: Reading, new: Reading) -> tuple[list[str], list[str], list[str]] | None:
    """If one statement is the other with one stretch replaced: what they share, and the two stretches."""
    before, after = (
        [word for word in reading.words[reading.words[:1] == ("no",) :] if word not in _NO_FRAME]
        for reading in (old, new)
    )
    matcher = SequenceMatcher(None, list(map(stem, before)), list(map(stem, after)), autojunk=False)
    changed = [operation for operation in matcher.get_opcodes() if operation[0] != "equal"]
    if len(changed) != 1 or changed[0][0] != "replace":
        return None
    _, start, end, new_start, new_end = changed[0]
    frame = [*before[:start], "_", *before[end:]]
    return (frame, before[start:end], after[new_start:new_end]) if len(frame) > 1 else None


def states_taste(said: Reading) -> bool:
    """Whether the speaker likes or dislikes something that they name, and not just "that"."""
    found = _TASTE.search(" ".join(said.words))
    return found is not None and any(map(is_content, found["object"].split()[:3]))


def attribute(text: str) -> tuple[str, str, frozenset[str]] | None:
    """For the few things of which a person has one: (which, whose, the terms of its value)."""
    line = " ".join(word for word in words(text) if word not in FILLERS and word not in ("now", "just"))
    for name, pattern in _ATTRIBUTES.items():
        if found := pattern.search(line):
            before = read(line[: found.start()])
            value = frozenset(stem(word) for word in takewhile(is_content, found["value"].split()))
            whose = " ".join(sorted(before.terms | (THIRD_PERSON & set(before.words))))
            historic = before.negated or _LONG_AGO.search(line)
            return (name, whose, value) if value and not historic else None
    return None


def choice(text: str) -> str | None:
    """What a reply such as "No, herbal tea" or "I wanted the blue one" picks. It holds for its occasion only."""
    line = _OBJECTION.sub("", " ".join(words(text)))
    if found := _CHOOSING.match(line):
        value = re.split(r" (?:not|instead|rather)\b", line[found.end() :])[0]
    elif len(line.split()) <= 5 and _VERBAL.isdisjoint(line.split()):
        value = line
    else:
        return None
    said = read(value)
    return value if 0 < len(said.terms) <= 5 and not said.negated and not {"addition", "single"} & said.cues else None


def facts_within(text: str) -> list[frozenset[str]]:
    """The terms of each thing that a statement joins, leaving out what only elaborates."""
    if "used to" in fold(text):  # An account of a change is one fact, however many clauses it takes.
        return []
    found = []
    personal = "i" in words(text)
    for number, clause in enumerate(_JOINED.split(SPLICE.sub(r"\1; ", fold(text)))):
        said = words(clause)
        if number and (not THIRD_PERSON.isdisjoint(said) or (personal and said[:1] in (["too"], ["there"], ["the"]))):
            continue
        for at, part in enumerate(re.split(r",? and |, " if " and " in clause else "$^", clause)):
            if (not at or THIRD_PERSON.isdisjoint(words(part))) and (stems := read(part).terms - LIGHT_STEMS):
                found.append(stems)
    return found
