"""Routes each input to the encoders of a checkpoint, and marks the verdicts that are uncertain."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from judge.encoder.checkpoints import ModelSource, find_tier_source
from judge.encoder.encoder_judge import EncoderJudge, compute_log_odds, compute_probability
from judge.encoder.layouts import Tier
from judge.encoder.script_detection import has_validated_script, requires_multilingual_encoder
from judge.types import DEFAULT_THRESHOLD, JudgeInput, Reason, Verdict

# Increment with any change to the routing or to the constants below.
ROUTING_VERSION = 2
# Confidence is the probability of the more likely verdict. Below this, the large encoder also runs.
MIN_FIRST_TIER_CONFIDENCE = 0.8
MIN_CERTAIN_CONFIDENCE = 0.9


class TieredJudge:
    """The encoder of a tier is downloaded and loaded only when an input needs it."""

    def __init__(self, checkpoint: str, trust_remote_code: bool = False, *, use_large_tier: bool) -> None:
        self._first_judge = EncoderJudge(checkpoint, trust_remote_code)
        self._trust_remote_code = trust_remote_code
        self._use_large_tier = use_large_tier

    @cached_property
    def _sources(self) -> dict[Tier, ModelSource]:
        checkpoint = self._first_judge.checkpoint
        tiers = [tier for tier in checkpoint.spec.tiers if self._use_large_tier or tier is not Tier.LARGE]
        return {tier: find_tier_source(checkpoint, tier) for tier in tiers}

    @cached_property
    def _judges(self) -> dict[Tier, EncoderJudge]:
        return {
            tier: EncoderJudge(source.location, self._trust_remote_code)
            for tier, source in self._sources.items()
        }

    @property
    def version(self) -> str:
        tiers = (
            f"+{tier}@{hashlib.sha256(source.fingerprint.encode()).hexdigest()[:8]}"
            for tier, source in self._sources.items()
        )
        return f"{self._first_judge.version}-routing{ROUTING_VERSION}{''.join(tiers)}"

    def __call__(self, judge_inputs: Sequence[JudgeInput]) -> list[Verdict]:
        foreign_inputs = [item for item in judge_inputs if requires_multilingual_encoder(item)]
        verdicts = dict(zip(foreign_inputs, self._judge_foreign_inputs(foreign_inputs), strict=True))
        other_inputs = [item for item in judge_inputs if item not in verdicts]
        verdicts.update(zip(other_inputs, self._judge_inputs(other_inputs), strict=True))
        return [verdicts[item] for item in judge_inputs]

    def _judge_foreign_inputs(self, judge_inputs: list[JudgeInput]) -> list[Verdict]:
        judge = self._judges.get(Tier.MULTILINGUAL)
        return [
            _mark_uncertain(
                verdict,
                is_suspect=bool(judge_input.output.strip())
                and not (judge and has_validated_script(judge_input)),
            )
            for judge_input, verdict in zip(
                judge_inputs, (judge or self._first_judge)(judge_inputs), strict=True
            )
        ]

    def _judge_inputs(self, judge_inputs: list[JudgeInput]) -> list[Verdict]:
        verdicts = [_mark_uncertain(verdict) for verdict in self._first_judge(judge_inputs)]
        if large_judge := self._judges.get(Tier.LARGE):
            indices = [
                index
                for index, verdict in enumerate(verdicts)
                if _get_confidence(verdict) < MIN_FIRST_TIER_CONFIDENCE
            ]
            for index, verdict in zip(
                indices, large_judge([judge_inputs[index] for index in indices]), strict=True
            ):
                verdicts[index] = _combine_verdicts(verdicts[index], verdict)
        return verdicts


def _combine_verdicts(first: Verdict, second: Verdict) -> Verdict:
    log_odds = compute_log_odds(first.probability), compute_log_odds(second.probability)
    probability = compute_probability(sum(log_odds) / 2)
    # Only a rejection carries a reason such as "refused".
    rejection = min(first, second, key=lambda verdict: verdict.probability)
    reason = rejection.reason if probability < DEFAULT_THRESHOLD else Reason.JUDGED
    return _mark_uncertain(replace(second, probability=probability, reason=reason))


def _mark_uncertain(verdict: Verdict, *, is_suspect: bool = False) -> Verdict:
    is_uncertain = is_suspect or _get_confidence(verdict) < MIN_CERTAIN_CONFIDENCE
    return replace(verdict, uncertain=True) if is_uncertain else verdict


def _get_confidence(verdict: Verdict) -> float:
    return max(verdict.probability, 1 - verdict.probability)
