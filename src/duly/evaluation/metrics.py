"""Online evaluation. Feedback counts on the day of the answer that it judges."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from statistics import mean
from typing import Any

import numpy as np

from duly.engine.call import Call
from duly.schema.findings import Effect, Metrics, Period, Rate
from duly.schema.records import SHARED, FeedbackRecord, ReceiptRecord, now
from duly.schema.requests.lessons import Window
from duly.store.session import Session

_LATENCY_SAMPLE = 1000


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
        self.stale |= self.shown.intersection(given.stale)
        self.corrected |= given.wrote
        self.repeated |= bool(given.not_followed)


def metrics(call: Call, request: Window) -> Metrics:
    first = now().replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(days=request.days - 1)
    group: dict[str, Any] = {"group": request.group} if request.group else {}
    days, latencies, weights = [], [], []
    with call.read() as session:
        answers = _answers(session, first, group)
        for start in (first + timedelta(days=number) for number in range(request.days)):
            within = {**group, "created_at__ge": start, "created_at__lt": start + timedelta(days=1)}
            recalls = session.receipts.count(**within)
            sample = [ms for [ms] in session.receipts.columns("latency_ms", limit=_LATENCY_SAMPLE, **within)]
            days.append(_period(start.date(), recalls, sample, [a for a in answers if a.day == start.date()]))
            latencies.append(sample)
            weights.append(recalls)
        pooled = [
            x
            for sample, size in zip(latencies, weights, strict=True)
            for x in sample[: 1 + _LATENCY_SAMPLE * size // max(1, *weights)]
        ]
        return Metrics(
            total=_period(None, sum(weights), pooled, answers), days=days, lessons=_effects(call, session, answers)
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


def _period(day: date | None, recalls: int, latencies: Sequence[float], answers: Sequence[_Judged]) -> Period:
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
        latency_p50_ms=_percentile(latencies, 0.5),
        latency_p95_ms=_percentile(latencies, 0.95),
    )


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
