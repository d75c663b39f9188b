"""The server's settings. They come from arguments and environment variables, never from a request."""

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from judge.encoder import NAMED_CHECKPOINTS
from judge.errors import RecountError
from judge.methods import DEFAULT_LLM_CONCURRENCY, DEFAULT_LLM_MAX_TOKENS

LOOPBACK_HOSTS = frozenset({"127.0.0.1", "localhost", "::1"})
_LIMIT_PREFIX = "RECOUNT_MAX_"


def _split_commas(value: str | Sequence[str]) -> tuple[str, ...]:
    items = value.split(",") if isinstance(value, str) else value
    return tuple(filter(None, map(str.strip, items)))


CommaSeparated = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split_commas)]
# Only "1" enables a flag.
Flag = Annotated[bool, BeforeValidator(lambda value: value in ("1", True))]


class UserLimits(BaseSettings):
    """The limits of each visitor session. The local session has none."""

    model_config = SettingsConfigDict(frozen=True, env_prefix=_LIMIT_PREFIX)

    upload_mb: int = 100
    stored_answers: int = 250_000
    stored_mb: int = 500
    audits: int = 20
    job_seconds: int = 900

    @field_validator("*", mode="before")
    @classmethod
    def _parse_limit(cls, value: str | int, info: ValidationInfo) -> int:
        text = str(value).strip()
        if not text.isdecimal():
            variable = f"{_LIMIT_PREFIX}{info.field_name}".upper()
            raise RecountError(f"{variable} must be a non-negative decimal integer, not {text!r}.")
        return int(text)


class ServerSettings(BaseSettings):
    """A Space has no command line, so the options have environment variables. Use `load_settings`."""

    model_config = SettingsConfigDict(frozen=True, case_sensitive=True)

    host: str = Field(default="", validation_alias="GRADIO_SERVER_NAME")
    database_url: str | None = Field(default=None, validation_alias="RECOUNT_DB")
    checkpoints: CommaSeparated = Field(default=(), validation_alias="RECOUNT_CHECKPOINTS")
    trust_remote_code: Flag = Field(default=False, validation_alias="RECOUNT_TRUST_REMOTE_CODE")
    llm_model: str | None = Field(default=None, validation_alias="RECOUNT_LLM_MODEL")
    llm_url: str | None = Field(default=None, validation_alias="RECOUNT_LLM_URL")
    llm_max_requests: int | None = Field(default=None, ge=0, validation_alias="RECOUNT_LLM_MAX_REQUESTS")
    llm_max_tokens: int = Field(
        default=DEFAULT_LLM_MAX_TOKENS, ge=1, validation_alias="RECOUNT_LLM_MAX_TOKENS"
    )
    llm_concurrency: int = Field(
        default=DEFAULT_LLM_CONCURRENCY, ge=1, validation_alias="RECOUNT_LLM_CONCURRENCY"
    )
    # Each entry is the name of a model pair, or MAIN+ASSISTANT.
    bias_pairs: CommaSeparated = Field(default=(), validation_alias="RECOUNT_BIAS_PAIRS")
    space_id: str | None = Field(default=None, validation_alias="SPACE_ID")
    zero_gpu: str = Field(default="", validation_alias="SPACES_ZERO_GPU")
    # If true, every request belongs to a visitor session.
    shared: bool = False
    limits: UserLimits = Field(default_factory=UserLimits)

    @property
    def is_space(self) -> bool:
        return self.space_id is not None

    @property
    def checkpoint_labels(self) -> dict[str, str]:
        """The label of each checkpoint that a visitor may select."""
        return NAMED_CHECKPOINTS | {name: name for name in self.checkpoints}


def load_settings(
    host: str | None = None, shared: bool = False, checkpoints: Sequence[str] = (), **overrides: Any
) -> ServerSettings:
    """Read the environment. `checkpoints` extends its list; the other arguments, if set, take precedence."""
    settings = ServerSettings(shared=shared)
    host = host or settings.host or ("0.0.0.0" if settings.is_space else "127.0.0.1")
    # A request cap of 0 is set, whereas a flag that is False is not.
    updates = {name: value for name, value in overrides.items() if value or type(value) is int}
    updates |= {
        "host": host,
        "shared": shared or settings.is_space or host not in LOOPBACK_HOSTS,
        "checkpoints": (*checkpoints, *settings.checkpoints),
    }
    return settings.model_copy(update=updates)
