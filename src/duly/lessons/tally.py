"""When a lesson goes live and when it stops. One user is one voice, however often they speak."""

from collections.abc import Iterable
from dataclasses import dataclass

from duly.schema.config import Topic
from duly.schema.records import Stance


@dataclass(frozen=True)
class Tally:
    supporters: int
    opponents: int
    trusted: bool

    @classmethod
    def of(cls, stances: Iterable[Stance]) -> "Tally":
        voices = list({stance.user_id: stance for stance in stances}.values())
        supporting = [stance for stance in voices if stance.supports]
        return cls(len(supporting), len(voices) - len(supporting), any(stance.trusted for stance in supporting))

    def promotes(self, topic: Topic, evaluated: bool) -> bool:
        enough = self.trusted or self.supporters >= topic.promote_after
        return enough and not topic.require_approval and (evaluated or not topic.require_evaluation)

    def disables(self, topic: Topic) -> bool:
        return self.opponents >= topic.disable_after and self.opponents > self.supporters
