import pytest

from judge.errors import JudgeUnavailableError, RecountError
from judge.markers import Markers
from judge.methods import JudgeSettings, Method, build_judge
from judge.types import JudgeInput, Question
from leaderboard.audit import AuditStatus, Workspace
from leaderboard.audit.scoring import score_single_answer
from tests.factories import (
    HashJudge,
    RecordingJudgeBuilder,
    count_rows,
    list_results,
    make_rows,
    review_next_answer,
    score_audit,
)

RELEASE_METHODS = ("regex", "hybrid")
JUDGE_INPUT = JudgeInput(Question("What is 6 times 7?", ("42",)), "Six sevens: \\boxed{42}")


class CancelledError(Exception):
    pass


def cancel_after_first_batch(progress):
    if progress.done:
        raise CancelledError


@pytest.fixture
def audit(workspace, make_reader):
    return workspace.create_draft(make_reader(make_rows(question_count=30)))


def test_stored_verdicts_equal_judge_output(audit):
    score_audit(audit, ["regex", "bert"])
    judges = {
        "regex": build_judge(Method.REGEX, JudgeSettings(), Markers(("hashes",))),
        "bert": HashJudge("built-inbert"),
    }
    table = audit.table().set_index("answer_id")
    for answer_id, answer, verdicts, _ in audit.answers():
        for method, judge in judges.items():
            [verdict] = judge([answer.judge_input])
            assert verdicts[method] == verdict
            actual = table.loc[answer_id, [method, f"{method}_reason", f"{method}_uncertain"]].tolist()
            assert actual == [verdict.probability, verdict.reason, verdict.uncertain]
        assert table.loc[answer_id, ["model", "reported"]].tolist() == [answer.model, answer.reported]
    assert audit.info().versions == {method: {"sums": judge.version} for method, judge in judges.items()}


def test_identical_inputs_are_judged_once(workspace, make_reader):
    rows = [row | {"output": "#### 4"} for row in make_rows([f"model-{n}" for n in range(7)], 9)]
    audit = workspace.create_draft(make_reader(rows + [row | {"task": "copy"} for row in rows]))
    assert len(score_audit(audit)) == 9
    assert audit.table()["regex"].sum() == 14


def test_rescoring_and_duplicate_audit_reuse_all_verdicts(audit, workspace, make_reader):
    assert len(score_audit(audit)) == 60
    duplicate_audit = workspace.create_draft(make_reader(make_rows(question_count=30)))
    assert score_audit(audit) == score_audit(duplicate_audit) == []
    assert list_results(duplicate_audit) == list_results(audit)


def test_added_model_is_scored_incrementally_without_partial_ranking(audit, make_reader):
    score_audit(audit)
    added_rows = make_rows(["cy"], 30)
    audit.add_answers(make_reader(added_rows))
    assert audit.info().status == AuditStatus.UNFINISHED
    assert "regex" not in audit.table()
    assert score_audit(audit) == [row["output"] for row in added_rows]
    assert audit.table()["regex"].notna().sum() == 90


@pytest.mark.parametrize(
    "change", [{"reference": "-1"}, {"question": "Double it."}, {"context": "x"}, {"answer_kind": "text"}]
)
def test_verdict_is_not_reused_for_different_question(workspace, make_reader, change):
    [row] = make_rows(["ada"], 1)
    score_audit(workspace.create_draft(make_reader([row])))
    assert len(score_audit(workspace.create_draft(make_reader([row | change])))) == 1


def test_changed_markers_rescore_only_regex(audit, workspace):
    score_audit(audit, ["regex", "bert"])
    audit.set_markers({"sums": Markers(pattern=r"It is (\d+)")})
    assert audit.info().finished == ()
    assert len(score_audit(audit, ["regex", "bert"])) == 60
    assert (audit.table()["regex_reason"] == "not_parsed").sum() == 45
    assert count_rows(workspace.database, "verdicts") == 120


def test_changed_checkpoint_rescores_only_bert(audit):
    score_audit(audit, ["regex", "bert"])
    original_probabilities = audit.table()["bert"]
    assert len(score_audit(audit, ["regex", "bert"], checkpoint="other")) == 60
    assert not audit.table()["bert"].equals(original_probabilities)


def test_verdicts_are_not_shared_between_owners(audit, database, make_reader):
    score_audit(audit)
    assert (
        len(score_audit(Workspace(database, "guest").create_draft(make_reader(make_rows(question_count=30)))))
        == 60
    )


