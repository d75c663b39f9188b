"""Tokenization of judge inputs, shared by training and inference."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from judge.encoder.layouts import Layout, ModelInput, build_input
from judge.errors import JudgeUnavailableError
from judge.types import JudgeInput


@dataclass(frozen=True, slots=True)
class TokenSequence:
    input_ids: list[int]
    token_type_ids: list[int]
    is_truncated: bool


class InputTokenizer:
    def __init__(self, tokenizer_json: str, layout: Layout, max_length: int) -> None:
        """`tokenizer_json` is `AutoTokenizer.from_pretrained(...).backend_tokenizer.to_str()`."""
        from tokenizers import AddedToken, Tokenizer

        self._layout = layout
        self._tokenizer = tokenizer = Tokenizer.from_str(tokenizer_json)
        if missing := [marker for marker in layout.markers if tokenizer.token_to_id(marker) is None]:
            raise JudgeUnavailableError(
                f"The checkpoint was not trained on the {layout} layout: its tokenizer lacks {missing[0]}."
            )
        added_tokens = tokenizer.get_added_tokens_decoder().values()
        self._special_tokens = tuple(sorted(token.content for token in added_tokens if token.special))
        # Match these before normalization, or "<|REFERENCE|>" in an output would become the marker.
        reserved_tokens = (*layout.markers, *self._special_tokens)
        normalized = [
            token for token in added_tokens if token.normalized and token.content in reserved_tokens
        ]
        tokenizer.add_tokens([AddedToken(token.content, normalized=False) for token in normalized])
        tokenizer.no_padding()
        tokenizer.enable_truncation(max_length, direction="left")

    def __call__(self, judge_input: JudgeInput) -> TokenSequence:
        return self.tokenize(self.build_input(judge_input))

    def build_input(self, judge_input: JudgeInput) -> ModelInput:
        return build_input(self._layout, judge_input, self._special_tokens)

    def tokenize(self, model_input: ModelInput) -> TokenSequence:
        return _to_sequence(self._tokenizer.encode(*model_input.texts))

    def tokenize_batch(self, model_inputs: Sequence[ModelInput]) -> list[TokenSequence]:
        """Equivalent to `tokenize` for each input, but runs in parallel."""
        texts = [item.texts if len(item.texts) == 2 else item.texts[0] for item in model_inputs]
        return [_to_sequence(encoding) for encoding in self._tokenizer.encode_batch_fast(texts)]


def _to_sequence(encoding: Any) -> TokenSequence:
    return TokenSequence(encoding.ids, encoding.type_ids, is_truncated=bool(encoding.overflowing))
