"""`AspectData`: the items and log-probabilities of one aspect, as arrays."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Self

import numpy as np

from judge.rating.decoding import LogProbMatrix, ScoreEstimator
from judge.rating.types import Scale
from recount.bias.dataset import Item
from recount.bias.results import StudyLogProbs


@dataclass(frozen=True)
class AspectData:
    """The items of one aspect, and a matrix per scale with a row per item."""

    aspect: str
    items: Sequence[Item]
    matrices: Sequence[LogProbMatrix]

    @classmethod
    def from_log_probs(
        cls, aspect: str, items: Sequence[Item], scales: Sequence[Scale], log_probs: StudyLogProbs
    ) -> Self:
        document_ids = [item.document_id for item in items]
        matrices = [
            LogProbMatrix.from_pairs(
                scale, [log_probs[item.id, aspect, str(scale)] for item in items], document_ids
            )
            for scale in scales
        ]
        return cls(aspect, items, matrices)

    @property
    def human_ratings(self) -> np.ndarray:
        """NaN for an unrated item."""
        return np.array([item.human_ratings.get(self.aspect) for item in self.items], dtype=float)

    @property
    def document_ids(self) -> list[str]:
        return [item.document_id for item in self.items]

    def select_items(self, mask: np.ndarray) -> "AspectData":
        matrices = [matrix.select_rows(mask) for matrix in self.matrices]
        return AspectData(self.aspect, list(compress(self.items, mask)), matrices)

    def decode_scores(self, estimator: ScoreEstimator, contrast_weight: float) -> np.ndarray:
        """Return an array of shape (scales, items)."""
        return np.array([matrix.decode_scores(estimator, contrast_weight) for matrix in self.matrices])

    def decode_calibrated_scores(self) -> np.ndarray:
        return np.array([matrix.decode_calibrated_scores() for matrix in self.matrices])

    def convert_to_percentages(self, scores: np.ndarray) -> np.ndarray:
        """Map each row of `scores` from its scale to the interval [0, 100]."""
        scales = np.array([[matrix.scale.low, matrix.scale.high] for matrix in self.matrices])
        return 100 * (scores - scales[:, :1]) / np.diff(scales)


def count_single_item_documents(items: Sequence[Item]) -> int:
    """Calibration applies only if this is 0, since it gives a document's only item a constant score."""
    return list(Counter(item.document_id for item in items).values()).count(1)
