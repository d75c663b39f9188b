"""Any sequence-classification checkpoint or PEFT adapter as a judge."""

from judge.encoder.checkpoints import BUILT_IN_CHECKPOINT, NAMED_CHECKPOINTS, PAPER_CHECKPOINT
from judge.encoder.encoder_judge import EncoderJudge
from judge.encoder.tiered_judge import TieredJudge

__all__ = ["BUILT_IN_CHECKPOINT", "NAMED_CHECKPOINTS", "PAPER_CHECKPOINT", "EncoderJudge", "TieredJudge"]
