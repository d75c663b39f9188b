from collections import Counter

import pytest

from judge.errors import RecountError
from judge.methods import JudgeSettings, Method
from judge.types import Reason, Verdict
from leaderboard.audit import AnswerFilter, Flip, ReferenceAction
from leaderboard.ranking.types import Cause
from leaderboard.readers import read_answers
from tests.factories import list_results, make_rows, review_next_answer, score_audit


@pytest.fixture
def audit(create_scored_audit):
    return create_scored_audit(make_rows())


def review_answers(audit, answer_count):
    return [review_next_answer(audit) for _ in range(answer_count)]


def get_label(audit, answer_id):
    return audit.table().set_index("answer_id").loc[answer_id, ["label", "label_source"]].tolist()


def test_queue_returns_each_answer_once_without_the_reported_verdict(audit):
    items = review_answers(audit, 24)
    answer_ids = [item.answer_id for item in items]
    assert answer_ids != sorted(answer_ids) == audit.table()["answer_id"].tolist()
    assert {item.answer.reported for item in items} == {audit.get_next_review_item()} == {None}


def test_random_sample_prioritizes_added_model(workspace, make_reader):
    def make_source(model):
        return make_reader([row | {"reported": None} for row in make_rows([model], 100)])

    audit = workspace.create_draft(make_source("ada"))
    review_answers(audit, 25)
    audit.add_answers(make_source("bo"))
    assert Counter(item.answer.model for item in review_answers(audit, 10)) == {"bo": 10}


def test_label_does_not_change_verdicts(audit):
    original_results, revision = list_results(audit), audit.info().revision
    [item] = review_answers(audit, 1)
    assert list_results(audit) == original_results
    assert get_label(audit, item.answer_id) == [1, "impact"]
    assert next(audit.answers([item.answer_id])).hand_label is True
    assert audit.info().revision > revision


def test_manually_selected_answer_is_excluded_from_random_sample(audit):
    selected_id = audit.get_next_review_item().answer_id
    audit.set_label(selected_id, False)
    assert selected_id not in [item.answer_id for item in review_answers(audit, 3)]
    assert get_label(audit, selected_id) == [0, "picked"]
    assert audit.count_labels() == (3, 1)


def test_label_order_follows_order_of_first_labels(audit):
    answer_ids = [item.answer_id for item in review_answers(audit, 3)]
    audit.set_label(answer_ids[0], False)
    assert audit.table().set_index("answer_id").loc[answer_ids, "label_order"].tolist() == [1, 2, 3]


def test_undo_skips_corrections_and_clear_skips_review_labels(audit):
    [item] = review_answers(audit, 1)
    selected_id = audit.get_next_review_item().answer_id
    audit.set_label(selected_id, True)
    audit.set_label(selected_id, False)
    audit.clear_correction(item.answer_id)
    assert audit.undo_label() == item.answer_id
    assert audit.undo_label() is None
    assert get_label(audit, selected_id) == [0, "picked"]
    assert audit.get_corrected_answer_ids() == {selected_id}
    audit.clear_correction(selected_id)
    assert audit.table()["label"].isna().all()


def test_undo_requires_correction_to_be_cleared(audit):
    [item] = review_answers(audit, 1)
    audit.set_label(item.answer_id, False)
    assert get_label(audit, item.answer_id) == [0, "impact"]
    with pytest.raises(RecountError, match="relabelled in Answers"):
        audit.undo_label()
    audit.clear_correction(item.answer_id)
    assert get_label(audit, item.answer_id) == [1, "impact"]
    audit.undo_label()
    assert audit.table()["label"].isna().all()
    assert audit.get_next_review_item() == item
    assert audit.undo_label() is None


def test_file_label_is_retained_after_correction(workspace, make_reader):
    audit = workspace.create_draft(make_reader([row | {"label": True} for row in make_rows()]))
    assert audit.get_next_review_item() is None
    answer_id = int(audit.table()["answer_id"][0])
    audit.set_label(answer_id, False)
    assert get_label(audit, answer_id) == [0, "file"]
    assert next(audit.answers([answer_id])).answer.label is True


def test_labels_persist_after_rescoring_and_export_as_native_rows(audit, tmp_path):
    first, second = review_answers(audit, 2)
    audit.set_label(second.answer_id, False)
    score_audit(audit, ["bert"], checkpoint="other")
    assert audit.export_labels(tmp_path / "labels.jsonl") == 2
    exported_labels = [
        (answer.judge_input, answer.label) for answer in read_answers([tmp_path / "labels.jsonl"])
    ]
    assert exported_labels == [(first.answer.judge_input, True), (second.answer.judge_input, False)]


class LastWordJudge:
    """Extracts the last word. It is certain only of digits."""

    version = "last word"

    def __call__(self, judge_inputs):
        return [self._grade(entry.output.split()[-1], entry.question.references) for entry in judge_inputs]

    def _grade(self, word, references):
        if not word.isdigit():
            return Verdict(0.4, Reason.JUDGED, word, uncertain=True)
        return Verdict(
            float(word in references), Reason.MATCH if word in references else Reason.MISMATCH, word
        )


