"""Settings of one process. Each is a keyword of `Duly(...)` and a `DULY_*` variable."""

from pathlib import Path
from typing import Any, Literal, TypedDict

import pydantic
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, SecretStr, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from duly.schema.errors import ValidationError
from duly.schema.inputs import explain

DEFAULT_EMBEDDER = "Xenova/all-MiniLM-L6-v2"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="DULY_", env_ignore_empty=True, extra="forbid", frozen=True)

    store: str = Field("duly.db", min_length=1, description="A SQLite path, a `postgresql://` URL or a server's URL.")
    project: str = Field("default", pattern=r"^[\w.-]{1,64}$", description="The project to open or create.")
    config: str | Path | None = Field(None, description="A TOML file or a template's name, applied at start.")
    user_ids: Literal["exact", "ignore-case"] | None = Field(
        None, description="How a new project compares user ids: `exact` (the default) or `ignore-case`."
    )
    api_key: SecretStr | None = Field(None, description="A server's admin key, or a remote client's key.")
    timeout: PositiveFloat = Field(30, description="Seconds to wait for a server, a busy store or an upload.")

    secrets: Literal["mask", "keep"] = Field("mask", description="`keep` stores keys and card numbers as they come.")

    embedder: str = Field(DEFAULT_EMBEDDER, description="A fastembed model, a folder or an endpoint's model.")
    embedder_url: str | None = Field(None, description="Base URL of an OpenAI-compatible embeddings server.")
    embedder_key: SecretStr | None = Field(None, description="The key of that server.")
    embedder_threads: PositiveInt = Field(1, description="Threads that one local embedding may use.")
    model_cache: Path = Field(Path("~/.cache/duly/models"), description="Where downloaded models are kept.")

    model: Any = Field(None, description="An LLM: `PROVIDER:NAME`, or a name on `model_url`.")
    model_url: str | None = Field(None, description="Base URL of an OpenAI-compatible server, with its `/v1`.")
    model_key: SecretStr | None = Field(None, description="Its key, if not in the provider's usual variable.")
    model_timeout: PositiveFloat = Field(60, description="Seconds that one call to the LLM may take.")
    model_chunk_chars: int = Field(4000, ge=200, description="How much input goes to the LLM at once.")

    gateway_url: str | None = Field(
        None, pattern=r"^https?://[!-~]+$", description="The gateway's OpenAI-compatible upstream, with its `/v1`."
    )
    gateway_key: SecretStr | None = Field(None, description="The key of that upstream.")
    gateway_user_tokens: bool = Field(
        False, description="Whether user tokens may use the gateway, and so spend its key."
    )
    gateway_max_bytes: PositiveInt = Field(64 * 2**20, description="Size of a request to the gateway.")

    workers: int = Field(2, ge=0, le=64, description="Runs that this process works on at once; 0 is none.")
    lease_seconds: PositiveFloat = Field(15, description="How soon a dead worker's run is taken over.")
    max_attempts: PositiveInt = Field(4, description="Tries before a run fails.")
    retry_seconds: PositiveFloat = Field(1, description="The first pause between tries; it doubles.")

    feedback_per_minute: NonNegativeInt = Field(
        30, description="Memory-writing feedback per user and minute; 0 is unlimited."
    )
    questions_per_day: NonNegativeInt = Field(3, description="Ask-first questions per user in 24 hours.")
    max_body_bytes: PositiveInt = Field(8 * 2**20, description="Size of a request.")
    max_memory_chars: PositiveInt = Field(32_000, description="Length of one memory.")
    max_query_chars: PositiveInt = Field(200_000, description="Length of a query.")
    max_messages: PositiveInt = Field(5_000, description="Messages, strings or items in one `add`.")
    max_json_depth: int = Field(32, ge=8, le=200, description="Nesting of a request.")
    max_forget_ids: PositiveInt = Field(1_000, description="Ids in one `forget`.")
    cache_bytes: PositiveInt = Field(128 * 2**20, description="Size of the search cache of one process.")

    large_scope: int = Field(20_000, ge=2, description="Memories from which PostgreSQL searches a scope by index.")
    prune_seconds: PositiveFloat = Field(3600, description="How often a worker applies retention.")
    requests_per_minute: NonNegativeInt = Field(
        0, description="Requests per key, or per token's user, on one server; 0 is unlimited."
    )
    log_level: Literal["debug", "info", "warning", "error"] = Field("info", description="`debug` logs every request.")
    cors_origins: str = Field("", description="Comma-separated origins whose pages may use user tokens.")

    @property
    def is_remote(self) -> bool:
        return self.store.startswith(("http://", "https://"))

    @field_validator("log_level", "secrets", mode="before")
    @classmethod
    def _any_case(cls, value: Any) -> Any:
        return value.lower() if isinstance(value, str) else value


class Options(TypedDict, total=False):
    """The settings that `Duly(...)` takes beside those that it names, for type checkers."""

    user_ids: Literal["exact", "ignore-case"] | None
    timeout: float
    secrets: Literal["mask", "keep"]
    embedder: str
    embedder_url: str | None
    embedder_key: str | None
    embedder_threads: int
    model_cache: str | Path
    model: object
    model_url: str | None
    model_key: str | None
    model_timeout: float
    model_chunk_chars: int
    gateway_url: str | None
    gateway_key: str | None
    gateway_user_tokens: bool
    gateway_max_bytes: int
    workers: int
    lease_seconds: float
    max_attempts: int
    retry_seconds: float
    feedback_per_minute: int
    questions_per_day: int
    max_body_bytes: int
    max_memory_chars: int
    max_query_chars: int
    max_messages: int
    max_json_depth: int
    max_forget_ids: int
    cache_bytes: int
    large_scope: int
    prune_seconds: float
    requests_per_minute: int
    log_level: Literal["debug", "info", "warning", "error"]
    cors_origins: str


def load_settings(**given: Any) -> Settings:
    """Keywords first, then the environment, then the defaults."""
    try:
        return Settings(**{name: value for name, value in given.items() if value is not None})
    except pydantic.ValidationError as error:
        raise ValidationError(f"Bad setting: {explain(error)}") from None
