"""What the wording of a claim, of its query and of one stored statement shows, feature by feature."""

import re
from itertools import pairwise

from duly.language.shapes import substitution
from duly.language.wording import AVERSE, CUES, LIGHT_STEMS, MANY, SELF, THIRD_PERSON, Reading, is_content
from duly.language.words import grams, stem, vocabulary

_ABOUT_ANSWER = re.compile(r"(?:no )?(?:this|that|those|these) (?:\w+ ){1,2}not (?!true|right|correct|the case)")
_PASSING = re.compile(r"\b(?:today|tonight|tomorrow|for now|this (?:once|time|week(?:end)?|evening|morning|month))\b")
_REMINDS = re.compile(r"\b(?:told you|i said|remember|again|forgot|you know|still)\b")
_HE_OR_SHE = vocabulary("he she his her him")
_AVERSE = frozenset(map(stem, AVERSE))
_MINDING = frozenset(map(stem, vocabulary("mind bother problem issue trouble react reaction")))  # "I don't mind nuts."
_SAYING = frozenset(map(stem, vocabulary("told said tell say remember")))


def share(part: frozenset[str], whole: frozenset[str]) -> float:
    return len(part & whole) / len(whole) if whole else 0.0


def held_by(memory: Reading) -> frozenset[str]:
    return (memory.affirmed - LIGHT_STEMS) or (memory.terms - LIGHT_STEMS) or memory.terms


def _answers(said: Reading, asked: Reading, memory: Reading) -> bool:
    """Whether the query asks for the memory's one value, and the claim gives just another of its kind."""
    left, new = held_by(memory) - asked.terms, said.terms - LIGHT_STEMS - asked.terms
    return any(
        left and new and left != new and left <= set(map(stem, found)) and new <= set(map(stem, said.values[kind]))
        for kind, found in memory.values.items()
    )


def _agrees(said: Reading, asked: Reading, memory: Reading) -> bool:
    """Whether the claim refuses what the memory shuns, as "No peanuts!" does after "I am allergic to peanuts"."""
    shunned = held_by(memory) - _AVERSE
    if memory.negated or not (memory.terms & _AVERSE and said.denied & shunned) or said.denied & (_AVERSE | _MINDING):
        return False
    # "I am allergic to eggs, not peanuts" shuns something else instead.
    moved = (said.terms | asked.terms) & _AVERSE and said.affirmed - memory.terms - LIGHT_STEMS - _SAYING
    return not (moved or said.former or said.liking > 0 or "change" in said.cues)


def _is_passing(said: Reading) -> bool:
    return bool(_PASSING.search(" ".join(said.words))) and "change" not in said.cues


def harmlessness(said: Reading, asked: Reading, memory: Reading) -> dict[str, float]:
    """Signs that a claim which sounds like a denial leaves the memory true."""
    line = " ".join(said.words)
    impersonal = {"i", "me", "mine", "we"}.isdisjoint(said.words)
    relative = bool(said.subject & said.people - memory.people - asked.people)
    by_pronoun = not _HE_OR_SHE.isdisjoint(said.words[:3]) and not memory.people and _HE_OR_SHE.isdisjoint(memory.words)
    return {
        "agreeing_refusal": _agrees(said, asked, memory),
        "only_about_other": impersonal and (relative or (by_pronoun and memory.words[:1] == ("i",))),
        "by_pronoun": by_pronoun,
        "passing": _is_passing(said),
        "impersonal": impersonal,
        "reminds": bool(_REMINDS.search(line)),
        "about_answer": bool(_ABOUT_ANSWER.match(line)) and SELF.isdisjoint(said.words),
        "only_adds": "addition" in said.cues and not (said.denied or said.former or "change" in said.cues),
    }


