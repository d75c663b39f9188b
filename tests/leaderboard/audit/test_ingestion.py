import random

import pytest

from db import NotFoundError, answers, audits, open_database
from judge.errors import RecountError
from judge.markers import Markers
from judge.methods import JudgeSettings, Method
from judge.types import AnswerType, Kind
from leaderboard.audit import AnswerFilter, AuditStatus, StorageUsage, Workspace, ingestion
from tests.factories import count_rows, list_results, make_rows, review_next_answer, score_audit


@pytest.fixture(autouse=True)
def small_batch_size(monkeypatch):
    monkeypatch.setattr(ingestion, "MAX_BATCH_ANSWERS", 5)


def test_answers_round_trip(workspace, make_reader):
    output = "'\"%s?\n🙂"
    rows = [
        {"id": "007", "question": "Où?", "reference": ["là", "ici"], "output": "", "reported": 0.25},
        {"question": "Pick", "choices": ["x", "y"], "reference": "B", "output": output, "label": False},
        {"question": "Who?", "context": "Al ran.", "reference": "Al", "output": "Al", "reported": 1.0},
        {
            "question": "How far?",
            "reference": "9",
            "output": "8",
            "tolerance": "10%",
            "finish_reason": "length",
        },
        {"question": "When?", "reference": "May 1990", "output": "1990", "answer_kind": "date"},
    ]
    rows = make_rows() + [{"model": "cy"} | row for row in rows]
    stored_answers = [
        judged_answer.answer for judged_answer in workspace.create_draft(make_reader(rows)).answers()
    ]
    assert list(map(repr, stored_answers)) == list(map(repr, make_reader(rows)))


def test_inferred_kind_is_stored_as_if_stated(workspace, make_reader):
    def load_digests(audit):
        with workspace.database.read() as connection:
            return sorted(answers.load_answer_columns(connection, audit.id, "digest")["digest"])

    rows = [
        {"question": f"Item {index}?", "reference": reference, "output": "[2, 1]", "finish_reason": "stop"}
        for index, reference in enumerate(["[1, 2]", *["['a']"] * 6])
    ]
    audit = workspace.create_draft(make_reader(rows))
    assert [judged.answer.question.kind for judged in audit.answers()] == [AnswerType.LITERAL, *[None] * 6]
    rows[0]["answer_kind"] = "literal"
    assert load_digests(workspace.create_draft(make_reader(rows))) == load_digests(audit)


def test_finish_reason_and_tolerance_prevent_verdict_reuse(workspace, make_reader):
    row = {"model": "ada", "question": "How far?", "reference": "9", "output": "We add. So it is 8."}
    variants = {}, {"finish_reason": "length"}, {"tolerance": 1}
    audit = workspace.create_audit(
        make_reader([row | fields | {"id": index} for index, fields in enumerate(variants)]),
        [Method.HYBRID],
        JudgeSettings(),
    )
    audit.score()
    reasons = [judged.verdicts[Method.HYBRID].reason for judged in audit.answers()]
    assert reasons == ["mismatch", "cut_off", "match"]


def test_draft_reports_counts_markers_and_kinds(workspace, make_reader):
    audit = workspace.create_draft(make_reader(make_rows()))
    info = audit.info()
    assert (info.name, info.status, info.sources) == ("answers.jsonl", AuditStatus.DRAFT, ("answers.jsonl",))
    assert info.counts == (("ada", "sums", 12), ("bo", "sums", 12))
    assert info.markers == {"sums": Markers(("hashes",))}
    assert audit.count_question_kinds() == {"sums": {Kind.MATH: 12}}


def test_renamed_audit_persists_after_reopening(create_scored_audit, workspace):
    audit = create_scored_audit(make_rows())
    audit.rename("  March run ")
    reopened_workspace = Workspace(open_database(workspace.database.url))
    assert [(info.name, info.status) for info in reopened_workspace.list_audits()] == [
        ("March run", AuditStatus.FINISHED)
    ]
    assert list_results(reopened_workspace.open(audit.id)) == list_results(audit)


def test_malformed_row_stores_nothing(workspace, make_reader):
    with pytest.raises(RecountError, match="line 25"):
        workspace.create_draft(make_reader([*make_rows(), "not a row"]))
    assert count_rows(workspace.database) == 0


def test_repeated_answers_and_differing_references_share_question_id(workspace, make_reader):
    first = make_rows(["ada"], 1)[0]
    audit = workspace.create_draft(
        make_reader([first, first, first | {"model": "bo", "reference": "1"}, first | {"task": "b"}])
    )
    question = audit.table()["question"]
    assert question[0] == question[1] == question[2] != question[3]
    references = [judged_answer.answer.question.references for judged_answer in audit.answers()]
    assert references == [("0",), ("0",), ("1",), ("0",)]


