"""One attempt at one run."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from duly.core.config import Group
from duly.core.items import Skips, dump, load
from duly.core.reconcile import Candidate, Claim, Verdict
from duly.core.records import RunRecord
from duly.core.routes import Role
from duly.language.llm import LlmInterpreter
from duly.services.call import Call, Caller
from duly.services.runtime import Runtime


class Job:
    def __init__(self, runtime: Runtime, project_id: str, run: RunRecord) -> None:
        self.runtime = runtime
        self.run = run
        self.call = Call(runtime, Caller(project_id, Role.app, "pipeline"), "run")
        self.llm = LlmInterpreter(runtime.model, runtime.local, runtime.settings) if runtime.model else None
        self.step = run.step
        self.items = load(run.items)
        self.skips = Skips(run.skipped)
        self.outcome_ids = run.outcome_ids
        self.read: set[str] = set()  # The marks of messages that have been extracted, but not yet recorded.

    @property
    def group(self) -> Group:
        return self.call.config.group(self.run.group)

    def judge(self, claim: Claim, candidates: Sequence[Candidate]) -> dict[str, Verdict]:
        return (self.llm or self.runtime.local).judge(claim, candidates) if candidates else {}

    @property
    def usage(self) -> dict[str, int]:
        return dict(Counter(self.run.usage) + (self.llm.usage if self.llm else Counter()))

    def progress(self, **values: Any) -> dict[str, Any]:
        """The run's columns, as this attempt has left them."""
        return {
            "step": self.step,
            "items": dump(self.items),
            "skipped": self.skips.entries,
            "outcome_ids": self.outcome_ids,
            "usage": self.usage,
            **values,
        }
