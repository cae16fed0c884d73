"""The interpreter that needs no LLM. It keeps the speaker's own words and never invents any."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property

from duly.core.config import Topic
from duly.core.reconcile import Candidate, Claim, Verdict
from duly.core.records import Statement, Vector
from duly.language import features, fitted, speech
from duly.language.embedder import Embedder
from duly.language.recent import RecentVectors
from duly.language.sameness import gist
from duly.language.shapes import choice, facts_within
from duly.language.wording import is_english, read, sentences
from duly.language.words import fold

_ONE_OFF = re.compile(
    r"\b(?:(?:just|only) (?:for )?(?:this|the) (?:once|time|one)|this (?:once|time)|for now|one[- ]off"
    r"|(?:just|only) (?:for )?(?:today|tonight)|(?:today|tonight) only)\b"
)
_ALWAYS_MARGIN, _ALWAYS_FLOOR = 0.15, 0.45
_SAME_OCCASION, _SIMILAR_OCCASION, _RIVAL_CHOICE = 0.92, 0.7, 0.25
_TASTE_BONUS = 0.7  # A missed preference costs more than a stray one.
_MAX_SENTENCES = 50


class LocalInterpreter:
    def __init__(self, embedder: Embedder) -> None:
        self.embedder = embedder
        self.recent = RecentVectors(embedder)

    @cached_property
    def _semantic(self) -> bool:
        return fitted.fitted_on(self.embedder.embed([fitted.PROBE])[0])

    @property
    def _models(self) -> fitted.Models:
        return fitted.models(self._semantic)

    def is_lasting(self, sentence: str, vector: Vector) -> bool:
        if _ONE_OFF.search(fold(sentence)) or speech.is_unreal(sentence):
            return False
        if speech.is_standing_request(sentence) or speech.is_milestone(sentence):
            return True
        models = self._models
        found = features.lasting_grams(sentence)
        return models.lasting.logit(found, vector) + _TASTE_BONUS * ("#taste" in found) > models.thresholds["lasting"]

    def lasting(self, comment: str) -> str | None:
        """The comment, if it states something that will still hold next time."""
        if _ONE_OFF.search(fold(comment)) or not is_english(comment):
            return None
        parts = sentences(comment)[:_MAX_SENTENCES]
        found = parts and any(map(self.is_lasting, parts, self.embedder.embed(parts)))
        return comment if found else None

    def route(self, vector: Vector, topics: Mapping[str, Topic]) -> str:
        """The topic whose description or examples are nearest. One that is in every recall must win clearly."""
        if len(topics) == 1:
            return next(iter(topics))

        def closeness(name: str) -> float:
            topic = topics[name]
            best = float((self.recent.embed([topic.description or name, *topic.examples]) @ vector).max())
            return (best - _ALWAYS_MARGIN if best > _ALWAYS_FLOOR else best - 1) if topic.always else best

        return max(topics, key=closeness)

    def odds(self, claim: Claim, candidates: Sequence[Candidate]) -> list[tuple[float, Statement]]:
        """The probability that the claim makes each of the likeliest candidates false, highest first."""
        pairs = features.pairs(claim, candidates, self.recent.embed if self._semantic else None)
        found = zip(self._models.falsified(claim, pairs), (pair.candidate.statement for pair in pairs), strict=True)
        return sorted(found, key=lambda row: -row[0])

    def _choices(self, claim: Claim, candidates: Sequence[Candidate]) -> tuple[dict[str, Verdict], list[Candidate]]:
        """Settles earlier replies such as "No, herbal tea" by their occasions, and returns the other candidates."""
        picked = choice(claim.text)
        if not (picked and claim.query_vector is not None):
            return {}, list(candidates)
        verdicts, others = {}, []
        for candidate in candidates:
            old = candidate.statement
            if not (old.occasion and (earlier := choice(old.content))):
                others.append(candidate)
                continue
            occasion, one, other = self.recent.embed([old.occasion, picked, earlier])
            alike = float(occasion @ claim.query_vector)
            if gist(picked) == gist(earlier):
                if alike >= _SAME_OCCASION:
                    verdicts[old.id] = Verdict.SAME
            elif alike >= _SAME_OCCASION and float(one @ other) >= _RIVAL_CHOICE:
                verdicts[old.id] = Verdict.REPLACED
            elif alike >= _SIMILAR_OCCASION:
                verdicts[old.id] = Verdict.DOUBTFUL
            elif read(claim.text).denied & read(earlier).terms:
                others.append(candidate)
        return verdicts, others

    def judge(self, claim: Claim, candidates: Sequence[Candidate]) -> dict[str, Verdict]:
        """Verdicts on the candidates that the claim repeats or may make false, likeliest first."""
        verdicts, candidates = self._choices(claim, candidates)
        verdicts |= {c.statement.id: Verdict.SAME for c in candidates if _repeats(claim, c)}
        others = [candidate for candidate in candidates if candidate.statement.id not in verdicts]
        if not others:
            return verdicts
        if not is_english(claim.text):
            return verdicts | _ask_about_nearest(claim, others)
        if claim.about and (named := named_by(claim.about, others)):
            sure = len(named) == 1 and covers(claim.text, named[0].content)
            return verdicts | {statement.id: Verdict.REPLACED if sure else Verdict.DOUBTFUL for statement in named}
        thresholds = self._models.thresholds
        mode = "correction" if claim.explicit else "chat"
        for place, (probability, statement) in enumerate(self.odds(claim, others)):
            if probability >= thresholds[f"retire_{mode}"] and covers(claim.text, statement.content):
                verdicts[statement.id] = Verdict.REPLACED
            elif probability >= thresholds[f"offer_{mode}"] * (2 if place or claim.aside else 1):
                verdicts[statement.id] = Verdict.DOUBTFUL
        return verdicts


def named_by(what: str, candidates: Sequence[Candidate]) -> list[Statement]:
    """The statements that hold the words of `what`, and are about nobody else. Nearness alone names none."""
    asked = read(what)
    needed = len(asked.terms) if len(asked.terms) < 4 else 0.7 * len(asked.terms)
    return [
        candidate.statement
        for candidate in candidates
        for held in [read(candidate.statement.content)]
        if asked.terms and len(asked.terms & held.terms) >= needed and held.people <= asked.people
    ]


def covers(text: str, content: str) -> bool:
    """A memory of several facts is retired only by a text that touches them all."""
    facts = facts_within(content)
    return is_english(content) and (len(facts) < 2 or all(fact & read(text).terms for fact in facts))


def _repeats(claim: Claim, candidate: Candidate) -> bool:
    speaker = fold(candidate.statement.user_id)
    return gist(claim.text, speaker) == gist(candidate.statement.content, speaker)


def _ask_about_nearest(claim: Claim, candidates: Sequence[Candidate]) -> dict[str, Verdict]:
    """The wording of change is known for English only."""
    if not claim.explicit:
        return {}
    vector = claim.vectors.content if claim.vectors.occasion is None else claim.vectors.occasion
    nearest = max(candidates, key=lambda candidate: float(candidate.vectors.content @ vector))
    return {nearest.statement.id: Verdict.DOUBTFUL}
