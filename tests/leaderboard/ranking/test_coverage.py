"""Short runs of the simulations in benchmarks/coverage.py."""

from functools import partial

import numpy as np
import pytest

from benchmarks import coverage
from benchmarks.review import measure_review
from benchmarks.simulation import SimulationConfig
from leaderboard import run_audit
from leaderboard.ranking import bootstrap
from leaderboard.ranking.score_matrix import ScoreMatrix

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("make_config", "trial_count"),
    [
        (coverage.vary_abilities(40, (200,), -1, 2), 25),
        (coverage.vary_abilities(40, (200,), 1, 1.3), 25),
        (coverage.vary_abilities(15, (30, 120), -1, 2, repeat_count=3), 60),
        (coverage.drop_answers(coverage.vary_abilities(40, (200,), -1, 2), 0.1), 25),
        (coverage.drop_answers(coverage.vary_abilities(6, (500,), -1, 2), 0.15, on_hard_questions=True), 80),
    ],
    ids=[
        "wide ability range",
        "narrow ability range",
        "tasks and repeat_count",
        "missing at random",
        "missing not at random",
    ],
)
def test_intervals_cover_true_values(make_config, trial_count):
    coverage_rates = coverage.measure_interval_coverage(make_config, trial_count)
    assert 93 <= coverage_rates["score"] <= 97
    assert min(coverage_rates["rank"], coverage_rates["shift"], coverage_rates["change"]) >= 93


def test_bonferroni_rank_intervals_cover_true_ranks():
    make_config = coverage.vary_abilities(bootstrap.MAX_PAIRWISE_MODELS + 1, (200,), -1, 2)
    assert coverage.measure_interval_coverage(make_config, 2)["rank"] >= 93


def test_equivalent_methods_produce_no_significant_rank_shift():
    rates = coverage.measure_move_rates(partial(coverage.build_null_config, 1, 200, 0.1, 0), 50)
    assert rates["false move"] <= 6


def test_injected_rank_shift_is_detected():
    rates = coverage.measure_move_rates(partial(coverage.build_single_outlier_config, 0.3, 300), 10)
    assert rates["true move"] == 100


@pytest.mark.parametrize("judge_error_rate", [0.01, 0.1])
def test_corrected_intervals_are_valid(judge_error_rate):
    config = SimulationConfig(np.linspace(-1, 4, 5), np.zeros(5), (400,), judge_error_rate=judge_error_rate)
    sample_table = partial(coverage.sample_simulated_table, config)
    metrics = coverage.measure_corrected_coverage(sample_table, "hybrid", 200, 60)
    assert metrics["coverage"] >= 93


@pytest.mark.parametrize("question_count", [300, 3 * bootstrap.MAX_RESAMPLING_UNITS + 5])
def test_bootstrap_variance_matches_closed_form(question_count):
    config = SimulationConfig(np.zeros(3), np.zeros(3), (50, question_count))
    matrix = ScoreMatrix.from_table(config.sample_table(np.random.default_rng(0)))
    credit_matrix = matrix.average_repeats(matrix.table["hybrid"].to_numpy())
    resampled_scores = bootstrap.resample_scores(matrix, credit_matrix)
    assert resampled_scores.var(axis=0) == pytest.approx(matrix.compute_variances(credit_matrix), rel=0.12)


@pytest.mark.parametrize("name", ["evouna_nq", "facts_parametric"])
def test_corrected_intervals_cover_labelled_scores(public_data, name):
    audit = run_audit(public_data / "dev" / f"{name}.jsonl.gz", ["hybrid"], db="sqlite://")
    for _, metrics in measure_review(*audit.load_grouped_table(), 100, 10):
        assert metrics["coverage"] >= 93
