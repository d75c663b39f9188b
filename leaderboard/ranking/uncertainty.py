"""How far a ranking depends on uncertain verdicts."""

from typing import NamedTuple

import numpy as np

from leaderboard.aggregation import MEAN
from leaderboard.ranking.score_matrix import ScoreMatrix
from leaderboard.ranking.statistics import TIE_TOLERANCE, compute_ranks

# A robust shift keeps at least this fraction of its size under every scenario.
MIN_RETAINED_SHIFT = 0.5


class Side(NamedTuple):
    """One ranking of a comparison. `scores` has one element per model, and the others one per answer."""

    credits: np.ndarray
    scores: np.ndarray
    is_uncertain: np.ndarray
    # Required for a majority vote.
    method: str = ""

    def replace_credits(
        self, matrix: ScoreMatrix, mask: np.ndarray, credits: np.ndarray | float
    ) -> np.ndarray:
        """Return the scores that result if the answers in `mask` have `credits`."""
        if matrix.aggregation.samples != MEAN:
            return matrix.estimate_scores(np.where(mask, credits, self.credits), self.method)
        changes = np.where(mask, credits - self.credits, 0) * matrix.row_weights
        return self.scores + np.bincount(matrix.row_models, changes)


def find_robust_shifts(matrix: ScoreMatrix, before: Side, after: Side) -> np.ndarray:
    """Return a mask of the models whose rank shift, if any, holds under three scenarios.

    The uncertain verdicts are all correct, all incorrect, or all equal to the other side's verdicts.
    """
    shifts = compute_ranks(before.scores) - compute_ranks(after.scores)
    scenarios = [
        [side.replace_credits(matrix, side.is_uncertain, credit) for side in (before, after)]
        for credit in (0.0, 1.0)
    ]
    is_uncertain = before.is_uncertain | after.is_uncertain
    scenarios.append([before.scores, after.replace_credits(matrix, is_uncertain, before.credits)])
    ranks = compute_ranks(scenarios)
    retained = (ranks[:, 0] - ranks[:, 1]) * np.sign(shifts)
    return (retained >= MIN_RETAINED_SHIFT * np.abs(shifts)).all(axis=0)


def compute_possible_ranks(matrix: ScoreMatrix, side: Side) -> np.ndarray:
    """Return each model's (best, worst) rank over all labellings of the uncertain verdicts."""
    low, high = (side.replace_credits(matrix, side.is_uncertain, credit) for credit in (0.0, 1.0))

    def count_higher(values: np.ndarray, limits: np.ndarray) -> np.ndarray:
        counts = len(values) - np.searchsorted(np.sort(values), limits + TIE_TOLERANCE, side="right")
        return counts - (values > limits + TIE_TOLERANCE)

    return 1 + np.column_stack([count_higher(low, high), count_higher(high, low)])
