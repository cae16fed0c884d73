"""A code-review bot that learns rules for each repository and path.

python -m examples.review_bot
"""

from pathlib import Path

from duly import Duly


def review(duly, repository, paths, author):
    """Recall the rules for a pull request. A real bot would give `context` and the diff to a model."""
    scope = {"group": "review", "properties": {"repo": repository}}
    return duly.recall(f"Review changes to {', '.join(paths)}", user_id=author, paths=paths, **scope)


with Duly(":memory:", config=Path(__file__).with_suffix(".toml")) as duly:
    rule = {"correction": "Every migration needs a downgrade step.", "applies_to": ["migrations/**"], "share": True}
    first = review(duly, "shop", ["migrations/0007.py"], "visitor")
    print("A visitor:", duly.feedback(first.id, "comment", **rule).message)
    assert not review(duly, "shop", ["migrations/0008.py"], "ann").memories

    # The bot knows from the forge that this commenter is a maintainer.
    print("A maintainer:", duly.feedback(first.id, "comment", user_id="maintainer", trusted=True, **rule).message)
    print(review(duly, "shop", ["migrations/0008.py"], "ann").context)
    assert review(duly, "shop", ["migrations/0008.py"], "ann").memories
    assert not review(duly, "shop", ["README.md"], "ann").memories
    assert not review(duly, "blog", ["migrations/0001.py"], "ann").memories
