import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import log_softmax, softmax

from judge.errors import RecountError
from judge.rating.decoding import LogProbMatrix, ScoreEstimator, compute_contrast_weight
from judge.rating.types import Scale, ScoreLogProbs

LOG_PROBS = arrays(float, (6, 5), elements=st.floats(-30, 0))


def decode_scores(main, assistant, weight, estimator=ScoreEstimator.ARGMAX, upper_bound=None):
    pairs = [[ScoreLogProbs(row, upper_bound) for row in rows] for rows in zip(main, assistant, strict=True)]
    matrix = LogProbMatrix.from_pairs(Scale(2, 6), pairs, ["document"] * len(pairs))
    return matrix.decode_scores(estimator, weight).tolist()


def build_matrix(main, document_ids):
    pairs = [(ScoreLogProbs(row), ScoreLogProbs(row)) for row in main]
    return LogProbMatrix.from_pairs(Scale(2, 6), pairs, document_ids)


@given(LOG_PROBS, LOG_PROBS)
def test_calibration_cancels_any_bias_shared_by_a_document(main, biases):
    document_indices = np.array([0, 1, 0, 1, 1, 0])
    means = np.array([main[document_indices == index].mean(axis=0) for index in document_indices])
    matrix = build_matrix(main + biases[document_indices], document_indices.astype(str))
    assert matrix.decode_calibrated_scores() == pytest.approx(softmax(main - means, axis=1) @ np.arange(2, 7))


@given(LOG_PROBS)
def test_selecting_rows_preserves_calibrated_scores(main):
    matrix, mask = build_matrix(main, list("aaabbb")), np.arange(6) % 2 == 0
    expected = matrix.decode_calibrated_scores()[mask]
    assert matrix.select_rows(mask).decode_calibrated_scores().tolist() == expected.tolist()


def test_calibration_ignores_missing_scores():
    main = [[-1, -3, None, None, None], [-3, -1, None, None, None], [None] * 5]
    expected = [2 + softmax([1, -1])[1], 2 + softmax([-1, 1])[1], np.nan]
    assert build_matrix(main, list("aaa")).decode_calibrated_scores() == pytest.approx(expected, nan_ok=True)


@given(LOG_PROBS, LOG_PROBS)
def test_zero_weight_equals_greedy(main, assistant):
    assert decode_scores(main, assistant, 0) == (2 + main.argmax(axis=1)).tolist()


@given(LOG_PROBS, LOG_PROBS, st.floats(0, 2), st.floats(0.5, 5))
def test_temperature_divides_weight(main, assistant, weight, temperature):
    expected = softmax(main - weight * log_softmax(assistant / temperature, axis=1), axis=1) @ np.arange(2, 7)
    contrast_weight = compute_contrast_weight(weight, temperature)
    actual = decode_scores(main, assistant, contrast_weight, ScoreEstimator.EXPECTATION)
    assert actual == pytest.approx(expected)


def test_contrast_removes_shared_mode():
    main, assistant = np.log([[0.05, 0.05, 0.5, 0.35, 0.05]]), np.log([[0.05, 0.05, 0.8, 0.05, 0.05]])
    assert [decode_scores(main, assistant, weight) for weight in (0, 0.5)] == [[4], [5]]


def test_score_missing_from_assistant_remains_candidate():
    main, assistant = [[-0.5, -1, None, None, None]], [[None, -0.1, None, None, None]]
    assert decode_scores(main, assistant, 1, upper_bound=-4) == [2]


@pytest.mark.parametrize("estimator", ScoreEstimator)
def test_item_without_log_probs_decodes_to_nan(estimator):
    assert np.isnan(decode_scores([[None] * 5], [[-1] * 5], 0.5, estimator)).all()


@pytest.mark.parametrize(("weight", "temperature"), [(-1, 1), (1, 0), (np.nan, 1), (np.inf, 1), (1e308, 1)])
def test_invalid_weight_or_temperature_raises(weight, temperature):
    with pytest.raises(RecountError, match="Lambda must"):
        compute_contrast_weight(weight, temperature)
