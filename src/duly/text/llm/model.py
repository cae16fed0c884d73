"""The one adapter to LLMs. Its library is loaded on first use, and none of its types leave this module."""

import asyncio
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from duly.schema.errors import UnavailableError, ValidationError
from duly.schema.settings import Settings
from duly.text.llm.providers import Provider
from duly.text.secrets import mask
from duly.text.words import STOP_WORDS

_EXPLANATION_CHARS = 300


@dataclass(frozen=True)
class Reply:
    text: str
    input_tokens: int = 0
    output_tokens: int = 0
    cut_short: bool = False


class ModelError(UnavailableError):
    """Its text names the fault, and never repeats what was sent or answered."""

    def __init__(self, detail: str, model_status: int | None = None, retry_after: float | None = None) -> None:
        super().__init__(detail)
        self.model_status, self.wait = model_status, retry_after


@runtime_checkable
class ChatModel(Protocol):
    def complete(self, task: str, system: str, prompt: str, schema: dict[str, Any]) -> Reply:
        """Ask for JSON that fits the schema."""

    def stream(self, system: str, turns: Sequence[tuple[str, str]]) -> AsyncIterator[str]:
        """Answer a chat of (role, text) turns."""


def make_model(settings: Settings) -> ChatModel | None:
    if settings.model is None or isinstance(settings.model, ChatModel):
        return settings.model
    if not isinstance(settings.model, str):
        raise ValidationError("model must be a name, or a ScriptedModel from duly.testing.")
    return HostedModel(settings)


class HostedModel:
    def __init__(self, settings: Settings) -> None:
        self._provider, self._timeout = Provider(settings), settings.model_timeout
        self._refuses_schemas = False

    @asynccontextmanager
    async def _session(self, sent: str) -> AsyncIterator[Any]:
        """A model for one call, since each worker thread has an event loop of its own. Runs do the retrying."""
        from pydantic_ai.exceptions import ModelHTTPError

        try:
            async with self._provider.model() as model:
                yield model
        except ModelHTTPError as error:
            status, why = error.status_code, _explanation(error.body, f"{sent} {self._provider.key or ''}")
            raise ModelError(
                f"The model's server answered with the status {status}{why}", status, error.retry_after
            ) from None
        except TimeoutError:
            raise ModelError(f"The model did not answer within {self._timeout:g} seconds.") from None
        except ValidationError:
            raise
        except Exception as error:
            raise ModelError(f"The model gave no usable answer ({type(error).__name__}).") from None

    def complete(self, task: str, system: str, prompt: str, schema: dict[str, Any]) -> Reply:
        try:
            response = asyncio.run(self._request(task, system, prompt, schema))
        except ModelError as error:
            # A server that is known only by its URL has no profile to say what it takes.
            about_schema = error.model_status in (400, 422) and re.search("response_format|json_schema", error.detail)
            if self._refuses_schemas or not about_schema:
                raise
            self._refuses_schemas = True
            return self.complete(task, system, prompt, schema)
        if response.finish_reason == "content_filter":
            raise ModelError("The model refused the request.")
        usage = response.usage
        return Reply(response.text or "", usage.input_tokens, usage.output_tokens, response.finish_reason == "length")

    async def _request(self, task: str, system: str, prompt: str, schema: dict[str, Any]) -> Any:
        from pydantic_ai.direct import model_request
        from pydantic_ai.models import ModelRequestParameters
        from pydantic_ai.output import OutputObjectDefinition

        async with self._session(prompt) as model, asyncio.timeout(self._timeout):
            # The prompt describes the JSON too, so a model with no structured output still has what it needs.
            parameters = None
            if model.profile.get("supports_json_schema_output") and not self._refuses_schemas:
                output = OutputObjectDefinition(schema, task)
                parameters = ModelRequestParameters(output_mode="native", output_object=output)
            return await model_request(
                model,
                _messages(system, [("user", prompt)]),
                model_settings=self._provider.limits,
                model_request_parameters=parameters,
                instrument=False,
            )

    async def stream(self, system: str, turns: Sequence[tuple[str, str]]) -> AsyncIterator[str]:
        from pydantic_ai.direct import model_request_stream
        from pydantic_ai.messages import PartDeltaEvent, PartStartEvent, TextPart, TextPartDelta

        messages, limits = _messages(system, turns), self._provider.limits
        async with (
            self._session(" ".join(text for _, text in turns)) as model,
            model_request_stream(model, messages, model_settings=limits, instrument=False) as events,
        ):
            async for event in events:
                if isinstance(event, PartStartEvent) and isinstance(event.part, TextPart):
                    yield event.part.content
                elif isinstance(event, PartDeltaEvent) and isinstance(event.delta, TextPartDelta):
                    yield event.delta.content_delta


def _explanation(body: object, sent: str) -> str:
    """The provider's message, less every word that it may have copied from the request."""
    while isinstance(body, dict):
        body = body.get("error") or body.get("message") or body.get("detail")
    if not isinstance(body, str) or not body.strip():
        return "."
    private = set(re.findall(r"\w+", sent.replace("\\n", " ").casefold())) - STOP_WORDS

    def unless_private(word: re.Match[str]) -> str:
        return "…" if word[0].casefold() in private or not word[0].isascii() else word[0]

    safe = re.sub(r"\w+", unless_private, mask(body[: 10 * _EXPLANATION_CHARS]))
    return ": " + " ".join(safe.split())[:_EXPLANATION_CHARS]


def _messages(system: str, turns: Sequence[tuple[str, str]]) -> list[Any]:
    from pydantic_ai.messages import ModelRequest, ModelResponse, SystemPromptPart, TextPart, UserPromptPart

    return [
        ModelRequest([SystemPromptPart(system)]),
        *(
            ModelRequest([UserPromptPart(text)]) if role == "user" else ModelResponse([TextPart(text)])
            for role, text in turns
        ),
    ]
