"""Carries out the requests to forget that a user makes in a chat."""

from collections.abc import Sequence
from datetime import timedelta

from duly.engine import reconcile, tombstones
from duly.engine.draft import Draft
from duly.erasure import forgetting
from duly.schema.claims import Claim
from duly.schema.records import MemoryRecord, RunRecord
from duly.schema.run_items import Item, Skips

_JUST_NOW = timedelta(hours=1)
_LISTED = 100  # How many memories the question about forgetting everything shows.
_ASKED = "It is not certain what was meant, so the user is asked."


class ForgetRequests:
    def __init__(self, run: RunRecord, draft: Draft, skips: Skips) -> None:
        self.run, self.draft, self.skips = run, draft, skips
        self.question: str | None = None

    def carry_out(self, item: Item, claim: Claim) -> None:
        if not self.run.user_id:
            self.skips.add(item, "A chat with no user_id cannot forget anything.")
        elif item.kind == "wipe":
            self._everything(item)
        elif item.kind == "retract":
            self._just_said(item, claim)
        else:
            self._by_name(item, claim, "No memory matches what it asks to forget.", sure=item.told)

    def _by_name(self, item: Item, claim: Claim, otherwise: str, *, sure: bool) -> None:
        candidates = reconcile.own_candidates(self.draft, claim) if item.text.strip() else []
        meant = reconcile.forget_named(self.draft, claim, item.text, candidates, sure=sure)
        self._report(item, meant, otherwise)

    def _report(self, item: Item, meant: Sequence[MemoryRecord], otherwise: str) -> None:
        for memory in meant:
            asked = self.draft.plan.current(memory).status == "active"
            self.skips.report(item, "forget", _ASKED if asked else "It was forgotten.", memory.memory_id)
        if not meant:
            self.skips.add(item, otherwise)

    def _just_said(self, item: Item, claim: Claim) -> None:
        """If the user's last message left no memory, "that" may be one which the assistant has just mentioned."""
        draft, nothing = self.draft, "Nothing was remembered from what was just said."
        made = said_in(draft, item.earlier) if item.earlier else self._of_last_run()
        if not made:
            return self._by_name(item, claim, nothing, sure=False)
        meant = [memory for memory in made if memory.origins == made[-1].origins]
        for memory in meant:
            # One that is older than the message was only repeated by it.
            if memory.pinned or len(meant) < len(made) or (item.earlier and memory.origins != item.earlier):
                draft.plan.contest(memory, None)
                continue
            draft.retire(memory, None)
            draft.plan.records.append(tombstones.gone(draft.call, memory))
            for old in draft.load(memory.supersedes).values():
                draft.change(old, "restored", status="active", superseded_by=None)
            draft.plan.annotate(memory, supersedes=[])
        self._report(item, meant, nothing)

    def _of_last_run(self) -> list[MemoryRecord]:
        """For an app that sends one turn at a time."""
        run = self.run
        with self.draft.call.peek() as session:
            last = session.runs.first(
                ("-created_at",),
                user_id=run.user_id,
                group=run.group,
                created_at__lt=run.created_at,
                created_at__gt=run.created_at - _JUST_NOW,
            )
            same_chat = last and last.properties == run.properties and last.input_type == run.input_type
            outcomes = session.outcomes.among("id", last.outcome_ids if last and same_chat else ())
        ids = [edit["id"] for outcome in outcomes for edit in outcome.edits if edit["action"] == "created"]
        made = self.draft.load(ids)
        return [made[key] for key in ids if key in made and made[key].status == "active" and made[key].user_id]

    def _everything(self, item: Item) -> None:
        """It asks once. The answer is `confirm`, or a second request, such as a yes to the assistant's check."""
        draft = self.draft
        held = [memory for memory in forgetting.all_of_user(draft) if memory.said_at <= item.said_at]
        with draft.call.peek() as session:
            recent = session.outcomes.find(
                user_id=self.run.user_id, group=self.run.group, created_at__gt=draft.plan.time - _JUST_NOW
            )
        asked = [outcome for outcome in recent if outcome.question == forgetting.EVERYTHING and outcome.conflicts]
        if not held:
            self.skips.add(item, "Nothing is remembered about the user.")
        elif (asked or self.question) and not item.again:
            forgetting.forget_all(draft, held)
            draft.plan.conflicts.clear()
            self.question = None
            self.skips.report(item, "forget_everything", "Everything was forgotten.")
        else:
            for memory in held[-_LISTED:]:
                draft.plan.contest(memory, None)
            self.question = forgetting.EVERYTHING
            self.skips.report(item, "forget_everything", "The user is asked to confirm it.")


def said_in(draft: Draft, origins: Sequence[str]) -> list[MemoryRecord]:
    """The user's active memories that stand for a message, of this run or of an earlier one."""
    with draft.call.peek() as session:
        marks = session.tombstones.among("id", origins, user_id=draft.plan.user_id)
    ids = [memory.id for memory in draft.plan.memories.values() if not set(origins).isdisjoint(memory.origins)]
    found = draft.load([*ids, *(key for mark in marks for key in mark.ids)]).values()
    return [memory for memory in found if memory.status == "active" and memory.user_id]
