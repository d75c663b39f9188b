"""Parses a server's URL, and selects the credentials that the server may receive."""

import os
from base64 import b64encode
from dataclasses import dataclass, field

import httpx

from judge.errors import JudgeUnavailableError

API_KEY_VARIABLE = "OPENAI_API_KEY"
ASSISTANT_KEY_VARIABLE = "RECOUNT_ASSISTANT_API_KEY"
BASE_URL_VARIABLE = "OPENAI_BASE_URL"
# Only OpenAI issues keys with these prefixes. Other providers also use the plain prefix "sk-".
_OPENAI_KEY_PREFIXES = ("sk-proj-", "sk-svcacct-", "sk-admin-")
# A shorter query value, such as "1", would match unrelated text in an error message.
_MIN_SECRET_QUERY_LENGTH = 8


@dataclass(frozen=True)
class Endpoint:
    # Without credentials and query, so it is safe to display.
    base_url: str
    query: dict[str, str] = field(repr=False)
    auth_headers: dict[str, str] = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)
    # What to do about HTTP 401 or 403.
    auth_advice: str

    def redact_secrets(self, text: str) -> str:
        for secret in filter(None, self.secrets):
            text = text.replace(secret, "[redacted]")
        return text


def parse_url(url: str) -> httpx.URL:
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL:
        parsed = httpx.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise JudgeUnavailableError("Invalid server URL. Expected the form http://localhost:8000/v1.")
    return parsed


def redact_url(url: str) -> str:
    """Validate `url` and return it without credentials or query, for use in messages and stored versions."""
    return str(parse_url(url).copy_with(userinfo=b"", query=None, fragment=None)).rstrip("/")


def resolve_endpoint(url: str, key_variable: str = API_KEY_VARIABLE) -> Endpoint:
    """Credentials in `url` take precedence over the key in the environment variable `key_variable`."""
    parsed, key = parse_url(url), os.environ.get(key_variable, "").strip()
    headers, advice = {}, f"check {key_variable}."
    if parsed.userinfo:
        credentials = b64encode(f"{parsed.username}:{parsed.password}".encode()).decode()
        headers, advice = {"Authorization": f"Basic {credentials}"}, "check the credentials in the URL."
    elif key and key_variable == API_KEY_VARIABLE and not _is_key_meant_for(parsed, key):
        advice = (
            f"{key_variable} was not sent, because it belongs to another server. "
            f"To send it, set {BASE_URL_VARIABLE} to this server's URL."
        )
    elif key:
        headers = {"Authorization": f"Bearer {key}"}
        if "api-version" in parsed.params:
            # Azure's deployment URLs read a key only from this header.
            headers["api-key"] = key
    query_secrets = [value for value in parsed.params.values() if len(value) >= _MIN_SECRET_QUERY_LENGTH]
    return Endpoint(
        # Azure's portal shows the URL of the operation instead of the base URL.
        redact_url(url).removesuffix("/chat/completions"),
        dict(parsed.params),
        headers,
        (key, parsed.password, *query_secrets),
        advice,
    )


def select_assistant_key_variable(url: str, main_url: str | None) -> str:
    """Return the key variable for an assistant at `url`. The key for `main_url` stays on that URL's host."""
    if main_url is None:
        return API_KEY_VARIABLE
    is_same_host = parse_url(url).host == parse_url(main_url).host
    return (
        API_KEY_VARIABLE
        if is_same_host and ASSISTANT_KEY_VARIABLE not in os.environ
        else ASSISTANT_KEY_VARIABLE
    )


def _is_key_meant_for(url: httpx.URL, key: str) -> bool:
    """`OPENAI_API_KEY` is often set for other tools, so its presence does not show that `url` may have it."""
    if configured_url := os.environ.get(BASE_URL_VARIABLE, "").strip():
        try:
            configured = parse_url(configured_url)
        except JudgeUnavailableError:
            return False
        return (url.scheme, url.host, url.port) == (configured.scheme, configured.host, configured.port)
    is_openai = url.scheme == "https" and f".{url.host}".endswith(".api.openai.com")
    return is_openai or not key.startswith(_OPENAI_KEY_PREFIXES)
