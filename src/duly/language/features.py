"""Shortlists the statements that a claim may make false, each with its features. Training uses this too."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from duly.core.reconcile import Candidate, Claim
from duly.core.records import Vector
from duly.language.evidence import grammar, harmlessness, held_by, masked, overlaps, share, structure
from duly.language.shapes import attribute, states_taste
from duly.language.wording import LIGHT_STEMS, SELF, Reading, is_content, read
from duly.language.words import fold, grams, stem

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
        values |= overlaps(said, asked, shown, memory) | grammar(said, asked, memory) | structure(said, asked, memory)
        values |= harmlessness(said, asked, memory)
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
    # Words weigh otherwise in chat than in a correction, so there each counts under a second name too.
    marks = [""] if claim.explicit else ["", "chat "]
    return [
        Pair(candidate, values, grams(memory.words), [m + gram for gram in masked(said, asked, memory) for m in marks])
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
        values["denied_found"] = share(held_by(memory), said.denied - LIGHT_STEMS)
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
