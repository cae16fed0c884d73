"""What a user asks of the memory in a chat: to forget something, or not to keep it."""

from collections.abc import Iterable, Sequence

from duly.schema.run_items import MASKED, Item, Skips
from duly.text.listening import Heard
from duly.text.wording import tells_of_change
from duly.text.words import MARKER, content_stems

_ANSWER_CHARS = 300


def obey(chat: Iterable[tuple[Heard, Sequence[Item]]], skips: Skips) -> list[Item]:
    """Takes each turn with its facts. Returns those that the user has not taken back, and the requests that only the
    store can carry out."""
    turns: list[list[Item]] = []
    latest: list[Item] = []  # What the user's turn before left.
    for heard, facts in chat:
        turn = heard.turn
        if heard.marked.secrets:
            skips.add(turn, MASKED)
        # Words that were read before count again only where their place gives them a new meaning.
        items = [fact for fact in facts if not turn.again or (fact.leans and not fact.earlier)]
        if turn.speaker == "user":
            latest = items = _obey_turn(heard, items, latest if heard.earlier else [], skips)
        if turn.again and not items:
            skips.add(turn.but(again=False), "It has been processed before.")
        turns.append(items)
    return [item for items in turns for item in items]


def _obey_turn(heard: Heard, facts: list[Item], latest: list[Item], skips: Skips) -> list[Item]:
    turn, marked = heard.turn, heard.marked
    if marked.having("private"):
        skips.report(turn, "keep_private", "It was off the record, so nothing was kept.")
        return []
    if marked.having("remember") and not (facts or turn.again):
        skips.add(turn.but(told=True), "It does not say what to remember.")
    requests = []
    for span in marked.having("forget"):
        what = heard.text_of(span).replace(MARKER, "")
        facts = [fact for fact in facts if not _repeats(fact, what)]
        requests.append(turn.but(kind="forget", text=what, told=True))
    if marked.having("wipe") and not requests:
        return [turn.but(kind="wipe", text="", told=True)]
    for span in marked.having("retract")[-1:] if not requests else ():
        later = [fact for fact in facts if fact.place > span.start]
        if len(later) < len(facts):
            facts = later
        elif any(item.kind == "fact" for item in latest):
            latest[:] = [item for item in latest if item.kind != "fact"]
        else:
            answer = heard.masked(heard.before.assistant[-_ANSWER_CHARS:])
            origins = heard.earlier.origins if heard.earlier else []
            requests.append(turn.but(kind="retract", text=answer, earlier=origins, told=True))
            break
        skips.report(turn, "forget", "What was just said was not kept.")
    return [*requests, *facts]


def _repeats(fact: Item, what: str) -> bool:
    """The words around a request to forget tend to say the very thing."""
    named = content_stems(what)
    return bool(named) and named <= content_stems(fact.text) and not tells_of_change(fact.text)
