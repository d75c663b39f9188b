"""The client for OpenAI-compatible servers. It adapts its requests to what each server accepts."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import httpx2
import openai

from judge.errors import JudgeUnavailableError
from judge.llm.chat_model import INITIAL_REPLY_TOKENS
from judge.llm.completion import Completion, Outcome, classify_error, parse_completion
from judge.llm.concurrency import AdaptiveLimiter, map_concurrently
from judge.llm.endpoint import API_KEY_VARIABLE, resolve_endpoint

type Messages = Sequence[Mapping[str, str]]

# `openai` retries connection errors, timeouts and HTTP 408, 409, 429 and 5xx, and obeys Retry-After.
MAX_RETRY_COUNT = 5
TIMEOUT = httpx2.Timeout(600, connect=10)
# A request is still valid without these, so one that the server rejects is omitted from then on.
OPTIONAL_PARAMETERS = ("temperature", "reasoning_effort", "chat_template_kwargs")
# `openai` also builds headers from OPENAI_ORG_ID, OPENAI_CUSTOM_HEADERS and so on, which are not forwarded.
_FORWARDED_HEADERS = frozenset(
    {"accept", "accept-encoding", "connection", "content-length", "content-type", "host", "user-agent"}
)
_OVERLOAD_STATUSES = (429, 503)
_REQUEST_ERROR_STATUSES = (400, 413, 422)

# No server truncates to fewer tokens than this.
MIN_TRUNCATED_TOKEN_COUNT = 256
# English has about 4 characters per token.
MAX_CHARACTERS_PER_TOKEN = 7
_PROBE_SUFFIX = "\n" + " ." * 16
_PROBE_REPLY_TOKENS = 16


class ChatClient:
    """A thread-safe client. `url` is the API's base URL, such as http://localhost:8000/v1."""

    def __init__(self, url: str, model: str, key_variable: str = API_KEY_VARIABLE) -> None:
        self.model = model
        self._endpoint = resolve_endpoint(url, key_variable)
        self._limiter = AdaptiveLimiter()
        # Several servers ignore `max_completion_tokens`, whereas those that lack `max_tokens` reject it.
        self._token_limit_parameter = "max_tokens"
        self._rejected_parameters: set[str] = set()
        self._needs_long_replies = False
        self._truncated_token_count: int | None = None
        self._client = openai.OpenAI(
            base_url=self._endpoint.base_url,
            # `_set_headers` replaces it.
            api_key="placeholder",
            default_query=self._endpoint.query,
            timeout=TIMEOUT,
            max_retries=MAX_RETRY_COUNT,
            on_retry=self._handle_retry,
            # A redirect would forward the prompt and the `api-key` header to another host.
            http_client=openai.DefaultHttpxClient(
                follow_redirects=False, event_hooks={"request": [self._set_headers]}
            ),
        )

    def generate_replies(self, prompts: Sequence[str], max_new_tokens: int) -> list[str | None]:
        """Send `prompts` concurrently, so that the server can batch them."""

        def generate_reply(prompt: str) -> str | None:
            completion = self.complete_chat(build_messages(prompt), max_new_tokens)
            if completion.outcome is Outcome.TOKEN_LIMIT_REJECTED:
                raise self.build_error(f"rejected the limit of {max_new_tokens:,} tokens for {self.model}.")
            return (
                completion.text if completion.outcome in (Outcome.FINISHED, Outcome.REPLY_TOO_LONG) else None
            )

        return map_concurrently(generate_reply, prompts, len(prompts))

    def generate_full_reply(self, prompt: str, max_tokens: int) -> str | None:
        """Try a low token limit first, because hosted APIs count the limit against their rate limit."""
        messages = build_messages(prompt)
        token_limit = max_tokens if self._needs_long_replies else min(max_tokens, INITIAL_REPLY_TOKENS)
        completion = self.complete_chat_within_context(messages, token_limit)
        if completion.outcome is Outcome.REPLY_TOO_LONG and token_limit < max_tokens:
            completion = self.complete_chat_within_context(messages, max_tokens)
            self._needs_long_replies |= completion.outcome is Outcome.FINISHED
        return completion.text if completion.outcome is Outcome.FINISHED else None

    def complete_chat_within_context(self, messages: Messages, max_tokens: int, **options: Any) -> Completion:
        """Like `complete_chat`, but if `max_tokens` exceeds the server's own limit, use that limit."""
        completion = self.complete_chat(messages, max_tokens, **options)
        if completion.outcome in (Outcome.PROMPT_TOO_LONG, Outcome.TOKEN_LIMIT_REJECTED):
            return self.complete_chat(messages, None, **options)
        return completion

    def complete_chat(self, messages: Messages, max_tokens: int | None, **options: Any) -> Completion:
        """Return a greedy completion, with `options` in the request body. Raise if the server is unusable."""
        with self._limiter.acquire_slot():
            completion = self._request_completion(messages, max_tokens, {"temperature": 0, **options})
            if self._is_prompt_truncated(messages, completion, options):
                return Completion(Outcome.PROMPT_TRUNCATED)
        return completion

    def build_error(self, problem: str) -> JudgeUnavailableError:
        return JudgeUnavailableError(f"The server at {self._endpoint.base_url} {problem}")

    def _request_completion(
        self, messages: Messages, max_tokens: int | None, options: Mapping[str, Any]
    ) -> Completion:
        # Each repetition has one rejected parameter fewer, so the loop ends.
        while True:
            body = {name: value for name, value in options.items() if name not in self._rejected_parameters}
            if max_tokens:
                body[self._token_limit_parameter] = max_tokens
            response = self._post_chat(messages, body)
            if response.is_success:
                return self._parse_response(response)
            if response.status_code not in _REQUEST_ERROR_STATUSES:
                raise self._build_status_error(response)
            if outcome := classify_error(response.text):
                return Completion(outcome)
            if "max_tokens" in body and "max_completion_tokens" in response.text:
                self._token_limit_parameter = "max_completion_tokens"
            elif names := [name for name in OPTIONAL_PARAMETERS if name in body and name in response.text]:
                self._rejected_parameters.update(names)
            else:
                raise self._build_status_error(response)

    def _post_chat(self, messages: Messages, body: Mapping[str, Any]) -> httpx2.Response:
        """Return the response of the last attempt, whatever its status."""
        try:
            # Servers deviate from the schema of `ChatCompletion`, so the response is not parsed as one.
            request_body = {"model": self.model, "messages": messages, **body}
            return self._client.post("/chat/completions", body=request_body, cast_to=httpx2.Response)
        except openai.APIStatusError as error:
            return error.response
        except openai.APIConnectionError as error:
            # The message of the cause can include a header, and therefore the API key.
            cause = type(error.__cause__ or error).__name__
            raise self.build_error(f"did not respond ({cause}). Check that it is running.") from None

    def _parse_response(self, response: httpx2.Response) -> Completion:
        try:
            completion = parse_completion(response.json())
        except ValueError as cause:
            raise self.build_error("did not return JSON. Check that the URL ends in /v1.") from cause
        if completion is None:
            raise self.build_error("did not return a chat completion.")
        return completion

    def _is_prompt_truncated(
        self, messages: Messages, completion: Completion, options: Mapping[str, Any]
    ) -> bool:
        """Ollama silently drops the start of an oversized prompt, and reports the length of the remainder.

        That length is constant, so a prompt was truncated if a longer one has the same token count.
        """
        token_count = completion.prompt_token_count
        if token_count != self._truncated_token_count and _is_token_count_suspect(messages, completion):
            first, *others = messages
            longer_messages = [{**first, "content": first["content"] + _PROBE_SUFFIX}, *others]
            probe = self._request_completion(longer_messages, _PROBE_REPLY_TOKENS, options)
            if probe.prompt_token_count == token_count:
                self._truncated_token_count = token_count
        return token_count == self._truncated_token_count

    def _set_headers(self, request: httpx2.Request) -> None:
        for name in set(request.headers) - _FORWARDED_HEADERS:
            del request.headers[name]
        auth_headers = self._endpoint.auth_headers.items()
        request.headers.update({name.encode(): value.encode() for name, value in auth_headers})

    def _handle_retry(self, event: openai.RetryEvent) -> None:
        # There is no status after a timeout, which is how a server with a long queue shows overload.
        if event.status_code in (None, *_OVERLOAD_STATUSES):
            self._limiter.reduce_limit()

    def _build_status_error(self, response: httpx2.Response) -> JudgeUnavailableError:
        if response.status_code in (401, 403):
            # Some servers echo part of the rejected key.
            detail = self._endpoint.auth_advice
        elif response.is_redirect:
            detail = "redirects are not followed. Use the final URL."
        else:
            detail = self._endpoint.redact_secrets(response.text)[:300]
        return self.build_error(f"returned HTTP {response.status_code} for {self.model}: {detail}")


def build_messages(prompt: str) -> list[dict[str, str]]:
    return [{"role": "user", "content": prompt}]


def _is_token_count_suspect(messages: Messages, completion: Completion) -> bool:
    """Return whether truncation is likely enough to justify a second request, which a hosted API bills."""
    token_count = completion.prompt_token_count
    if token_count < MIN_TRUNCATED_TOKEN_COUNT:
        return False
    # A proxy can hide Ollama's fingerprint. Context lengths are usually powers of 2.
    is_near_power_of_two = token_count > 1000 and abs(token_count - 2 ** round(math.log2(token_count))) <= 3
    character_count = sum(len(message["content"]) for message in messages)
    is_too_low = character_count > MAX_CHARACTERS_PER_TOKEN * token_count
    return completion.is_from_ollama or is_near_power_of_two or is_too_low
