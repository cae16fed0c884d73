"""The feedback loop on the command line."""

from typing import Annotated

from typer import Argument, Option, Typer

from duly import Duly
from duly.cli import options as o
from duly.cli import render
from duly.schema.errors import ValidationError
from duly.schema.names import Signal

app = Typer()
OutcomeId = Annotated[str, Argument(help="The outcome's id.")]
Paths = Annotated[list[str] | None, Option("--path", help="A file that the request is about.")]


@app.command()
def remember(
    content: Annotated[str, Argument(help="One statement.")],
    user: o.User = None,
    topic: Annotated[str | None, Option(help="The topic.")] = None,
    pinned: Annotated[bool, Option("--pinned", "--pin", help="Put it in every recall, and protect it.")] = False,
    expires_at: Annotated[str | None, Option(help="When it stops being recalled, such as 2027-03-01.")] = None,
    applies_to: Annotated[list[str] | None, Option(help="A glob of the paths that it is about.")] = None,
    group: o.Group = None,
    properties: o.Properties = None,
    store: o.Store = None,
    project: o.Project = None,
    api_key: o.ApiKey = None,
    config: o.Config = None,
    json: o.Json = False,
) -> None:
    """Store a memory as given."""
    with o.client(store, project, api_key, config=config) as duly:
        result = duly.remember(
            content,
            user_id=user,
            topic=topic,
            pinned=pinned,
            expires_at=expires_at,
            applies_to=applies_to,
            group=group,
            properties=o.pairs(properties),
        )
    render.outcome(result, json)


@app.command()
@o.connected
def recall(
    duly: Duly,
    query: Annotated[str, Argument(help="What the user asked.")],
    user: o.User = None,
    limit: Annotated[int, Option(help="How many matches.")] = 10,
    min_score: Annotated[float | None, Option(help="Your own floor; 0 shows every match.")] = None,
    max_tokens: Annotated[int | None, Option(help="The budget of the context block.")] = None,
    paths: Paths = None,
    ask: Annotated[bool, Option("--ask", help="Give a question if nothing reliable is known.")] = False,
    context: Annotated[bool, Option("--context", help="Print only the block for the prompt.")] = False,
    group: o.Group = None,
    properties: o.Properties = None,
    json: o.Json = False,
) -> None:
    """Recall the memories that bear on a query."""
    receipt = duly.recall(
        query,
        user_id=user,
        limit=limit,
        min_score=min_score,
        max_tokens=max_tokens,
        paths=paths,
        ask=ask,
        group=group,
        properties=o.pairs(properties),
    )
    if json:
        return render.as_json(receipt)
    if context:
        return render.say(receipt.context)
    rows = ((m.why, m.score and f"{m.score:.2f}", m.content, m.id) for m in receipt.memories)
    render.table(("Why", "Score", "Memory", "Id"), rows, "Nothing is remembered" + ("." if user else "; try --user."))
    if receipt.question:
        render.say(receipt.question)
    render.say(f"Receipt {receipt.id}")


@app.command()
@o.connected
def feedback(
    duly: Duly,
    target: Annotated[str, Argument(help="A receipt's id, or a memory's for correct, duplicate and irrelevant.")],
    signal: Annotated[Signal, Argument(metavar="SIGNAL", help="thumbs_up, thumbs_down, comment, correct and so on.")],
    correction: Annotated[str | None, Option("--correction", "--replacement", help="What is right.")] = None,
    comment: Annotated[str | None, Option("--comment", "--reason", help="Free text.")] = None,
    chips: Annotated[list[str] | None, Option("--chip", help="A reason, such as too_long.")] = None,
    rating: Annotated[int | None, Option(help="1 to 5.")] = None,
    score: Annotated[float | None, Option(help="0 to 1.")] = None,
    edited_output: Annotated[str | None, Option(help="The answer as the user rewrote it.")] = None,
    fields: Annotated[list[str] | None, Option("--field", metavar="KEY=VALUE", help="A profile field.")] = None,
    share: Annotated[bool, Option("--share", help="Propose the correction as a lesson for all users.")] = False,
    duplicate_of: Annotated[str | None, Option(help="The memory to keep.")] = None,
    part_id: Annotated[str | None, Option(help="One line of a bounded memory.")] = None,
    user: o.User = None,
    json: o.Json = False,
) -> None:
    """Judge an answer or a memory."""
    on_memory = signal in ("correct", "duplicate", "irrelevant")
    for_answers = any((chips, edited_output, fields, share)) or (rating, score) != (None, None)
    if for_answers if on_memory else duplicate_of or part_id:
        raise ValidationError(f"One of these options does not go with the signal {signal}.")
    if signal in ("correct", "duplicate", "irrelevant"):
        result = duly.memories.feedback(
            target, signal, correction, duplicate_of, comment, part_id=part_id, user_id=user
        )
    else:
        result = duly.feedback(
            target,
            signal,
            correction=correction,
            comment=comment,
            chips=chips,
            share=share,
            rating=rating,
            score=score,
            edited_output=edited_output,
            fields=o.pairs(fields),
            user_id=user,
        )
    render.outcome(result, json)


@app.command()
@o.connected
def confirm(
    duly: Duly,
    outcome_id: OutcomeId,
    retire: Annotated[list[str] | None, Option(help="A conflicting memory that is out of date.")] = None,
    json: o.Json = False,
) -> None:
    """Settle an outcome's conflicts. Those not retired are kept."""
    render.outcome(duly.confirm(outcome_id, retire or []), json)


@app.command()
@o.connected
def undo(duly: Duly, outcome_id: OutcomeId, json: o.Json = False) -> None:
    """Reverse an outcome."""
    render.outcome(duly.undo(outcome_id), json)
