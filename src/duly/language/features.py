"""The evidence on whether a claim makes a stored statement false. Training and judging both use this."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from duly.core.reconcile import Candidate, Claim
from duly.core.records import Vector
from duly.language.wording import (
    CUES,
    LIGHT_STEMS,
    MANY,
    SELF,
    THIRD_PERSON,
    Reading,
    attribute,
    is_content,
    read,
    states_taste,
    substitution,
)
from duly.language.words import fold, stem

WordVectors = Callable[[Sequence[str]], Vector]
MAX_CANDIDATES = 5
_READ_CHARS = 600
_MAX_WORDS = 16
_SHORTLIST = {"joint_similarity": 1, "claim_similarity": 1, "denied_found": 0.5, "former_found": 1}

# Features that mean something only with the embedder that the model was fitted on.
SEMANTIC = ("claim_similarity", "query_similarity", "joint_similarity", "rival_value")
# Each of these also appears as its lead over the best other candidate.
COMPARED = ("claim_similarity", "query_similarity", "joint_similarity", "covered", "denied_found", "former_found")


@dataclass(frozen=True)
class Pair:
    candidate: Candidate
    values: dict[str, float]
    memory_grams: list[str]
    pair_grams: list[str]


def grams(tokens: Sequence[str], prefix: str = "") -> list[str]:
    """Words and pairs of words, with the start and the end marked."""
    padded = ["^", *("0" if token[0].isdigit() else token for token in tokens), "$"]
    return list({prefix + gram for gram in (*padded[1:-1], *map(" ".join, pairwise(padded)))})


def lasting_grams(sentence: str) -> list[str]:
    """A sentence's words, and what its grammar shows."""
    said = read(sentence[:_READ_CHARS])
    shown = [*said.cues, *(["former"] if said.former else []), *(["taste"] if states_taste(said) else [])]
    return [*grams(said.words), *(f"#{name}" for name in shown)]


def claim_reading(claim: Claim) -> Reading:
    return read(claim.text[:_READ_CHARS])


def pairs(claim: Claim, candidates: Sequence[Candidate], word_vectors: WordVectors | None) -> list[Pair]:
    """The likeliest candidates, each with its evidence."""
    speaker = _speaker(candidates)
    said, asked = read(claim.text[:_READ_CHARS], speaker), read((claim.occasion or "")[-_READ_CHARS:], speaker)
    shown = read((claim.output or "")[:_READ_CHARS])
    scored = _shortlist(claim, said, candidates, speaker)
    for candidate, memory, values in scored:
        values |= (
            _overlaps(said, asked, shown, memory) | _grammar(said, asked, memory) | _structure(said, asked, memory)
        )
        values["same_attribute"] = _rival_attribute(claim.text, candidate.statement.content, speaker)
        values |= {"explicit": claim.explicit, "has_query": claim.occasion is not None, "rival_value": 0}
    # Someone waits for a correction, and there the vectors of words cost more time than they gain.
    if word_vectors and (compared := [row for row in scored if not claim.explicit or row[2]["same_attribute"]]):
        rivalries = _rival_values(said, asked, [memory for _, memory, _ in compared], word_vectors)
        for (_, _, values), rivalry in zip(compared, rivalries, strict=True):
            values["rival_value"] = rivalry
    rows = [values for _, _, values in scored]
    for name in COMPARED:
        add_lead(rows, name)
    return [
        Pair(candidate, values, grams(memory.words), _masked(said, asked, memory))
        for candidate, memory, values in scored
    ]


def _shortlist(
    claim: Claim, said: Reading, candidates: Sequence[Candidate], speaker: str
) -> list[tuple[Candidate, Reading, dict[str, float]]]:
    """The candidates that are nearest, or that hold what the claim denies or puts in the past."""
    memories = [read(candidate.statement.content[:_READ_CHARS], speaker) for candidate in candidates]
    # A word that many candidates share says little about which one is meant.
    holders = Counter(term for memory in memories for term in said.former & memory.current)
    scored = []
    for candidate, memory in zip(candidates, memories, strict=True):
        values = _similarities(claim, candidate)
        values["denied_found"] = _share(_held(memory), said.denied - LIGHT_STEMS)
        rarity = sum(1 / holders[term] for term in said.former & memory.current)
        values["former_found"] = rarity / (len(said.former) or 1) ** 0.5
        scored.append((candidate, memory, values))
    scored.sort(key=lambda row: -sum(row[2][name] * weight for name, weight in _SHORTLIST.items()))
    return scored[:MAX_CANDIDATES]


def _speaker(candidates: Sequence[Candidate]) -> str:
    """The name by which stored statements call the user: their id, or the name that they open with."""
    stored = [read(c.statement.content[:_READ_CHARS], "") for c in candidates if not c.statement.occasion]
    user_id = fold(candidates[0].statement.user_id)
    if any(user_id in reading.words for reading in stored):
        return user_id if len(user_id) > 2 and is_content(user_id) else ""
    if any(not SELF.isdisjoint(reading.words[:2]) for reading in stored):
        return ""
    openings = [
        reading.words[:2]
        for reading in stored
        if len(reading.words) > 2 and reading.words[1].endswith("s") and is_content(reading.words[0])
    ]
    names = [name for name, verb in openings if stem(verb) in LIGHT_STEMS]
    return names[0] if len(set(names)) == 1 else ""


def add_lead(rows: Sequence[dict[str, float]], name: str) -> None:
    for row in rows:
        others = [other[name] for other in rows if other is not row]
        row[f"{name}_lead"] = row[name] - max(others, default=min(row[name], 0.2))


