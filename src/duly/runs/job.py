"""One attempt at one run."""

from collections import Counter
from typing import Any

from duly.engine.call import Call, Caller
from duly.engine.runtime import Runtime
from duly.schema.config import Group
from duly.schema.records import RunRecord
from duly.schema.routes import Role
from duly.schema.run_items import Skips, dump, load
from duly.text.interpreter import make_interpreter


class Job:
    def __init__(self, runtime: Runtime, project_id: str, run: RunRecord) -> None:
        self.runtime = runtime
        self.run = run
        self.call = Call(runtime, Caller(project_id, Role.app, "pipeline"), "run")
        self.interpreter = make_interpreter(runtime.settings, runtime.vectors, runtime.model)
        self.step = run.step
        self.items = load(run.items)
        self.skips = Skips(run.skipped)
        self.outcome_ids = run.outcome_ids
        self.read: set[str] = set()  # The keyed hashes of messages that have been extracted, but not yet recorded.

    @property
    def group(self) -> Group:
        return self.call.config.group(self.run.group)

    @property
    def usage(self) -> dict[str, int]:
        return dict(Counter(self.run.usage) + self.interpreter.usage)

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
