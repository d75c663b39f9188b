from itertools import permutations

import numpy as np
import pytest

from judge.errors import RecountError
from judge.methods import Method
from leaderboard.audit import AnswerFilter, Flip
from leaderboard.ranking.causes import find_answer_causes
from leaderboard.ranking.table import compute_credits
from tests.factories import make_rows, score_audit

METHOD_PAIR = (Method.REGEX, Method.BERT)


@pytest.fixture
def two_task_audit(create_scored_audit):
    rows = make_rows(question_count=40) + [
        row | {"reported": None} for row in make_rows(question_count=9, task="more")
    ]
    return create_scored_audit(rows, METHOD_PAIR)


def search_ids(audit, *arguments, **filters):
    page = audit.search(AnswerFilter(*arguments, **filters), limit=1000)
    assert page.total == len(page.answers)
    return [judged_answer.answer_id for judged_answer in page.answers]


def select_ids(table, mask):
    return table["answer_id"][mask].tolist()


@pytest.mark.parametrize("threshold", [0.0, 0.7])
def test_flip_filter_matches_ranking(two_task_audit, threshold):
    table = two_task_audit.table()
    for baseline, method in permutations([Method.REPORTED, *METHOD_PAIR], 2):
        change = compute_credits(table, method, threshold) - compute_credits(table, baseline, threshold)
        masks = {Flip.GAINED: change > 0, Flip.LOST: change < 0, Flip.EITHER: abs(change) > 0}
        for flip, mask in masks.items():
            assert search_ids(two_task_audit, baseline, method, threshold, flip=flip) == select_ids(
                table, mask
            )


@pytest.mark.parametrize("methods", [["bert"], ["regex", "bert"]])
def test_cause_filter_matches_ranking(workspace, make_reader, methods):
    audit = workspace.create_draft(make_reader(make_rows(question_count=60)))
    score_audit(audit, methods, is_undecided=lambda output: "2" in output)
    table = audit.table()
    for pair in permutations([Method.REPORTED, *map(Method, methods)], 2):
        for cause, mask in find_answer_causes(table, *pair, 0.5).items():
            assert search_ids(audit, *pair, cause=cause) == select_ids(table, mask)


def test_model_task_and_confidence_filters_combine(two_task_audit):
    table = two_task_audit.table()
    is_uncertain = np.maximum(table["bert"], 1 - table["bert"]) <= 0.75
    expected = select_ids(table, (table["model"] == "bo") & (table["task"] == "sums") & is_uncertain)
    assert (
        search_ids(two_task_audit, *METHOD_PAIR, flip=None, model="bo", task="sums", confidence=(0.5, 0.75))
        == expected
        != []
    )


def test_uncertain_filter_matches_table(two_task_audit):
    table = two_task_audit.table()
    expected = select_ids(table, table["bert_uncertain"])
    assert search_ids(two_task_audit, *METHOD_PAIR, flip=None, uncertain_only=True) == expected != []


def test_pages_partition_matches_and_report_total(two_task_audit):
    all_ids = search_ids(two_task_audit, *METHOD_PAIR)
    pages = [
        two_task_audit.search(AnswerFilter(*METHOD_PAIR), offset, 7)
        for offset in range(0, len(all_ids) + 7, 7)
    ]
    assert [judged_answer.answer_id for page in pages for judged_answer in page.answers] == all_ids
    assert {page.total for page in pages} == {len(all_ids)}


def test_text_search_is_literal(create_scored_audit):
    rows = [
        {"id": "a", "question": "Growth?", "reference": "half", "output": "About 50% MORE"},
        {"id": "b", "question": "Ratio in Zürich?", "reference": "\\frac{1}{\\pi}", "output": "500 more"},
        {"id": "key-c", "question": "Name?", "reference": "José", "output": "x_y'; DROP TABLE answers"},
        {"id": "d", "question": "Capital?", "reference": ["Moscow [city]", "Moskva"], "output": "МОСКВА"},
    ]
    audit = create_scored_audit(rows)
    expected = {
        "50% more": ["a"],
        "%": ["a"],
        "_": ["key-c"],
        "zürich": ["b"],
        "{1}{\\pi}": ["b"],
        "José": ["key-c"],
        "key-c": ["key-c"],
        "'; drop": ["key-c"],
        "absent": [],
        "[": ["d"],
        '"': [],
        ", ": [],
        "ZÜRICH": ["b"],
        "JOSÉ": ["key-c"],
        "москва": ["d"],
    }
    for text, keys in expected.items():
        page = audit.search(AnswerFilter(Method.REGEX, Method.REGEX, flip=None, text=text))
        assert [judged_answer.answer.id for judged_answer in page.answers] == keys, text


def test_unfinished_method_is_rejected(two_task_audit):
    with pytest.raises(RecountError, match="no verdicts under `hybrid`"):
        two_task_audit.search(AnswerFilter(Method.REGEX, Method.HYBRID))


@pytest.mark.parametrize("threshold", [0.0, 0.3, 0.5, 0.7, 1.0])
def test_scalar_numpy_and_sql_threshold_rules_agree(create_scored_audit, threshold):
    # With `reported` false everywhere, the gained answers are exactly the correct ones.
    rows = [row | {"reported": False} for row in make_rows(question_count=60)]
    audit = create_scored_audit(rows, ["bert"])
    table = audit.table()
    assert {0.0, threshold} <= set(table["bert"])
    expected = [
        judged_answer.answer_id
        for judged_answer in audit.answers()
        if judged_answer.verdicts["bert"].is_correct(threshold)
    ]
    assert select_ids(table, compute_credits(table, Method.BERT, threshold) > 0) == expected
    assert search_ids(audit, Method.REPORTED, Method.BERT, threshold, flip=Flip.GAINED) == expected
