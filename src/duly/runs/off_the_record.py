"""An app recalls with a message before it adds it. If the message was off the record, that receipt loses its text."""

from collections.abc import Sequence
from datetime import timedelta

from duly.erasure import redaction
from duly.runs.job import Job
from duly.schema.run_items import Item
from duly.text.words import text_key

_RECENT = timedelta(days=1)


def blank_receipts(job: Job, turns: Sequence[Item]) -> None:
    run = job.run
    places = {(e.get("run_id"), e.get("index")) for e in job.skips.entries if e.get("action") == "keep_private"}
    private = [text_key(turn.text) for turn in turns if turn.speaker == "user" and (turn.run_id, turn.index) in places]
    if not (private and run.user_id):
        return
    with job.call.write() as session:
        session.lock(run.user_id)
        for receipt in session.receipts.find(user_id=run.user_id, created_at__gt=run.created_at - _RECENT):
            if any(text and text in text_key(receipt.query) for text in private):
                session.save([redaction.blank(receipt)])
