import numpy as np
import pytest

from benchmarks.review import measure_review
from benchmarks.simulation import SimulationConfig, label_by_impact
from leaderboard.ranking.label_samples import find_random_labels
from leaderboard.ranking.review import RANDOM_LABEL_PERIOD, ReviewQueue


def select_next(table, groups=None):
    return ReviewQueue(table, np.arange(len(table)) if groups is None else groups).select_next(table)


def sample_uncertain_table(rng, model_count=5, question_count=60):
    """The judge is uncertain of 10% of the answers, and accepts them although half are incorrect."""
    config = SimulationConfig(
        np.zeros(model_count), np.zeros(model_count), (question_count,), judge_error_rate=0.005
    )
    table = config.sample_table(rng)
    is_uncertain = rng.random(len(table)) < 0.1
    table.loc[is_uncertain, ["hybrid", "hybrid_uncertain"]] = 0.6, True
    return table


def test_uncertain_answer_of_an_open_rank_is_first(build_table):
    runs = {"a": "1111111117", "b": "1111700000", "c": "1111000000"}
    selection = select_next(build_table(*((name, {"hybrid": codes}) for name, codes in runs.items())))
    assert (selection.row, selection.source) == (14, "impact")


def test_larger_group_is_first(build_table):
    table = build_table(*((name, {"hybrid": "77"}) for name in "abc"))
    selection = select_next(table, np.array([0, 1, 2, 1, 3, 1]))
    assert (selection.row, selection.equivalent_rows.tolist()) == (1, [3, 5])


def test_random_sample_is_a_prefix_of_the_random_order():
    rng = np.random.default_rng(0)
    table = sample_uncertain_table(rng, question_count=20)
    table = label_by_impact(table, 50, rng, np.arange(len(table)))
    is_random, _ = find_random_labels(table, False)
    assert (table["label_source"] == "random").sum() == 50 // RANDOM_LABEL_PERIOD < is_random.sum()
    assert sorted(table["sample_key"][is_random]) == list(range(is_random.sum()))


@pytest.mark.slow
def test_queue_halves_the_score_error_of_random_labelling_with_valid_intervals():
    table = sample_uncertain_table(np.random.default_rng(0), model_count=10, question_count=80)
    metrics = dict(measure_review(table, np.arange(len(table)), 100, 3))
    assert metrics["queue"]["final score error"] < metrics["random"]["final score error"] / 2
    assert metrics["queue"]["coverage"] >= 93
