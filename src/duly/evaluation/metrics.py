"""Online evaluation. Feedback counts on the day of the answer that it judges."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from statistics import mean
from typing import Any

import numpy as np

from duly.engine.call import Call
from duly.schema.findings import Complaints, Effect, Metrics, Period, Rate
from duly.schema.records import SHARED, FeedbackRecord, ReceiptRecord, now
from duly.schema.requests.lessons import Window
from duly.store.session import Session

_SAMPLE = 1000  # Recalls a day, for the figures that need more than feedback.
_ABANDONED_AFTER = timedelta(hours=1)
_WORST = 50


@dataclass(frozen=True)
class _Recall:
    latency_ms: float
    tool_error: bool | None  # None if it has no steps.
    abandoned: bool | None  # None if it is no task, or may still be under way.

    @classmethod
    def of(cls, row: Sequence[Any]) -> "_Recall":
        latency_ms, steps, goal, output, created_at = row
        failed = any(step.get("error") or step.get("status") == "error" for step in steps)
        settled = (steps or goal) and (output or now() - created_at > _ABANDONED_AFTER)
        return cls(latency_ms, failed if steps else None, not output if settled else None)


@dataclass
class _Judged:
    """An answer that got feedback. Only what the metrics need is kept of it."""

    day: date
    unit: str
    shown: set[str]
    in_trial: set[str]
    held_out: set[str]
    verdicts: list[bool] = field(default_factory=list)
    stale: set[str] = field(default_factory=set)
    downvoted: set[str] = field(default_factory=set)
    corrected: bool = False
    repeated: bool = False

    @classmethod
    def of(cls, receipt: ReceiptRecord) -> "_Judged":
        shown = {entry["id"] for entry in receipt.shown}
        in_trial = {entry["id"] for entry in receipt.shown if entry.get("trial")}
        return cls(receipt.created_at.date(), receipt.user_id or receipt.id, shown, in_trial, set(receipt.held_out))

    def add(self, given: FeedbackRecord) -> None:
        if given.current and (given.vote or given.score is not None):
            self.verdicts.append(given.vote > 0 if given.score is None else given.score >= 0.5)
        if given.current and given.vote < 0:
            self.downvoted |= self.shown.intersection(given.cited)
        self.stale |= self.shown.intersection(given.stale)
        self.corrected |= given.wrote
        self.repeated |= bool(given.not_followed)


def metrics(call: Call, request: Window) -> Metrics:
    first = now().replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days=request.days - 1)
    group: dict[str, Any] = {"group": request.group} if request.group else {}
    names = ("latency_ms", "steps", "goal", "output", "created_at")
    days, samples = [], []
    with call.read() as session:
        answers = _answers(session, first, group)
        for start in (first + timedelta(days=number) for number in range(request.days)):
            within = {**group, "created_at__ge": start, "created_at__lt": start + timedelta(days=1)}
            recalls = session.receipts.count(**within)
            sample = [_Recall.of(row) for row in session.receipts.columns(*names, limit=_SAMPLE, **within)]
            days.append(_period(start.date(), recalls, sample, [a for a in answers if a.day == start.date()]))
            samples.append(sample)
        # Each day counts in the total in proportion to its recalls.
        busiest = max(1, *(day.recalls for day in days))
        pooled = []
        for day, sample in zip(days, samples, strict=True):
            pooled += sample[: 1 + _SAMPLE * day.recalls // busiest]
        return Metrics(
            total=_period(None, sum(day.recalls for day in days), pooled, answers),
            days=days,
            lessons=_effects(call, session, answers),
            memories=_complaints(session, answers),
        )


def _answers(session: Session, since: datetime, group: dict[str, Any]) -> list[_Judged]:
    answers: dict[str, _Judged] = {}
    cursor = None
    while True:
        batch, cursor = session.feedback.page(500, cursor, created_at__ge=since, **group)
        new = {given.receipt_id for given in batch if given.receipt_id and given.receipt_id not in answers}
        answers.update((x.id, _Judged.of(x)) for x in session.receipts.among("id", new, created_at__ge=since))
        withdrawn = [given.id for given in batch if not given.current]
        undone = {outcome.id for outcome in session.outcomes.among("id", withdrawn, undone_by__ne=None)}
        for given in batch:
            if given.receipt_id in answers and given.id not in undone:
                answers[given.receipt_id].add(given)
        if not cursor:
            return list(answers.values())


def _rate(count: float, of: int) -> Rate:
    return Rate(value=round(count / of, 4) if of else None, n=of)


def _period(day: date | None, recalls: int, sample: Sequence[_Recall], answers: Sequence[_Judged]) -> Period:
    latencies = [recall.latency_ms for recall in sample]
    with_steps = [recall.tool_error for recall in sample if recall.tool_error is not None]
    tasks = [recall.abandoned for recall in sample if recall.abandoned is not None]
    judged = [mean(answer.verdicts) for answer in answers if answer.verdicts]
    shown = sum(len(answer.shown) for answer in answers)
    return Period(
        day=day,
        recalls=recalls,
        task_success=_rate(sum(judged), len(judged)),
        correction_rate=_rate(sum(answer.corrected for answer in answers), recalls),
        memory_precision=_rate(shown - sum(len(answer.stale) for answer in answers), shown),
        stale_incidence=_rate(sum(bool(answer.stale) for answer in answers), recalls),
        not_followed=_rate(sum(answer.repeated for answer in answers), recalls),
        tool_errors=_rate(sum(with_steps), len(with_steps)),
        abandoned=_rate(sum(tasks), len(tasks)),
        latency_p50_ms=_percentile(latencies, 0.5),
        latency_p95_ms=_percentile(latencies, 0.95),
    )


def _complaints(session: Session, answers: Sequence[_Judged]) -> list[Complaints]:
    down = Counter(key for answer in answers for key in answer.downvoted)
    stale = Counter(key for answer in answers for key in answer.stale)
    worst = [key for key, _ in (down + stale).most_common(_WORST)]
    found = {memory.id: memory for memory in session.memories.among("id", worst)}
    return [
        Complaints(memory_id=m.memory_id, content=m.content, thumbs_down=down[m.id], corrections=stale[m.id])
        for m in (found[key] for key in worst if key in found)
    ]


def _effects(call: Call, session: Session, answers: Sequence[_Judged]) -> list[Effect]:
    """Users are what was randomised, so each counts once, by their mean. Without a holdout there is no effect."""
    results: dict[tuple[str, bool], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for answer in (answer for answer in answers if answer.verdicts):
        for lesson_id in answer.in_trial | answer.held_out:
            results[lesson_id, lesson_id in answer.in_trial][answer.unit].append(mean(answer.verdicts))
    gated = {name for group in call.config.groups.values() for name, topic in group.topics.items() if topic.gated}
    lessons = {m.id: m for m in session.memories.among("topic", gated, user_id=SHARED, status="active")}
    lessons |= {m.id: m for m in session.memories.among("id", {key for key, _ in results})}
    effects = []
    for lesson in sorted(lessons.values(), key=lambda memory: memory.created_at):
        shown, held = ([mean(values) for values in results[lesson.id, arm].values()] for arm in (True, False))
        effect, interval = _difference(shown, held) if shown and held else (None, None)
        effects.append(
            Effect(
                memory_id=lesson.id,
                content=lesson.content,
                status=lesson.status,
                shown_users=len(shown),
                held_out_users=len(held),
                effect=effect,
                interval=interval,
            )
        )
    return effects


def _percentile(values: Sequence[float], share: float) -> float | None:
    return round(float(np.quantile(values, share, method="inverted_cdf")), 2) if values else None


def _difference(one: Sequence[float], other: Sequence[float]) -> tuple[float, tuple[float, float]]:
    """The difference of two means of values in 0..1, with Agresti and Caffo's 95% interval, which stays wide
    when samples are small or all alike."""
    adjusted = [((sum(arm) + 1) / (len(arm) + 2), len(arm) + 2) for arm in (one, other)]
    centre = adjusted[0][0] - adjusted[1][0]
    margin = 1.96 * math.sqrt(sum(share * (1 - share) / size for share, size in adjusted))
    estimate = sum(one) / len(one) - sum(other) / len(other)
    return round(estimate, 4), (round(max(-1, centre - margin), 4), round(min(1, centre + margin), 4))
