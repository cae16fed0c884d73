"""`duly eval`."""

import difflib
import json as jsonlib
import pkgutil
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

from duly import Duly
from duly.cli import options as o
from duly.cli import render
from duly.schema.errors import ValidationError
from duly.schema.findings import Case
from duly.schema.inputs import parse

app = Typer()
Side = Annotated[
    list[str] | None, Option(metavar="KEY=VALUE", help="An argument of recall: limit, max_tokens, topics.")
]


def _cases(path: Path) -> list[Case]:
    from duly.transfer.readers import read_rows

    cases = []
    for place, row in read_rows(path, ("query",), Case.model_fields):
        try:
            if isinstance(row, ValidationError):
                raise row
            cases.append(parse(Case, {name: _cell(name, value) for name, value in row.items() if _meant(name)}))
        except ValidationError as error:
            raise ValidationError(f"{path.name}, {place}: {error.detail}") from None
    return cases


def _meant(name: str) -> bool:
    """A column of remarks is ignored. One that looks like a misspelt condition is kept, and so refused."""
    return bool(difflib.get_close_matches(name, Case.model_fields, cutoff=0.7))


def _cell(name: str, value: Any) -> Any:
    """A cell of a list's column holds a JSON list, or else one entry."""
    listed = name in ("must", "must_not", "paths")
    if not (isinstance(value, str) and (listed or name == "properties")):
        return value
    if listed and not (value.startswith("[") and value.endswith("]")):
        return [value]
    try:
        return jsonlib.loads(value)
    except ValueError:
        raise ValidationError(f'{name} is not valid JSON; write a list as ["one", "two"].') from None


def _callable(name: str | None) -> Any:
    if name is None:
        return None
    sys.path.insert(0, "")
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise ValidationError(f"{name} cannot be loaded ({error}); give it as module:function.") from None


def _side(values: list[str] | None) -> dict[str, Any]:
    return {key: value.split(",") if key == "topics" else value for key, value in (o.pairs(values) or {}).items()}


@app.command("eval")
@o.connected
def evaluate(
    duly: Duly,
    path: Annotated[Path | None, Argument(help="Cases, as JSON Lines or CSV. Without it, from feedback.")] = None,
    review: Annotated[str | None, Option(help="Compare without and with this review's lesson, and tell it.")] = None,
    baseline: Side = None,
    candidate: Side = None,
    agent: Annotated[str | None, Option(help="module:function, called as (query, context).")] = None,
    scorer: Annotated[str | None, Option(help="module:function, called as (case, answer).")] = None,
    json: o.Json = False,
) -> None:
    """Replay cases without changing any memory. Exits with 1 if one regresses."""
    result = duly.evaluation.run(
        _cases(path) if path else None,
        review_id=review,
        baseline=_side(baseline),
        candidate=_side(candidate),
        agent=_callable(agent),
        scorer=_callable(scorer),
    )
    if json:
        render.as_json(result)
    else:
        changed = [("improved", each) for each in result.improved] + [("regressed", each) for each in result.regressed]
        rows = ((word, x.case.query, _arrow(x.recall), _arrow(x.answers)) for word, x in changed)
        render.table(("Result", "Query", "Recall", "Answer"), rows)
        render.say(f"Cases: {result.cases}; improved: {len(result.improved)}; regressed: {len(result.regressed)}.")
        if result.inconclusive:
            render.say("Inconclusive: no case puts the lesson to the test.")
    raise Exit(0 if result.passed else 1)


def _arrow(pair: tuple[float, float] | None) -> str:
    return f"{pair[0]:.2f} → {pair[1]:.2f}" if pair else ""
