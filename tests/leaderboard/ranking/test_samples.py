from collections import Counter
from itertools import combinations
from statistics import fmean

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leaderboard.ranking.samples import ABSTENTION, compute_majority_credits, estimate_pass_at_k

CELL_COUNT, CORRECT_VOTE = 3, 0
# Each sample is a cell and a vote.
SAMPLES = st.lists(
    st.tuples(st.integers(0, CELL_COUNT - 1), st.integers(ABSTENTION, 3)), min_size=1, max_size=18
)


def split_samples(samples):
    cells, votes = np.array(samples).T
    return cells, (votes == CORRECT_VOTE).astype(float), votes


@given(SAMPLES, st.integers(1, 5))
def test_pass_at_k_is_the_mean_over_all_subsets(samples, k):
    cells, credits, _ = split_samples(samples)
    subsets = (list(combinations(credits[cells == cell], k)) for cell in range(CELL_COUNT))
    expected = [fmean(map(any, items)) if items else np.nan for items in subsets]
    assert estimate_pass_at_k(cells, credits, CELL_COUNT, k) == pytest.approx(expected, nan_ok=True)


@given(SAMPLES)
def test_majority_is_the_mean_over_all_winners(samples):
    cells, credits, votes = split_samples(samples)
    expected = []
    for cell in range(CELL_COUNT):
        counts = Counter(vote for vote in votes[cells == cell] if vote != ABSTENTION)
        winners = [vote for vote in counts if counts[vote] == max(counts.values())] or [ABSTENTION]
        expected.append(fmean(vote == CORRECT_VOTE for vote in winners) if cell in cells else np.nan)
    assert compute_majority_credits(cells, credits, votes, CELL_COUNT) == pytest.approx(expected, nan_ok=True)


def test_pass_at_k_does_not_overflow():
    credits = np.array([1.0] + [0.0] * 4095)
    assert estimate_pass_at_k(np.zeros(4096, dtype=int), credits, 1, 2048) == pytest.approx([0.5])
