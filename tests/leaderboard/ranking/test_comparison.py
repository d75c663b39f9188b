import subprocess
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks.simulation import SimulationConfig
from judge.errors import RecountError
from leaderboard.ranking import statistics
from leaderboard.ranking.causes import find_answer_causes
from leaderboard.ranking.comparison import compare_rankings
from leaderboard.ranking.statistics import compute_kendall_tau, compute_ranks
from leaderboard.ranking.table import get_default_methods


def encode_run(model, regex_failure="0", **correct_counts):
    """Return a run of 100 questions, of which each method accepts the first `correct_counts[method]`."""
    columns = {
        method: ("1" * correct_count).ljust(100, "0") for method, correct_count in correct_counts.items()
    }
    return model, columns | {"regex": columns["regex"].replace("0", regex_failure)}


def build_stable_run(model, correct_count):
    return encode_run(model, regex=correct_count, hybrid=correct_count)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"regex": "10", "bert": "10", "hybrid": "10"}, ("regex", "hybrid")),
        ({"reported": "10", "regex": "10", "hybrid": "10"}, ("reported", "hybrid")),
        ({"reported": "15", "regex": "10", "hybrid": "10"}, ("regex", "hybrid")),
        ({"reported": "11110?", "regex": "111100", "bert": "111100"}, ("regex", "bert")),
        ({"reported": "11110?", "bert": "111100"}, ("reported", "bert")),
        ({"reported": "1?", "bert": "10"}, ("bert", "bert")),
        ({"reported": "10", "regex": "10"}, ("reported", "regex")),
        ({"reported": "15", "hybrid": "10"}, ("hybrid", "hybrid")),
        ({"reported": "10"}, ("reported", "reported")),
    ],
)
def test_default_methods_follow_priority(build_table, columns, expected):
    assert get_default_methods(build_table(("a", columns))) == expected


@pytest.mark.parametrize("options", [{"method": "llm"}, {"baseline": "reported"}, {"task": "other"}])
def test_unknown_method_or_task_raises(compare_runs, options):
    with pytest.raises(RecountError):
        compare_runs(build_stable_run("a", 50), **options)


def test_summary_reports_largest_rank_shift_and_cause(compare_runs):
    shifted_run = encode_run("a", regex=10, hybrid=90, regex_failure="p")
    diff = compare_runs(shifted_run, build_stable_run("b", 60), build_stable_run("c", 40))
    assert diff.summary == (
        "The biggest mover is a, up 2 ranks from 3rd under regex to 1st under hybrid (+80.0 points), "
        "mostly because hybrid accepts answers that regex did not parse."
    )
    assert [row.model for row in diff.get_significant_moves(2)] == ["a"]
    assert diff.get_significant_moves(3) == ()
    assert diff.tau == pytest.approx(-1 / 3)


def test_near_tie_swap_is_not_significant(compare_runs):
    diff = compare_runs(encode_run("a", regex=50, hybrid=52), build_stable_run("b", 51))
    assert diff.summary.startswith("No change of rank stands out from noise; the largest is a, from 2nd")
    assert diff.get_significant_moves(1) == ()


def test_small_sample_has_no_significant_rank_shift(build_table):
    table = build_table(("a", {"regex": "000", "hybrid": "111"}), ("b", {"regex": "111", "hybrid": "000"}))
    diff = compare_rankings(table)
    assert diff.get_significant_moves(1) == ()
    assert all(row.after.rank_range == (1, 2) for row in diff.rows)


def test_unchanged_ranks_have_no_largest_shift(compare_runs):
    diff = compare_runs(build_stable_run("a", 90), build_stable_run("b", 50))
    assert diff.summary == "Every model has the same rank under regex and hybrid."
    assert diff.biggest_mover is None
    assert [row.after.rank_range for row in diff.rows] == [(1, 1), (2, 2)]
    assert [row.shift_interval for row in diff.rows] == [(0, 0), (0, 0)]


def test_single_model_summary_reports_both_scores(compare_runs):
    diff = compare_runs(("a", {"regex": "1p", "hybrid": "11"}))
    assert diff.summary.startswith("a scores 50.0% under regex and 100.0% under hybrid")
    assert diff.tau is None


def test_single_method_produces_ranking_without_shifts(compare_runs):
    diff = compare_runs(("a", {"bert": "17"}), ("b", {"bert": "13"}))
    assert diff.summary.startswith("a leads under bert with 100.0%")
    assert (diff.causes, [row.shift for row in diff.rows]) == ((), [0, 0])


@pytest.mark.parametrize(("threshold", "score"), [(0, 75), (0.3, 75), (0.5, 50), (1, 25)])
def test_threshold_affects_only_judged_verdicts(compare_runs, threshold, score):
    assert compare_runs(("a", {"hybrid": "1730"}), threshold=threshold).rows[0].after.score == score


def test_perfect_score_has_wilson_interval(compare_runs):
    expected = np.multiply(stats.binomtest(100, 100).proportion_ci(method="wilson"), 100)
    assert compare_runs(build_stable_run("a", 100)).rows[0].after.interval == pytest.approx(expected)


