import numpy as np
import pandas as pd
import pytest

from benchmarks.simulation import SimulationConfig, sample_labels
from leaderboard.ranking.comparison import compare_rankings
from leaderboard.ranking.correction import check_judge

# 150 accepted and 50 rejected; 3 of 30 labelled accepts and 5 of 10 labelled rejects are errors.
VERDICTS = "1" * 150 + "0" * 50
LABELS = "1" * 27 + "000" + "?" * 120 + "11111" + "00000" + "?" * 40
SIMULATION = SimulationConfig(np.linspace(0, 2, 5), np.full(5, 0.1), (400,))


def check_judge_with_random_labels(table):
    sources = pd.Categorical(np.where(table["label"].notna(), "file", None))
    return check_judge(table.assign(label_source=sources), "hybrid", random_labels=True)


def test_estimate_approaches_the_labelled_error_rates(build_table):
    check = check_judge(build_table(("a", {"hybrid": VERDICTS * 5, "label": LABELS * 5})), "hybrid")
    [row] = check.rows
    assert (row.final_score, row.corrected) == (76, pytest.approx(75 * 0.9 + 25 * 0.5, abs=0.5))
    assert check.summary.startswith("The hybrid verdicts agree with 80.0% of 200 random labels")


def test_interval_widens_when_labels_contain_no_error(build_table):
    table = build_table(("a", {"hybrid": VERDICTS, "label": "1" * 30 + "?" * 120 + "0" * 10 + "?" * 40}))
    corrected = check_judge(table, "hybrid").rows[0].interval
    uncorrected = compare_rankings(table).rows[0].after.interval
    assert corrected.low < uncorrected.low - 2
    assert corrected.high > uncorrected.high + 0.5


def test_fully_labelled_score_equals_label_score(build_table):
    table = build_table(("a", {"hybrid": "1" * 10, "label": "1111110000"}), source="file")
    check = check_judge(table, "hybrid")
    expected = compare_rankings(build_table(("a", {"hybrid": "1111110000"}))).rows[0].after
    assert (check.rows[0].corrected, check.notes) == (expected.score, ())
    assert check.rows[0].interval == pytest.approx(expected.interval)


def test_picked_labels_give_no_estimate(build_table):
    labels = "?" * 150 + "1" * 30 + "?" * 20
    check = check_judge(build_table(("a", {"hybrid": VERDICTS, "label": labels}), source="picked"), "hybrid")
    assert (check.rows, check.picked_label_count, check.agreements) == ((), 30, ())


@pytest.mark.parametrize("is_selection_first", [True, False])
def test_score_is_unbiased_for_either_labelling_order(is_selection_first):
    rng = np.random.default_rng(0)
    table = SimulationConfig(np.array([-2.0]), np.zeros(1), (4000,), judge_error_rate=0.15).sample_table(rng)
    errors = table["label"] != table["hybrid"]
    is_sampled = (rng.random(len(table)) < 0.1) & ~(errors & is_selection_first)
    sources = pd.Categorical(np.select([is_sampled, errors], ["random", "picked"], None))
    labelled = table.assign(label=table["label"].where(is_sampled | errors), label_source=sources)
    [row] = check_judge(labelled.assign(label_order=1 + (is_sampled == is_selection_first)), "hybrid").rows
    assert row.interval.low < 100 * table["label"].mean() < row.interval.high
    assert row.corrected == pytest.approx(100 * table["label"].mean(), abs=2)


def test_manually_selected_errors_are_not_counted_twice(build_table):
    sampled_table = build_table(("a", {"hybrid": VERDICTS, "label": LABELS}))
    table = build_table(("a", {"hybrid": VERDICTS, "label": LABELS[:190] + "1" * 10}))
    table["label_source"] = table["label_source"].cat.add_categories("picked")
    table.loc[190:, ["label_source", "label_order"]] = "picked", 1
    scores = [check_judge(labelled, "hybrid").rows[0].corrected for labelled in (sampled_table, table)]
    assert scores[0] == pytest.approx(scores[1])


def test_labels_of_one_model_correct_another_with_a_wider_interval(build_table):
    unlabelled_run = "b", {"hybrid": VERDICTS, "label": "?" * 200}
    check = check_judge(build_table(("a", {"hybrid": VERDICTS, "label": LABELS}), unlabelled_run), "hybrid")
    labelled, unlabelled = check.rows
    assert unlabelled.corrected > unlabelled.final_score
    assert np.ptp(unlabelled.interval) > np.ptp(labelled.interval)


def test_judge_that_fails_on_one_task_is_corrected_there(build_table):
    low_error_columns = {"hybrid": "1" * 200, "label": "1" * 150 + "?" * 50}
    high_error_columns = {"hybrid": "1" * 200, "label": "10" * 10 + "?" * 180}
    [row] = check_judge(
        build_table(("a", low_error_columns, "x"), ("a", high_error_columns, "y")), "hybrid"
    ).rows
    assert row.corrected == pytest.approx(75, abs=3)


@pytest.mark.slow
def test_partial_label_column_is_used_when_declared_random():
    rng = np.random.default_rng(0)
    for _ in range(30):
        check = check_judge_with_random_labels(sample_labels(SIMULATION.sample_table(rng), 40, rng))
        assert check.random_label_count == 200
        assert "treated as a random sample" in check.notes[0]


@pytest.mark.parametrize("condition", ["regex != hybrid", "hybrid == 0 and question < 100"])
def test_biased_label_column_is_treated_as_non_random(condition):
    table = SIMULATION.sample_table(np.random.default_rng(0))
    check = check_judge_with_random_labels(table.assign(label=table["label"].where(table.eval(condition))))
    assert (check.random_label_count, check.agreements) == (0, ())
    assert "treated as hand-picked" in check.notes[0]


def test_partial_label_column_is_non_random_except_in_fully_labelled_runs(build_table):
    runs = ("a", {"hybrid": VERDICTS, "label": LABELS}), ("b", {"hybrid": VERDICTS, "label": VERDICTS})
    check = check_judge(build_table(*runs, source="file"), "hybrid")
    assert (check.random_label_count, check.picked_label_count) == (200, 40)


def test_check_without_labels_has_no_rows(build_table):
    check = check_judge(build_table(("a", {"hybrid": "10"})), "hybrid")
    assert (check.rows, check.summary) == ((), "No answer has a label yet, so the judge is unchecked.")


def test_check_is_independent_of_row_order():
    rng = np.random.default_rng(0)
    config = SimulationConfig(np.arange(3.0), np.zeros(3), (70, 130), repeat_count=2)
    table = sample_labels(config.sample_table(rng), 50, rng)
    shuffled, original = (
        check_judge(rows, "hybrid").rows for rows in (table.sample(frac=1, random_state=0), table)
    )
    assert [(row.corrected, *row.interval) for row in shuffled] == [
        pytest.approx((row.corrected, *row.interval)) for row in original
    ]
