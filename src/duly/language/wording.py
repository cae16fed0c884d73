"""What the grammar of an English statement shows: what it affirms, what it denies and whom it is about.

The word lists are closed classes of English. Cues that would need an open list are learned instead.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile

from duly.language.words import STOP_WORDS, fold, stem, vocabulary, words

SELF = vocabulary("i me my mine myself we us our ours user")
THIRD_PERSON = vocabulary("he she him his her hers they them their theirs it its")
NEGATORS = vocabulary("not no never nor neither none without")
FILLERS = vocabulary("""
    actually really please pls thanks sorry oh ok okay well yeah yes nope nah ugh hmm wow honestly quite
    absolutely definitely totally completely simply still already anymore longer lately recently instead rather
""")
PEOPLE = vocabulary("""
    wife husband partner boyfriend girlfriend spouse fiance fiancee son daughter kid kids child children baby twins
    mum mom mother dad father parent parents brother sister sibling aunt uncle cousin niece nephew grandma grandpa
    grandmother grandfather grandson granddaughter friend friends neighbour neighbor roommate flatmate housemate
    colleague coworker boss manager client guests dog cat
""")
LIKING = vocabulary("like love enjoy adore prefer fan keen fond favourite favorite want")
DISLIKING = vocabulary("dislike hate detest loathe despise avoid aversion averse")
# What someone keeps away from, by taste or by need.
AVERSE = DISLIKING | vocabulary("allergic allergy allergies intolerant intolerance afraid scared fear phobia")
# Verbs that tie a person to a value and say little themselves.
LIGHT = LIKING | DISLIKING | vocabulary("use take get got go make need keep give put stand bear usually always")
# Relations that hold for many values at once: another value adds, and does not replace.
MANY = vocabulary("""
    like likes love loves enjoy enjoys hate hates dislike dislikes have has own owns play plays speak speaks know knows
    allergic visited watched read reads eat eats collect collects grow grows interested can was were had did into
""")
_FOREIGN = vocabulary("""
    ich und nicht ist mein meine ein eine der das bin wir je le les est pas une suis nous mon ne el los las que
    mi soy yo una por para gusta não eu meu minha em uma sono io che mio della ik het een mijn niet jag och inte
    nie jest się ve bir ben saya tidak
