"""Decides what each extracted item does to the store. People outrank extraction, and older text loses."""

from collections.abc import Sequence
from dataclasses import replace

from duly.engine import reconcile, tombstones
from duly.engine.draft import Draft
from duly.lessons import promotion
from duly.runs.forget_requests import ForgetRequests, said_in
from duly.runs.job import Job
from duly.schema.claims import MAX_OFFERS, Candidate, Claim, Resolution, Verdict, resolve
from duly.schema.records import SHARED, MemoryFields, MemoryRecord, Vectors
from duly.schema.run_items import Item, Skips
from duly.schema.scope import Scope, write_scope
from duly.text.sameness import gist
from duly.text.words import content_stems, words

_SAME_MEANING = 0.85
_REMOVED = "Suppressed: a person has corrected or forgotten it."


class Admission:
    def __init__(self, job: Job, draft: Draft, skips: Skips, items: Sequence[Item]) -> None:
        self.job, self.draft, self.skips = job, draft, skips
        self.run, self.group, self.interpreter = job.run, draft.view.group, job.interpreter
        self.review_id: str | None = None
        self.requests = ForgetRequests(job.run, draft, skips)
        self._summaries: dict[str, Scope] = {}
        call, user_id, name = draft.call, self.run.user_id, self.run.group
        slate = tombstones.clean_slate(call, name)
        keys = {tombstones.of_text(call, owner, name, item.text) for item in items for owner in {user_id, SHARED}}
        self._tombstones, self._removed = {}, []
        if items:
            with call.peek() as session:
                found = session.tombstones.among("id", {slate, *keys}, user_id__in=[user_id, SHARED])
                self._tombstones = {
                    tombstone.id: tombstone
                    for tombstone in found
                    if tombstone.id != slate or tombstone.user_id == user_id
                }
                removed = session.memories.find(
                    user_id=user_id,
                    status__in=["superseded", "deleted"],
                    updated_at__gt=min(item.written_at or item.said_at for item in items),
                    group=name,
                    by_person=True,
                )
                vectors = session.memories.vectors(user_id, [memory.id for memory in removed])
                self._removed = [(m, vectors[m.id].content) for m in removed if m.id in vectors]
        self._slate = self._tombstones.get(slate)

    def admit(self, item: Item, vectors: Vectors) -> MemoryRecord | None:
        """The memory that stands for the item, if one does."""
        claim = Claim(item.text, vectors, explicit=False, said_at=item.said_at, about=item.about)
        if item.kind != "fact":
            self.requests.carry_out(item, claim)
            return None
        memory = self._admit_fact(item, claim)
        if memory and item.told and memory.origins == item.origins and memory.created_at == self.draft.plan.time:
            self.skips.report(item, "remember", "It was remembered.", memory.memory_id)
        return memory

    def _admit_fact(self, item: Item, claim: Claim) -> MemoryRecord | None:
        topic = self.group.topics.get(item.topic or "")
        if topic is None or topic.protected or topic.transient:
            self.skips.add(item, "Its topic is not one that a pipeline stores.")
            return None
        if len(item.text) > self.job.runtime.settings.max_memory_chars:
            self.skips.add(item, "It is longer than a memory may be.")
            return None
        scope = write_scope(self.run.group, self.group, item.topic or "", self.run.user_id, self.run.properties)
        if topic.gated:
            scope = promotion.lesson_scope(self.draft, scope.topic, self.run.properties)
            values: MemoryFields = {"origins": item.origins, "provenance": item.provenance}
            lesson = promotion.propose(self.draft, scope, item.text, trusted=item.trusted, trace=item.trace, **values)
            self.review_id = lesson.id
            return None
        if same := self.draft.with_text(scope, item.text):
            self._repeat(item, same)
            return same
        if self._suppressed(item, scope, claim.vectors):
            return None
        if topic.summary:
            self._summaries[scope.topic] = scope
        if item.earlier and item.reconcile and (memory := self._follow_up(item, scope)):
            return memory
        return self._reconcile(item, claim, scope)

    def _repeat(self, item: Item, same: MemoryRecord) -> None:
        """A passing state that is said again lasts longer."""
        self.skips.add(item, "It is already remembered.", same.memory_id)
        if same.ends_at and item.said_at > same.said_at and not item.listed:
            self.draft.plan.annotate(same, ends_at=item.ends_at, said_at=item.said_at, utc_offset=item.utc_offset)

    def _follow_up(self, item: Item, scope: Scope) -> MemoryRecord | None:
        """Words that lean on a memory from the user's last message correct it, as "sorry, the 4th" does, or else
        add to it."""
        draft, own, leaned_on = self.draft, item.text[item.own_from :], content_stems(item.text[: item.own_from])
        held = [m for m in said_in(draft, item.earlier) if not (m.parent_id or m.pinned or m.by_person)]
        old = max(held, key=lambda memory: len(leaned_on & content_stems(memory.content)), default=None)
        if old is None or not leaned_on & content_stems(old.content):
            return None
        local, values = self.job.runtime.interpreter, self._values(item, scope)
        values["ends_at"] = old.ends_at
        alone, before = self.job.runtime.vectors.embed([own, old.content])
        claim = Claim(own, Vectors(alone), explicit=True, said_at=item.said_at, shown=frozenset([old.id]))
        corrects = local.judge(claim, [Candidate(old, Vectors(before))]).get(old.id) is Verdict.REPLACED
        if corrects and local.subject(replace(old, content=own, subject=None), [old]):
            return reconcile.learn(draft, claim, scope, Resolution(retire=[old]), **values)
        if item.ends_at and not old.ends_at:
            return None
        new = draft.create(Scope.of(old), f"{old.content} — {own}", **values)
        draft.plan.link(old, new, "merged")
        return new

    def _values(self, item: Item, scope: Scope) -> MemoryFields:
        return {
            "origins": item.origins,
            "provenance": item.provenance,
            "reworded": item.reworded,
            "contributor": None if scope.user_id else self.run.user_id or None,
            "said_at": item.said_at,
            "ends_at": item.ends_at,
            "utc_offset": item.utc_offset,
        }

    def _suppressed(self, item: Item, scope: Scope, vectors: Vectors) -> bool:
        tombstone = self._tombstones.get(tombstones.of_text(self.draft.call, scope.user_id, scope.group, item.text))
        if tombstone and not self._differs_in_punctuation(item, tombstone.ids):
            # Undated text may be an old transcript, unless it says that something has changed. Once a memory is
            # erased, an app that deliberately adds it again is obeyed.
            anew = (
                item.dated
                or item.told
                or self.interpreter.tells_of_change(item.text)
                or not (tombstone.ids or item.chat)
            )
            if item.precedes(tombstone.created_at, by_person=True) or item.again or not anew:
                self.skips.add(item, _REMOVED, next(iter(tombstone.ids), None))
                return True
        for old, vector in self._removed:
            if item.precedes(old.updated_at, by_person=True) and float(vector @ vectors.content) >= _SAME_MEANING:
                self.skips.add(item, _REMOVED, old.memory_id)
                return True
        if self._slate and item.precedes(self._slate.created_at, by_person=True):
            self.skips.add(item, "Suppressed: the user has had everything forgotten since.")
            return True
        return False

    def _differs_in_punctuation(self, item: Item, removed: Sequence[str]) -> bool:
        """A tombstone cannot tell "feature/login" from "feature-login", but the memory that it stands for can."""
        texts = [memory.content for memory in self.draft.load(removed).values()]
        return any(words(text) == words(item.text) and gist(text) != gist(item.text) for text in texts)

    def _reconcile(self, item: Item, claim: Claim, scope: Scope) -> MemoryRecord | None:
        draft = self.draft
        own = {scope.topic: scope.properties}
        selection = own if scope.topic in self._summaries else reconcile.rivals(draft, scope, self.run.properties)
        candidates = draft.candidates(claim, scope.user_id, selection) if item.reconcile else []
        if not self.interpreter.tells_of_change(item.text) and not item.told:
            # Facts of one message are meant to hold together.
            candidates = [c for c in candidates if not self._came_with(item, c.memory)]
        if item.ends_at:  # A week in Paris does not move anyone out of Leeds.
            candidates = [candidate for candidate in candidates if candidate.memory.ends_at]
        newer = [c for c in candidates if item.precedes(c.memory.said_at, by_person=c.memory.by_person)]
        later_ids = {candidate.memory.id for candidate in newer}
        older = [candidate for candidate in candidates if candidate.memory.id not in later_ids]
        against = self._against(claim, scope, newer)
        if winner := against.same or next(iter(against.retire), None):
            reason = "It is already remembered." if against.same else "Suppressed: a newer memory says otherwise."
            self.skips.add(item, reason, winner.memory_id)
            return against.same
        resolution = resolve((candidate.memory for candidate in older), self.interpreter.judge(claim, older))
        if item.unsure:
            resolution = Resolution(resolution.same, offer=[*resolution.retire, *resolution.offer][:MAX_OFFERS])
        if resolution.same and self.group.topics[scope.topic].bounded and resolution.same.topic != scope.topic:
            resolution.same = None
        if same := resolution.same:
            if merged := self.interpreter.merged(claim, same):
                draft.change(same, "updated", content=merged, origins=same.origins + item.origins, reworded=True)
            else:
                self._repeat(item, same)
        memory = reconcile.learn(draft, claim, scope, resolution, **self._values(item, scope))
        for later in against.offer:
            draft.plan.contest(memory, later)
        return memory

    def _came_with(self, item: Item, other: MemoryRecord) -> bool:
        """Whether both are from one message, or from one pre-extracted list."""
        if item.listed:
            return other.source.get("run_id") == item.run_id
        return other.source.get("run_id") == self.run.id and not set(item.origins).isdisjoint(other.origins)

    def _against(self, claim: Claim, scope: Scope, newer: Sequence[Candidate]) -> Resolution:
        """What was said later, judged as the correction of this claim that it may be."""
        verdicts = self.interpreter.judge(claim, newer)
        stand_in = MemoryRecord(user_id=scope.user_id, group=scope.group, topic=scope.topic, content=claim.text)
        for candidate in newer:
            later = candidate.memory
            if verdicts.get(later.id) not in (Verdict.SAME, Verdict.REPLACED):
                reverse = Claim(later.content, Vectors(candidate.vectors.content), later.by_person, later.occasion)
                if found := self.job.runtime.interpreter.judge(reverse, [Candidate(stand_in, claim.vectors)]):
                    verdicts[later.id] = found[stand_in.id]
        # A pin protects a memory from replacement, and has no bearing on which is newer.
        return resolve((replace(candidate.memory, pinned=False) for candidate in newer), verdicts)

    def trim_summaries(self) -> None:
        """Keep each summary within its size: an LLM merges the oldest lines, and without one each becomes a
        memory of its own, unless another topic has it."""
        for name, scope in self._summaries.items():
            topic = self.group.topics[name]
            parts = sorted(
                (p for p in self.draft.members(scope) if p.parent_id and not p.pinned), key=lambda part: part.said_at
            )
            if len(parts) <= topic.max_parts:
                continue
            oldest = parts[: len(parts) - topic.max_parts // 2]
            if text := self.interpreter.combine([("line", part.content) for part in oldest], topic):
                origins = list({origin for part in oldest for origin in part.origins})
                merged = self.draft.create(scope, text, origins=origins, reworded=True, said_at=oldest[-1].said_at)
                for part in oldest:
                    self.draft.plan.link(part, merged, "merged")
            else:
                for part in parts[: -topic.max_parts]:
                    self.draft.plan.change(part, "deleted", status="deleted")
                    if all(twin.parent_id for twin in self.draft.twins(part)):
                        kept = ("origins", "provenance", "contributor", "said_at", "ends_at", "utc_offset")
                        values = {name: getattr(part, name) for name in kept}
                        self.draft.create(scope, part.content, parent_id=None, **values)
