import pytest

from leaderboard.ranking.comparison import compare_rankings

STABLE_RUN = "b", {"reported": "1" * 50 + "0" * 50, "hybrid": "1" * 50 + "0" * 50}


def build_run(reported, hybrid, **columns):
    return "a", {"reported": reported, "hybrid": hybrid, **columns}


@pytest.mark.parametrize(
    ("run", "expected_finding"),
    [
        (build_run("0" * 100, "7" * 60 + "0" * 40), "is uncertain of 30% of the answers"),
        (build_run("1" * 100, "0" * 69 + "1" * 31), "rejects 34% of the answers although the file accepts"),
    ],
)
def test_warning_comes_first_and_no_shift_is_a_finding(compare_runs, run, expected_finding):
    diff = compare_runs(run, STABLE_RUN)
    assert diff.summary.startswith(
        f"The hybrid verdicts cannot be trusted on quiz: the judge {expected_finding}"
    )
    assert "Review" in diff.summary
    assert (diff.biggest_mover, diff.get_significant_moves(1), diff.open_rank_count) == (None, (), 2)


def test_failure_on_one_of_many_models_is_found(compare_runs):
    others = [(name, STABLE_RUN[1]) for name in "bcdefghijk"]
    [task] = compare_runs(build_run("1" * 100, "0" * 69 + "1" * 31), *others).unreliable_tasks
    assert task.finding.startswith("rejects 69% of a's answers")


def test_no_answer_rate_ignores_refusals_and_answers_that_the_file_rejects(compare_runs):
    assert "finds no final answer in 50%" in compare_runs(("a", {"hybrid": "c1" * 10})).warning
    assert not compare_runs(("a", {"hybrid": "r1" * 10})).warning
    assert not compare_runs(build_run("01" * 10, "c1" * 10)).warning


def test_large_certain_gain_passes(compare_runs):
    diff = compare_runs(build_run("0" * 100, "1" * 90 + "0" * 10), STABLE_RUN)
    assert (diff.warning, diff.biggest_mover, diff.rows[0].significant) == ("", "a", True)


def test_shift_from_an_unreliable_task_is_not_real_overall(compare_runs):
    runs = [
        (*build_run("1" * 100, "0" * 100), "x"),
        (*STABLE_RUN, "x"),
        ("a", STABLE_RUN[1], "y"),
        (*STABLE_RUN, "y"),
    ]
    diff = compare_runs(*runs)
    assert [entry.task for entry in diff.unreliable_tasks] == ["x"]
    assert diff.result.endswith("depends on uncertain verdicts.")
    assert not compare_runs(*runs, task="y").warning


@pytest.mark.parametrize(
    ("verdicts", "labels", "expected_text"),
    [
        ("71" * 150, "1" * 60 + "?" * 240, None),
        ("71" * 150, "1" * 10 + "?" * 290, "is uncertain"),
        ("1" * 300, "10" * 15 + "?" * 270, "agrees with only 50% of 30 random labels"),
        ("1" * 300, "10" * 150, None),
    ],
)
def test_random_labels_clear_or_raise_the_warning(build_table, verdicts, labels, expected_text):
    warning = compare_rankings(build_table(("a", {"hybrid": verdicts, "label": labels}))).warning
    assert expected_text in warning if expected_text else not warning
