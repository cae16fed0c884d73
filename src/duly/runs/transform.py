"""The transform step: removes duplicates, and combines facts into one if asked.

It also marks facts for reconciliation. That happens at commit, since it must see the state that it replaces.
"""

from collections.abc import Sequence

from duly.runs.job import Job
from duly.schema.config import Transform
from duly.schema.run_items import Item
from duly.text.sameness import borrows, gist


def transform(job: Job, step: Transform) -> None:
    kept: dict[object, Item] = {}
    for at, item in enumerate(job.items):
        key = (item.topic, gist(item.text)) if item.kind == "fact" else at
        # The later copy stays, since something said in between may have replaced the earlier.
        if earlier := kept.pop(key, None):
            job.skips.add(earlier.but(told=False), "It is repeated later in the input.")
            item = item.but(origins=list({*earlier.origins, *item.origins}), told=item.told or earlier.told)
        kept[key] = item.but(reconcile=True)
    items = list(kept.values())
    pieces = [item for item in items if item.kind == "fact" and item.topic != step.into]
    if step.into and pieces:
        items = [item for item in items if item.kind != "fact" or item.topic == step.into]
        if step.requires and not any(piece.topic == step.requires for piece in pieces):
            for piece in pieces:
                job.skips.add(piece, f'Nothing arrived under "{step.requires}" to combine it with.')
        else:
            items.append(_combine(job, pieces, step.into, step.requires))
    job.items = items


def _combine(job: Job, pieces: Sequence[Item], into: str, requires: str | None) -> Item:
    order = list(job.group.topics)
    labelled = [
        ((piece.topic or "").replace("_", " ").capitalize(), piece.text)
        for piece in sorted(pieces, key=lambda piece: order.index(piece.topic) if piece.topic in order else 0)
    ]
    several = len({label for label, _ in labelled}) > 1
    joined = "\n".join(f"{label}: {text}" if several else text for label, text in labelled)
    written = job.interpreter.combine(labelled, job.group.topic(into))
    trace = None
    if requires and job.group.topic(into).gated:  # Every user gets a lesson, so it quotes nobody's request.
        trace = "\n".join(f"{label}: {text}" for label, text in labelled)
        joined = "\n".join(piece.text for piece in pieces if piece.topic == requires)
        private = " ".join(piece.text for piece in pieces if piece.topic != requires)
        written = None if written and borrows(written, private, joined) else written
    return Item(
        kind="fact",
        trace=trace,
        text=(written or joined)[: job.runtime.settings.max_memory_chars],
        topic=into,
        said_at=max(piece.said_at for piece in pieces),
        origins=list({origin for piece in pieces for origin in piece.origins}),
        provenance={key: value for piece in pieces for key, value in piece.provenance.items()},
        trusted=any(piece.trusted for piece in pieces),
        reworded=True,
        reconcile=True,
    )
