"""A `Rater` that calls an OpenAI-compatible server, which returns only the top-k tokens of each position."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, takewhile
from typing import Any

import numpy as np

from judge.llm.client import ChatClient, build_messages
from judge.llm.completion import Completion, Outcome
from judge.llm.concurrency import map_concurrently
from judge.llm.endpoint import API_KEY_VARIABLE
from judge.methods import DEFAULT_LLM_CONCURRENCY, DEFAULT_LLM_MAX_TOKENS
from judge.rating.types import MIN_LOG_PROB, RatingRequest, ScoreLogProbs, compute_stop_log_prob

# The maximum of the OpenAI API, and the default maximum of vLLM.
TOP_LOGPROBS = 20
MAX_REPLY_TOKENS = 10
# vLLM and llama.cpp read the first parameter, and Ollama reads the second.
_DISABLE_REASONING = {"chat_template_kwargs": {"enable_thinking": False}, "reasoning_effort": "none"}
_REASONING_START = re.compile(r"\s*(?:<think>|<thinking>|\[THINK\]|<\|channel\|?>)")
_REASONING_END = re.compile(r"</think>|</thinking>|\[/THINK\]|<\|channel\|>final<\|message\|>|<channel\|>")
# Markup and a label may precede the score, as in "**Score:** 4". A number inside a sentence is not a score.
_SCORE_PREFIX = re.compile(r"[\s*#\"'`(\[]*(?:[^\W\d]+(?: [^\W\d]+)?\**:[\s*]*)?")
_DIGITS = re.compile("[0-9]+")


@dataclass(frozen=True)
class ReplyToken:
    text: str
    # The top-k (token, log-probability) pairs at this position.
    top_log_probs: list[tuple[str, float]]

    @property
    def min_log_prob(self) -> float:
        return min(log_prob for _, log_prob in self.top_log_probs)

    def get_digit_log_probs(self, allow_leading_space: bool) -> dict[str, float]:
        """With `allow_leading_space`, the probabilities of "4" and " 4" are summed."""
        log_probs: dict[str, float] = {}
        for token, log_prob in self.top_log_probs:
            if _DIGITS.fullmatch(digits := token.lstrip() if allow_leading_space else token):
                log_probs[digits] = float(np.logaddexp(log_probs.get(digits, -np.inf), log_prob))
        return log_probs


class RemoteRater:
    def __init__(self, url: str, name: str, key_variable: str = API_KEY_VARIABLE) -> None:
        self._client = ChatClient(url, name, key_variable)
        # Both change when the model turns out to reason: first the options, and if it still does, the limit.
        self._options: dict[str, Any] = {}
        self._max_tokens = MAX_REPLY_TOKENS

    def compute_log_probs(self, requests: Sequence[RatingRequest]) -> list[ScoreLogProbs]:
        # Send one request first, so that the others hit the server's prefix cache.
        first_result = self._request_log_probs(requests[0])
        return [
            first_result,
            *map_concurrently(self._request_log_probs, requests[1:], DEFAULT_LLM_CONCURRENCY),
        ]

    def _request_log_probs(self, request: RatingRequest) -> ScoreLogProbs:
        completion = self._request_reply(request.prompt)
        scores = [str(score) for score in request.scale.scores]
        no_score = ScoreLogProbs((None,) * len(scores), upper_bound=0.0)
        if completion.outcome is Outcome.FILTERED:
            return no_score
        if not (tokens := _parse_tokens(completion)):
            raise self._client.build_error(
                f"returned no log-probabilities for {self._client.model}. "
                "Use a server that supports `logprobs` and `top_logprobs`, such as vLLM or llama.cpp."
            )
        answer_start = _find_answer_index(completion, tokens)
        if answer_start is None:
            return no_score
        start = answer_start + _find_score_index(tokens[answer_start:])
        reply_prefix = _join_tokens(tokens[:start])

        def get_next_token(digits: str) -> ReplyToken | None:
            for end in range(start + 1, len(tokens)):
                if _join_tokens(tokens[start:end]).lstrip() == digits:
                    return tokens[end]
            continuation = self._request_completion(request.prompt, 1, prefill=reply_prefix + digits)
            added_count = continuation.prompt_token_count - completion.prompt_token_count
            # A server without prefill support starts a new turn, which adds more tokens than the prefill has.
            is_continued = 0 < added_count <= start + len(digits)
            return next(iter(_parse_tokens(continuation)), None) if is_continued else None

        return _collect_log_probs(tokens[start], scores, get_next_token)

    def _request_reply(self, prompt: str) -> Completion:
        """Return a reply without reasoning, or if the server cannot disable it, one with all of it."""
        while True:
            options, max_tokens = self._options, self._max_tokens
            completion = self._request_completion(prompt, max_tokens)
            if completion.outcome in (Outcome.PROMPT_TOO_LONG, Outcome.PROMPT_TRUNCATED):
                raise self._client.build_error(
                    f"cannot fit a prompt of {len(prompt):,} characters into {self._client.model}. "
                    "Increase its context length."
                )
            if not _has_reasoning(completion) or max_tokens > MAX_REPLY_TOKENS:
                return completion
            if options:
                self._max_tokens = DEFAULT_LLM_MAX_TOKENS
            self._options = _DISABLE_REASONING

    def _request_completion(self, prompt: str, max_tokens: int, prefill: str = "") -> Completion:
        messages = build_messages(prompt)
        options = self._options | {"logprobs": True, "top_logprobs": TOP_LOGPROBS}
        if prefill:
            messages.append({"role": "assistant", "content": prefill})
            options |= {"continue_final_message": True, "add_generation_prompt": False}
        if max_tokens > MAX_REPLY_TOKENS:
            return self._client.complete_chat_within_context(messages, max_tokens, **options)
        return self._client.complete_chat(messages, max_tokens, **options)


def _parse_tokens(completion: Completion) -> list[ReplyToken]:
    """Return the reply up to the first token without `top_logprobs`."""
    try:
        tokens = [
            ReplyToken(
                entry["token"], [(top["token"], float(top["logprob"])) for top in entry["top_logprobs"]]
            )
            for entry in completion.logprobs["content"]
        ]
    except (KeyError, TypeError, ValueError):
        return []
    return list(takewhile(lambda token: token.top_log_probs, tokens))


def _has_reasoning(completion: Completion) -> bool:
    texts = (completion.text, _join_tokens(_parse_tokens(completion)))
    has_delimiter = any(_REASONING_START.match(text) or _REASONING_END.search(text) for text in texts)
    return completion.has_reasoning or has_delimiter


def _find_answer_index(completion: Completion, tokens: Sequence[ReplyToken]) -> int | None:
    """Return the index of the first token after the reasoning, or None if the reply ends within it."""
    if not _has_reasoning(completion):
        return 0
    answer = _REASONING_END.split(completion.text)[-1].strip()
    # Whether or not the server removes the reasoning from the text, it can remain in the tokens.
    offset = _join_tokens(tokens).rfind(answer)
    if not answer or offset < 0 or _REASONING_START.match(answer):
        return None
    token_ends = accumulate(len(token.text) for token in tokens)
    return next(index for index, end in enumerate(token_ends) if end > offset)


def _join_tokens(tokens: Sequence[ReplyToken]) -> str:
    return "".join(token.text for token in tokens)


def _find_score_index(tokens: list[ReplyToken]) -> int:
    for index, token in enumerate(tokens):
        if _DIGITS.match(token.text.lstrip()) and _SCORE_PREFIX.fullmatch(_join_tokens(tokens[:index])):
            return index
    return 0


def _collect_log_probs(
    first_token: ReplyToken, scores: list[str], get_next_token: Callable[[str], ReplyToken | None]
) -> ScoreLogProbs:
    """Expand each digit string that is a proper prefix of a score, such as "1" on the scale 1-10."""
    log_probs: dict[str, float] = {}
    upper_bound = first_token.min_log_prob
    pending = list(first_token.get_digit_log_probs(allow_leading_space=True).items())
    # A tokenizer with a token for "10" does not encode it as "1" and "0".
    has_multi_digit_tokens = any(len(digits) > 1 for digits, _ in pending)
    while pending:
        digits, log_prob = pending.pop()
        is_prefix = any(score != digits and score.startswith(digits) for score in scores)
        if has_multi_digit_tokens or not is_prefix:
            log_probs[digits] = log_prob
        elif next_token := get_next_token(digits):
            suffixes = next_token.get_digit_log_probs(allow_leading_space=False)
            log_probs[digits] = log_prob + compute_stop_log_prob(list(suffixes.values()))
            pending += [(digits + suffix, log_prob + value) for suffix, value in suffixes.items()]
            upper_bound = max(upper_bound, log_prob + next_token.min_log_prob)
        else:
            upper_bound = max(upper_bound, log_prob)
    values = tuple(max(log_probs[score], MIN_LOG_PROB) if score in log_probs else None for score in scores)
    return ScoreLogProbs(values, max(upper_bound, MIN_LOG_PROB) if None in values else None)