def test_undecided_verdict_is_retried_in_new_audit(audit, workspace, make_reader):
    score_audit(audit, ["bert"], is_undecided=lambda _: True)
    assert len(score_audit(workspace.create_draft(make_reader(make_rows(question_count=30))), ["bert"])) == 60


def count_undecided(audit):
    return (audit.table()["bert_reason"] == "undecided").sum()


def test_resume_retries_each_undecided_verdict_once(audit):
    outputs = score_audit(audit, ["bert"], lambda output: "1" in output or "2" in output)
    undecided_outputs = [output for output in outputs if "1" in output or "2" in output]
    assert count_undecided(audit) == len(undecided_outputs) > 0
    assert score_audit(audit, ["bert"], lambda output: "2" in output) == undecided_outputs
    assert count_undecided(audit) == sum("2" in output for output in outputs) < len(undecided_outputs)
    score_audit(audit, ["bert"], lambda _: False)
    assert count_undecided(audit) == 0
    assert audit.info().status == AuditStatus.FINISHED
    assert score_audit(audit, ["bert"]) == []


def test_interrupted_retry_preserves_finished_status(audit):
    score_audit(audit, ["bert"], lambda _: True)
    assert count_undecided(audit) == 60
    with pytest.raises(CancelledError):
        audit.score(cancel_after_first_batch, RecordingJudgeBuilder())
    assert audit.info().status == AuditStatus.FINISHED
    assert audit.table()["bert"].notna().all()
    assert 0 < count_undecided(audit) < 60


def test_methods_finish_fastest_first(audit):
    snapshots = []
    audit.configure(["bert", "hybrid", "regex"], JudgeSettings())
    audit.score(
        lambda progress: progress.done == progress.total and snapshots.append(audit.info().finished),
        RecordingJudgeBuilder(),
    )
    assert snapshots == [("regex",), ("regex", "hybrid"), ("regex", "bert", "hybrid")]


def test_progress_increases_and_estimates_remaining_time(workspace, make_reader):
    audit, snapshots = workspace.create_draft(make_reader(make_rows(question_count=100))), []
    audit.configure(["bert"], JudgeSettings())
    audit.score(snapshots.append, RecordingJudgeBuilder())
    completed_counts = [progress.done for progress in snapshots]
    assert (completed_counts[0], completed_counts[-1]) == (0, 200)
    assert completed_counts == sorted(set(completed_counts))
    assert snapshots[-2].seconds_left > 0


def test_cancelled_scoring_resumes(audit):
    builder = RecordingJudgeBuilder()
    audit.configure(["regex"], JudgeSettings())
    with pytest.raises(CancelledError):
        audit.score(cancel_after_first_batch, builder)
    assert audit.info().status == AuditStatus.UNFINISHED
    assert 0 < len(builder.outputs) == 60 - len(score_audit(audit))


def test_model_added_during_scoring_is_scored(audit, make_reader):
    def add_model_once(progress):
        if progress.done and "cy" not in audit.info().models:
            audit.add_answers(make_reader(make_rows(["cy"], 30)))

    audit.configure(["regex"], JudgeSettings())
    audit.score(add_model_once)
    assert audit.table()["regex"].notna().sum() == 90


def test_deletion_during_scoring_removes_all_rows(audit, workspace):
    audit.configure(["regex"], JudgeSettings())
    with pytest.raises(RecountError, match="deleted"):
        audit.score(lambda progress: progress.done and audit.delete())
    assert count_rows(workspace.database) == 0


def test_unavailable_judge_is_recorded_and_verdicts_are_retained(audit):
    def build_without_hybrid(method, settings, markers):
        if method == Method.HYBRID:
            raise JudgeUnavailableError("No such checkpoint.")
        return RecordingJudgeBuilder()(method, settings, markers)

    score_audit(audit, ["hybrid"])
    audit.configure(["regex", "hybrid", "bert"], JudgeSettings(checkpoint="typo"))
    audit.score(judge_builder=build_without_hybrid)
    info = audit.info()
    assert (info.status, info.finished) == (AuditStatus.UNFINISHED, ("regex", "bert"))
    assert info.failures == {"hybrid": "No such checkpoint."}
    assert score_audit(audit, ["hybrid"]) == []
    assert (audit.info().status, audit.info().failures) == (AuditStatus.FINISHED, {})


@pytest.mark.parametrize("methods", [[], ["reported"], ["regex", "magic"], ["llm"]])
def test_invalid_methods_are_rejected(audit, methods):
    with pytest.raises(RecountError):
        audit.configure(methods, JudgeSettings())
    assert audit.info().status == AuditStatus.DRAFT


