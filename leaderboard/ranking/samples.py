"""Estimators that reduce the repeated samples of a question to one credit.

Each takes one element per answer: its cell, which identifies the model and the question, and its credit.
Only a credit of 1 is correct, and an answer whose credit is NaN is ignored.
"""

from math import comb

import numpy as np

# The vote of an answer that names no value, such as a refusal.
ABSTENTION = -1


def estimate_pass_at_k(cells: np.ndarray, credits: np.ndarray, cell_count: int, k: int) -> np.ndarray:
    """Return, per cell, the probability that `k` of its samples include a correct one. NaN if too few."""
    sample_counts = np.bincount(cells[~np.isnan(credits)], minlength=cell_count)
    correct_counts = np.bincount(cells[credits == 1], minlength=cell_count)
    base = int(sample_counts.max(initial=0)) + 1
    keys, indexes = np.unique(sample_counts * base + correct_counts, return_inverse=True)
    # Python's integers are exact, so no coefficient overflows.
    pairs = (divmod(key, base) for key in keys.tolist())
    estimates = [1 - comb(n - c, k) / comb(n, k) if n >= k else np.nan for n, c in pairs]
    return np.array(estimates)[indexes]


def compute_majority_credits(
    cells: np.ndarray, credits: np.ndarray, votes: np.ndarray, cell_count: int
) -> np.ndarray:
    """Return, per cell, the probability that its most frequent answer is correct, if ties break at random.

    The correct answers are one candidate. `votes` is equal on the equivalent incorrect answers of a cell.
    """
    has_credit = ~np.isnan(credits)
    correct_counts = np.bincount(cells[credits == 1], minlength=cell_count)
    is_rival = has_credit & (credits != 1) & (votes != ABSTENTION)
    base = int(votes.max(initial=0)) + 1
    keys, rival_counts = np.unique(cells[is_rival] * base + votes[is_rival], return_counts=True)
    rival_cells = keys // base
    margins = rival_counts - correct_counts[rival_cells]
    is_outvoted = np.bincount(rival_cells[margins > 0], minlength=cell_count) > 0
    tie_counts = np.bincount(rival_cells[margins == 0], minlength=cell_count)
    majority_credits = np.where(is_outvoted | (correct_counts == 0), 0.0, 1 / (1 + tie_counts))
    return np.where(np.bincount(cells[has_credit], minlength=cell_count) > 0, majority_credits, np.nan)
