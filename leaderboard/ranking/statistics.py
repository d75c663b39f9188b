"""Ranks, Kendall's tau and closed-form 95% intervals. Intervals take fractions and return percentages."""

from math import sqrt
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from leaderboard.ranking.types import Interval

# Scores within this distance are tied: different sums of equal value can differ by a few bits.
TIE_TOLERANCE = 1e-11
MAX_BLOCK_CELLS = 250_000

ALPHA = 0.05
CRITICAL_Z = NormalDist().inv_cdf(1 - ALPHA / 2)
# A variance below this is floating-point error.
VARIANCE_TOLERANCE = 1e-20
# Keeps logits finite where every answer is correct or every answer is incorrect.
MIN_RATE = 1e-5


def compute_ranks(scores: ArrayLike) -> np.ndarray:
    """Return descending competition ranks (1, 2, 2, 4) along the last axis of `scores`."""
    negated = -np.asarray(scores, dtype=float)
    order = np.argsort(negated, axis=-1)
    starts_tie = np.diff(np.take_along_axis(negated, order, -1), prepend=-np.inf) > TIE_TOLERANCE
    positions = np.arange(1, negated.shape[-1] + 1)
    ranks = np.empty_like(order)
    np.put_along_axis(ranks, order, np.maximum.accumulate(positions * starts_tie, axis=-1), -1)
    return ranks


def split_into_blocks(row_count: int, column_count: int) -> list[slice]:
    """Split the rows into blocks of `MAX_BLOCK_CELLS`, so that no matrix of all model pairs is allocated."""
    step = max(MAX_BLOCK_CELLS // max(column_count, 1), 1)
    return [slice(start, start + step) for start in range(0, row_count, step)]


def compare_ranks(ranks: np.ndarray, models: slice) -> np.ndarray:
    """Return a `models`-by-all-models matrix: 1 where the row ranks higher, -1 lower, 0 tied."""
    return np.sign(ranks - ranks[models, None])


def compute_kendall_tau(first: ArrayLike, second: ArrayLike) -> float | None:
    """Return tau-b of two score lists. Importing SciPy for it would take longer than a small audit."""
    first_ranks, second_ranks = compute_ranks(first), compute_ranks(second)
    concordance = sum(
        (compare_ranks(first_ranks, rows) * compare_ranks(second_ranks, rows)).sum()
        for rows in split_into_blocks(len(first_ranks), len(first_ranks))
    )
    untied_product = _count_untied_pairs(first_ranks) * _count_untied_pairs(second_ranks)
    return float(concordance / np.sqrt(untied_product)) if untied_product else None


def _count_untied_pairs(ranks: np.ndarray) -> float:
    return float(len(ranks) ** 2 - np.square(np.bincount(ranks)).sum())


def to_percent(rate: float) -> float:
    """Round to 10 digits, so that the result does not depend on the summation order."""
    return round(100 * float(rate), 10) + 0.0


def compute_sigmoid(logits: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(logits / 2)) / 2


def compute_logit(rates: np.ndarray) -> np.ndarray:
    clipped = np.clip(rates, MIN_RATE, 1 - MIN_RATE)
    return np.log(clipped / (1 - clipped))


def compute_effective_size(weights: np.ndarray) -> float:
    """Return Kish's effective sample size for `weights`."""
    return float(weights.sum() ** 2 / np.square(weights).sum())


def compute_wilson_interval(rate: float, size: float) -> Interval:
    z_ratio = CRITICAL_Z**2 / size
    center = (rate + z_ratio / 2) / (1 + z_ratio)
    half_width = sqrt(max(rate * (1 - rate), 0) * z_ratio + z_ratio**2 / 4) / (1 + z_ratio)
    return Interval(to_percent(max(center - half_width, 0)), to_percent(min(center + half_width, 1)))


def compute_rate_interval(rate: float, variance: float, min_size: float) -> Interval:
    """Return the Wilson interval at the sample size that `variance` implies. It has a width at 100%."""
    implied_size = rate * (1 - rate) / variance if variance > VARIANCE_TOLERANCE else 0
    return compute_wilson_interval(rate, max(implied_size, min_size))


def compute_paired_interval(difference: float, variance: float, size: float) -> Interval:
    """Return the Bonett-Price interval. Its two pseudo-observations keep it valid when few answers differ."""
    center = difference * size / (size + 2)
    sum_of_squares = size * (size - 1) * variance + size * difference**2 + 2
    half_width = CRITICAL_Z * sqrt(sum_of_squares / (size + 2) - center**2) / sqrt(size + 2)
    return Interval(to_percent(max(center - half_width, -1)), to_percent(min(center + half_width, 1)))