def make_release_builder(release):
    return lambda method, settings, markers: HashJudge(f"{method} {release}")


def get_releases(audit):
    return {version.split()[-1] for by_task in audit.info().versions.values() for version in by_task.values()}


def create_release_audit(workspace, make_reader, release, models=("ada", "bo")):
    rows = [row for model in models for task in ("sums", "more") for row in make_rows([model], 20, task)]
    audit = workspace.create_audit(make_reader(rows), RELEASE_METHODS, JudgeSettings())
    audit.score(judge_builder=make_release_builder(release))
    return audit


@pytest.fixture
def old_audit(workspace, make_reader):
    return create_release_audit(workspace, make_reader, "old")


def test_resume_never_mixes_releases(old_audit, workspace, make_reader):
    snapshots = []
    old_audit.score(lambda _: snapshots.append(get_releases(old_audit)), make_release_builder("new"))
    assert {"old", "new"} not in snapshots
    assert list_results(old_audit) == list_results(create_release_audit(workspace, make_reader, "new"))


def test_added_model_is_not_ranked_against_old_release(old_audit, workspace, make_reader):
    old_audit.add_answers(make_reader(make_rows(["cy"], 20, "sums") + make_rows(["cy"], 20, "more")))
    old_audit.score(judge_builder=make_release_builder("new"))
    assert list_results(old_audit) == list_results(
        create_release_audit(workspace, make_reader, "new", ("ada", "bo", "cy"))
    )


def test_old_release_is_not_used_for_unavailable_judge(old_audit):
    def build_without_hybrid(method, settings, markers):
        if method == Method.HYBRID:
            raise JudgeUnavailableError("Offline.")
        return make_release_builder("new")(method, settings, markers)

    old_audit.score(judge_builder=build_without_hybrid)
    assert (old_audit.info().status, get_releases(old_audit)) == (AuditStatus.UNFINISHED, {"new"})
    assert "hybrid" not in old_audit.table()


def test_resume_discards_old_verdicts_of_omitted_method(old_audit):
    old_audit.configure(["regex"], JudgeSettings())
    old_audit.score(judge_builder=make_release_builder("new"))
    old_audit.configure(RELEASE_METHODS, JudgeSettings())
    assert old_audit.info().finished == ("regex",)


def test_same_release_preserves_finished_status(old_audit):
    snapshots = set()
    old_audit.score(lambda _: snapshots.add(old_audit.info().status), make_release_builder("old"))
    assert snapshots == {AuditStatus.FINISHED}


@pytest.mark.slow
def test_single_answer_uses_all_methods_and_detected_marker():
    result = score_single_answer(JUDGE_INPUT, JudgeSettings())
    assert list(result.verdicts) == ["regex", "bert", "hybrid", "hybrid-paper"]
    assert result.markers == Markers(("boxed",))
    assert result.verdicts["regex"].is_correct()


def test_single_answer_reports_unavailable_judge():
    result = score_single_answer(
        JUDGE_INPUT, JudgeSettings(checkpoint="./no/such/directory"), Markers(("hashes",))
    )
    assert result.verdicts["regex"].reason == "not_parsed"
    assert "no/such/directory" in str(result.failures["bert"])


def test_single_answer_rejects_blank_reference():
    with pytest.raises(RecountError, match="reference"):
        score_single_answer(JudgeInput(Question("Why?", (" ",)), "Because."), JudgeSettings())


def test_verdict_version_changes_with_table_but_not_with_labels(audit):
    draft_version = audit.info().verdict_version
    score_audit(audit)
    scored_version = audit.info().verdict_version
    review_next_answer(audit, True)
    assert audit.info().verdict_version == scored_version != draft_version
    audit.rename_models_and_tasks({"ada": "cy"}, {})
    assert audit.info().verdict_version != scored_version


def test_batch_that_spans_tasks_stores_each_verdict_in_its_task(workspace, make_reader):
    rows = [
        row | {"output": f"{row['output']} in task {index}"}
        for index in range(20)
        for row in make_rows(question_count=3, task=f"task {index}")
    ]
    audit = workspace.create_draft(make_reader(rows))
    score_audit(audit, ["bert"])
    results, judge = list_results(audit), HashJudge("built-inbert")
    assert [verdicts["bert"] for _, verdicts in results] == judge([item.judge_input for item, _ in results])
    assert count_rows(workspace.database, "verdicts") == len(rows)
