"""The interpreter that needs no LLM. It keeps the speaker's own words and never invents any."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from duly.core.config import Topic
from duly.core.reconcile import Candidate, Claim, Verdict
from duly.core.records import Statement, Vector
from duly.language.embedder import Embedder
from duly.language.judge import Opinion, Reading, shipped
from duly.language.naming import covers, named_by
from duly.language.recent import RecentVectors
from duly.language.sameness import differ_in_a_detail, gist
from duly.language.verdicts import verdict_on
from duly.language.wording import content_stems
from duly.language.words import fold

_ALWAYS_MARGIN, _ALWAYS_FLOOR = 0.15, 0.45
_AT_ONCE = 6  # The judge was trained on no more memories than this at a time.
_UNRELATED = 0.15  # The closeness below which a memory is not worth the judge's time, unless the answer had it.
_SLACK_CHARS = 20
_ANSWER_CHARS = 1000


class LocalInterpreter:
    def __init__(self, embedder: Embedder) -> None:
        self.embedder = embedder
        self.recent = RecentVectors(embedder)

    def is_english(self, text: str) -> bool:
        return shipped().read(text).english

    def is_lasting(self, sentence: str) -> bool:
        """Whether a sentence of a chat is worth keeping. One that the judge cannot read is kept unless it is short."""
        reading = shipped().read(sentence)
        if not reading.english:
            return len(sentence.split()) > 2 or (not sentence.isascii() and len(sentence) > 6)
        return reading.lasting >= shipped().thresholds.lasting_in_chat

    def corrects(self, comment: str, request: str | None, answer: str | None, shown: Sequence[Statement]) -> bool:
        """Whether a comment on an answer is a correction, and not venting or a wish for this once."""
        reading = _read(comment, shown[:_AT_ONCE], request, answer)
        thresholds = shipped().thresholds
        return reading.lasting >= thresholds.lasting or any(o.changed >= thresholds.retire for o in reading.opinions)

    def route(self, vector: Vector, topics: Mapping[str, Topic]) -> str:
        """The topic whose description or examples are nearest. One that is in every recall must win clearly."""
        if len(topics) == 1:
            return next(iter(topics))

        def closeness(name: str) -> float:
            topic = topics[name]
            best = float((self.recent.embed([topic.description or name, *topic.examples]) @ vector).max())
            return (best - _ALWAYS_MARGIN if best > _ALWAYS_FLOOR else best - 1) if topic.always else best

        return max(topics, key=closeness)

    def opinions(self, claim: Claim, candidates: Sequence[Candidate]) -> dict[str, Opinion]:
        """The judge's opinion on each candidate of the shortlist, nearest first."""
        shortlist, found = _shortlist(claim, candidates), {}
        for start in range(0, len(shortlist), _AT_ONCE):
            statements = shortlist[start : start + _AT_ONCE]
            reading = _read(claim.text, statements, claim.occasion, claim.output)
            for statement, opinion in zip(statements, reading.opinions, strict=True):
                found[statement.id] = replace(opinion, readable=opinion.readable and reading.english and reading.whole)
        return found

    def judge(self, claim: Claim, candidates: Sequence[Candidate]) -> dict[str, Verdict]:
        """Verdicts on the candidates that the claim repeats or may make false, likeliest first."""
        repeated = {c.statement.id: Verdict.SAME for c in candidates if repeats(claim, c.statement)}
        others = [candidate for candidate in candidates if candidate.statement.id not in repeated]
        if claim.about and (named := named_by(claim.about, others)):
            sure = len(named) == 1 and covers(claim.text, named[0].content)
            return repeated | {statement.id: Verdict.REPLACED if sure else Verdict.DOUBTFUL for statement in named}
        statements = {candidate.statement.id: candidate.statement for candidate in others}
        return repeated | _verdicts(claim, self.opinions(claim, others), statements)

    def subject(self, new: Statement, replaced: Sequence[Statement], answer: str | None = None) -> str | None:
        """What a fragment such as "It's the 5th" is about: the memories that it replaces, less their wrong words."""
        replaced = replaced[:_AT_ONCE]
        reading = _read(new.content, replaced, new.occasion, answer)
        # A fragment that corrects an earlier fragment is about the same thing.
        subjects = [old.subject or o.subject for old, o in zip(replaced, reading.opinions, strict=True) if o.subject]
        useful = [subject for subject in subjects if subject and content_stems(subject) - content_stems(new.content)]
        return " ".join(dict.fromkeys(useful)) if useful and reading.english else None

    def supports(self, proposal: str, lesson: str) -> bool:
        """Whether a proposal says what a lesson says. The lesson may not say more, or a rider on it would collect
        other users' support. Since its author may be trying to fool the judge, its words are counted first."""
        new_symbols = {character for character in fold(lesson) if not character.isascii()} - set(fold(proposal))
        if new_symbols or len(lesson) > len(proposal) + _SLACK_CHARS:
            return False
        if gist(proposal) == gist(lesson):
            return True
        held, said = content_stems(lesson), content_stems(proposal)
        if len(held - said) > 1 or len(held & said) < 2 or differ_in_a_detail(proposal, lesson):
            return False
        readings = (shipped().read(one, [(other, None)]) for one, other in ((proposal, lesson), (lesson, proposal)))
        return all(r.english and r.opinions[0].readable and r.opinions[0].same >= 0.5 for r in readings)


