"""The interpreter that needs no LLM. It keeps the speaker's own words and never invents any."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from duly.schema.claims import Candidate, Claim, Verdict
from duly.schema.config import Topic
from duly.schema.records import MemoryRecord, Vector
from duly.schema.run_items import Item, Skips
from duly.schema.settings import Settings
from duly.text import extraction, naming, obeying, wording
from duly.text.judge.model import Opinion, Reading, shipped
from duly.text.judge.packing import MOST_MEMORIES
from duly.text.judge.verdicts import verdict_on
from duly.text.listening import listen
from duly.text.reader import model as reader
from duly.text.reader.packing import KEPT, Before
from duly.text.recent import RecentVectors
from duly.text.sameness import differ_in_a_detail, gist, name_other_values
from duly.text.words import content_stems, fold, words

_ALWAYS_MARGIN, _ALWAYS_FLOOR = 0.15, 0.45
_UNRELATED = 0.15  # The closeness below which a memory is not worth the judge's time in a chat.
_RETIRE_EARLIER_CORRECTION = 0.7
_SAME_REQUEST, _SAME_KIND = 0.9, 0.45  # Cosines.
_SLACK_CHARS = 20
_SAME_IN_OTHER_WORDS = 0.8  # How sure the judge must be to pool two lessons that share few words.
_ANSWER_CHARS = 1000


class LocalInterpreter:
    """`Interpreter` says what each method is for."""

    def __init__(self, vectors: RecentVectors, settings: Settings) -> None:
        self._vectors, self._masks = vectors, settings.secrets == "mask"
        self.usage: Counter[str] = Counter()

    says_nothing = staticmethod(wording.says_nothing)
    tells_of_change = staticmethod(wording.tells_of_change)
    tells_of_past = staticmethod(wording.tells_of_past)

    def load(self) -> None:
        shipped().read("Ready.")
        reader.shipped().read("Ready.")

    def extract(self, messages: Sequence[Item], topics: Mapping[str, Topic], skips: Skips) -> list[Item]:
        speakers = {speaker for topic in topics.values() for speaker in topic.speakers}
        chat = listen(messages, speakers, masks=self._masks)
        return obeying.obey(((heard, extraction.facts(heard, topics, self._route, skips)) for heard in chat), skips)

    def _route(self, text: str, topics: Mapping[str, Topic], style: bool) -> str:
        """How "we" work belongs to the place where it was said, such as a repository."""
        if "ResponseStyle" in topics and len(topics) > 1:
            topics = {name: topic for name, topic in topics.items() if (name == "ResponseStyle") == style}
        vector = self._vectors.embed([text])[0]
        topic, places = self.route(vector, topics), {name: t for name, t in topics.items() if t.properties}
        if places and topic != "UserKnowledge" and wording.is_about_team(text):
            return self.route(vector, places)
        return topic

    def to_forget(self, text: str) -> str | None:
        marked = reader.shipped().read(text[:_ANSWER_CHARS])
        named = marked.having("forget") if not marked.having(*KEPT) else []
        return " ".join(text[span.start : span.end] for span in named if span.chance >= _SURE_TO_FORGET) or None

    def named(self, what: str, candidates: Sequence[Candidate]) -> dict[str, Verdict]:
        return naming.to_forget(what, self._vectors.embed([what])[0], candidates) if candidates else {}

    def second_opinion(self, claim: Claim, memories: Sequence[MemoryRecord]) -> dict[str, Verdict]:
        return {}

    def merged(self, claim: Claim, memory: MemoryRecord) -> str | None:
        return None

    def combine(self, pieces: Sequence[tuple[str, str]], topic: Topic) -> str | None:
        return None

    def infer(self, before: str, after: str) -> str | None:
        return None

    def teaches(self, reply: str, finding: str) -> bool:
        return bool(reader.shipped().read(reply[:_ANSWER_CHARS], Before(assistant=finding)).having(*KEPT))

    def corrects(self, comment: str, request: str | None, answer: str | None, shown: Sequence[MemoryRecord]) -> bool:
        reading = _read(comment, shown[:MOST_MEMORIES], request, answer)
        thresholds = shipped().thresholds
        return reading.lasting >= thresholds.lasting or any(o.changed >= thresholds.retire for o in reading.opinions)

    def route(self, vector: Vector, topics: Mapping[str, Topic]) -> str:
        """The topic whose description or examples are nearest. One that is in every recall must win clearly."""
        if len(topics) == 1:
            return next(iter(topics))

        def closeness(name: str) -> float:
            topic = topics[name]
            best = float((self._vectors.embed([topic.description or name, *topic.examples]) @ vector).max())
            return (best - _ALWAYS_MARGIN if best > _ALWAYS_FLOOR else best - 1) if topic.always else best

        return max(topics, key=closeness)

    def opinions(self, claim: Claim, candidates: Sequence[Candidate]) -> dict[str, Opinion]:
        """The judge's opinion on each candidate of the shortlist, nearest first. A second reading holds the likeliest
        memory of the first, or the judge would blame the best of the rest."""
        shortlist = _shortlist(claim, candidates)
        first, rest = shortlist[:MOST_MEMORIES], shortlist[MOST_MEMORIES:]
        found = _opinions(claim, first) if first else {}
        if rest:
            likeliest = max(first, key=lambda memory: found[memory.id].changed + found[memory.id].same)
            second = _opinions(claim, [*rest, likeliest])
            found |= {memory.id: second[memory.id] for memory in rest}
        return found

    def judge(self, claim: Claim, candidates: Sequence[Candidate]) -> dict[str, Verdict]:
        repeated = {c.memory.id: Verdict.SAME for c in candidates if repeats(claim, c.memory)}
        others = [candidate for candidate in candidates if candidate.memory.id not in repeated]
        if claim.about and (named := naming.named(claim.about, others, claim.text)):
            return repeated | (named if len(named) == 1 else dict.fromkeys(named, Verdict.DOUBTFUL))
        memories = {candidate.memory.id: candidate.memory for candidate in others}
        # The judge sees a repeat too, or with the old value gone it would blame a bystander.
        read = self.opinions(claim, candidates) if others else {}
        opinions = {key: opinion for key, opinion in read.items() if key in memories}
        verdicts = _verdicts(claim, opinions, memories)
        earlier = [key for key, opinion in opinions.items() if self._is_earlier_choice(claim, memories[key], opinion)]
        return repeated | verdicts | dict.fromkeys(earlier, Verdict.REPLACED)

    def _is_earlier_choice(self, claim: Claim, memory: MemoryRecord, opinion: Opinion) -> bool:
        """Two bare replies of one kind to one request, such as "No, tea" and then "No, coffee", cannot both hold."""
        bare = wording.is_bare_choice(claim.text) and wording.is_bare_choice(memory.content)
        if not (claim.explicit and claim.occasion and memory.occasion and bare):
            return False
        suspected = opinion.subject or opinion.changed >= shipped().thresholds.ask
        if not (opinion.readable and suspected) or opinion.same >= 0.5:
            return False
        asked, asked_before, before = self._vectors.embed([claim.occasion, memory.occasion, memory.content])
        return float(asked @ asked_before) >= _SAME_REQUEST and float(before @ claim.vectors.content) >= _SAME_KIND

    def subject(self, new: MemoryRecord, replaced: Sequence[MemoryRecord], answer: str | None = None) -> str | None:
        replaced = replaced[:MOST_MEMORIES]
        reading = _read(new.content, replaced, new.occasion, answer)
        # A fragment that corrects an earlier fragment is about the same thing.
        subjects = [old.subject or o.subject for old, o in zip(replaced, reading.opinions, strict=True) if o.subject]
        useful = [subject for subject in subjects if subject and content_stems(subject) - content_stems(new.content)]
        return " ".join(dict.fromkeys(useful)) if useful and reading.english else None

    def supports(self, proposal: str, lesson: str) -> bool:
        """The lesson may not say more than the proposal, or a rider on it would collect other users' support. Since
        its author may be trying to fool the judge, its words are counted first."""
        new_symbols = {character for character in fold(lesson) if not character.isascii()} - set(fold(proposal))
        if new_symbols or len(lesson) > len(proposal) + _SLACK_CHARS:
            return False
        if gist(proposal) == gist(lesson):
            return True
        held, said = content_stems(lesson), content_stems(proposal)
        if name_other_values(proposal, lesson) or (said <= held and len(held - said) > 1):
            return False
        sure = 0.5 if len(held - said) <= 1 and len(held & said) >= 2 else _SAME_IN_OTHER_WORDS
        readings = (shipped().read(one, [(other, None)]) for one, other in ((proposal, lesson), (lesson, proposal)))
        return all(r.english and r.opinions[0].readable and r.opinions[0].same >= sure for r in readings)


def repeats(claim: Claim, memory: MemoryRecord) -> bool:
    """Whether it is the same words. A bare choice such as "No, herbal tea" is another fact on another occasion."""
    speaker = fold(memory.user_id)
    if gist(claim.text, speaker) != gist(memory.content, speaker):
        return False
    if not (claim.occasion and memory.occasion) or claim.occasion == memory.occasion:
        return True
    return _read(claim.text, [memory], claim.occasion, None).opinions[0].same >= 0.5


def _read(text: str, memories: Sequence[MemoryRecord], request: str | None, answer: str | None) -> Reading:
    return shipped().read(text, [(m.content, m.subject or m.occasion) for m in memories], request, answer)


def _opinions(claim: Claim, memories: Sequence[MemoryRecord]) -> dict[str, Opinion]:
    reading = _read(claim.text, memories, claim.occasion, claim.output)
    return {
        memory.id: replace(opinion, readable=opinion.readable and reading.english and reading.whole)
        for memory, opinion in zip(memories, reading.opinions, strict=True)
    }


def _shortlist(claim: Claim, candidates: Sequence[Candidate]) -> list[MemoryRecord]:
    """The nearest candidates by meaning and by shared words, and then the rest of those that the answer had."""
    said = content_stems(f"{claim.text} {(claim.output or '')[:_ANSWER_CHARS]}")

    def closeness(candidate: Candidate) -> float:
        pairs = ((ours, theirs) for ours in claim.vectors for theirs in candidate.vectors)
        cosine = max(float(ours @ theirs) for ours, theirs in pairs if ours is not None and theirs is not None)
        return cosine + 0.1 * min(3, len(said & content_stems(candidate.memory.content)))

    ranked = sorted(((closeness(c), c.memory) for c in candidates), key=lambda pair: -pair[0])
    return [
        memory
        for place, (close, memory) in enumerate(ranked)
        if memory.id in claim.shown or (place < MOST_MEMORIES and (claim.explicit or close >= _UNRELATED))
    ][: 2 * MOST_MEMORIES - 1]


def _verdicts(
    claim: Claim, opinions: Mapping[str, Opinion], memories: Mapping[str, MemoryRecord]
) -> dict[str, Verdict]:
    limits = shipped().thresholds
    retire, ask = (limits.retire, limits.ask) if claim.explicit else (limits.retire_in_chat, limits.ask_in_chat)
    if claim.aside:
        ask = limits.ask_in_chat
    verdicts = {}
    for key, opinion in sorted(opinions.items(), key=lambda pair: -pair[1].changed):
        memory = memories[key]
        # A second correction of the very same request is likely to undo the first, so the judge need not be as sure.
        again = claim.explicit and claim.occasion and memory.occasion == claim.occasion
        least = _RETIRE_EARLIER_CORRECTION if again else retire
        verdict = verdict_on(opinion, list(opinions.values()), retire=least, ask=ask, same=limits.same)
        if claim.aside and opinion.same > 0.5 and content_stems(claim.text) <= content_stems(memory.content):
            verdict = Verdict.SAME  # Praise that only echoes a memory is no new one.
        alike = verdict is Verdict.SAME or (verdict is None and words(claim.text) == words(memory.content))
        if alike and differ_in_a_detail(claim.text, memory.content):
            verdict = Verdict.DOUBTFUL if claim.explicit else None
        if verdict:
            verdicts[key] = verdict
    nearest = next(iter(opinions), None)
    if nearest and claim.explicit and not claim.aside and not opinions[nearest].readable:
        verdicts[nearest] = Verdict.DOUBTFUL  # The judge's opinion on what it cannot read is worth little.
    return verdicts


_SURE_TO_FORGET = 0.7  # Below this, the words are kept as a correction.
