"""The judge that scores each output with a sequence classifier."""

import math
from collections.abc import Sequence
from functools import cached_property

from judge.encoder.checkpoints import Checkpoint, find_checkpoint
from judge.encoder.layouts import ModelInput
from judge.encoder.runtime import Runtime, select_runtime
from judge.errors import JudgeUnavailableError
from judge.rules import RULES_VERSION
from judge.types import DEFAULT_THRESHOLD, JudgeInput, Reason, Verdict


class EncoderJudge:
    """Loads `checkpoint` on first use. `force_fp32` disables int8, to measure the quantization error."""

    def __init__(self, checkpoint: str, trust_remote_code: bool = False, force_fp32: bool = False) -> None:
        self._checkpoint_name = checkpoint
        self._trust_remote_code = trust_remote_code
        self._force_fp32 = force_fp32

    @cached_property
    def _runtime(self) -> Runtime:
        return select_runtime(
            find_checkpoint(self._checkpoint_name), self._trust_remote_code, self._force_fp32
        )

    @property
    def checkpoint(self) -> Checkpoint:
        return self._runtime.checkpoint

    @property
    def version(self) -> str:
        # Includes `RULES_VERSION`, because the rules build the model's input.
        return f"{self._runtime.checkpoint.name}@{self._runtime.key}-input{RULES_VERSION}"

    def __call__(self, judge_inputs: Sequence[JudgeInput]) -> list[Verdict]:
        nonempty_inputs = [judge_input for judge_input in judge_inputs if judge_input.output.strip()]
        verdicts = iter(self._score_inputs(nonempty_inputs) if nonempty_inputs else ())
        return [
            next(verdicts) if judge_input.output.strip() else Verdict(0.0, Reason.NO_ANSWER)
            for judge_input in judge_inputs
        ]

    def _score_inputs(self, judge_inputs: list[JudgeInput]) -> list[Verdict]:
        backend = self._runtime.get_backend()
        model_inputs = [backend.tokenizer.build_input(judge_input) for judge_input in judge_inputs]
        distinct_inputs = {model_input.texts: model_input for model_input in model_inputs}
        by_texts = {texts: backend.tokenizer.tokenize(item) for texts, item in distinct_inputs.items()}
        sequences = [by_texts[model_input.texts] for model_input in model_inputs]
        return [
            self._build_verdict(model_input, margin, model_input.is_truncated or sequence.is_truncated)
            for model_input, sequence, margin in zip(model_inputs, sequences, backend(sequences), strict=True)
        ]

    def _build_verdict(self, model_input: ModelInput, margin: float, is_truncated: bool) -> Verdict:
        checkpoint = self._runtime.checkpoint
        if math.isnan(margin):
            raise JudgeUnavailableError(
                f"The checkpoint {checkpoint.name} is corrupt: it returned a NaN logit."
            )
        probability = compute_probability(margin / checkpoint.spec.temperature)
        reason = (probability < DEFAULT_THRESHOLD and model_input.non_answer) or Reason.JUDGED
        return Verdict(probability, reason, model_input.extracted, model_input.span, is_truncated)


def compute_probability(log_odds: float) -> float:
    """The sigmoid, in a form that cannot overflow."""
    return (1 + math.tanh(log_odds / 2)) / 2


def compute_log_odds(probability: float) -> float:
    """The inverse of `compute_probability`, bounded at probabilities of 0 and 1."""
    return math.log((probability + 1e-12) / (1 - probability + 1e-12))
