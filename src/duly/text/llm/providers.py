"""From the settings to a model of pydantic-ai, whose profiles know what each provider takes."""

import inspect
from importlib.util import find_spec
from typing import Any, get_args

from duly.schema.errors import UnavailableError, ValidationError
from duly.schema.settings import Settings

# Anthropic's API demands a limit. Elsewhere none is sent, since reasoning counts against it.
_ANTHROPIC_OUTPUT_TOKENS = 16_000


class Provider:
    def __init__(self, settings: Settings) -> None:
        if not find_spec("pydantic_ai"):
            raise UnavailableError('An LLM needs the extra "llm": install Duly with [llm].')
        self._url = settings.model_url
        self.key = settings.model_key.get_secret_value() if settings.model_key else None
        self._prefix, _, self._name = str(settings.model).partition(":")
        if self._url and not (self._name and self._prefix in _served_at_any_url()):
            # A provider's own key is not handed to some other server.
            self._prefix, self._name, self.key = "openai", str(settings.model), self.key or "none"
        elif not self._name:
            raise ValidationError(
                'DULY_MODEL must be "PROVIDER:NAME", such as "openai:NAME", or come with DULY_MODEL_URL.'
            )
        self.limits: Any = {"timeout": settings.model_timeout}
        if self._prefix == "anthropic":
            self.limits["max_tokens"] = _ANTHROPIC_OUTPUT_TOKENS
        self.model()  # A wrong name or a missing key should show at the start.

    def model(self) -> Any:
        from pydantic_ai.exceptions import UserError
        from pydantic_ai.models import infer_model

        # Chat Completions, since that is what compatible servers have, and OpenAI keeps no copy of them by default.
        prefix = "openai-chat" if self._prefix == "openai" else self._prefix
        try:
            model: Any = infer_model(f"{prefix}:{self._name}", self._provider)
        except ImportError as error:
            raise UnavailableError(f"The provider {self._prefix} needs another package: {error}") from None
        except (UserError, ValueError) as error:
            raise ValidationError(f"DULY_MODEL cannot be used (DULY_MODEL_KEY gives it a key): {error}") from None
        if hasattr(getattr(model, "client", None), "max_retries"):
            model.client.max_retries = 0
        return model

    def _provider(self, name: str) -> Any:
        from pydantic_ai.exceptions import UserError
        from pydantic_ai.providers import infer_provider_class

        kind: Any = infer_provider_class(name)
        takes = inspect.signature(kind).parameters
        options = {"api_key": self.key} if self.key else {}
        if self._url and name == "anthropic":  # Its SDK adds the /v1 itself.
            options["base_url"] = self._url.rstrip("/").removesuffix("/v1")
        elif self._url and (address := next((key for key in ("azure_endpoint", "base_url") if key in takes), None)):
            options[address] = self._url
        elif self._url:
            from openai import AsyncOpenAI

            return kind(openai_client=AsyncOpenAI(base_url=self._url, api_key=self.key or "none"))
        try:
            return kind(**options)
        except UserError:
            if not self._url or self.key:
                raise
            return kind(**options, api_key="none")  # A server of one's own may need none.


def _served_at_any_url() -> set[str]:
    """With a URL, any other prefix is part of the model's name, as in Ollama's "mistral:7b"."""
    from pydantic_ai.models import OpenAIChatCompatibleProvider

    return {"openai", "anthropic", *get_args(OpenAIChatCompatibleProvider.__value__)}
