import numpy as np
import pytest
from scipy import stats

from benchmarks.simulation import SimulationConfig
from judge.errors import RecountError
from leaderboard.ranking.pairwise import compare_models


@pytest.mark.parametrize(("wins", "losses"), [(6, 0), (5, 0), (12, 20), (7, 7), (700, 600)])
def test_p_value_matches_exact_mcnemar_test(build_table, wins, losses):
    table = build_table(
        ("a", {"hybrid": "1" * wins + "0" * losses + "1100"}),
        ("b", {"hybrid": "0" * wins + "1" * losses + "1100"}),
    )
    result = compare_models(table, "a", "b", "hybrid")
    assert (result.first_wins, result.second_wins) == (wins, losses)
    assert result.p_value == pytest.approx(stats.binomtest(wins, wins + losses).pvalue)
    assert result.difference == pytest.approx(100 * (wins - losses) / (wins + losses + 4))


def test_small_task_differences_are_enumerated(build_table):
    small_task = ("a", {"hybrid": "1111000000"}, "x"), ("b", {"hybrid": "0" * 10}, "x")
    large_task = ("a", {"hybrid": "0" * 500}, "y"), ("b", {"hybrid": "1" + "0" * 499}, "y")
    table = build_table(*small_task, *large_task)
    assert compare_models(table, "a", "b", "hybrid").p_value == pytest.approx(2 / 2**4)


def test_normal_approximation_is_close_to_exact_p_value(build_table):
    # Each task's size, and the number of questions that only a and only b answered correctly.
    tasks = [(10, 3, 0), (100, 22, 18), (200, 45, 35), (400, 70, 80)]
    runs = []
    for size, wins, losses in tasks:
        runs.append(("a", {"hybrid": ("1" * wins).ljust(size, "0")}, str(size)))
        runs.append(("b", {"hybrid": ("0" * wins + "1" * losses).ljust(size, "0")}, str(size)))
    sizes, wins, losses = np.array(tasks).T
    successes = np.random.default_rng(0).binomial(wins + losses, 0.5, (200_000, len(tasks)))
    totals = (2 * successes - wins - losses) @ (400 // sizes)
    exact_p_value = np.mean(np.abs(totals) >= (wins - losses) @ (400 // sizes))
    assert compare_models(build_table(*runs), "a", "b", "hybrid").p_value == pytest.approx(
        exact_p_value, abs=0.003
    )


def test_identical_models_tie_with_nonzero_interval(build_table):
    table = build_table(("a", {"hybrid": "1100"}), ("b", {"hybrid": "1100"}))
    result = compare_models(table, "a", "b", "hybrid")
    assert (result.summary, result.p_value) == ("a and b are level on 4 questions.", 1)
    assert result.interval.low < 0 < result.interval.high


def test_unranked_models_are_compared_on_common_questions(build_table):
    runs = {"a": "1111000000", "b": "1111111111", "c": "1111      ", "d": "1000      "}
    table = build_table(*((model, {"hybrid": verdicts}) for model, verdicts in runs.items()))
    result = compare_models(table, "d", "c", "hybrid")
    assert result.summary.startswith("c leads d by 75.0 points on 4 questions")
    for other_model in ("a", "c", "nobody"):
        with pytest.raises(RecountError):
            compare_models(table, "c", other_model, "hybrid")


@pytest.mark.slow
def test_false_positive_rate_holds_with_unequal_tasks_and_repeats():
    rng = np.random.default_rng(0)
    config = SimulationConfig(np.zeros(2), np.zeros(2), (20, 100), repeat_count=3)
    results = [compare_models(config.sample_table(rng), *config.models, "hybrid") for _ in range(800)]
    assert 0.01 <= np.mean([result.significant for result in results]) <= 0.075
    assert np.mean([result.interval.low <= 0 <= result.interval.high for result in results]) >= 0.93