def structure(said: Reading, asked: Reading, memory: Reading) -> dict[str, float]:
    """The three plain shapes of a change, and what speaks against them."""
    held, objects = held_by(memory), said.terms - LIGHT_STEMS
    limited = bool(said.limits - memory.terms) and bool({"exception", "circumstance"} & said.cues)
    other_subject = bool(said.subject and memory.subject and said.subject.isdisjoint(memory.subject))
    other_person = bool(memory.people - said.people - asked.people or said.people - memory.people)
    plain = not (limited or other_person or "addition" in said.cues or "past" in memory.cues)
    denied = said.denied - LIGHT_STEMS
    known = memory.terms | asked.terms
    denial = plain and not memory.negated and bool(denied & held) and denied <= known
    same_subject = said.subject == memory.subject or not (said.subject or memory.subject - asked.terms)
    third_party = bool(said.subject - known) or not {"he", "she", "him", "they"}.isdisjoint(said.words)
    restated = len(held - said.terms - asked.terms) == 1 and len(held) > 1 and MANY.isdisjoint(memory.words)
    frame, old, new = substitution(memory, said) or ([], [], [])
    swapped = bool(frame) and frame[0] != "_" and len(old) <= 3 and len(new) <= 3
    return {
        "plain_denial": denial,
        "full_denial": denial and held <= said.terms | asked.terms and not (third_party or _is_passing(said)),
        "answer_swap": plain and _answers(said, asked, memory),
        "entailed_denial": denial and len(said.denied & memory.affirmed) > 1 and same_subject,
        "plain_restatement": plain and restated and len(held - said.terms - asked.terms) <= len(objects - known) <= 2,
        "plain_reversal": plain and said.liking * memory.liking < 0 and share(memory.terms, objects) > 0.6,
        "full_reversal": plain and said.liking * memory.liking < 0 and objects == memory.terms - LIGHT_STEMS,
        "plain_swap": plain and swapped and MANY.isdisjoint(frame),
        "value_swap": swapped
        and any(said.values[kind] & set(new) and found & set(old) for kind, found in memory.values.items()),
        "swap_of_many": swapped and not MANY.isdisjoint(frame),
        "swap_of_subject": frame[:1] == ["_"],
        "frame_size": min(len(frame), 5),
        "memory_of_many": not MANY.isdisjoint(memory.words),
        "limited": limited,
        "new_limit": bool(said.limits - memory.terms),
        "limit_in_query": bool((said.limits - memory.terms) & asked.terms),
        "limit_in_memory": bool(said.limits & memory.limits),
        "memory_limited": bool(memory.limits - said.terms - asked.terms),
        "other_subject": other_subject,
        "same_subject": bool(memory.subject) and memory.subject <= said.terms | asked.terms,
        "subject_unmet": bool(memory.subject - said.terms - asked.terms),
        "new_subject": bool(said.subject - memory.terms),
    }


def overlaps(said: Reading, asked: Reading, shown: Reading, memory: Reading) -> dict[str, float]:
    held = held_by(memory)
    context = said.terms | asked.terms
    denied, affirmed = said.denied - LIGHT_STEMS, said.affirmed - LIGHT_STEMS
    return {
        "in_claim": share(said.terms, held),
        "in_query": share(asked.terms, held),
        "in_answer": share(shown.terms - asked.terms, held),
        "covered": share(context, held),
        "denied": share(said.denied, held),
        "denies_any": bool(held & denied),
        "affirmed": share(said.affirmed - said.denied, held),
        "affirmed_found": share(held, affirmed),
        "reaffirms_denied": share(said.affirmed, memory.denied),
        "denies_denied": share(said.denied, memory.denied),
        "query_found": share(held, asked.terms),
        "left_in_memory": min(len(held - context), 6),
        "new_in_claim": min(len(said.terms - memory.terms - asked.terms - LIGHT_STEMS), 8),
        "shared_by_claim_and_query": min(len((said.terms & asked.terms) - memory.terms), 3),
        "claim_length": min(len(said.words), 20),
    }


def grammar(said: Reading, asked: Reading, memory: Reading) -> dict[str, float]:
    kinds = [kind for kind, values in said.values.items() if values and memory.values[kind]]
    return {
        "other_value": any(said.values[kind] - memory.values[kind] for kind in kinds),
        "same_value": any(said.values[kind] & memory.values[kind] for kind in kinds),
        "value_only_in_claim": any(values and not memory.values[kind] for kind, values in said.values.items()),
        "memory_about_other": bool(memory.people - said.people - asked.people),
        "claim_about_other": bool(said.people - memory.people),
        "query_about_other": bool(asked.people - memory.people),
        "memory_about_self": not SELF.isdisjoint(memory.words),
        "claim_about_self": not SELF.isdisjoint(said.words),
        "claim_refers": not THIRD_PERSON.isdisjoint(said.words),
        "has_former": bool(said.former),
        "memory_has_former": bool(memory.former),
        "stance": said.liking * memory.liking,
        "negation_differs": said.negated != memory.negated,
        "memory_past": "past" in memory.cues,
        "memory_single": "single" in memory.cues,
        "memory_exception": bool({"exception", "circumstance"} & memory.cues),
        **{f"cue_{name}": name in said.cues for name in CUES},
    }


def masked(said: Reading, asked: Reading, memory: Reading) -> list[str]:
    """The shape of each side: "@" is a word that the other side has, "?" one of the query, "_" any other."""

    def shape(reading: Reading, other: Reading) -> list[str]:
        return [
            word
            if not is_content(word)
            else "@"
            if stem(word) in other.terms
            else "?"
            if stem(word) in asked.terms
            else "_"
            for word in reading.words
        ]

    beside = [
        f"c {left} {right}"
        for pair in pairwise(said.words)
        for left, right in [["@" if is_content(word) and stem(word) in memory.terms else word for word in pair]]
        if "@" in (left, right)
    ]
    frame = (substitution(memory, said) or [[]])[0]
    return list(
        {
            *grams(list(map(stem, frame)), "f "),
            *grams(shape(said, memory), "c "),
            *grams(shape(memory, said), "m "),
            *beside,
        }
    )
