import pytest

from leaderboard import run_audit
from leaderboard.ranking.comparison import compare_rankings
from leaderboard.ranking.correction import check_judge
from leaderboard.ranking.pairwise import compare_models
from leaderboard.readers import read_answers
from tests.paths import FIXTURES_DIRECTORY

TABLES_DIRECTORY = FIXTURES_DIRECTORY / "tables"


def build_run(model, verdicts, *task):
    return model, {"hybrid": verdicts}, *task


def build_runs(**verdicts_by_model):
    return [build_run(model, verdicts) for model, verdicts in verdicts_by_model.items()]


def get_scores(diff):
    return {row.model: row.after.score for row in diff.rows}


def test_overall_score_is_mean_over_tasks(build_table):
    table = build_table(build_run("a", "1" * 8, "big"), build_run("a", "10", "small"))
    assert get_scores(compare_rankings(table)) == {"a": 75}
    assert get_scores(compare_rankings(table, task="small")) == {"a": 50}


def test_repeats_are_averaged_per_question(compare_runs):
    diff = compare_runs(*(build_run("a", verdicts) for verdicts in ("10", "1 ", "0 ", "1 ")))
    assert get_scores(diff) == {"a": 37.5}
    assert diff.questions == 2
    assert "Repeated samples of a question are averaged." in diff.notes


def test_missing_answers_do_not_change_other_scores(compare_runs):
    diff = compare_runs(*build_runs(a="1111111100", b="0000111111", c="11000000  "))
    assert get_scores(diff) == {"a": 80, "b": 60, "c": pytest.approx(27, abs=4)}
    assert diff.notes[0].startswith("Missing, for c: 2 answers (6.7%).")


def test_missing_hard_questions_does_not_raise_score(compare_runs):
    complete_verdicts = "1" * 80 + "0" * 20
    diff = compare_runs(*build_runs(a=complete_verdicts, b=complete_verdicts, c="1" * 80))
    assert get_scores(diff)["c"] == pytest.approx(80, abs=1)
    assert all(row.after.rank_range == (1, 3) for row in diff.rows)


def test_missing_easy_questions_does_not_lower_score(compare_runs):
    complete_verdicts = "1" * 50 + "0" * 50
    diff = compare_runs(
        *build_runs(a=complete_verdicts, b=complete_verdicts, c=complete_verdicts[20:].rjust(100))
    )
    assert get_scores(diff)["c"] == pytest.approx(50, abs=1)


def test_perfect_models_tie_despite_missing_answers(compare_runs):
    runs = [build_run(model, "1" * index + " " + "1" * (4 - index)) for index, model in enumerate("abcd")]
    diff = compare_runs(*runs)
    assert (diff.questions, get_scores(diff)) == (5, dict.fromkeys("abcd", 100))


@pytest.mark.parametrize(("short_size", "short_count"), [(10, 1), (10, 2), (10, 30), (50, 3), (100, 1)])
def test_short_runs_do_not_reduce_question_set_of_full_run(compare_runs, short_size, short_count):
    short_runs = [build_run(f"short{index}", "1" * short_size) for index in range(short_count)]
    diff = compare_runs(build_run("full", "0" * 10 + "1" * 190), *short_runs)
    assert (get_scores(diff), len(diff.unranked)) == ({"full": 95}, short_count)


@pytest.mark.parametrize("small_task_size", [1, 9])
def test_task_below_min_size_is_excluded_from_overall_score(build_table, small_task_size):
    large_task_runs = (
        build_run("good", "1" * 90 + "0" * 10, "large"),
        build_run("poor", "1" * 30 + "0" * 70, "large"),
    )
    small_task_runs = (
        build_run("good", "0" * small_task_size, "tiny"),
        build_run("poor", "1" * small_task_size, "tiny"),
    )
    table = build_table(*large_task_runs, *small_task_runs)
    assert get_scores(compare_rankings(table)) == {"good": 90, "poor": 30}
    assert compare_rankings(table).notes[0].endswith("as much as a large task: tiny.")
    assert get_scores(compare_rankings(table, task="tiny")) == {"poor": 100, "good": 0}
    assert compare_models(table, "good", "poor", "hybrid").difference == 60


def test_overweighted_task_is_named_in_note(compare_runs):
    diff = compare_runs(build_run("a", "1" * 500, "large"), build_run("a", "0" * 25, "small"))
    assert get_scores(diff) == {"a": 50}
    assert diff.notes[0].endswith("by 2.0 points. Tasks far below the mean size: small (25 questions).")


def test_model_below_min_coverage_is_unranked(compare_runs):
    diff = compare_runs(*build_runs(a="1111111100", b="0000111111", c="1111111   "))
    assert get_scores(diff) == {"a": 80, "b": 60}
    [unranked] = diff.unranked
    assert (unranked.model, unranked.reason) == ("c", "answered 7 of the 10 questions of quiz")
    assert unranked.scores == {"hybrid": 100}


def test_extra_questions_do_not_disqualify_other_models(compare_runs):
    diff = compare_runs(*build_runs(a="1100" + "11", b="1110", c="1000"))
    assert get_scores(diff) == {"b": 75, "a": 50, "c": 25}


