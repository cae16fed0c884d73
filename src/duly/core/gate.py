"""What feedback on an answer asks for. The write is as strong as the signal."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from duly.core.config import Chip
from duly.core.errors import ValidationError
from duly.core.requests.loop import GiveFeedback

QUESTION = "What should have been different?"
_VOTES = {"thumbs_up": 1, "thumbs_down": -1, "regenerate": -1}


@dataclass(frozen=True)
class Intent:
    votes: bool  # Whether it casts, amends or withdraws the judge's vote on the answer.
    vote: int
    correction: str | None
    preferences: list[Chip]
    fields: dict[str, str | None]
    question: str | None

    @property
    def writes(self) -> bool:
        return bool(self.correction or self.preferences or self.fields)


def interpret(
    request: GiveFeedback, chips: Mapping[str, Chip], lasting_comment: str | None, is_empty: Callable[[str], bool]
) -> Intent:
    """`lasting_comment` is what an interpreter found worth keeping in the comment."""
    if unknown := [name for name in request.chips if name not in chips]:
        raise ValidationError(f'"{unknown[0]}" is not a chip; the chips are {", ".join(chips)}.')
    chosen = [chips[name] for name in dict.fromkeys(request.chips)]
    preferences = [chip for chip in chosen if chip.preference]
    slots = [chip.slot for chip in preferences if chip.slot]
    if len(slots) != len(set(slots)):
        raise ValidationError("Those chips ask for opposite things; send one of them.")

    vote = _VOTES.get(request.signal, 0)
    if request.rating is not None:
        vote = (request.rating > 3) - (request.rating < 3)
    reply = request.answer or (request.comment if request.signal == "answer" else None)
    given = (text for text in (request.correction, reply, lasting_comment) if text and text.strip())
    correction = next((text for text in given if not is_empty(text)), None)
    fields = {
        name: None if value is None else str(value).strip() or None for name, value in (request.fields or {}).items()
    }
    question = next((chip.question for chip in chosen if not chip.preference), None)
    if vote < 0 and not preferences:
        question = question or QUESTION
    return Intent(
        votes=request.signal in (*_VOTES, "rating", "score", "clear"),
        vote=vote,
        correction=correction,
        preferences=preferences,
        fields=fields,
        question=None if correction else question,
    )
