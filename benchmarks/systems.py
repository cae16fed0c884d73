"""The memories under test, behind one small interface. Duly is driven through its public API alone."""

import tempfile
from dataclasses import dataclass, field

from benchmarks import peers
from duly import Duly
from duly.testing import ScriptedModel

PATIENCE = 900


@dataclass
class Result:
    """Ids of memories."""

    created: set = field(default_factory=set)
    retired: set = field(default_factory=set)
    offered: set = field(default_factory=set)


def summarise(outcome):
    def with_action(*actions):
        return {change.memory_id for change in outcome.changes if change.action in actions}

    offered = {memory.id for memory in outcome.conflicts}
    return Result(with_action("created", "reinforced"), with_action("superseded", "deleted"), offered)


class DulyMemory:
    name = "Duly"

    def __init__(self, **settings):
        self.duly = Duly(":memory:", feedback_per_minute=0, workers=1, **settings)

    def expect(self, stale):
        """Only the oracle makes use of the right answer."""

    def close(self):
        self.duly.close()

    def store(self, user, text):
        return self.duly.remember(text, user_id=user).changes[0].memory_id

    def search(self, user, query, limit):
        """(id, text) pairs, best first."""
        found = self.duly.memories.search(query, user_id=user, retrieval_config={"limit": limit})
        return [(memory.id, memory.content) for memory in found]

    def correct(self, user, query, correction, output=None, field="correction"):
        receipt = self.duly.recall(query, user_id=user)
        outcome = self.duly.feedback(receipt.id, "thumbs_down", output=output, **{field: correction})
        if outcome.run_id:  # With an LLM, its refinement is part of the result.
            self.duly.runs.wait(outcome.run_id, timeout=PATIENCE)
            outcome = self.duly.outcomes.get(outcome.id)
        return summarise(outcome)

    def say(self, user, turns):
        run = self.duly.memories.add([{"role": "user", "content": turn} for turn in turns], user_id=user)
        run = self.duly.runs.wait(run.id, timeout=PATIENCE)
        return summarise(self.duly.outcomes.get(run.outcome_ids[0])) if run.outcome_ids else Result()


class Oracle(DulyMemory):
    """Duly with a scripted LLM whose verdicts are all true. Whatever it gets wrong is Duly's own fault."""

    name = "Duly, given true verdicts"

    def __init__(self):
        self.model = ScriptedModel()
        super().__init__(model=self.model)

    def expect(self, stale):
        self.stale = stale

    def correct(self, *arguments):
        self.model.replies("judge", self._verdicts)
        return super().correct(*arguments)

    def _verdicts(self, asked):
        verdicts = (
            {**m, "verdict": "replaced" if m["text"] in self.stale else "compatible"} for m in asked["memories"]
        )
        return {"verdicts": list(verdicts)}


class AppendOnly(DulyMemory):
    """Duly's search, with nothing ever retired. A correction is stored after the request that it was about."""

    name = "Append-only"

    def correct(self, user, query, correction, output=None, field=None):
        return self.say(user, [f"{query}\n{correction}"])

    def say(self, user, turns):
        return Result({self.store(user, turn) for turn in turns})


class ReplaceNearest(AppendOnly):
    """Each new statement replaces the stored one that is nearest by cosine."""

    name = "Replace nearest"

    def say(self, user, turns):
        nearest = self.duly.memories.search(" ".join(turns), user_id=user, retrieval_config="vector")
        if not nearest:
            return super().say(user, [" ".join(turns)])
        return summarise(self.duly.memories.feedback(nearest[0].id, "correct", " ".join(turns)))


class Mem0(AppendOnly):
    name = "mem0, no LLM"

    def __init__(self, vector_store=None):
        self.folder = tempfile.TemporaryDirectory()
        self.memory = peers.mem0(self.folder.name, vector_store)

    def close(self):
        self.folder.cleanup()

    def store(self, user, text):
        return self.memory.add(text, user_id=user, infer=False)["results"][0]["id"]

    def search(self, user, query, limit):
        found = self.memory.search(query, filters={"user_id": user}, top_k=limit, threshold=0)["results"]
        return [(memory["id"], memory["memory"]) for memory in found]
