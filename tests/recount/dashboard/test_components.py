import pytest

from judge.errors import OptionHint, RecountError
from recount.dashboard.components import deduplicate_labels
from recount.dashboard.errors import format_error


def test_repeated_labels_are_numbered_from_oldest():
    choices = [("a", "4"), ("a (2)", "3"), ("a", "2"), ("b", "1")]
    expected = [("a (3)", "4"), ("a (2)", "3"), ("a", "2"), ("b (2)", "1")]
    assert deduplicate_labels(choices, reserved_labels=["b"]) == expected


@pytest.mark.parametrize(
    ("option", "value", "expected_suffix"),
    [
        ("dataset_split", "", " To fix it, fill in “Its split”."),
        ("columns", "task=", " To fix it, remove the task column from the file."),
        ("llm_model", "", " To fix it, set RECOUNT_LLM_MODEL on the server."),
        ("precision", "float32", ""),
    ],
)
def test_hint_is_rendered_as_page_action(option, value, expected_suffix):
    error = RecountError("Failed.", hints=[OptionHint("To fix it", option, value)])
    assert format_error(error) == f"Failed.{expected_suffix}"


def test_backticks_are_rendered_as_quotation_marks():
    assert format_error(RecountError("`a` and `b c` differ.")) == "“a” and “b c” differ."