def test_ranking_is_independent_of_row_order(workspace, make_reader):
    rows = make_rows(["ada", "bo", "cy"], 30)
    audits = [
        workspace.create_draft(make_reader(ordered_rows))
        for ordered_rows in (rows, random.Random(1).sample(rows, len(rows)))
    ]
    for audit in audits:
        score_audit(audit)
    assert audits[0].compare() == audits[1].compare()


def test_adding_models_preserves_existing_markers(workspace, make_reader):
    audit = workspace.create_draft(make_reader(make_rows(["ada"])))
    audit.add_answers(
        make_reader(
            [
                row | {"output": "\\boxed{4}"}
                for row in make_rows(["bo", "cy"]) + make_rows(["bo"], task="new")
            ]
        )
    )
    assert audit.info().markers == {"new": Markers(("boxed",)), "sums": Markers(("hashes",))}
    assert audit.table()["question"].nunique() == 24


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (make_rows(["bo", "cy"]), "'bo' would have two sets of answers"),
        (
            [row | {"question": "Capital of Peru?", "reference": "Lima"} for row in make_rows(["cy"], 1)],
            "two questions",
        ),
    ],
)
def test_rejected_addition_changes_nothing(create_scored_audit, workspace, make_reader, rows, message):
    audit = create_scored_audit(make_rows())
    initial_state = audit.info(), count_rows(workspace.database)
    with pytest.raises(RecountError, match=message):
        audit.add_answers(make_reader(rows))
    assert (audit.info(), count_rows(workspace.database)) == initial_state


def test_draft_merges_after_conflicting_model_is_renamed(workspace, make_reader):
    audit, draft = (
        workspace.create_draft(make_reader(make_rows())),
        workspace.create_draft(make_reader(make_rows(["bo"]))),
    )
    with pytest.raises(RecountError, match="two sets"):
        audit.merge_draft(draft)
    draft.rename_models_and_tasks({"bo": "bo-2"}, {})
    audit.merge_draft(draft)
    assert [info.models for info in workspace.list_audits()] == [("ada", "bo", "bo-2")]
    assert workspace.get_usage().answer_count == len(list_results(audit)) == 36


def test_merge_rejects_self_and_scored_audit(workspace, make_reader):
    audit, scored_audit = (
        workspace.create_draft(make_reader(make_rows())),
        workspace.create_draft(make_reader(make_rows(["cy"]))),
    )
    score_audit(scored_audit)
    for source_audit in (audit, scored_audit):
        with pytest.raises(RecountError):
            audit.merge_draft(source_audit)
    assert [info.answer_count for info in workspace.list_audits()] == [12, 24]


def test_swapping_names_requires_no_rescoring(create_scored_audit):
    audit = create_scored_audit(make_rows())
    audit.table()
    audit.rename_models_and_tasks({"ada": "bo", "bo": "ada"}, {"sums": "adding"})
    assert audit.info().status == AuditStatus.FINISHED
    assert audit.table().loc[0, ["model", "task"]].tolist() == ["bo", "adding"]


def test_tasks_with_same_new_name_are_merged(create_scored_audit):
    audit = create_scored_audit(make_rows(["ada"], task="run-1") + make_rows(["bo"], task="run-2"))
    audit.rename_models_and_tasks({}, {"run-1": "sums", "run-2": "sums"})
    assert audit.info().status == AuditStatus.UNFINISHED
    score_audit(audit)
    assert (audit.compare().questions, len(audit.compare().rows)) == (12, 2)


@pytest.mark.parametrize("models", [{"ada": "bo"}, {"ada": " "}, {"nobody": "x"}, {"ada": "x" * 301}])
def test_invalid_rename_is_rejected(workspace, make_reader, models):
    audit = workspace.create_draft(make_reader(make_rows()))
    with pytest.raises(RecountError):
        audit.rename_models_and_tasks(models, {})
    assert audit.info().models == ("ada", "bo")


def test_delete_removes_all_rows_and_preserves_duplicate_audit(create_scored_audit, workspace):
    original_audit = create_scored_audit(make_rows())
    initial_state = list_results(original_audit), count_rows(workspace.database)
    duplicate_audit = create_scored_audit(make_rows())
    review_next_answer(duplicate_audit, True)
    duplicate_audit.delete()
    assert (list_results(original_audit), count_rows(workspace.database)) == initial_state
    original_audit.delete()
    assert count_rows(workspace.database) == 0