def repeats(claim: Claim, statement: Statement) -> bool:
    """Whether it is the same words. A bare choice such as "No, herbal tea" is another fact on another occasion."""
    speaker = fold(statement.user_id)
    if gist(claim.text, speaker) != gist(statement.content, speaker):
        return False
    if not (claim.occasion and statement.occasion) or claim.occasion == statement.occasion:
        return True
    return _read(claim.text, [statement], claim.occasion, None).opinions[0].same >= 0.5


def _read(text: str, statements: Sequence[Statement], request: str | None, answer: str | None) -> Reading:
    return shipped().read(text, [(s.content, s.subject or s.occasion) for s in statements], request, answer)


def _shortlist(claim: Claim, candidates: Sequence[Candidate]) -> list[Statement]:
    """The nearest candidates by meaning and by shared words, and then the rest of those that the answer had."""
    said = content_stems(f"{claim.text} {(claim.output or '')[:_ANSWER_CHARS]}")

    def closeness(candidate: Candidate) -> float:
        pairs = ((ours, theirs) for ours in claim.vectors for theirs in candidate.vectors)
        cosine = max(float(ours @ theirs) for ours, theirs in pairs if ours is not None and theirs is not None)
        return cosine + 0.1 * min(3, len(said & content_stems(candidate.statement.content)))

    ranked = sorted(((closeness(c), c.statement) for c in candidates), key=lambda pair: -pair[0])
    return [
        statement
        for place, (close, statement) in enumerate(ranked)
        if statement.id in claim.shown or (place < _AT_ONCE and close >= _UNRELATED)
    ][: 2 * _AT_ONCE]


def _verdicts(claim: Claim, opinions: Mapping[str, Opinion], statements: Mapping[str, Statement]) -> dict[str, Verdict]:
    limits = shipped().thresholds
    retire, ask = (limits.retire, limits.ask) if claim.explicit else (limits.retire_in_chat, limits.ask_in_chat)
    if claim.aside:
        ask = limits.ask_in_chat
    verdicts = {}
    for key, opinion in sorted(opinions.items(), key=lambda pair: -pair[1].changed):
        verdict = verdict_on(opinion, list(opinions.values()), retire=retire, ask=ask, same=limits.same)
        if verdict is Verdict.SAME and differ_in_a_detail(claim.text, statements[key].content):
            verdict = Verdict.DOUBTFUL if claim.explicit else None
        if verdict:
            verdicts[key] = verdict
    nearest = next(iter(opinions), None)
    if nearest and claim.explicit and not claim.aside and not opinions[nearest].readable:
        verdicts[nearest] = Verdict.DOUBTFUL  # The judge's opinion on what it cannot read is worth little.
    return verdicts