def test_duplicate_answers_do_not_narrow_interval(compare_runs):
    single_row, repeated_row = (
        compare_runs(*[build_stable_run("a", 60)] * copy_count).rows[0] for copy_count in (1, 3)
    )
    assert single_row.after == repeated_row.after


def test_graded_baseline_has_no_causes(build_table):
    _, columns = encode_run("a", regex=10, hybrid=95)
    graded_run = "a", columns | {"reported": "5" * 50 + "0" * 50}
    table = build_table(graded_run, encode_run("b", reported=60, regex=60, hybrid=60))
    assert compare_rankings(table).rows[0].scores["reported"] == 25
    diff = compare_rankings(table, "reported")
    assert (diff.graded, diff.causes) == (True, ())
    assert diff.summary.endswith("need not be formatting.")


def test_missing_reported_verdict_is_not_incorrect(build_table):
    reported = {"a": "1111?", "b": "11100", "c": "????1"}
    columns = {"regex": "11110", "hybrid": "11110"}
    table = build_table(*((model, columns | {"reported": codes}) for model, codes in reported.items()))
    default_diff = compare_rankings(table)
    first, *other_scores = (row.scores.get("reported") for row in default_diff.rows)
    assert 80 < first <= 100
    assert other_scores == [60, None]
    assert "missing on 5 answers" in default_diff.notes[0]
    reported_diff = compare_rankings(table, "reported")
    assert [(row.model, row.missing_count) for row in reported_diff.rows] == [("a", 1), ("b", 0)]
    assert (reported_diff.rows[1].before.score, reported_diff.rows[1].after.score) == (60, 80)
    assert reported_diff.unranked[0].reason == "has a reported verdict on 1 of the 5 questions of quiz"


def test_task_without_reported_verdicts_has_note(build_table):
    runs = [("a", {"reported": codes, "hybrid": "10"}, task) for task, codes in [("x", "10"), ("y", "??")]]
    diff = compare_rankings(build_table(*runs), "reported", task="y")
    assert diff.rows == ()
    assert "2 answers with no reported verdict" in diff.notes[0]


def test_change_splits_into_causes(compare_runs):
    [row] = compare_runs(("a", {"regex": "pp0u111100", "hybrid": "17110u1100"})).rows
    assert row.causes == {"not_parsed": 20, "mismatched": 10, "wrongly_credited": -10, "undecided": 0}
    assert (row.change, row.gained, row.lost) == (20, 4, 2)


def test_regex_explains_reported_only_where_both_reject(compare_runs):
    [row] = compare_runs(("a", {"reported": "00011", "regex": "p0111", "hybrid": "11101"})).rows
    assert row.causes == {"not_parsed": 20, "mismatched": 20, "wrongly_credited": -20, "unexplained": 20}


def test_outcomes_separate_no_answer_undecided_and_incorrect(compare_runs):
    outcomes = compare_runs(("a", {"hybrid": "1173000cru"})).rows[0].outcomes
    assert (outcomes.correct, outcomes.incorrect, outcomes.no_answer, outcomes.undecided) == (30, 40, 20, 10)
    assert outcomes.no_answer_by_reason == {"cut_off": 10, "refused": 10}


def test_undecided_answers_are_counted_per_method(compare_runs):
    undecided_run = "a", {"regex": "uu10", "hybrid": "1u10"}
    diff = compare_runs(undecided_run, ("b", {"regex": "1100", "hybrid": "1100"}))
    counts = [row.undecided_counts for row in diff.rows]
    assert counts == [{"regex": 2, "hybrid": 1}, {"regex": 0, "hybrid": 0}]
    assert "2 answers under regex and 1 answer under hybrid" in diff.notes[-1]


def test_rank_shift_is_omitted_if_regex_disagrees_with_harness(build_table):
    unparsed_run = encode_run("a", reported=83, regex=0, hybrid=85, regex_failure="p")
    table = build_table(unparsed_run, encode_run("b", reported=40, regex=40, hybrid=40))
    diff = compare_rankings(table, "regex")
    assert diff.summary.startswith("No rank shift from regex is shown. The regex preset does not reproduce")
    assert "a 0.0% on quiz, where the file reports 83.0%" in diff.summary
    assert [(row.model, row.shift) for row in diff.rows] == [("a", 0), ("b", 0)]
    assert "does not reproduce" in compare_rankings(table).notes[0]


def test_rank_shift_is_reported_if_regex_reproduces_harness(build_table):
    unparsed_run = encode_run("a", reported=0, regex=0, hybrid=85, regex_failure="p")
    table = build_table(unparsed_run, encode_run("b", reported=40, regex=40, hybrid=40))
    assert len(compare_rankings(table, "regex").get_significant_moves(1)) == 2


def test_task_scores_cover_both_methods(compare_runs):
    runs = ("a", {"regex": "1p", "hybrid": "11"}, "x"), ("a", {"regex": "1", "hybrid": "0"}, "y")
    [row] = compare_runs(*runs).rows
    assert row.task_scores == {"regex": {"x": 50, "y": 100}, "hybrid": {"x": 100, "y": 0}}


