"""Recall: chooses the memories for an answer, and leaves a receipt."""

import time
from collections.abc import Sequence
from datetime import timedelta

from duly.engine import present
from duly.engine.call import Call
from duly.engine.context import Line, fit
from duly.engine.view import View
from duly.recall import paths, scopes
from duly.recall.matches import Matcher
from duly.recall.receipts import extend
from duly.schema import results as r
from duly.schema import tracing
from duly.schema.errors import ValidationError
from duly.schema.records import MemoryRecord, ReceiptRecord, Shown, new_id, now
from duly.schema.requests.loop import Recall
from duly.schema.scope import selects
from duly.search import scores

_RELIABLE = 0.2  # The least score of a match that makes asking first needless.


def recall(call: Call, request: Recall) -> r.Receipt:
    started = time.perf_counter()
    user_id, earlier = call.user(request.user_id), None
    if request.receipt_id:
        earlier = call.owned(ReceiptRecord, "receipt", request.receipt_id, request.user_id)
        if request.group not in (None, earlier.group):
            raise ValidationError(f'The receipt belongs to the group "{earlier.group}".')
        user_id = earlier.user_id
        request = request.model_copy(
            update={"group": earlier.group, "properties": earlier.properties | request.properties}
        )
    view = View(call, user_id, request.group)
    receipt_id = earlier.id if earlier else new_id()
    chosen, past_limit = choose(view, request, earlier.shown if earlier else [])
    trials = {name: topic.holdout for name, topic in view.group.topics.items() if topic.holdout}
    on_trial = (line.memory for line in chosen if line.memory.topic in trials)
    held_out = [m.id for m in on_trial if _is_held_out(call, m.id, user_id or receipt_id, trials[m.topic])]
    lines, cut = fit([line for line in chosen if line.memory.id not in held_out], request.max_tokens)
    record = ReceiptRecord(
        id=receipt_id,
        held_out=held_out,
        user_id=user_id,
        group=view.name,
        query=request.query,
        properties=request.properties,
        shown=[_shown(line, line.memory.topic in trials) for line in lines],
        omitted=list(dict.fromkeys([line.memory.memory_id for line in cut] + past_limit)),
        asked=request.ask and _should_ask(view, [*lines, *cut]),
        trace_id=request.trace_id or tracing.trace_id(),
        latency_ms=1000 * (time.perf_counter() - started),
    )
    if earlier:
        record = extend(call, earlier, record)
    else:
        call.runtime.request_path.add_receipt(call.project_id, record)
    return present.receipt(call, record, lines, warnings=scopes.warnings(view, request))


def choose(view: View, request: Recall, earlier: Sequence[Shown] = ()) -> tuple[list[Line], list[str]]:
    """Policies, then pinned, always-on and path rules, then matches. Beside them, the ids of what `limit` cuts."""
    selection = scopes.selection_of(view, request)
    matcher = Matcher(view, request)
    topics, indexes, set_aside = view.group.topics, view.indexes, matcher.set_aside()
    always = {name: values for name, values in selection.items() if topics[name].always}
    lines: dict[str, Line] = {}
    # One lock keeps a correction from landing between the standing memories and the matches.
    with indexes[0].lock, indexes[-1].lock:
        excluded = scopes.taught_elsewhere(view, request, selection) | set_aside
        marked = [m for index in indexes for m in index.marked.values() if selects(selection, m)]
        marked = [memory for memory in marked if memory.id not in excluded]
        for memory in (*marked, *(m for index in indexes for m in index.members(always) if m.id not in excluded)):
            if why := _standing(memory, memory.topic in always and not memory.is_over, request.paths):
                lines[memory.id] = Line(memory, why)
            elif memory.applies_to and request.paths is not None:
                excluded.add(memory.id)
        order = ("pinned", "always", "path")
        lines = dict(sorted(lines.items(), key=lambda item: (order.index(item[1].why), item[1].memory.created_at)))
        matches, past_limit = matcher.find(selection, excluded | set(lines))
        for memory, score in matches:
            for part in view.parts(memory):
                if part.id not in excluded:
                    lines.setdefault(part.id, Line(part, "matched", score))
        for shown in earlier:
            if found := indexes[0].get(shown["id"]) or indexes[-1].get(shown["id"]):
                lines.setdefault(found.id, Line(found, shown["why"], shown["score"]))
        contesting = [memory for memory in marked if memory.contests]
        for newer in (memory for memory in contesting if memory.id in lines):
            for key in (key for key in newer.contests if key not in excluded):
                if (rival := indexes[0].get(key) or indexes[-1].get(key)) and selects(selection, rival):
                    lines.setdefault(key, Line(rival, "matched", lines[newer.id].score))
    protected = {name for name, topic in topics.items() if topic.protected}
    policies = [line._replace(policy=True) for line in lines.values() if line.memory.topic in protected]
    others = _pair_conflicts([line for line in lines.values() if line.memory.topic not in protected], contesting)
    shown_ids = {line.memory.memory_id for line in (*policies, *others)}
    return policies + others, [memory_id for memory_id in past_limit if memory_id not in shown_ids]


