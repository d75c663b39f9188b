"""Greedy, contrastive and calibrated decoding of scores from two models' log-probabilities."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Self

import numpy as np

from judge.errors import RecountError
from judge.rating.types import Scale, ScoreLogProbs

# An upper bound on lambda / temperature that prevents floating-point overflow.
MAX_CONTRAST_WEIGHT = 1e6


class ScoreEstimator(StrEnum):
    """How a distribution over scores is reduced to one score. The values are keys of stored summaries."""

    ARGMAX = "likeliest"
    EXPECTATION = "expected"


class Decoding(StrEnum):
    GREEDY = "greedy"
    CONTRASTIVE = "contrastive"
    EXPECTED = "expected"
    EXPECTED_CONTRASTIVE = "expected_contrastive"
    CALIBRATED = "calibrated"


# (without contrast, with contrast).
DECODINGS_BY_ESTIMATOR = {
    ScoreEstimator.ARGMAX: (Decoding.GREEDY, Decoding.CONTRASTIVE),
    ScoreEstimator.EXPECTATION: (Decoding.EXPECTED, Decoding.EXPECTED_CONTRASTIVE),
}


def compute_contrast_weight(weight: float, temperature: float) -> float:
    """Return the lambda that, at temperature 1, is equivalent to lambda `weight` at `temperature`.

    A temperature divides the assistant's log-probabilities and adds a constant, which affects no estimator.
    """
    if not (weight >= 0 and temperature > 0 and weight / temperature <= MAX_CONTRAST_WEIGHT):
        raise RecountError(
            "Lambda must be non-negative, the temperature positive, and their ratio at most "
            f"{MAX_CONTRAST_WEIGHT:,.0f}. Got lambda {weight:g} and temperature {temperature:g}."
        )
    return weight / temperature


@dataclass(frozen=True)
class LogProbMatrix:
    """Both models' log-probabilities on one scale, with shape (items, scores). Missing values are NaN."""

    scale: Scale
    main: np.ndarray
    assistant: np.ndarray
    # Of the assistant's missing values, with shape (items, 1).
    upper_bounds: np.ndarray
    # The mean of `main` over the item's document. Selecting rows does not change it.
    document_means: np.ndarray

    @classmethod
    def from_pairs(
        cls, scale: Scale, pairs: Sequence[tuple[ScoreLogProbs, ScoreLogProbs]], document_ids: Sequence[str]
    ) -> Self:
        """`pairs` and `document_ids` have one entry per item."""
        main = np.array([main.values for main, _ in pairs], dtype=float)
        return cls(
            scale,
            main,
            np.array([assistant.values for _, assistant in pairs], dtype=float),
            np.array([[assistant.upper_bound] for _, assistant in pairs], dtype=float),
            _compute_group_means(main, document_ids),
        )

    def select_rows(self, mask: np.ndarray) -> "LogProbMatrix":
        arrays = self.main, self.assistant, self.upper_bounds, self.document_means
        return LogProbMatrix(self.scale, *(array[mask] for array in arrays))

    @property
    def has_score(self) -> np.ndarray:
        return ~np.isnan(self.main).all(axis=1)

    def decode_scores(self, estimator: ScoreEstimator, contrast_weight: float) -> np.ndarray:
        """Return one score per item, using only the scores present in `main`. NaN if none is present.

        A score missing from `assistant` takes its upper bound, which is the smallest possible contrast
        bonus. With probability zero, it would always be the argmax.
        """
        assistant = np.where(np.isnan(self.assistant), self.upper_bounds, self.assistant)
        logits = (self.main - contrast_weight * assistant)[self.has_score]
        logits[np.isnan(logits)] = -np.inf
        offsets = np.full(len(self.main), np.nan)
        if estimator is ScoreEstimator.ARGMAX:
            offsets[self.has_score] = logits.argmax(axis=1)
        else:
            weights = np.exp(logits - logits.max(axis=1, keepdims=True))
            means = (weights * np.arange(weights.shape[1])).sum(axis=1) / weights.sum(axis=1)
            # Floating-point noise would rank constant scores, and produce a spurious correlation.
            offsets[self.has_score] = means.round(9)
        return self.scale.low + offsets

    def decode_calibrated_scores(self) -> np.ndarray:
        """Return the expected scores after subtracting `document_means` from `main`.

        This cancels any preference for a score that all items of a document share. It also cancels real
        differences between documents: a document's only item always gets the midpoint of the scale.
        """
        centered = replace(self, main=self.main - self.document_means)
        return centered.decode_scores(ScoreEstimator.EXPECTATION, 0)

    def decode_all(
        self, contrast_weights: Mapping[ScoreEstimator, float], can_calibrate: bool
    ) -> dict[Decoding, np.ndarray]:
        scores = {
            decoding: self.decode_scores(estimator, weight)
            for estimator, decodings in DECODINGS_BY_ESTIMATOR.items()
            for decoding, weight in zip(decodings, (0, contrast_weights[estimator]), strict=True)
        }
        if can_calibrate:
            scores[Decoding.CALIBRATED] = self.decode_calibrated_scores()
        return scores


def _compute_group_means(values: np.ndarray, group_ids: Sequence[str]) -> np.ndarray:
    """Replace each row of `values` with the column means of its group, ignoring NaN."""
    _, group_indices = np.unique(group_ids, return_inverse=True)
    sums, counts = np.zeros_like(values), np.zeros_like(values)
    np.add.at(sums, group_indices, np.nan_to_num(values))
    np.add.at(counts, group_indices, ~np.isnan(values))
    return sums[group_indices] / counts[group_indices].clip(min=1)
