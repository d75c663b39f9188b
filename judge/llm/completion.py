"""The parsed result of a chat request, and the classification of servers' error messages."""

import re
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

# Servers have no common error codes, so these match the error's whole body.
_CONTEXT_LENGTH_ERROR = re.compile(
    r"context[ _](?:length|size|window)|(?:prompt|input) is too long|maximum number of tokens", re.IGNORECASE
)
_CONTENT_FILTER_ERROR = re.compile(
    r"content[ _-]?(?:filter|policy|management)|ResponsibleAIPolicy|invalid_prompt|data_inspection_failed",
    re.IGNORECASE,
)
_OUTPUT_LIMIT_REACHED_ERROR = re.compile("output limit was reached", re.IGNORECASE)
_TOKEN_LIMIT_RANGE_ERROR = re.compile(
    r"max_(?:completion_)?tokens.{0,80}(?:too large|valid range|less than|maximum|at most)", re.IGNORECASE
)


class Outcome(Enum):
    FINISHED = auto()
    # The reply was truncated at the token limit.
    REPLY_TOO_LONG = auto()
    # The server rejected the prompt. The token limit can count towards the context length.
    PROMPT_TOO_LONG = auto()
    # The server truncated the prompt, and answered what remained.
    PROMPT_TRUNCATED = auto()
    # The token limit exceeds the model's maximum.
    TOKEN_LIMIT_REJECTED = auto()
    FILTERED = auto()


@dataclass(frozen=True)
class Completion:
    outcome: Outcome
    text: str = ""
    # True if the server moved the model's reasoning from `text` to a separate field.
    has_reasoning: bool = False
    # `choices[0].logprobs` of the response, unvalidated.
    logprobs: Any = field(default=None, repr=False)
    # 0 if the server does not report it.
    prompt_token_count: int = 0
    is_from_ollama: bool = False


def parse_completion(response: Any) -> Completion | None:
    """Return the first choice of the JSON value `response`, or None if it is not a chat completion."""
    match response:
        case {"choices": [{"finish_reason": "content_filter"}, *_]}:
            return Completion(Outcome.FILTERED)
        case {"choices": [{"message": dict() as message} as choice, *_]}:
            usage = response.get("usage")
            token_count = usage.get("prompt_tokens") if isinstance(usage, dict) else None
            if (text := _parse_content(message.get("content"))) is None:
                return None
            return Completion(
                Outcome.REPLY_TOO_LONG if choice.get("finish_reason") == "length" else Outcome.FINISHED,
                text,
                has_reasoning=bool(message.get("reasoning_content") or message.get("reasoning")),
                logprobs=choice.get("logprobs"),
                prompt_token_count=token_count if isinstance(token_count, int) else 0,
                is_from_ollama=response.get("system_fingerprint") == "fp_ollama",
            )
    return None


def _parse_content(content: Any) -> str | None:
    """`content` is null, a string, or a list of parts of which only those of type "text" are the reply."""
    if isinstance(content, list) and all(isinstance(part, dict) for part in content):
        return "".join(str(part.get("text", "")) for part in content if part.get("type") == "text")
    return (content or "") if isinstance(content, str | None) else None


def classify_error(body: str) -> Outcome | None:
    """Return the outcome if the error concerns only its own request, and otherwise None."""
    patterns = {
        Outcome.FILTERED: _CONTENT_FILTER_ERROR,
        Outcome.PROMPT_TOO_LONG: _CONTEXT_LENGTH_ERROR,
        Outcome.REPLY_TOO_LONG: _OUTPUT_LIMIT_REACHED_ERROR,
        Outcome.TOKEN_LIMIT_REJECTED: _TOKEN_LIMIT_RANGE_ERROR,
    }
    return next((outcome for outcome, pattern in patterns.items() if pattern.search(body)), None)