""")
_VALUE_KINDS = {
    "weekday": re.compile(r"(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(days?)?|week(end|day)s?"),
    "month": re.compile(r"january|february|march|april|may|june|july|august|september|october|november|december"),
    "number": re.compile(
        r".*\d.*|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|"
        r"(twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|once|twice|"
        r"first|second|third|(four|fif|six|seven|eigh|nin|ten)th"
    ),
}

_SENTENCE_END = re.compile(
    r"(?<=[.!?…])(?<!\b[A-Z]\.)(?<!\b(?:Dr|Mr|Ms|St|vs|Jr)\.)(?<!\bMrs\.)(?<!\b(?:e\.g|i\.e|a\.m|p\.m)\.)\s+"
    r"|(?<=[.!?][\"”’'])\s+|(?<=[。！？])|\n+"
)
_CLAUSE_END = re.compile(r"[.!?,;:]+(?:\s|$)|\s[-–—]+\s|—|\b(?:(?:but|because|so|though|although)\b|and (?=i\b|now\b))")
_FORMER = re.compile(
    r"\b(?:used to|than|instead of|no longer|moved on from|over|off)\b (.+)|\bfrom (.+?) to |\bnot (.+) anymore"
)
# What follows one of these is denied, up to the next word that turns to the new value.
_DENIES = re.compile(
    r"\b(?:not|no|never|hate\w*|dislik\w+|without|instead of|rather than|used to|too|from|off|out of|"
    r"stop\w*|quit\w*|left|sold|"
    r"cancel\w*|drop\w*|ditch\w*|g[ai]ven? up|got rid|done with|forget|scrap\w*|replac\w*|swap\w*|traded)\b"
)
_LIMITING = vocabulary("for on in at with during when whenever while if unless after before except")
AUXILIARIES = vocabulary("is are was were has have had does do will can should")
_TURNS = vocabulary("to for now nowadays lately with")
_OVER = re.compile(
    r"\b(?:is|are|was|were|has|have|got|been) (?:\w+ )?(?:off|over|gone|done|cancel\w*|closed|finished)$"
)
CUES = {
    "change": re.compile(
        r"\b(?:now|nowadays|anymore|any more|no longer|these days|since|as of|used to|chang\w+|switch\w+|moved?|"
        r"instead|stopped|quit|g[ai]ven? up|from now|again)\b"
    ),
    "addition": re.compile(
        r"\b(?:also|as well|another|either|in addition|plus|besides|both|on top|too$|too (?:i|and))\b"
    ),
    "exception": re.compile(
        r"\b(?:when|whenever|while|if|unless|except|exception|otherwise|during|only|just|sometimes)\b"
    ),
    "rejection": re.compile(r"^(?:no|nope|nah|wrong|incorrect|not|actually|that is (?:wrong|not)|too)\b"),
    "past": re.compile(
        r"\b(?:was|were|had|did|ago|once|last (?:year|month|week)|in (?:19|20)\d\d|as a (?:child|kid))\b"
    ),
    "single": re.compile(
        r"\b(?:favou?rite|only|default|main|usual|current|currently|\w{3,}est|max|always|all|every)\b"
    ),
    "circumstance": re.compile(r"^(?:for|on|in|at|with|during|when|whenever|while|if|after|before)\b"),
}


@dataclass(frozen=True)
class Reading:
    words: tuple[str, ...]
    surface: dict[str, str]  # Each content stem, and a word that it came from.
    affirmed: frozenset[str]
    denied: frozenset[str]
    people: frozenset[str]
    values: dict[str, frozenset[str]]
    cues: frozenset[str]
    liking: int  # 1, -1 or 0: the last stance that it takes.
    negated: bool
    former: frozenset[str]  # What it says was once so, or is now second best.
    current: frozenset[str]  # What it is about now.
    limits: frozenset[str]  # The terms of phrases such as "at weekends" or "if it rains".
    subject: frozenset[str]  # The terms before the first verb, where that can be told.

    @property
    def terms(self) -> frozenset[str]:
        return self.affirmed | self.denied


def sentences(text: str) -> list[str]:
    return [part.strip() for part in _SENTENCE_END.split(text) if part.strip()]


def is_content(word: str) -> bool:
    return word not in STOP_WORDS and word not in FILLERS and word not in NEGATORS and word != "user"


def read(text: str, speaker: str = "") -> Reading:
    """`speaker` is a name that stands for the user."""
    return _read(text, speaker)


@lru_cache(2048)
def _read(text: str, speaker: str) -> Reading:
    affirmed: set[str] = set()
    denied: set[str] = set()
    liking = 0
    limits: set[str] = set()
    former: set[str] = set()
    present: set[str] = set()
    carried = False
    every: list[str] = []
    for clause in _CLAUSE_END.split(fold(text)):
        found = ["user" if word == speaker else word for word in words(clause)]
        every += found
        for word, is_denied in _scopes(found):
            if is_content(word):
                (denied if is_denied else affirmed).add(stem(word))
        liking = _stance(found) or liking
        limits.update(_limits(found))
        ended = _FORMER.search(" ".join(found))
        gone = _stems(ended[ended.lastindex or 0].split()) if ended else set()
        # In "I used to hate olives, but now I love them", olives are still the subject.
        carried = carried or bool(former and not present and not THIRD_PERSON.isdisjoint(found))
        former |= gone
        present |= set() if "used to" in clause else _stems(found) - gone
    line = " ".join(every)
    return Reading(
        words=tuple(every),
        surface={stem(word): word for word in every if is_content(word)},
        affirmed=frozenset(affirmed),
        denied=frozenset(denied),
        people=frozenset(stem(word) for word in every if word in PEOPLE),
        values={kind: frozenset(filter(pattern.fullmatch, every)) for kind, pattern in _VALUE_KINDS.items()},
        cues=frozenset(name for name, pattern in CUES.items() if pattern.search(line)),
        liking=liking,
        negated=not NEGATORS.isdisjoint(every[1:] if every[:1] == ["no"] else every),
        former=frozenset(former),
        current=frozenset(present | former if carried or not present else present),
        limits=frozenset(limits),
        subject=frozenset(stem(word) for word in _subject(every) if is_content(word)),
    )


def _stems(found: list[str]) -> set[str]:
    return {stem(word) for word in found if is_content(word)} - LIGHT_STEMS


def _limits(clause: list[str]) -> list[str]:
    start = next((at for at, word in enumerate(clause) if word in _LIMITING), len(clause))
    phrase = takewhile(lambda word: word not in ("i", "we", "it", "is"), clause[start + 2 :])
    return [stem(word) for word in (*clause[start + 1 : start + 2], *phrase) if is_content(word)]


def _subject(found: list[str]) -> list[str]:
    for at, word in enumerate(found[:7]):
        if word in ("i", "we"):
            return []
        if word in AUXILIARIES or (at and word.endswith("s") and is_content(word)) or word in LIGHT:
            return found[:at]
    return []


def _scopes(clause: list[str]) -> list[tuple[str, bool]]:
    line = " ".join(clause)
    if _OVER.search(line):
        return [(word, True) for word in clause]
    cue_ends = {line.count(" ", 0, match.end()) for match in _DENIES.finditer(line)}
    out, denying, seen = [], False, False
    for at, word in enumerate(clause):
        out.append((word, denying))
        if at in cue_ends:
            denying, seen = True, False
        elif denying and seen and word in _TURNS and ("from" in clause[:at] or "not" not in clause[:at]):
            denying = "used" in clause[:at] and word not in ("now", "nowadays", "lately")
        seen = seen or (at not in cue_ends and is_content(word))
    return out


def _stance(clause: list[str]) -> int:
    stems = {stem(word) for word in clause}
    sign = -1 if stems & _DISLIKING else 1 if stems & _LIKING else 0
    if not NEGATORS.isdisjoint(clause):
        return -1 if {"stand", "bear", "into"} & set(clause) else -sign
    return sign


_LIKING, _DISLIKING, LIGHT_STEMS = (frozenset(map(stem, group)) for group in (LIKING, DISLIKING, LIGHT))


def is_english(text: str) -> bool:
    found = words(text)
    foreign = sum(word in _FOREIGN or not word.isascii() for word in found)
    return foreign <= sum(word in STOP_WORDS for word in found) and (not foreign or 3 * foreign < len(found))
