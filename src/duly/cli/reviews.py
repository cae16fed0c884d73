"""`duly reviews`."""

from typing import Annotated

from typer import Argument, Option, Typer

from duly import Duly
from duly.cli import options as o
from duly.cli import render
from duly.schema.findings import Review
from duly.schema.names import ReviewStatus

app = Typer(help="Approve and reject lessons, and close tickets.", no_args_is_help=True)
ReviewId = Annotated[str, Argument(help="The review's id.")]


def _gist(review: Review) -> str:
    if review.kind != "ticket":
        lines = [review.memory.content if review.memory else ""]
        lines += [f"Would replace: {memory.content} ({memory.id})" for memory in review.would_replace]
        lines += [f"Rival: {memory.content}" for memory in review.rivals]
        lines += [f"{said.user_id}: {said.words}" for said in review.evidence if review.kind == "correction"]
        return "\n".join(lines)
    said = review.feedback.text if review.feedback else {}
    return f"About the {review.about}: " + next(
        (said[key] for key in ("correction", "comment", "replacement") if key in said), ""
    )


@app.command("list")
@o.connected
def list_reviews(
    duly: Duly,
    status: Annotated[ReviewStatus, Option(help="open, approved or rejected.")] = "open",
    cursor: Annotated[str | None, Option(help="Where the last page ended.")] = None,
    json: o.Json = False,
) -> None:
    """List reviews, newest first."""
    found = duly.reviews.list(status=status, limit=100, cursor=cursor)
    if json:
        return render.as_json(found)
    render.table(("Kind", "Text", "Supporters", "Id"), ((x.kind, _gist(x), x.supporters, x.id) for x in found), "None.")
    if found.next_cursor:
        render.say(f"More with --cursor {found.next_cursor}")


@app.command()
@o.connected
def approve(
    duly: Duly,
    review_id: ReviewId,
    content: Annotated[str | None, Option(help="Other words for the lesson.")] = None,
    keep: Annotated[list[str] | None, Option(help="The id of a memory that the lesson must not replace.")] = None,
    widen: Annotated[bool, Option("--widen", help="Drop the properties that it took from its receipt.")] = False,
    json: o.Json = False,
) -> None:
    """Promote or retire a lesson, replace a corrected memory, or close a ticket."""
    render.outcome(duly.reviews.approve(review_id, content, keep=keep, widen=widen), json)


@app.command()
@o.connected
def reject(duly: Duly, review_id: ReviewId, json: o.Json = False) -> None:
    """Turn a review down."""
    render.outcome(duly.reviews.reject(review_id), json)


@app.command()
@o.connected
def webhook(duly: Duly, url: Annotated[str, Argument(help='Where to announce new reviews, or "off".')]) -> None:
    """Set the webhook, and print its signing secret."""
    if url == "off":
        duly.reviews.remove_webhook()
    else:
        render.say(duly.reviews.set_webhook(url).secret)
