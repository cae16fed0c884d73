"""`duly.evaluation`."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from duly.client.transport import Namespace, sends
from duly.schema import findings as f
from duly.schema import results as r
from duly.schema import routes
from duly.schema.errors import ValidationError
from duly.schema.inputs import parse
from duly.text.words import fold


def _met(case: f.Case, receipt: r.Receipt) -> float:
    def recalled(wanted: str) -> bool:
        return any(wanted == memory.id or fold(wanted) in fold(memory.content) for memory in receipt.memories)

    checks = [*map(recalled, case.must), *(not recalled(unwanted) for unwanted in case.must_not)]
    return sum(checks) / len(checks) if checks else 1.0


class Evaluations(Namespace):
    @sends(routes.METRICS)
    def metrics(self, *, days: int = 30, group: str | None = None) -> f.Metrics:
        """How answers have fared, day by day, and each lesson's effect."""

    @sends(routes.LIST_CASES)
    def cases(self, *, group: str | None = None, limit: int = 200) -> f.CaseList:
        """Cases drawn from the latest feedback."""

    def run(
        self,
        cases: Iterable[f.Case | Mapping[str, Any]] | None = None,
        *,
        review_id: str | None = None,
        baseline: Mapping[str, Any] | None = None,
        candidate: Mapping[str, Any] | None = None,
        agent: Callable[[str, str], str] | None = None,
        scorer: Callable[[f.Case, str], float] | None = None,
    ) -> f.Evaluation:
        """Replay cases, and change nothing but the review's record. With nothing to compare, a case that fails counts
        as regressed.

        Args:
            cases: The cases. By default they are drawn from feedback.
            review_id: Gives the candidate this review's lesson, and records the result on the review.
            baseline: Arguments of `recall` for the first side.
            candidate: Arguments of `recall` for the second side.
            agent: Answers, given the query and the context.
            scorer: Marks an answer, given the case and the answer. Higher is better.
        """
        if bool(agent) != bool(scorer):
            raise ValidationError("Give both an agent and a scorer, or neither.")
        checked = [parse(f.Case, case) for case in (self.cases() if cases is None else cases)]
        if not checked:
            raise ValidationError("There are no cases: give some, or collect feedback first.")
        if not agent and not all(case.must or case.must_not for case in checked):
            raise ValidationError("A case with neither must nor must_not proves nothing without an agent and a scorer.")
        lesson = self._send(routes.GET_REVIEW, id=review_id).memory if review_id else None
        sides = ({**(baseline or {})}, {**(candidate or {}), "review_id": review_id})
        improved, regressed, exercised = [], [], 0
        for case in checked:
            asked = case.model_dump(exclude={"must", "must_not", "expected"})
            old, new = (self._send(routes.REPLAY, **(asked | side)) for side in sides)
            recall = (_met(case, old) if review_id or baseline or candidate else 1.0, _met(case, new))
            answers = None
            if agent and scorer and old.context != new.context:
                answers = (scorer(case, agent(case.query, old.context)), scorer(case, agent(case.query, new.context)))
            shown = lesson is not None and lesson.id in {memory.id for memory in (*old.memories, *new.memories)}
            exercised += shown and (answers is not None or recall[0] != recall[1])
            pairs = [pair for pair in (recall, answers) if pair]
            if any(after < before for before, after in pairs):
                regressed.append(f.Comparison(case=case, recall=recall, answers=answers))
            elif any(after > before for before, after in pairs):
                improved.append(f.Comparison(case=case, recall=recall, answers=answers))
        if review_id:
            counts = {
                "cases": len(checked),
                "improved": len(improved),
                "regressed": len(regressed),
                "exercised": exercised,
            }
            self._send(routes.ATTACH_EVALUATION, **counts, id=review_id, version=lesson.version if lesson else 0)
        unproven = bool(review_id) and not exercised
        passed = not (regressed or unproven)
        return f.Evaluation(
            cases=len(checked), improved=improved, regressed=regressed, passed=passed, inconclusive=unproven
        )
