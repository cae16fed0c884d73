"""The one way in which the rest of Duly understands text."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Protocol

from duly.schema.claims import Candidate, Claim, Verdict
from duly.schema.config import Topic
from duly.schema.records import MemoryRecord, Vector
from duly.schema.run_items import Item, Skips
from duly.schema.settings import Settings
from duly.text.llm.interpreter import LlmInterpreter
from duly.text.llm.model import ChatModel
from duly.text.local import LocalInterpreter
from duly.text.recent import RecentVectors


class Interpreter(Protocol):
    usage: Counter[str]  # The LLM's requests and tokens.

    def load(self) -> None:
        """Load the local models, so that the first request does not wait for them."""

    def extract(self, messages: Sequence[Item], topics: Mapping[str, Topic], skips: Skips) -> list[Item]:
        """The facts and the requests to forget in a chat."""

    def route(self, vector: Vector, topics: Mapping[str, Topic]) -> str:
        """The topic in which a text belongs."""

    def judge(self, claim: Claim, candidates: Sequence[Candidate]) -> dict[str, Verdict]:
        """Verdicts on the candidates that the claim repeats or may make false, likeliest first."""

    def second_opinion(self, claim: Claim, memories: Sequence[MemoryRecord]) -> dict[str, Verdict]:
        """The LLM's verdicts on a correction that has already been judged."""

    def merged(self, claim: Claim, memory: MemoryRecord) -> str | None:
        """One text for both, if `judge` found that the claim tells the same fact in more detail."""

    def subject(self, new: MemoryRecord, replaced: Sequence[MemoryRecord], answer: str | None = None) -> str | None:
        """What a fragment such as "It's the 5th" is about: the memories that it replaces, less their wrong words."""

    def supports(self, proposal: str, lesson: str) -> bool:
        """Whether a proposal says what a lesson says."""

    def teaches(self, reply: str, finding: str) -> bool:
        """Whether a reply to a review comment states something that will hold next time."""

    def corrects(self, comment: str, request: str | None, answer: str | None, shown: Sequence[MemoryRecord]) -> bool:
        """Whether a comment on an answer is a correction, and not venting or a wish for this once."""

    def says_nothing(self, text: str) -> bool:
        """Whether a correction only passes judgement or shrugs, as "That's wrong" and "I don't know" do."""

    def tells_of_change(self, text: str) -> bool: ...

    def tells_of_past(self, text: str) -> bool: ...

    def to_forget(self, text: str) -> str | None:
        """The words that name what to forget, if a correction asks for that."""

    def named(self, what: str, candidates: Sequence[Candidate]) -> dict[str, Verdict]:
        """The candidates that these words name. One that holds other facts too, or is only near, is doubtful."""

    def combine(self, pieces: Sequence[tuple[str, str]], topic: Topic) -> str | None:
        """One text from (label, text) pieces. It takes an LLM."""

    def infer(self, before: str, after: str) -> str | None:
        """The preference that an edit of an answer shows. It takes an LLM."""


def make_interpreter(settings: Settings, vectors: RecentVectors, model: ChatModel | None = None) -> Interpreter:
    return LlmInterpreter(vectors, model, settings) if model else LocalInterpreter(vectors, settings)
