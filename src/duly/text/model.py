"""The one adapter to LLMs. Its library is loaded on first use, and none of its types leave this module."""

import asyncio
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, Protocol, runtime_checkable

from duly.schema.errors import UnavailableError, ValidationError
from duly.schema.settings import Settings

_MAX_OUTPUT_TOKENS = 4096


@dataclass(frozen=True)
class Reply:
    text: str
    input_tokens: int = 0
    output_tokens: int = 0
    cut_short: bool = False


class ModelError(UnavailableError):
    """Its text names the kind of fault, and never repeats what was sent or answered."""

    def __init__(self, detail: str, retry_after: float = 0) -> None:
        super().__init__(detail)
        self.retry_after = retry_after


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
        self._settings = settings
        prefix, _, rest = str(settings.model).partition(":")
        known = prefix in ("openai", "anthropic") and rest
        self._provider, self._name = (prefix, rest) if known else ("openai", str(settings.model))
        if not known and not settings.model_url:
            raise ValidationError('DULY_MODEL must be "openai:NAME" or "anthropic:NAME", or come with DULY_MODEL_URL.')
        if not (find_spec("pydantic_ai") and find_spec(self._provider)):
            raise UnavailableError('An LLM needs the extra "llm": install Duly with [llm].')
        variable = f"{self._provider.upper()}_API_KEY"
        # A provider's own key is not handed to some other server.
        usual = os.environ.get(variable) if known else None
        self._key = settings.model_key.get_secret_value() if settings.model_key else usual
        if not (self._key or settings.model_url):
            raise ValidationError(f"The model {settings.model} needs a key in DULY_MODEL_KEY or {variable}.")

    @asynccontextmanager
    async def _session(self) -> AsyncIterator[Any]:
        """A client for one call, since each worker thread has an event loop of its own. Runs do the retrying."""
        from pydantic_ai.exceptions import ModelHTTPError

        settings = self._settings
        options: dict[str, Any] = {"base_url": settings.model_url, "api_key": self._key or "none", "max_retries": 0}
        client, model = (_anthropic if self._provider == "anthropic" else _openai)(self._name, options)
        try:
            async with client:
                yield model
        except ModelHTTPError as error:
            headers = getattr(getattr(error.__cause__, "response", None), "headers", {})
            wait = str(headers.get("retry-after", ""))
            raise ModelError(
                f"The model's server answered with the status {error.status_code}.",
                int(wait) if wait.isdecimal() else 0,
            ) from None
        except TimeoutError:
            raise ModelError(f"The model did not answer within {settings.model_timeout:g} seconds.") from None
        except Exception as error:
            raise ModelError(f"The model gave no usable answer ({type(error).__name__}).") from None

    def complete(self, task: str, system: str, prompt: str, schema: dict[str, Any]) -> Reply:
        from pydantic_ai.direct import model_request
        from pydantic_ai.models import ModelRequestParameters
        from pydantic_ai.output import OutputObjectDefinition

        # The prompt describes the JSON too, so a model with no structured output still has what it needs.
        structured = ModelRequestParameters(output_mode="native", output_object=OutputObjectDefinition(schema, task))

        async def ask() -> Any:
            async with self._session() as model, asyncio.timeout(self._settings.model_timeout):
                return await model_request(
                    model,
                    _messages(system, [("user", prompt)]),
                    model_settings={"max_tokens": _MAX_OUTPUT_TOKENS},
                    model_request_parameters=structured if self._provider == "openai" else None,
                    instrument=False,
                )

        response = asyncio.run(ask())
        if response.finish_reason == "content_filter":
            raise ModelError("The model refused the request.")
        usage = response.usage
        return Reply(response.text or "", usage.input_tokens, usage.output_tokens, response.finish_reason == "length")

    async def stream(self, system: str, turns: Sequence[tuple[str, str]]) -> AsyncIterator[str]:
        from pydantic_ai.direct import model_request_stream
        from pydantic_ai.messages import PartDeltaEvent, PartStartEvent, TextPart, TextPartDelta

        async with (
            self._session() as model,
            model_request_stream(
                model,
                _messages(system, turns),
                model_settings={"max_tokens": _MAX_OUTPUT_TOKENS, "timeout": self._settings.model_timeout},
                instrument=False,
            ) as events,
        ):
            async for event in events:
                if isinstance(event, PartStartEvent) and isinstance(event.part, TextPart):
                    yield event.part.content
                elif isinstance(event, PartDeltaEvent) and isinstance(event.delta, TextPartDelta):
                    yield event.delta.content_delta


def _openai(name: str, options: dict[str, Any]) -> tuple[Any, Any]:
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.profiles.openai import OpenAIModelProfile
    from pydantic_ai.providers.openai import OpenAIProvider

    client = AsyncOpenAI(**options)
    # OpenAI's own models want `max_completion_tokens`, and many other servers know only `max_tokens`.
    profile = OpenAIModelProfile(openai_chat_supports_max_completion_tokens=not options["base_url"])
    return client, OpenAIChatModel(name, provider=OpenAIProvider(openai_client=client), profile=profile)


def _anthropic(name: str, options: dict[str, Any]) -> tuple[Any, Any]:
    from anthropic import AsyncAnthropic
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    client = AsyncAnthropic(**options)
    return client, AnthropicModel(name, provider=AnthropicProvider(anthropic_client=client))


def _messages(system: str, turns: Sequence[tuple[str, str]]) -> list[Any]:
    from pydantic_ai.messages import ModelRequest, ModelResponse, SystemPromptPart, TextPart, UserPromptPart

    return [
        ModelRequest([SystemPromptPart(system)]),
        *(
            ModelRequest([UserPromptPart(text)]) if role == "user" else ModelResponse([TextPart(text)])
            for role, text in turns
        ),
    ]
