"""The paired bootstrap over questions: rank intervals, shift intervals and significance."""

from statistics import NormalDist

import numpy as np

from leaderboard.ranking.score_matrix import ScoreMatrix
from leaderboard.ranking.statistics import (
    ALPHA,
    CRITICAL_Z,
    TIE_TOLERANCE,
    compare_ranks,
    compute_ranks,
    split_into_blocks,
)

RESAMPLE_COUNT = 2000
SEED = 0
# Above this count, questions are summed into this many random groups, which bounds the run time.
MAX_RESAMPLING_UNITS = 4096
# Above this count, the slightly wider Bonferroni bound replaces the slow resampling of every pair.
MAX_PAIRWISE_MODELS = 100
# In standard errors. Gives 95% coverage of rank shifts among 40 nearly equal models.
NEAR_TIE_Z = 1.4
_RESAMPLE_BATCH_SIZE = 50
# Each matrix product synchronizes the BLAS threads, which is slow on a busy machine.
_BATCHES_PER_PRODUCT = 10


class _PairedZTest:
    """The paired z-test between models. It is uncentered like McNemar's, so small samples give a small z."""

    def __init__(self, matrix: ScoreMatrix, credit_matrix: np.ndarray) -> None:
        self.scores = credit_matrix @ matrix.weights
        self._distances = _EuclideanDistances(credit_matrix * matrix.weights)
        self._missing_variances = matrix.compute_missing_variances(credit_matrix)

    def compute_z_scores(self, models: slice) -> np.ndarray:
        """Return a `models`-by-all-models matrix, positive where the row's model has the higher score."""
        differences = self.scores[models, None] - self.scores
        differences[np.abs(differences) < TIE_TOLERANCE] = 0
        missing_variances = self._missing_variances[models, None] + self._missing_variances
        standard_errors = np.sqrt(np.square(self._distances.compute_rows(models)) + missing_variances)
        # A z can equal a critical value exactly. Rounding stops the summation order from deciding the test.
        return _divide_or_zero(differences, standard_errors).round(7)


class _EuclideanDistances:
    def __init__(self, points: np.ndarray) -> None:
        self._points = points
        self._squared_norms = np.square(points).sum(axis=1)

    def compute_rows(self, rows: slice) -> np.ndarray:
        """Return the distances from the points in `rows` to all points."""
        norm_sums = self._squared_norms[rows, None] + self._squared_norms
        squared_distances = norm_sums - 2 * (self._points[rows] @ self._points.T)
        # Identical points differ only by floating-point error.
        return np.sqrt(np.where(squared_distances > 1e-12 * norm_sums, squared_distances, 0))


def _divide_or_zero(numerator: np.ndarray | float, denominator: np.ndarray) -> np.ndarray:
    return np.divide(numerator, denominator, out=np.zeros_like(denominator), where=denominator > 0)


