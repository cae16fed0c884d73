"""Plain marks of English wording."""

import re
from datetime import date

from duly.text.words import NEGATORS, fold, is_content, is_question, stem, vocabulary, words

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
_PAST = re.compile(
    r"\b(?:was|were|had|did|ago|once|ever|yesterday|recently|lately|earlier|history|have i been|"
    r"(?:last|past) (?:year|month|week|time|few)|in (?:19|20)\d\d|as a (?:child|kid))\b"
)
_FAULT = re.compile(r"\A(?:no|wrong|do(?:n'?t| not)|never|always)\b|\b(?:should|instead|rather than|next time|, not)\b")
_RELATIVE_DAY = re.compile(
    r"\b(?:today|tonight|tomorrow|yesterday|(?:next|last|this) (?:week(?:end)?|month|year|night|\w+day)|"
    r"\w+ (?:days|weeks|months|years) ago|in \w+ (?:days|weeks|months))\b"
)
_VERDICTS = vocabulary("""
    wrong incorrect false untrue right correct true bad terrible awful useless unhelpful helpful good nonsense
    answer reply response know idea clue sure dunno idk unsure whatever nothing try asked meant wanted
""")
_SUBJECT = re.compile(r"(i|we|(?:the )?user)(['’]?m|['’]re| am| are| is)?\b", re.IGNORECASE)
_VERB = re.compile(
    r"(?:also |never )?(?:am|is|has|don't|(?:have|live|work|own|drive|speak|love|like|hate|prefer|play|use)s?) "
)
_OWN_SUBJECT = re.compile(r"(?:\S+ ){1,4}(?:is|are|was|were|has)\b")
_COMPLEMENT = re.compile(r"an? |\w+ (?:to|of|about) |\w+ing ")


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


def is_about_self(text: str) -> bool:
    found = set(words(text))
    return bool(found & SELF) and not found & THIRD_PERSON


def is_about_team(text: str) -> bool:
    found = set(words(text))
    return bool(found & {"we", "our"}) and not found & {"i", "my"} and not other_people(text)


def finds_fault(text: str) -> bool:
    return bool(_FAULT.search(fold(text))) and not is_question(text)


def says_nothing(text: str) -> bool:
    """Whether it only passes judgement or shrugs, as "That's wrong" and "I don't know" do."""
    content = {word for word in words(text) if is_content(word)}
    a_value = content <= {"right", "true", "false"} and not is_negated(text)  # As in "On the right."
    return bool(content) and content <= _VERDICTS and not a_value


def points_back(text: str) -> bool:
    """Whether a pronoun comes before anything that it could point at. Only an opening "it" counts."""
    found = words(text)[:3]
    return found[:1] == ["it"] or (bool(found) and found[0] != "my" and not (THIRD_PERSON - {"it"}).isdisjoint(found))


def splice(text: str) -> int | None:
    """The place of the comma, if it joins two whole statements about the speaker, as in "I'm a vet, I live in Hull"."""
    first, _, second = text.partition(", ")
    subject = _SUBJECT.match(second)
    if not (subject and _SUBJECT.match(first) and is_about_self(text)) or tells_of_change(text):
        return None
    return len(first) if subject[2] or _VERB.match(second[subject.end() :].lstrip()) else None


def is_afterthought(gap: str, text: str) -> bool:
    """A word or two tacked on to the passage before, as in "can't wear wool, eczema"."""
    found = words(text)
    return not gap.strip(" ,.") and text.isascii() and len(found) <= 2 and SELF.isdisjoint(found) and text[0].islower()


def standing_alone(before: str, gap: str, text: str) -> str | None:
    """A passage that follows another, with their shared subject repeated. None if it needs the other beside it."""
    first = next(iter(words(text)), "")
    if gap.strip(", ") not in ("and", "but") or first in SELF | THIRD_PERSON or first == "the" or not text[0].islower():
        return text
    if _OWN_SUBJECT.match(text) and not _VERB.match(text):
        return None
    if not (subject := _SUBJECT.match(before)):
        return None
    if _VERB.match(text) or not (subject[2] or _COMPLEMENT.match(text)):
        return f"{subject[1]} {text}"
    return f"{subject[0]} {text}" if subject[2] and _COMPLEMENT.match(text) else None


def closed(text: str, following: str) -> str:
    """With a full stop, if it was cut out of a longer sentence."""
    text = text.rstrip(" ,;，、")
    return f"{text}." if following.strip() and text[-1].isalnum() and text[-1] < "\u0590" else text


def dated(text: str, day: date) -> str:
    """ "Tomorrow" means nothing without the day on which it was said."""
    return f"{text} (said on {day})" if _RELATIVE_DAY.search(text.lower()) else text
