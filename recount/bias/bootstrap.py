"""Means and correlations under a document-level bootstrap.

A statistic is an array of its value on the data followed by its value on each resample. All statistics use
the same resamples, so their differences are paired. A resample is a vector of document weights, so the data
is sorted only once.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from leaderboard.ranking.statistics import ALPHA
from recount.bias.results import CORRELATION_NAMES, MIN_DOCUMENTS_FOR_INTERVALS, Estimate

RESAMPLE_COUNT = 1000
SEED = 0
_RESAMPLE_BATCH_SIZE = 64


class DocumentBootstrap:
    def __init__(self, document_ids: Sequence[str], resample_count: int = RESAMPLE_COUNT) -> None:
        """`document_ids` has one entry per item."""
        distinct_ids, self._document_indices = np.unique(document_ids, return_inverse=True)
        document_count = len(distinct_ids)
        if document_count < MIN_DOCUMENTS_FOR_INTERVALS:
            resample_count = 0
        probabilities = np.full(document_count, 1 / document_count)
        resamples = np.random.default_rng(SEED).multinomial(document_count, probabilities, resample_count)
        self.weights = np.vstack([np.ones(document_count), resamples]).T

    def compute_mean(self, values: np.ndarray) -> np.ndarray:
        sums, item_counts = np.bincount(self._document_indices, values), np.bincount(self._document_indices)
        return (sums @ self.weights) / (item_counts @ self.weights)

    def compute_correlations(self, x: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
        """Return Pearson's r, Spearman's rho and Kendall's tau-b. They are NaN if `x` or `y` is constant."""
        points, point_indices = np.unique(np.column_stack([x, y]), axis=0, return_inverse=True)
        counts = sparse.csr_array((np.ones(len(x)), (point_indices, self._document_indices)))
        batches = [
            _compute_weighted_correlations(
                points[:, 0], points[:, 1], counts @ self.weights[:, start : start + _RESAMPLE_BATCH_SIZE]
            )
            for start in range(0, self.weights.shape[1], _RESAMPLE_BATCH_SIZE)
        ]
        return dict(zip(CORRELATION_NAMES, np.hstack(batches), strict=True))


def compute_estimate(statistic: np.ndarray) -> Estimate | None:
    """Return None if `statistic` is undefined on the data. An undefined resample counts as 0."""
    if np.isnan(statistic[0]):
        return None
    resamples = np.nan_to_num(statistic[1:])
    bounds = np.quantile(resamples, [ALPHA / 2, 1 - ALPHA / 2]) if len(resamples) else ()
    # Adding 0.0 converts -0.0 to 0.0.
    return Estimate(*(round(float(value), 6) + 0.0 for value in (statistic[0], *bounds)))


def _compute_weighted_correlations(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The points must be distinct and sorted by (x, y). `weights` has shape (points, resamples)."""
    x_levels, y_levels = (np.unique(values, return_inverse=True)[1] for values in (x, y))
    x_ranks, x_tie_count = _compute_midranks(x_levels, weights)
    y_ranks, y_tie_count = _compute_midranks(y_levels, weights)
    # These count ordered pairs of items. They are integers, so constant input is detected exactly.
    pair_count = weights.sum(axis=0) ** 2
    untied_count = pair_count - x_tie_count - y_tie_count + np.square(weights).sum(axis=0)
    squared_denominator = (pair_count - x_tie_count) * (pair_count - y_tie_count)
    with np.errstate(divide="ignore", invalid="ignore"):
        correlations = [
            _compute_pearson(x[:, None], y[:, None], weights),
            _compute_pearson(x_ranks, y_ranks, weights),
            (untied_count - 4 * _count_inversions(y_levels, weights)) / np.sqrt(squared_denominator),
        ]
    return np.where(squared_denominator > 0, correlations, np.nan)


def _compute_midranks(levels: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each point's midrank, and the number of tied ordered pairs."""
    totals = sparse.csr_array((np.ones(len(levels)), (levels, np.arange(len(levels))))) @ weights
    return (totals.cumsum(axis=0) - totals / 2)[levels], np.square(totals).sum(axis=0)


def _compute_pearson(x: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    x, y = (values - (values * weights).sum(axis=0) / weights.sum(axis=0) for values in (x, y))
    xy, xx, yy = (np.einsum("pr,pr,pr->r", *factors, weights) for factors in ((x, y), (x, x), (y, y)))
    return xy / np.sqrt(xx * yy)


def _count_inversions(levels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the weighted inversion count. A pair counts at the highest bit in which its levels differ."""
    total = np.zeros(weights.shape[1])
    for bit in range(int(levels.max()).bit_length()):
        order = np.argsort(levels >> (bit + 1), kind="stable")
        groups, is_set = levels[order] >> (bit + 1), (levels[order] >> bit) % 2 == 1
        prefix_sums = np.vstack([np.zeros_like(total), weights[order[is_set]].cumsum(axis=0)])
        set_counts = is_set.cumsum() - is_set
        group_starts = np.searchsorted(groups, groups[~is_set])
        # For each point with the bit unset, the weight of its group's earlier points with the bit set.
        inverted_weights = prefix_sums[set_counts[~is_set]] - prefix_sums[set_counts[group_starts]]
        total += (inverted_weights * weights[order[~is_set]]).sum(axis=0)
    return total