def resample_scores(matrix: ScoreMatrix, credit_matrix: np.ndarray) -> np.ndarray:
    """Return one row of scores per resample. All rows of `credit_matrix` use the same resampled questions."""
    rng = np.random.default_rng(SEED)
    units = matrix.compute_deviations(credit_matrix).T[_argsort_questions(matrix, credit_matrix)]
    if len(units) > MAX_RESAMPLING_UNITS:
        starts = np.arange(MAX_RESAMPLING_UNITS) * len(units) // MAX_RESAMPLING_UNITS
        units = np.add.reduceat(units[rng.permutation(len(units))], starts)
    units -= units.mean(axis=0)
    unit_count = len(units)
    offsets = unit_count * np.arange(_RESAMPLE_BATCH_SIZE)[:, None]
    resampled = np.tile(credit_matrix @ matrix.weights, (RESAMPLE_COUNT, 1))
    counts = np.empty((_BATCHES_PER_PRODUCT * _RESAMPLE_BATCH_SIZE, unit_count))
    for scores in np.split(resampled, RESAMPLE_COUNT // len(counts)):
        for batch in np.split(counts, _BATCHES_PER_PRODUCT):
            indices = rng.integers(unit_count, size=batch.shape, dtype=np.uint16)
            batch[:] = np.bincount((indices + offsets).ravel(), minlength=indices.size).reshape(batch.shape)
        scores += counts @ units
    return resampled


def compute_rank_intervals(
    matrix: ScoreMatrix, credit_matrix: np.ndarray, resampled: np.ndarray
) -> np.ndarray:
    """Return each model's (best, worst) rank among the models that do not differ significantly from it.

    Percentiles of the resampled ranks would be narrower, but they undercover when scores are close.
    """
    paired_test, model_count = _PairedZTest(matrix, credit_matrix), len(matrix.models)
    critical_z = _compute_critical_values(resampled, paired_test.scores)[:, None]
    intervals = np.empty((model_count, 2), dtype=int)
    for rows in split_into_blocks(model_count, model_count):
        z_scores = paired_test.compute_z_scores(rows)
        intervals[rows, 0] = 1 + (z_scores < -critical_z[rows]).sum(axis=1)
        intervals[rows, 1] = model_count - (z_scores > critical_z[rows]).sum(axis=1)
    return intervals


def resample_shifts(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Return each model's rank gain in each resample of the scores."""
    shifts = np.empty(before.shape, dtype=np.int32)
    for rows in split_into_blocks(*before.shape):
        shifts[rows] = compute_ranks(before[rows]) - compute_ranks(after[rows])
    return shifts


def assess_shifts(
    matrix: ScoreMatrix, before: np.ndarray, after: np.ndarray, resampled_shifts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each model's shift interval as (low, high), and whether its shift is significant."""
    tests = [_PairedZTest(matrix, values) for values in (before, after, after - before)]
    ranks_before, ranks_after = compute_ranks(before @ matrix.weights), compute_ranks(after @ matrix.weights)
    model_count = len(matrix.models)
    # Bonferroni's correction, over the models and over their pairs.
    max_reversal_rate = ALPHA / 2 / model_count
    critical_z = NormalDist().inv_cdf(1 - ALPHA / max(model_count * (model_count - 1), 1))

    intervals, significant = np.empty((model_count, 2), dtype=int), np.empty(model_count, dtype=bool)
    for rows in split_into_blocks(model_count, max(model_count, RESAMPLE_COUNT)):
        shifts, resampled = ranks_before[rows] - ranks_after[rows], resampled_shifts[:, rows]
        z_before, z_after, z_change = (test.compute_z_scores(rows) for test in tests)
        intervals[rows] = _compute_shift_intervals(shifts, resampled, z_before, z_after, z_change)
        excludes_zero = (intervals[rows, 0] > 0) | (intervals[rows, 1] < 0)
        direction = np.sign(shifts)
        is_stable = (resampled * direction <= 0).mean(axis=0) <= max_reversal_rate
        order_changes = compare_ranks(ranks_after, rows) - compare_ranks(ranks_before, rows)
        crossed = order_changes * direction[:, None] > 0
        has_significant_swap = (crossed & (z_change * direction[:, None] > critical_z)).any(axis=1)
        significant[rows] = excludes_zero & is_stable & has_significant_swap
    return intervals, significant


def _compute_shift_intervals(
    shifts: np.ndarray, resampled: np.ndarray, z_before: np.ndarray, z_after: np.ndarray, z_change: np.ndarray
) -> np.ndarray:
    """Return the percentiles of the `resampled` shifts, widened by every near-tie that could swap.

    Noise increases the spread of close scores, so percentiles alone understate the rank change per point.
    """
    candidate_bounds = [
        shifts,
        np.quantile(resampled, ALPHA / 2, axis=0, method="lower"),
        np.quantile(resampled, 1 - ALPHA / 2, axis=0, method="higher"),
        _compute_max_rank_gain(z_before, z_after, z_change),
        -_compute_max_rank_gain(-z_before, -z_after, -z_change),
    ]
    return np.column_stack([np.min(candidate_bounds, axis=0), np.max(candidate_bounds, axis=0)])


def _compute_max_rank_gain(z_before: np.ndarray, z_after: np.ndarray, z_change: np.ndarray) -> np.ndarray:
    may_overtake = (z_before <= NEAR_TIE_Z) & (np.minimum(z_after, z_change) >= -NEAR_TIE_Z) & (z_change != 0)
    is_overtaken = (z_before > NEAR_TIE_Z) & (z_after < -NEAR_TIE_Z)
    return may_overtake.sum(axis=1) - is_overtaken.sum(axis=1)


def _compute_critical_values(resampled: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return, per model, the 95th percentile of the largest resampled |z| against any other model."""
    model_count = len(scores)
    if model_count > MAX_PAIRWISE_MODELS:
        return np.full(model_count, NormalDist().inv_cdf(1 - ALPHA / 2 / (model_count - 1)))
    errors = resampled - scores
    standard_errors = _EuclideanDistances(errors.T).compute_rows(slice(None)) / np.sqrt(RESAMPLE_COUNT)
    scale = _divide_or_zero(1, standard_errors).astype(np.float32)
    noise = np.ascontiguousarray(errors.T, dtype=np.float32)
    max_z_scores = [
        (np.abs(noise - model_noise) * scales[:, None]).max(axis=0)
        for model_noise, scales in zip(noise, scale, strict=True)
    ]
    return np.maximum(np.quantile(max_z_scores, 1 - ALPHA, axis=1), CRITICAL_Z)


def _argsort_questions(matrix: ScoreMatrix, credit_matrix: np.ndarray) -> np.ndarray:
    """Sort questions by task and credits, so that resamples do not depend on the order of rows."""
    return np.lexsort((*credit_matrix.round(8), matrix.question_tasks))
