"""The one way in which memories change: decide on a view, then apply the plan if the view still holds."""

import random
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import TypeVar

from duly.engine.call import Call
from duly.engine.draft import Draft
from duly.engine.plan import Plan
from duly.engine.view import View
from duly.schema.errors import ConflictError
from duly.schema.records import IdempotencyRecord, Row
from duly.store.session import Session

T = TypeVar("T")
_ATTEMPTS = 40
_MOST_RECEIPTS = 20  # For one memory that is set aside. Recall compares its request with each.


class Stale(Exception):
    """The scope moved between the read and the commit."""


def decide(
    call: Call,
    user_id: str,
    group: str | None,
    decision: Callable[[Draft], T],
    *,
    actor: str = "user",
    signal: str | None = None,
    run_id: str | None = None,
) -> T:
    """Runs `decision` outside any transaction and commits its plan, starting again if the scope moved."""
    # A run may wait for a model, so it must not make feedback wait for its turn.
    with nullcontext() if run_id else call.runtime.turn(call.project_id, user_id):
        for attempt in range(_ATTEMPTS):
            view = View(call, user_id, group)
            draft = Draft(view, Plan(user_id, actor, signal, run_id, read=view.stamps))
            result = decision(draft)
            draft.finish()
            try:
                with call.write() as session:
                    apply(call, session, draft.plan, draft.effects)
            except Stale:
                time.sleep(random.uniform(0, 0.002 * attempt))
            else:
                return result
    raise ConflictError("These memories are changing too quickly for this write to land; try again.")


def apply(call: Call, session: Session, plan: Plan, effects: Sequence[Callable[[Session], object]] = ()) -> None:
    revisions = {}
    for user_id in sorted({plan.user_id, *plan.also_locks, *(m.user_id for m in plan.memories.values())}):
        owner = session.lock(user_id)
        # An owner that was absent when read must still be untouched.
        if user_id in plan.read and plan.read[user_id] not in ((owner.epoch, owner.revision), (None, owner.revision)):
            raise Stale
        revisions[user_id] = owner.revision + 1
        values: dict[str, object] = {"revision": revisions[user_id]}
        if plan.purges:
            values["purged"] = revisions[user_id]
        if plan.doubts and user_id == plan.user_id:
            values["doubts"] = dict(Counter(owner.doubts) + plan.doubts)  # The sum keeps only positive counts.
        if plan.set_aside and user_id == plan.user_id:
            values["set_aside"] = _set_aside(owner.set_aside, plan)
        session.owners.update(values, user_id=user_id)
    for effect in effects:
        effect(session)
    if sample := next(iter(plan.vectors.values()), None):
        call.runtime.check_embedder(session, len(sample.content))
    session.memories.save([replace(m, revision=revisions[m.user_id]) for m in plan.memories.values()], plan.vectors)
    save(session, plan.records)


def _set_aside(stored: dict[str, list[str]], plan: Plan) -> dict[str, list[str]]:
    merged = dict(stored)
    for (memory_id, receipt_id), kept_away in plan.set_aside.items():
        others = [key for key in merged.get(memory_id, ()) if key != receipt_id]
        merged[memory_id] = [*others, receipt_id][-_MOST_RECEIPTS:] if kept_away else others
    return {memory_id: receipts for memory_id, receipts in merged.items() if receipts}


def save(session: Session, records: Sequence[Row]) -> None:
    """An idempotency record is never replaced: meeting one means that a repeat got there first."""
    session.idempotency.add(*(record for record in records if isinstance(record, IdempotencyRecord)))
    session.save(record for record in records if not isinstance(record, IdempotencyRecord))