CODE_ALPHABETS = {"reported": "1110000?", "regex": "110pu", "hybrid": "111000cru73 "}
COLUMNS = st.fixed_dictionaries(
    {name: st.text(codes, min_size=6, max_size=6).filter(str.strip) for name, codes in CODE_ALPHABETS.items()}
)
RUNS = st.lists(st.tuples(st.sampled_from("abc"), COLUMNS, st.sampled_from("xxy")), min_size=1, max_size=8)


@given(RUNS, st.permutations(["reported", "regex", "hybrid"]))
@pytest.mark.slow
def test_invariants_hold_for_any_table(build_table, runs, methods):
    table = build_table(*runs, ("a", {"reported": "1", "regex": "1", "hybrid": "1"}, "x"))
    diff = compare_rankings(table, *methods[:2])
    assert len(diff.rows) + len(diff.unranked) == table["model"].nunique()
    assert np.sum(list(find_answer_causes(table, *methods[:2], 0.5).values()), axis=0).max() <= 1
    for row in diff.rows:
        outcomes = row.outcomes
        assert sum(row.causes.values()) == pytest.approx(row.after.score - row.before.score, abs=1e-8)
        assert (
            outcomes.correct + outcomes.incorrect + outcomes.no_answer + outcomes.undecided
            == pytest.approx(100)
        )
        assert 0 <= row.after.interval.low <= row.after.score <= row.after.interval.high <= 100
        assert row.after.rank_range.low <= row.after.rank <= row.after.rank_range.high
        assert row.shift_interval.low <= row.shift <= row.shift_interval.high
        assert row.change_interval.low <= row.change <= row.change_interval.high


@pytest.mark.parametrize(
    ("task_sizes", "repeat_count", "missing_rate"), [((70, 130), 3, 0), ((5000,), 1, 0), ((70, 130), 1, 0.1)]
)
@pytest.mark.slow
def test_comparison_is_independent_of_row_order_and_ids(task_sizes, repeat_count, missing_rate):
    rng = np.random.default_rng(0)
    config = SimulationConfig(rng.random(12) / 3, rng.random(12) / 9, task_sizes, repeat_count)
    table = replace(config, missing_rates=missing_rate).sample_table(rng)
    shuffled_table = table.sample(frac=1, random_state=1).assign(
        question=lambda rows: rng.permutation(sum(task_sizes))[rows["question"]],
        model=lambda rows: rows["model"].cat.reorder_categories(rows["model"].cat.categories[::-1]),
    )
    assert compare_rankings(shuffled_table) == compare_rankings(table)


@pytest.mark.parametrize("seed", range(4))
def test_near_ties_are_independent_of_row_order(seed):
    rng = np.random.default_rng(seed)
    table = SimulationConfig(rng.random(30) / 3, rng.random(30) / 9, (70,)).sample_table(rng)
    assert compare_rankings(table.sample(frac=1, random_state=1)) == compare_rankings(table)


def test_comparison_is_independent_of_block_size(monkeypatch):
    rng = np.random.default_rng(0)
    table = SimulationConfig(np.linspace(0, 2, 13), np.r_[np.zeros(12), 0.6], (300,)).sample_table(rng)
    expected = compare_rankings(table)
    monkeypatch.setattr(statistics, "MAX_BLOCK_CELLS", 40)
    assert expected.get_significant_moves(1)
    assert compare_rankings(table) == expected


@pytest.mark.parametrize(("task_count", "max_bytes"), [(1, 150e6), (2500, 20e6)])
@pytest.mark.slow
def test_memory_is_not_quadratic_in_model_count(build_table, task_count, max_bytes):
    runs = [
        (f"m{index}", {"regex": f"{index % 8:03b}", "hybrid": f"{index % 7:03b}"}, f"t{index % task_count}")
        for index in range(2500)
    ]
    table = build_table(*runs)
    tracemalloc.start()
    try:
        compare_rankings(table)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < max_bytes


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=2, max_size=12))
def test_ranks_and_tau_match_scipy(pairs):
    first, second = np.array(pairs).T
    assert compute_ranks(first).tolist() == stats.rankdata(-first, method="min").tolist()
    expected = stats.kendalltau(first, second).statistic
    assert compute_kendall_tau(first, second) == (None if np.isnan(expected) else pytest.approx(expected))


@pytest.mark.slow
def test_ranking_does_not_import_scipy(pytestconfig):
    code = "import sys; from leaderboard.ranking import comparison, correction; print('scipy' in sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", code], cwd=pytestconfig.rootpath, timeout=120)
    assert output.strip() == b"False"


@pytest.mark.parametrize("large_task_correct_count", [400, 399, 380])
def test_small_task_with_maximum_score_widens_overall_interval(compare_runs, large_task_correct_count):
    large_run = "a", {"hybrid": ("1" * large_task_correct_count).ljust(400, "0")}, "y"
    after = compare_runs(("a", {"hybrid": "1" * 10}, "x"), large_run).rows[0].after
    # The lower bound for 10 of 10 is 72%, which lowers the mean of the two tasks by 14 points.
    assert 12 < after.score - after.interval.low < 20
