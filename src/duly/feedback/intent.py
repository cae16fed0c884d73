"""What feedback on an answer asks for. It is decided once, from values alone."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from duly.schema.config import Chip
from duly.schema.errors import ValidationError
from duly.schema.requests.loop import GiveFeedback

Kind = Literal["ticket", "lesson", "correction", "vote"]
QUESTION = "What should have been different?"
_VOTES = {"thumbs_up": 1, "thumbs_down": -1, "regenerate": -1}


@dataclass(frozen=True)
class Intent:
    kind: Kind
    votes: bool  # Whether it casts, amends or withdraws the judge's vote on the answer.
    vote: int
    correction: str | None
    preferences: list[Chip]
    fields: dict[str, str | None]
    question: str | None


def classify(
    request: GiveFeedback,
    chips: Mapping[str, Chip],
    correction: str | None,
    *,
    from_policy: bool = False,
    group_shares: bool = False,
) -> Intent:
    """`correction` is what the interpreter took for one. `from_policy` is whether the answer came from a policy, and
    `group_shares` whether the group makes a lesson of every correction."""
    chosen = _chosen(request.chips, chips)
    preferences = [chip for chip in chosen if chip.preference]
    fields = {name: _field_value(value) for name, value in (request.fields or {}).items()}
    writes = bool(correction or preferences or fields)
    vote = _VOTES.get(request.signal, 0) if request.rating is None else (request.rating > 3) - (request.rating < 3)
    objects = vote < 0 or writes or (request.comment and vote == 0 and request.score is None)

    kind: Kind
    if request.about or (from_policy and objects):
        kind = "ticket"
    elif request.share or (correction and group_shares):
        kind = "lesson"
    else:
        kind = "correction" if writes else "vote"

    question = next((chip.question for chip in chosen if not chip.preference), None)
    if vote < 0 and not preferences:
        question = question or QUESTION
    votes = request.signal in (*_VOTES, "rating", "score", "clear")
    return Intent(kind, votes, vote, correction, preferences, fields, None if correction else question)


def _chosen(names: list[str], chips: Mapping[str, Chip]) -> list[Chip]:
    if unknown := [name for name in names if name not in chips]:
        raise ValidationError(f'"{unknown[0]}" is not a chip; the chips are {", ".join(chips)}.')
    chosen = [chips[name] for name in dict.fromkeys(names)]
    slots = [chip.slot for chip in chosen if chip.preference and chip.slot]
    if len(slots) != len(set(slots)):
        raise ValidationError("Those chips ask for opposite things; send one of them.")
    return chosen


def _field_value(value: object) -> str | None:
    """None and a blank both clear the field."""
    return None if value is None else (str(value).strip() or None)