def test_delete_removes_text_from_sqlite_file(tmp_path, make_reader):
    path = tmp_path / "store" / "audits.db"
    rows = [
        row | {"output": "padding " * 999 + "#### confidential"} for row in make_rows(["ada", "confidential"])
    ]
    audit = Workspace(open_database(str(path))).create_draft(make_reader(rows), "confidential")
    score_audit(audit)
    size = path.stat().st_size
    assert b"confidential" in path.read_bytes()
    audit.delete()
    assert not any(b"confidential" in file.read_bytes() for file in path.parent.iterdir())
    assert path.stat().st_size < size


def test_other_owner_has_no_access(database, make_reader):
    alice_audit = Workspace(database, "alice").create_draft(make_reader(make_rows()))
    score_audit(alice_audit)
    answer_id = alice_audit.get_next_review_item().answer_id
    bob_workspace = Workspace(database, "bob")
    assert (bob_workspace.list_audits(), bob_workspace.get_usage()) == ([], (0, 0, 0))
    bob_audit = bob_workspace.create_draft(make_reader(make_rows(["cy"])))
    score_audit(bob_audit)
    for operation in (
        lambda: bob_workspace.open(alice_audit.id),
        lambda: bob_audit.merge_draft(alice_audit),
        lambda: bob_audit.set_label(answer_id, True),
    ):
        with pytest.raises(NotFoundError):
            operation()
    assert list(bob_audit.answers([answer_id])) == []
    assert bob_audit.get_extracted_answers(Method.REGEX, [answer_id]) == {}
    assert bob_audit.search(AnswerFilter(Method.REPORTED, Method.REGEX, flip=None, text="ada")).total == 0


@pytest.mark.parametrize(
    ("quota", "message"),
    [
        (StorageUsage(1, 999, 10**9), "1 audit"),
        (StorageUsage(9, 30, 10**9), "30 answers"),
        (StorageUsage(9, 999, 15_000), "MB"),
    ],
)
def test_upload_over_quota_is_rejected_and_not_counted(database, make_reader, quota, message):
    workspace = Workspace(database, "guest", quota)
    workspace.create_draft(make_reader(make_rows()))
    initial_state = workspace.get_usage()
    with pytest.raises(RecountError, match=message):
        workspace.create_draft(make_reader(make_rows()))
    assert workspace.get_usage() == initial_state


def test_nul_in_user_text_is_stored_and_searchable(workspace, make_reader):
    audit = workspace.create_draft(make_reader(make_rows()), "a\0b")
    audit.configure(["regex"], JudgeSettings(checkpoint="c\0d"))
    assert audit.info().name == "a b"
    assert (
        audit.search(AnswerFilter(Method.REPORTED, Method.REPORTED, flip=None, text="ada\0thinks")).total
        == 12
    )
    with pytest.raises(NotFoundError):
        workspace.open("\0")


def test_added_task_resolves_to_existing_spelling(workspace, make_reader):
    audit = workspace.create_draft(make_reader(make_rows(["ada"])))
    audit.add_answers(make_reader(make_rows(["bo"], task="ＳＵＭＳ")))
    audit.merge_draft(workspace.create_draft(make_reader(make_rows(["cy"], task="Su ms"))))
    assert list(audit.info().markers) == ["sums"]
    with pytest.raises(RecountError, match="two sets"):
        audit.add_answers(make_reader(make_rows(["ada"], task="Sums")))


def test_renamed_task_resolves_to_existing_spelling(workspace, make_reader):
    audit = workspace.create_draft(make_reader(make_rows(["ada"]) + make_rows(["bo"], task="other")))
    audit.rename_models_and_tasks({}, {"other": "SUMS"})
    assert list(audit.info().markers) == ["sums"]
    audit.rename_models_and_tasks({}, {"sums": "Sums"})
    assert list(audit.info().markers) == ["Sums"]


def test_create_audit_validates_methods_before_storing(workspace, make_reader):
    with pytest.raises(RecountError, match="magic"):
        workspace.create_audit(make_reader(make_rows()), ["magic"], JudgeSettings())
    assert count_rows(workspace.database) == 0


def test_output_sample_is_limited_per_run_and_independent_of_row_order(workspace, make_reader):
    def sample_by_model(rows):
        audit = workspace.create_draft(make_reader(rows))
        with workspace.database.read() as connection:
            runs = audits.list_model_runs(connection, audit.id)
            outputs = answers.sample_outputs(connection, [run.id for run in runs], 5)
        return {run.model: sorted(outputs[run.id]) for run in runs}

    rows = make_rows(["ada"], 12) + make_rows(["bo"], 3)
    sample = sample_by_model(rows)
    assert {model: [output.split()[0] for output in sample[model]] for model in sample} == {
        "ada": ["ada"] * 5,
        "bo": ["bo"] * 3,
    }
    assert sample_by_model(rows[::-1]) == sample