def test_model_without_task_is_ranked_only_in_other_tasks(build_table):
    complete_runs = [build_run(model, "10", task) for model in "ab" for task in "xy"]
    table = build_table(*complete_runs, build_run("c", "11", "x"))
    assert [model.model for model in compare_rankings(table).unranked] == ["c"]
    assert get_scores(compare_rankings(table, task="x")) == {"c": 100, "a": 50, "b": 50}


def test_unranked_reason_truncates_task_list(compare_runs):
    complete_runs = [build_run(model, "10", task) for model in "ab" for task in "stuvwxyz"]
    [unranked] = compare_runs(*complete_runs, build_run("c", "1", "t")).unranked
    assert unranked.reason.startswith("answered 0 of the 2 questions of s, 1 of the 2 questions of t, 0 of")
    assert unranked.reason.endswith("of v and 4 others")


def test_rare_task_is_excluded_from_overall_score(compare_runs):
    diff = compare_runs(*(build_run(model, "10", "x") for model in "abc"), build_run("a", "11", "y"))
    assert (diff.tasks, get_scores(diff)) == (("x",), {"a": 50, "b": 50, "c": 50})
    assert diff.notes[0].endswith("share too few questions: y.")


def test_selection_falls_back_to_tasks_of_all_models(compare_runs):
    tasks = {"a": "wxy", "b": "wyz", "c": "wxz"}
    diff = compare_runs(*(build_run(model, "10", task) for model in tasks for task in tasks[model]))
    assert (diff.tasks, len(diff.rows)) == (("w",), 3)


@pytest.mark.parametrize(
    "runs",
    [
        build_runs(a="11  ", b="  10"),
        [build_run("a", "11", "x"), build_run("b", "10", "y")],
        build_runs(a="11    ", b="  10  ", c="    10"),
    ],
)
def test_disjoint_models_are_unranked_with_individual_scores(compare_runs, runs):
    diff = compare_runs(*runs)
    assert diff.rows == ()
    assert "too few questions" in diff.summary
    assert len(diff.unranked) == len(runs)
    assert all(model.reason and "hybrid" in model.scores for model in diff.unranked)


def test_ties_tolerate_floating_point_error(compare_runs):
    correct_counts = {"a": (1, 2, 3), "b": (3, 2, 1), "c": (2, 2, 2), "d": (0, 0, 1), "e": (9, 9, 9)}
    runs = [
        build_run(model, "1" * correct_count + "0" * (10 - correct_count), task)
        for model in correct_counts
        for task, correct_count in zip("xyz", correct_counts[model], strict=True)
    ]
    ranks = [(row.model, row.after.rank) for row in compare_runs(*runs).rows]
    assert ranks == [("e", 1), ("a", 2), ("b", 2), ("c", 2), ("d", 5)]


def test_disjoint_tasks_add_note_on_single_task_rankings(compare_runs):
    diff = compare_runs(*(build_run(f"{task}{number}", "10", task) for task in "xy" for number in (1, 2)))
    assert (diff.rows, diff.notes) == ((), ("The models may still be ranked within single tasks.",))


def audit_file(filename):
    return run_audit(TABLES_DIRECTORY / filename, ["regex"])


@pytest.mark.slow
def test_models_with_few_missing_answers_are_all_ranked():
    audit = audit_file("gaps.jsonl.gz")
    diff = audit.compare()
    assert (len(diff.rows), diff.questions) == (100, 100)
    assert sum(100 - row.missing_count for row in diff.rows) == audit.info().answer_count
    credited_counts = audit.table().groupby("model")["regex"].sum()
    assert all(0 <= row.after.score - credited_counts[row.model] <= row.missing_count for row in diff.rows)


@pytest.mark.slow
def test_short_runs_do_not_change_score_of_full_run():
    diff = audit_file("smoke_runs.jsonl").compare()
    assert [(row.model, row.after.score) for row in diff.rows] == [("full", 95)]
    assert [row.reason for row in diff.unranked] == ["answered 10 of the 200 questions of t"] * 2


@pytest.mark.slow
def test_third_model_does_not_change_pairwise_comparison():
    audit = audit_file("thirdmodel_ab.jsonl")
    before = compare_models(audit.table(), "a", "b", "regex")
    audit.add_answers(read_answers([TABLES_DIRECTORY / "thirdmodel_c.jsonl"]))
    audit.score()
    assert before.difference == -8
    assert compare_models(audit.table(), "a", "b", "regex") == before
    assert [(row.model, row.after.score) for row in audit.compare().rows[:2]] == [("b", 68), ("a", 60)]


@pytest.mark.slow
def test_labels_on_scorer_errors_correct_only_labelled_answers():
    table = audit_file("corrections.jsonl").table()
    expected = 100 * table["label"].fillna(table["regex"]).groupby(table["model"]).mean()
    check = check_judge(table, "regex")
    rows = compare_rankings(table).rows
    assert {row.model: row.after.score for row in rows} == pytest.approx(expected.to_dict())
    assert (check.random_label_count, check.rows, check.agreements) == (0, (), ())


def test_single_partial_score_does_not_change_default_baseline():
    diff = audit_file("one_half_score.jsonl").compare()
    assert (diff.baseline, diff.graded) == ("reported", False)
    assert {row.model: row.before.score for row in diff.rows} == {"a": 26.25, "b": 37.5}