def _standing(memory: MemoryRecord, always: bool, touched: Sequence[str] | None) -> str | None:
    """Why a memory is shown whatever the query, if it is."""
    if memory.applies_to and touched is not None:
        return "path" if paths.applies(memory.applies_to, touched) else None
    return "pinned" if memory.pinned else "always" if always else None


def _pair_conflicts(lines: list[Line], contesting: Sequence[MemoryRecord]) -> list[Line]:
    """A memory that may be outdated never appears without the newer one, which goes just before it."""
    for newer in sorted(contesting, key=lambda memory: memory.created_at):
        # Where a user's correction and a shared memory contest each other, a reviewer has ruled for the shared one.
        older = [
            line
            for line in lines
            if line.memory.id in newer.contests and not (newer.user_id and newer.id in line.memory.contests)
        ]
        if older:
            pair = [line for line in lines if line.memory.id == newer.id or line in older]
            own = next((line for line in pair if line.memory.id == newer.id), Line(newer, "matched", older[0].score))
            at = lines.index(pair[0])
            marks = [_marks(newer, line.memory) for line in older]
            moved = [line._replace(contested=mark) for line, (_, mark) in zip(older, marks, strict=True)]
            rest = [line for line in lines[at:] if line not in pair]
            lines = [*lines[:at], own._replace(contested=marks[0][0]), *moved, *rest]
    return lines


def _marks(newer: MemoryRecord, older: MemoryRecord) -> tuple[str, str]:
    if newer.user_id == older.user_id:
        return "newer", "older"
    return ("overrides", "overridden") if newer.user_id else ("ruling", "overruled")


def _is_held_out(call: Call, memory_id: str, unit: str, share: float) -> bool:
    """Chance decides, once for each user and lesson."""
    return int(call.keyed("holdout", memory_id, unit)[:8], 16) < share * 16**8


def _shown(line: Line, on_trial: bool) -> Shown:
    score = None if line.score is None else round(line.score * 10_000) / 10_000
    shown: Shown = {"id": line.memory.id, "version": line.memory.version, "why": line.why, "score": score}
    if line.contested:
        shown["contested"] = line.contested
    if on_trial:
        shown["trial"] = True
    return shown


def _should_ask(view: View, lines: Sequence[Line]) -> bool:
    doubts = view.index(view.user_id).doubts
    known = (line for line in lines if line.memory.user_id and doubts.get(line.memory.id, 0) < scores.DEMOTE_AT)
    if not view.user_id or any((line.score or 0) >= _RELIABLE for line in known):
        return False
    with view.call.peek() as session:
        asked = session.receipts.count(user_id=view.user_id, asked=True, created_at__gt=now() - timedelta(days=1))
    return asked < view.call.runtime.settings.questions_per_day
