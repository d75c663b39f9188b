import pytest

from leaderboard.ranking.agreement import compute_agreements


def test_metrics_match_known_confusion_matrix(build_table):
    labels = "1" * 20 + "0" * 5 + "1" * 10 + "0" * 15 + "???"
    [result] = compute_agreements(build_table(("a", {"hybrid": "1" * 25 + "0" * 28, "label": labels})))
    assert (result.label_count, result.accuracy) == (50, 70)
    assert (result.false_accepts, result.false_rejects) == (5, 10)
    assert (result.false_accept_rate, result.false_reject_rate) == pytest.approx((25, 100 / 3))
    assert result.kappa == pytest.approx(0.4)
    assert result.interval == pytest.approx((56.25, 80.90), abs=0.01)


def test_kappa_and_false_accept_rate_are_none_without_negatives(build_table):
    [result] = compute_agreements(build_table(("a", {"hybrid": "111", "label": "111"})))
    assert (result.accuracy, result.kappa, result.false_accept_rate) == (100, None, None)
    assert result.interval.low < 50


def test_interval_clusters_errors_by_question(build_table):
    columns = {"hybrid": "1" * 20, "label": "1" * 17 + "000"}
    [single_model] = compute_agreements(build_table(("a", columns)))
    [five_models] = compute_agreements(build_table(*((model, columns) for model in "abcde")))
    assert five_models.interval == pytest.approx(single_model.interval)


def test_reported_skips_missing_verdicts_and_graded_metrics(build_table):
    reported_agreement, _ = compute_agreements(
        build_table(("a", {"reported": "1?", "hybrid": "11", "label": "11"}))
    )
    assert (reported_agreement.method, reported_agreement.label_count, reported_agreement.accuracy) == (
        "reported",
        1,
        100,
    )
    [result] = compute_agreements(build_table(("a", {"reported": "15", "hybrid": "11", "label": "11"})))
    assert result.method == "hybrid"
