"""The LLM interpreter. Its output is untrusted: checked against a schema, tied to what it was shown, and
backed by the words of an eligible speaker."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, TypeVar

import pydantic

from duly.schema.claims import Candidate, Claim, Verdict
from duly.schema.config import Topic
from duly.schema.records import MemoryRecord
from duly.schema.run_items import Item, Skips
from duly.schema.settings import Settings
from duly.text import obeying
from duly.text.judge.model import Opinion
from duly.text.listening import listen
from duly.text.llm import prompts
from duly.text.llm.extraction import CutShort, Extraction, weight
from duly.text.llm.model import ChatModel, ModelError
from duly.text.local import LocalInterpreter, repeats
from duly.text.recent import RecentVectors
from duly.text.sameness import differ_in_a_detail
from duly.text.secrets import mask_all
from duly.text.words import content_stems, terms

M = TypeVar("M", bound=pydantic.BaseModel)
# In chat nobody has said that anything is wrong. There, a replacement is only offered if the local judge can read
# both texts and gives it less than this chance.
_CORROBORATED = 0.03
_VERDICTS = {
    "same": Verdict.SAME,
    "replaced": Verdict.REPLACED,
    "unsure": Verdict.DOUBTFUL,
    "extended": Verdict.COMPATIBLE,
    "compatible": Verdict.COMPATIBLE,
}
_ALIKE = 0.55
_CONTEXT_CHARS = 600
_SHOWN_CHARS = 2000
_OPENINGS = 2000


class LlmInterpreter(LocalInterpreter):
    """Made for one attempt at one run, whose token use it adds up. What it does not ask the LLM stays local."""

    def __init__(self, vectors: RecentVectors, model: ChatModel, settings: Settings) -> None:
        super().__init__(vectors, settings)
        self._model, self._chunk_chars = model, settings.model_chunk_chars
        self._answers: dict[str, Any] = {}  # A commit that has to decide again does not pay twice.
        self._rewrites: dict[tuple[str, str], str] = {}  # (claim's text, memory's id) to their merged text.

    def _ask(self, task: str, system: str, data: dict[str, Any], shape: type[M]) -> M:
        prompt = json.dumps(mask_all(data) if self._masks else data, ensure_ascii=False)
        if prompt not in self._answers:
            self.usage["requests"] += 1
            reply = self._model.complete(task, system, prompt, shape.model_json_schema())
            self.usage.update(input_tokens=reply.input_tokens, output_tokens=reply.output_tokens)
            text = _without_reasoning(reply.text)
            if reply.cut_short and "{" not in text:  # Asking about less would not make it think less.
                raise ModelError("The model used up its output, or its context, before it began to answer.")
            if reply.cut_short:
                raise CutShort
            self._answers[prompt] = _parse(text, shape)
        answer: M = self._answers[prompt]
        return answer

    def extract(self, messages: Sequence[Item], topics: Mapping[str, Topic], skips: Skips) -> list[Item]:
        """The LLM finds the facts. The reader still finds secrets and requests, and checks whose words they are."""

        def ask(data: dict[str, Any]) -> list[prompts.Fact]:
            return self._ask("extract", prompts.EXTRACT, data, prompts.Facts).facts

        extraction = Extraction(ask, self._backs, topics, skips, self._chunk_chars)
        chat = list(listen(messages, extraction.speakers, masks=self._masks))
        return obeying.obey(zip(chat, extraction.facts(chat), strict=True), skips)

    def _backs(self, source: str, text: str) -> bool:
        said, claimed = set(terms(source)), set(terms(text)) - {"user"}
        if not claimed or "\x00" in text:
            return False
        if 2 * len(said & claimed) >= len(claimed):
            return True
        one, other = self._vectors.embed([source, text])
        return float(one @ other) >= (0.35 if said & claimed else _ALIKE)

    def _judgements(self, claim: Claim, memories: Sequence[MemoryRecord]) -> dict[str, prompts.Judgement]:
        if not memories:
            return {}
        if len(memories) > 1 and sum(weight(m.content[:_SHOWN_CHARS]) for m in memories) > self._chunk_chars:
            half = len(memories) // 2
            return self._judgements(claim, memories[:half]) | self._judgements(claim, memories[half:])
        data = {
            "new": claim.text[:_SHOWN_CHARS],
            "occasion": claim.occasion,
            "answer": claim.output and claim.output[:_CONTEXT_CHARS],
            "memories": [
                {"memory": at, "text": m.content[:_SHOWN_CHARS], "subject": m.subject, "occasion": m.occasion}
                for at, m in enumerate(memories)
            ],
        }
        answers = self._ask("judge", prompts.JUDGE, data, prompts.Verdicts).verdicts
        if any(not 0 <= answer.memory < len(memories) for answer in answers):
            raise ModelError("The model referred to a memory that it was not shown.")
        return {memories[answer.memory].id: answer for answer in answers}

    def second_opinion(self, claim: Claim, memories: Sequence[MemoryRecord]) -> dict[str, Verdict]:
        """The same words are never put to the model. It cannot retire a memory of which it was shown only a part."""
        memories = [memory for memory in memories if not repeats(claim, memory)]
        found = {key: _VERDICTS[answer.verdict] for key, answer in self._judgements(claim, memories).items()}
        long = (m.id for m in memories if len(m.content) > _SHOWN_CHARS and found.get(m.id) is Verdict.REPLACED)
        return found | dict.fromkeys(long, Verdict.DOUBTFUL)

    def judge(self, claim: Claim, candidates: Sequence[Candidate]) -> dict[str, Verdict]:
        """For what is said in chat. Where the model gives no verdict, the local judge's doubt is put to the user."""
        if repeated := {c.memory.id: Verdict.SAME for c in candidates if repeats(claim, c.memory)}:
            return repeated
        answers = self._judgements(claim, [candidate.memory for candidate in candidates])
        opinions = self.opinions(claim, candidates)
        verdicts = {
            key: self._weigh(claim, candidate, answers[key], opinions.get(key))
            for candidate in candidates
            if (key := candidate.memory.id) in answers
        }
        unanswered = [candidate for candidate in candidates if candidate.memory.id not in answers]
        local = super().judge(claim, unanswered)
        missed = (key for key, verdict in local.items() if verdict is Verdict.REPLACED)
        return verdicts | dict.fromkeys(missed, Verdict.DOUBTFUL)

    def merged(self, claim: Claim, memory: MemoryRecord) -> str | None:
        return self._rewrites.get((claim.text, memory.id))

    def _weigh(self, claim: Claim, candidate: Candidate, answer: prompts.Judgement, local: Opinion | None) -> Verdict:
        old = candidate.memory
        changed = local.changed if local and local.readable else None
        if answer.verdict == "replaced":
            doubted = (changed is not None and changed < _CORROBORATED) or len(old.content) > _SHOWN_CHARS
            return Verdict.DOUBTFUL if doubted else Verdict.REPLACED
        # Taking a fact for a repeat would lose it.
        agrees = float(candidate.vectors.content @ claim.vectors.content) >= _ALIKE and (changed or 0) < 0.5
        if answer.verdict == "same":
            return Verdict.SAME if agrees and not differ_in_a_detail(claim.text, old.content) else Verdict.COMPATIBLE
        merged = answer.merged or ""
        faithful = content_stems(merged) == content_stems(f"{claim.text} {old.content}") and "\x00" not in merged
        if answer.verdict == "extended" and agrees and faithful and not (old.pinned or old.by_person):
            self._rewrites[claim.text, old.id] = merged
            return Verdict.SAME
        return _VERDICTS[answer.verdict]

    def combine(self, pieces: Sequence[tuple[str, str]], topic: Topic) -> str | None:
        """One text from (label, text) pieces, or None if the model's strays from them."""
        share = max(200, self._chunk_chars // len(pieces))
        data = {"topic": topic.description, "pieces": [{"kind": kind, "text": text[:share]} for kind, text in pieces]}
        text = self._ask("combine", prompts.COMBINE, data, prompts.Sentence).text.strip()
        return text if self._backs(" ".join(text for _, text in pieces), text) else None

    def infer(self, before: str, after: str) -> str | None:
        half = self._chunk_chars // 2
        data = {"before": before[:half], "after": after[:half]}
        text = self._ask("infer", prompts.INFER, data, prompts.Sentence).text
        return text.replace("\x00", "").strip()[:_CONTEXT_CHARS] or None


def _without_reasoning(text: str) -> str:
    """Some servers leave a model's reasoning in its text, and some of those drop the opening tag."""
    return re.split(r"<think(?:ing)?>", re.split(r"</think(?:ing)?>", text)[-1])[0].strip()


def _parse(text: str, shape: type[M]) -> M:
    """The last JSON object that fits, wherever it stands in the prose. Those before it are drafts."""
    found, end = None, 0
    for opening in islice(re.finditer(r'\{\s*"', text), _OPENINGS):
        if opening.start() >= end:
            with suppress(ValueError, RecursionError):
                value, after = json.JSONDecoder().raw_decode(text, opening.start())
                found, end = shape.model_validate_json(json.dumps(value)), after
    if found:
        return found
    raise ModelError("The model's answer was not the JSON that it was asked for.")