def _share(part: frozenset[str], whole: frozenset[str]) -> float:
    return len(part & whole) / len(whole) if whole else 0.0


def _similarities(claim: Claim, candidate: Candidate) -> dict[str, float]:
    content, occasion = candidate.vectors
    own = float(content @ claim.vectors.content)
    if claim.query_vector is None or claim.vectors.occasion is None:
        return {"claim_similarity": own, "query_similarity": 0, "joint_similarity": own}
    views = [content] if occasion is None else [content, occasion]
    return {
        "claim_similarity": own,
        "query_similarity": max(float(view @ claim.query_vector) for view in views),
        "joint_similarity": max(float(view @ claim.vectors.occasion) for view in views),
    }


def _rival_attribute(new: str, old: str, speaker: str) -> bool:
    one, other = attribute(new[:_READ_CHARS]), attribute(old[:_READ_CHARS])
    if not (one and other and one[0] == other[0]):
        return False
    same_person = {one[1], other[1]} <= {"", stem(speaker)} or one[1] == other[1]
    return same_person and one[2].isdisjoint(other[2])


def _held(memory: Reading) -> frozenset[str]:
    return (memory.affirmed - LIGHT_STEMS) or (memory.terms - LIGHT_STEMS) or memory.terms


def _answers(said: Reading, asked: Reading, memory: Reading) -> bool:
    """Whether the query asks for the memory's one value, and the claim gives just another of its kind."""
    left, new = _held(memory) - asked.terms, said.terms - LIGHT_STEMS - asked.terms
    return any(
        left and new and left != new and left <= set(map(stem, found)) and new <= set(map(stem, said.values[kind]))
        for kind, found in memory.values.items()
    )


def _structure(said: Reading, asked: Reading, memory: Reading) -> dict[str, float]:
    """The three plain shapes of a change, and what speaks against them."""
    held, objects = _held(memory), said.terms - LIGHT_STEMS
    limited = bool(said.limits - memory.terms) and bool({"exception", "circumstance"} & said.cues)
    other_subject = bool(said.subject and memory.subject and said.subject.isdisjoint(memory.subject))
    other_person = bool(memory.people - said.people - asked.people or said.people - memory.people)
    plain = not (limited or other_person or "addition" in said.cues or "past" in memory.cues)
    denied = said.denied - LIGHT_STEMS
    known = memory.terms | asked.terms
    denial = plain and not memory.negated and bool(denied & held) and denied <= known
    same_subject = said.subject == memory.subject or not (said.subject or memory.subject - asked.terms)
    third_party = bool(said.subject - known) or not {"he", "she", "him"}.isdisjoint(said.words)
    restated = len(held - said.terms - asked.terms) == 1 and len(held) > 1 and MANY.isdisjoint(memory.words)
    frame, old, new = substitution(memory, said) or ([], [], [])
    swapped = bool(frame) and frame[0] != "_" and len(old) <= 3 and len(new) <= 3
    return {
        "plain_denial": denial,
        "full_denial": denial and held <= said.terms | asked.terms and not third_party,
        "answer_swap": plain and _answers(said, asked, memory),
        "entailed_denial": denial and len(said.denied & memory.affirmed) > 1 and same_subject,
        "plain_restatement": plain and restated and len(held - said.terms - asked.terms) <= len(objects - known) <= 2,
        "plain_reversal": plain and said.liking * memory.liking < 0 and _share(memory.terms, objects) > 0.6,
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


def _overlaps(said: Reading, asked: Reading, shown: Reading, memory: Reading) -> dict[str, float]:
    held = _held(memory)
    context = said.terms | asked.terms
    denied, affirmed = said.denied - LIGHT_STEMS, said.affirmed - LIGHT_STEMS
    return {
        "in_claim": _share(said.terms, held),
        "in_query": _share(asked.terms, held),
        "in_answer": _share(shown.terms - asked.terms, held),
        "covered": _share(context, held),
        "denied": _share(said.denied, held),
        "denies_any": bool(held & denied),
        "affirmed": _share(said.affirmed - said.denied, held),
        "affirmed_found": _share(held, affirmed),
        "reaffirms_denied": _share(said.affirmed, memory.denied),
        "denies_denied": _share(said.denied, memory.denied),
        "query_found": _share(held, asked.terms),
        "left_in_memory": min(len(held - context), 6),
        "new_in_claim": min(len(said.terms - memory.terms - asked.terms - LIGHT_STEMS), 8),
        "shared_by_claim_and_query": min(len((said.terms & asked.terms) - memory.terms), 3),
        "claim_length": min(len(said.words), 20),
    }


def _grammar(said: Reading, asked: Reading, memory: Reading) -> dict[str, float]:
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


def _rival_values(said: Reading, asked: Reading, memories: Sequence[Reading], embed: WordVectors) -> list[float]:
    """For each memory: how nearly is a word that only it has answered by one of the same kind in the claim?"""

    def own(reading: Reading, without: frozenset[str]) -> list[str]:
        return [word for term, word in list(reading.surface.items())[:_MAX_WORDS] if term not in without]

    sides = [(own(memory, said.affirmed | asked.terms), own(said, memory.terms | asked.terms)) for memory in memories]
    words = list(dict.fromkeys(word for old, new in sides if old and new for word in (*old, *new)))
    known = dict(zip(words, embed(words), strict=True))
    return [
        float((np.array([known[word] for word in old]) @ np.array([known[word] for word in new]).T).max())
        if old and new
        else 0
        for old, new in sides
    ]


def _masked(said: Reading, asked: Reading, memory: Reading) -> list[str]:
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
