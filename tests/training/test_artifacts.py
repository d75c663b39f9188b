"""Stored keys. Release 0.3.0 computed the expected values; a change would invalidate existing caches."""

from dataclasses import fields

import pytest

from judge.types import Answer, JudgeInput, Kind, Question
from training.artifacts import ResultCache
from training.config import FineTuneConfig, TrainingConfig
from training.fine_tune import compute_resume_key, describe_parameters
from training.mix import append_question_digest

CHOICE_QUESTION = Question('Café\'s "price"?\nA) 1\nB) 2', ("B) 2",), ("1", "2"), "Menu", Kind.CHOICE)
MINIMAL_QUESTION = Question("1 + 1?", ("2", "two"))


@pytest.mark.parametrize(
    ("item", "expected"),
    [
        ("Café?", "c90dc43162a18079"),
        (JudgeInput(CHOICE_QUESTION, "≈ 2"), "64865692f23cef42"),
        (JudgeInput(MINIMAL_QUESTION, "≈ 2"), "18c8ed27f8ed1516"),
    ],
)
def test_cache_key_matches_released_value(tmp_path, item, expected):
    assert ResultCache(tmp_path, ("model", None, 16)).compute_key(item).hex()[:16] == expected


def test_answer_id_matches_released_value():
    answers = [Answer("m", "t", "7", question, "") for question in (CHOICE_QUESTION, MINIMAL_QUESTION)]
    assert [append_question_digest(answer).id for answer in answers] == ["7-796a0d40", "7-be84c4f7"]


def test_resume_key_matches_released_value_and_covers_all_settings():
    parameters = describe_parameters(TrainingConfig(), max_length=192, rows_digest="rows")
    assert compute_resume_key(parameters, "base") == "66b8d120accf"
    omitted_keys = {field.name for field in fields(FineTuneConfig)} - parameters["settings"].keys()
    assert omitted_keys == {"base", "base_folder", "runs"}
