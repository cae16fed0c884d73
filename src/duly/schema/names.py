"""The fixed sets of names that requests and results use."""

from typing import Literal

Actor = Literal["user", "agent", "reviewer", "evaluator"]
Status = Literal["active", "superseded", "deleted", "proposed", "disabled"]
Why = Literal["pinned", "always", "path", "matched"]
AnswerSignal = Literal[
    "thumbs_up", "thumbs_down", "rating", "regenerate", "comment", "answer", "edit", "profile", "score", "clear"
]
MemorySignal = Literal["correct", "duplicate", "irrelevant"]
Signal = Literal[AnswerSignal, MemorySignal]
About = Literal["policy", "product"]
Action = Literal[
    "created", "superseded", "updated", "merged", "deleted", "restored", "promoted", "disabled", "reinforced", "demoted"
]
OutcomeStatus = Literal["applied", "needs_confirmation", "needs_clarification", "recorded", "in_review"]
Instruction = Literal["remember", "forget", "forget_everything", "keep_private"]
RunStatus = Literal["running", "in_buffer", "completed", "failed"]
ReviewKind = Literal["lesson", "correction", "retirement", "ticket"]
ReviewStatus = Literal["open", "approved", "rejected"]
RetrievalType = Literal["hybrid", "vector", "bm25", "fetch"]
KeyRole = Literal["admin", "app", "reviewer"]
