"""A `Rater` that runs a Hugging Face causal or encoder-decoder model in this process."""

import string
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from judge.errors import JudgeUnavailableError
from judge.llm.local import LocalModel
from judge.rating.encoder_decoder import compute_decoder_log_probs
from judge.rating.prefix_cache import (
    NextTokenLogProbs,
    TokenIds,
    compute_next_log_probs,
    get_common_prefix_length,
)
from judge.rating.types import MIN_LOG_PROB, RatingRequest, Scale, ScoreLogProbs, compute_stop_log_prob

# A causal model's reply is prefilled with this text, so that the next token starts the score.
REPLY_PREFIX = "Score: "


@dataclass(frozen=True)
class TokenizedScale:
    """The tokenization of a scale's scores, as they appear in a reply."""

    # The number of trailing tokens of `REPLY_PREFIX` that merge with the score, such as the space in " 4".
    merged_token_count: int
    scores: list[TokenIds]
    # Every proper prefix of a score, including the empty one. Each needs a next-token distribution.
    prefixes: set[TokenIds]


class LocalRater:
    def __init__(self, name: str, precision: str | None = None, commit: str | None = None) -> None:
        is_cpu = torch.accelerator.current_accelerator(check_available=True) is None
        self._name = name
        self._backend = LocalModel(name, precision or ("float32" if is_cpu else "auto"), commit)
        self._is_causal = not self._backend.model.config.is_encoder_decoder
        vocabulary = self._backend.tokenizer.get_vocab()
        self._digit_ids = [vocabulary[digit] for digit in string.digits if digit in vocabulary]
        self._tokenized_scales: dict[Scale, TokenizedScale] = {}

    def compute_log_probs(self, requests: Sequence[RatingRequest]) -> list[ScoreLogProbs]:
        inputs = list(map(self._encode_request, requests))
        sequences = {context + prefix for context, scale in inputs for prefix in scale.prefixes}
        max_length, context_length = max(map(len, sequences)), self._backend.max_positions
        if context_length and max_length > context_length:
            raise JudgeUnavailableError(
                f"A prompt has {max_length:,} tokens, but {self._name} has a context length of "
                f"{context_length:,}. Shorten the longest texts, or use another model."
            )
        score_ids = {token_id for _, scale in inputs for score in scale.scores for token_id in score}
        model, candidate_ids = self._backend.model, sorted(score_ids.union(self._digit_ids))
        if self._is_causal:
            next_log_probs = compute_next_log_probs(model, list(sequences), candidate_ids)
        else:
            prompts = [context for context, _ in inputs]
            replies = {prefix for _, scale in inputs for prefix in scale.prefixes}
            next_log_probs = compute_decoder_log_probs(model, prompts, replies, candidate_ids)
        return [self._sum_log_probs(next_log_probs, context, scale) for context, scale in inputs]

    def _encode_chat(self, prompt: str, score: str = "") -> TokenIds:
        """Return the token ids of `prompt`, followed by those of the reply up to the end of `score`."""
        if self._is_causal:
            return tuple(self._backend.encode_prompt(prompt, REPLY_PREFIX + score))
        reply_ids = self._backend.tokenizer(score, add_special_tokens=False)["input_ids"]
        return (*self._backend.encode_prompt(prompt), *reply_ids)

    def _encode_request(self, request: RatingRequest) -> tuple[TokenIds, TokenizedScale]:
        """Return the token ids that precede the score, and the tokenized scores."""
        token_ids, scale = self._encode_chat(request.prompt), self._tokenize_scale(request.scale)
        return token_ids[: len(token_ids) - scale.merged_token_count], scale

    def _tokenize_scale(self, scale: Scale) -> TokenizedScale:
        if scale not in self._tokenized_scales:
            empty_chat = self._encode_chat("")
            chats = [self._encode_chat("", str(score)) for score in scale.scores]
            if len(set(chats)) < len(chats):
                raise JudgeUnavailableError(f"{self._name} tokenizes two scores of {scale} identically.")
            start = min(get_common_prefix_length(empty_chat, chat) for chat in chats)
            scores = [chat[start:] for chat in chats]
            prefixes = {score[:length] for score in scores for length in range(len(score))}
            self._tokenized_scales[scale] = TokenizedScale(len(empty_chat) - start, scores, prefixes)
        return self._tokenized_scales[scale]

    def _sum_log_probs(
        self, next_log_probs: NextTokenLogProbs, context: TokenIds, scale: TokenizedScale
    ) -> ScoreLogProbs:
        values = []
        for score in scale.scores:
            value = sum(next_log_probs[context + score[:index]][token] for index, token in enumerate(score))
            if score in scale.prefixes:
                continuations = next_log_probs[context + score]
                value += compute_stop_log_prob([continuations[digit_id] for digit_id in self._digit_ids])
            values.append(max(value, MIN_LOG_PROB))
        return ScoreLogProbs(tuple(values))
