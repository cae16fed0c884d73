"""A code-review bot that learns rules for each repository and path from its team's replies and reactions.

python -m examples.review_bot
"""

from pathlib import Path

from duly import Duly

MAINTAINERS = {"maria"}  # A real bot asks the forge.
MIGRATION, JOB = "migrations/0007.py", "jobs/sync.py"
RULE = "From now on, flag any migration that has no downgrade step."


def review(duly, repository, path, finding=None):
    """Recall the rules for a file. A real bot gives `context` and the diff to a model, and posts its finding."""
    scope = {"group": "review", "properties": {"repo": repository}}
    receipt = duly.recall(f"Review changes to {path}", user_id="author", paths=[path], **scope)
    if finding:
        duly.receipts.attach(receipt.id, output=finding)
    return receipt


def reply(duly, receipt, who, text, path):
    lesson = {"share": True, "applies_to": [path], "trusted": who in MAINTAINERS}
    print(f"{who}: {text}\n  {duly.feedback(receipt.id, 'comment', comment=text, user_id=who, **lesson).message}")


with Duly(":memory:", config=Path(__file__).with_suffix(".toml")) as duly:
    # Chatter teaches nothing, a visitor's rule waits, and a maintainer's goes live.
    comment = review(duly, "shop", MIGRATION, "This migration drops a column.")
    reply(duly, comment, "maria", "thanks, done", MIGRATION)
    reply(duly, comment, "visitor", RULE, "migrations/**")
    assert not review(duly, "shop", MIGRATION).memories
    reply(duly, comment, "maria", RULE, "migrations/**")
    assert review(duly, "shop", "migrations/0008.py").memories
    assert not review(duly, "shop", "README.md").memories
    assert not review(duly, "blog", MIGRATION).memories

    # A dismissal is kept with the finding that it answers. This one gives no reason, so it waits for approval.
    comment = review(duly, "blog", JOB, "This loop sleeps while it holds the lock.")
    dismissal = {"correction": "false positive, this is fine here", "share": True, "applies_to": [JOB]}
    duly.reviews.approve(duly.feedback(comment.id, "comment", user_id="maria", **dismissal).review_id)
    print(context := review(duly, "blog", JOB).context)
    assert "holds the lock" in context

    # A rule that keeps misfiring is disabled, once its opponents outnumber its supporters.
    for teammate in ("ann", "bo", "cy"):
        comment = review(duly, "shop", MIGRATION, "This migration has no downgrade step.")
        print(f"{teammate}: 👎\n  {duly.feedback(comment.id, 'thumbs_down', user_id=teammate).message}")
    assert not review(duly, "shop", MIGRATION).memories