@pytest.fixture
def create_word_audit(workspace, make_reader):
    def create(outputs):
        """Model `m<i>` has `outputs[i]` for question 0, and a correct answer to question 1."""
        rows = [
            {
                "model": f"m{index}",
                "id": key,
                "question": f"Question {key}?",
                "reference": "4",
                "output": text,
            }
            for index, output in enumerate(outputs)
            for key, text in enumerate([output, f"m{index}: 4"])
        ]
        audit = workspace.create_audit(make_reader(rows), ["hybrid"], JudgeSettings())
        audit.score(judge_builder=lambda *_: LastWordJudge())
        return audit

    return create


def get_final_scores(audit):
    return [row.after.score for row in sorted(audit.compare().rows, key=lambda row: row.model)]


def test_one_label_applies_to_every_model_with_that_answer(create_word_audit, tmp_path):
    audit = create_word_audit(["It is four", "Surely four", "four", "five"])
    item = audit.get_next_review_item()
    audit.set_review_label(item, True)
    audit.set_review_label(item, False)
    assert get_final_scores(audit) == [100, 100, 100, 50]
    assert (audit.compare().label_count, audit.count_labels()) == (1, (1, 0))
    assert audit.export_labels(tmp_path / "labels.jsonl") == 1
    assert audit.undo_label() == item.answer_id
    assert audit.table()["label"].isna().all()


def test_certain_rule_verdict_is_grouped_only_with_identical_outputs(create_word_audit):
    _, groups = create_word_audit(["So 5", "So 5", "It is 4, not 5"]).load_grouped_table()
    assert groups[0] == groups[2] != groups[4]


def test_correction_of_a_copied_label_survives_undo(create_word_audit):
    audit = create_word_audit(["It is four", "Surely four"])
    item = audit.get_next_review_item()
    audit.set_review_label(item, True)
    audit.set_label(item.equivalent_ids[0], False)
    audit.undo_label()
    assert audit.table().dropna(subset="label")["answer_id"].tolist() == [item.equivalent_ids[0]]


def test_cause_filter_finds_answers_that_only_a_label_changed(create_word_audit):
    audit = create_word_audit(["5", "4"])
    answer_id = next(audit.answers()).answer_id
    audit.set_label(answer_id, True)
    for flip, expected_total in ((Flip.EITHER, 1), (Flip.GAINED, 1), (Flip.LOST, 0)):
        answer_filter = AnswerFilter(Method.HYBRID, Method.HYBRID, flip=flip, cause=Cause.LABELLED)
        assert audit.search(answer_filter).total == expected_total


@pytest.mark.parametrize(
    ("action", "expected_scores", "expected_note"),
    [
        (ReferenceAction.ACCEPT, [100, 100, 100, 50], "A second answer is accepted"),
        (ReferenceAction.REPLACE, [100, 100, 50, 50], "The reference is replaced"),
        (ReferenceAction.EXCLUDE, [100, 100, 100, 100], "Excluded from every score"),
    ],
)
def test_reference_edit_applies_and_is_restored(create_word_audit, action, expected_scores, expected_note):
    audit = create_word_audit(["So 5", "Thus 5", "4", "6"])
    original_diff, answer_id = audit.compare(), next(audit.answers()).answer_id
    for applied_action in (ReferenceAction.REPLACE, action):
        audit.references.edit_reference(answer_id, applied_action, Method.HYBRID)
    assert get_final_scores(audit) == expected_scores
    assert audit.compare().notes[-1].startswith(expected_note)
    audit.references.restore_reference(answer_id)
    assert audit.compare() == original_diff


def test_last_question_cannot_be_excluded(create_word_audit):
    audit = create_word_audit(["5"])
    first_id, second_id = audit.table()["answer_id"]
    audit.references.edit_reference(first_id, ReferenceAction.EXCLUDE, Method.HYBRID)
    assert audit.get_next_review_item().answer_id == second_id
    with pytest.raises(RecountError, match="last question"):
        audit.references.edit_reference(second_id, ReferenceAction.EXCLUDE, Method.HYBRID)


def test_reference_edit_applies_to_an_added_model(create_word_audit, make_reader):
    audit = create_word_audit(["So 5", "4"])
    audit.references.edit_reference(next(audit.answers()).answer_id, ReferenceAction.REPLACE, Method.HYBRID)
    rows = [
        {"model": model, "id": key, "question": f"Question {key}?", "reference": "4", "output": text}
        for model, output in (("m2", "Hence 5"), ("m3", "Hence 4"))
        for key, text in enumerate([output, f"{model}: 4"])
    ]
    audit.add_answers(make_reader(rows))
    audit.score(judge_builder=lambda *_: LastWordJudge())
    assert get_final_scores(audit) == [100, 50, 100, 50]
