import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from recount.bias.bootstrap import DocumentBootstrap, compute_estimate

SCIPY_CORRELATIONS = {"Pearson": stats.pearsonr, "Spearman": stats.spearmanr, "Kendall": stats.kendalltau}


@given(st.integers(0, 10**6), st.integers(1, 80), st.integers(1, 80))
def test_correlations_match_scipy_on_data_and_resamples(seed, x_level_count, y_level_count):
    rng = np.random.default_rng(seed)
    document_indices = np.concatenate([np.arange(12), rng.integers(12, size=30)])
    x, y = (rng.integers(level_count, size=42) / 3 for level_count in (x_level_count, y_level_count))
    bootstrap = DocumentBootstrap([f"{index:02}" for index in document_indices], resample_count=2)
    actual = bootstrap.compute_correlations(x, y)
    for index, weights in enumerate(bootstrap.weights.T):
        x_sample, y_sample = (np.repeat(values, weights[document_indices].astype(int)) for values in (x, y))
        assert bootstrap.compute_mean(x)[index] == pytest.approx(x_sample.mean())
        for name, correlate in SCIPY_CORRELATIONS.items():
            expected = correlate(x_sample, y_sample)[0] if np.ptp(x_sample) and np.ptp(y_sample) else np.nan
            assert actual[name][index] == pytest.approx(expected, nan_ok=True, abs=1e-9)


def test_duplicates_within_document_do_not_narrow_interval():
    points, document_ids = np.random.default_rng(0).normal(size=(2, 30)), np.arange(30)
    original = DocumentBootstrap(document_ids).compute_correlations(*points)
    duplicated = DocumentBootstrap(document_ids.repeat(8)).compute_correlations(*points.repeat(8, axis=1))
    estimate = compute_estimate(original["Spearman"])
    assert estimate == pytest.approx(compute_estimate(duplicated["Spearman"]))
    assert estimate.high - estimate.low == pytest.approx(2 * 1.96 / np.sqrt(29), rel=0.25)


def test_interval_is_omitted_below_minimum_document_count():
    assert compute_estimate(DocumentBootstrap(list("abcd")).compute_mean(np.arange(4.0))) == (1.5, None, None)
