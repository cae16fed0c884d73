"""Random sequences of operations for several users, checked against a simple model of the promises."""

import itertools

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from duly import ConflictError, Duly
from tests.support import say, user

USERS = st.sampled_from(["ann", "Ann", "bo"])
TEXTS = st.sampled_from(
    [
        *(f"My desk is on floor {floor}." for floor in (2, 5, 9)),
        "I enjoy early meetings.",
        "I can't stand early meetings.",
        "I am vegetarian and allergic to peanuts.",
        "I'm not vegetarian anymore.",
        "I keep bees.",
    ]
)
PICK = st.integers(0, 99)
ENDS = {"superseded", "deleted", "merged"}
EXAMPLES = itertools.count()


class Promises(RuleBasedStateMachine):
    """The model knows only what outcomes reported. Writes go through one client and reads through another."""

    def __init__(self, writer, reader):
        super().__init__()
        self.writer, self.reader = writer, reader
        suffix = next(EXAMPLES)
        self.ids = {name: f"{name}{suffix}" for name in ("ann", "Ann", "bo")}
        self.active = {name: {} for name in self.ids}
        self.pinned, self.chats = set(), set()
        self.outcomes = {name: [] for name in self.ids}

    def record(self, name, outcome):
        for change in outcome.changes:
            if change.action in ENDS:
                self.active[name].pop(change.memory_id, None)
            elif change.action in ("created", "restored"):
                self.active[name][change.memory_id] = change.memory.content
            if change.memory:
                (self.pinned.add if change.memory.pinned else self.pinned.discard)(change.memory_id)
        self.outcomes[name] = [*(other for other in self.outcomes[name] if other.id != outcome.id), outcome]
        return outcome

    def unpinned_only(self, name, outcome):
        assert not self.pinned & {change.memory_id for change in outcome.changes if change.action in ENDS}
        return self.record(name, outcome)

    def one(self, name, pick):
        return list(self.active[name])[pick % len(self.active[name])]

    @rule(name=USERS, text=TEXTS)
    def remember(self, name, text):
        outcome = self.record(name, self.writer.remember(text, user_id=self.ids[name]))
        assert text in self.active[name].values() and not ENDS & {change.action for change in outcome.changes}

    @rule(name=USERS, text=TEXTS)
    def add(self, name, text):
        run = say(self.writer, [user("Hello."), user(text), user("Thanks.")], self.ids[name])
        assert (name, text) not in self.chats or not run.outcome_ids, "a resent message changed something"
        self.chats.add((name, text))
        for outcome_id in run.outcome_ids:
            self.unpinned_only(name, self.writer.outcomes.get(outcome_id))

    @rule(name=USERS, query=TEXTS, text=st.none() | TEXTS)
    def feedback(self, name, query, text):
        receipt = self.reader.recall(query, user_id=self.ids[name])
        before = dict(self.active[name])
        self.unpinned_only(name, self.writer.feedback(receipt.id, "thumbs_down", correction=text))
        assert text in self.active[name].values() if text else self.active[name] == before

    @rule(name=USERS, pick=PICK, retire=st.booleans())
    def confirm(self, name, pick, retire):
        if waiting := [outcome for outcome in self.outcomes[name] if outcome.conflicts]:
            outcome = waiting[pick % len(waiting)]
            ids = [memory.id for memory in self.writer.outcomes.get(outcome.id).conflicts] if retire else []
            try:
                settled = self.writer.confirm(outcome.id, ids)
            except ConflictError:
                return
            new = [change for change in settled.changes if change.memory is None or change.memory.status != "active"]
            self.record(name, settled.model_copy(update={"changes": [c for c in new if c.action in ENDS]}))
            self.pinned |= {c.memory_id for c in settled.changes if c.memory and c.memory.pinned}
            assert not set(ids) & set(self.active[name])

    @rule(name=USERS, pick=PICK)
    def undo(self, name, pick):
        if self.outcomes[name]:
            try:
                self.record(name, self.writer.undo(self.outcomes[name][pick % len(self.outcomes[name])].id))
            except ConflictError:
                return

    @rule(name=USERS, query=TEXTS, text=TEXTS)
    def undo_at_once_restores(self, name, query, text):
        before = dict(self.active[name])
        receipt = self.reader.recall(query, user_id=self.ids[name])
        outcome = self.record(name, self.writer.feedback(receipt.id, "thumbs_down", correction=text))
        self.record(name, self.writer.undo(outcome.id))
        assert self.active[name] == before

    @rule(name=USERS, pick=PICK, pinned=st.booleans())
    def pin(self, name, pick, pinned):
        if self.active[name]:
            memory = self.writer.memories.update(self.one(name, pick), pinned=pinned)
            (self.pinned.add if pinned else self.pinned.discard)(memory.id)

    @rule(name=USERS, pick=PICK, hard=st.booleans())
    def forget(self, name, pick, hard):
        if self.active[name]:
            target = self.one(name, pick)
            self.record(name, self.writer.memories.forget([target], hard))
            assert target not in self.active[name]

    @precondition(lambda self: any(self.active.values()))
    @rule(name=USERS)
    def erase(self, name):
        others = self.records(name)
        assert self.writer.erase_user(self.ids[name]).memories >= len(self.active[name])
        assert self.records(name) == others
        self.active[name], self.outcomes[name] = {}, []
        self.chats = {chat for chat in self.chats if chat[0] != name}

    @rule(name=USERS, text=TEXTS, erase=st.booleans())
    def teach_a_lesson(self, name, text, erase):
        """The lesson is shown to all, and then goes with its author or by itself."""
        before, lesson = self.records(name), f"Always mention rule {next(EXAMPLES)}."
        review_id = self.writer.feedback(signal="comment", comment=lesson, share=True, user_id=self.ids[name]).review_id
        self.writer.reviews.approve(review_id)
        assert self.records(name) == before
        for other in self.ids.values():
            receipt = self.reader.recall(text, user_id=other, limit=100, min_score=0)
            assert lesson in receipt.context
            self.writer.receipts.attach(receipt.id, output="An answer.")
            self.writer.feedback(receipt.id, "comment", comment="Too slow.", about="product")
        before = self.records(name)
        if erase:
            self.erase(name)
        else:
            self.writer.memories.forget([review_id], hard=True)
        assert self.records(name) == before

    def records(self, but):
        """The own records of every user but one."""
        found = []
        for user_id in (user_id for name, user_id in self.ids.items() if name != but):
            receipts = self.reader.receipts.list(user_id=user_id, limit=100)
            found += [(receipt.id, receipt.query, receipt.output) for receipt in receipts]
            found += [
                *self.reader.outcomes.feedback(user_id=user_id, limit=100),
                self.reader.memories.export(user_id=user_id),
            ]
        return found

    @invariant()
    def reads_show_exactly_what_outcomes_reported(self):
        for name, user_id in self.ids.items():
            searched = self.reader.memories.search("x", user_id=user_id, retrieval_config={"limit": 100})
            for found in (searched, self.reader.memories.list(user_id=user_id, limit=100)):
                assert {memory.id: memory.content for memory in found} == self.active[name]


@pytest.mark.filterwarnings("ignore::hypothesis.errors.HypothesisWarning")
def test_the_promises_hold(store):
    with Duly(store, feedback_per_minute=0) as writer, Duly(store, workers=0) as reader:
        run_state_machine_as_test(
            lambda: Promises(writer, reader),
            settings=settings(
                max_examples=8,
                stateful_step_count=35,
                deadline=None,
                derandomize=True,
                database=None,
                phases=["generate"],
                suppress_health_check=list(HealthCheck),
            ),
        )
