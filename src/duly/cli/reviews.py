"""`duly reviews`."""

from typing import Annotated

from typer import Argument, Option, Typer

from duly.cli import options as o
from duly.cli import render
from duly.core.findings import Review

app = Typer(help="Approve and reject lessons, and close tickets.", no_args_is_help=True)
ReviewId = Annotated[str, Argument(help="The review's id.")]


def _gist(review: Review) -> str:
    if review.kind != "ticket":
        return review.memory.content if review.memory else ""
    said = review.feedback.text if review.feedback else {}
    return f"About the {review.about}: " + next(
        (said[key] for key in ("correction", "comment", "replacement") if key in said), ""
    )


@app.command("list")
def list_reviews(
    status: Annotated[str, Option(help="open, approved or rejected.")] = "open",
    cursor: Annotated[str | None, Option(help="Where the last page ended.")] = None,
    store: o.Store = None,
    project: o.Project = None,
    api_key: o.ApiKey = None,
    json: o.Json = False,
) -> None:
    """List reviews, newest first."""
    with o.client(store, project, api_key) as duly:
        found = duly.reviews.list(status=status, limit=100, cursor=cursor)
    if json:
        return render.as_json(found)
    render.table(("Kind", "Text", "Supporters", "Id"), ((x.kind, _gist(x), x.supporters, x.id) for x in found), "None.")
    if found.next_cursor:
        render.say(f"More with --cursor {found.next_cursor}")


@app.command()
def approve(
    review_id: ReviewId,
    content: Annotated[str | None, Option(help="Other words for the lesson.")] = None,
    store: o.Store = None,
    project: o.Project = None,
    api_key: o.ApiKey = None,
    json: o.Json = False,
) -> None:
    """Promote or retire a lesson, or close a ticket."""
    with o.client(store, project, api_key) as duly:
        render.outcome(duly.reviews.approve(review_id, content), json)


@app.command()
def reject(
    review_id: ReviewId,
    store: o.Store = None,
    project: o.Project = None,
    api_key: o.ApiKey = None,
    json: o.Json = False,
) -> None:
    """Turn a review down."""
    with o.client(store, project, api_key) as duly:
        render.outcome(duly.reviews.reject(review_id), json)


@app.command()
def webhook(
    url: Annotated[str, Argument(help='Where to announce new reviews, or "off".')],
    store: o.Store = None,
    project: o.Project = None,
    api_key: o.ApiKey = None,
) -> None:
    """Set the webhook, and print its signing secret."""
    with o.client(store, project, api_key) as duly:
        if url == "off":
            duly.reviews.remove_webhook()
        else:
            render.say(duly.reviews.set_webhook(url).secret)
