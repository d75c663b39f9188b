import pytest

from judge.rules.task_kinds import infer_task_kinds
from judge.types import AnswerType, Kind, Question


def build_questions(references):
    return [Question(f"Item {index}?", (reference,)) for index, reference in enumerate(references)]


@pytest.mark.parametrize(
    ("evidence", "reference", "expected"),
    [
        ("['a']", "[1, 2]", AnswerType.LITERAL),
        ("C, A, B", "A, B, C", AnswerType.SEQUENCE),
        ("B", "AC", Kind.CHOICE),
        ("02134", "10115", AnswerType.IDENTIFIER),
        ("KX-4410", "4410", AnswerType.IDENTIFIER),
        ("(0, 3]", "[1, 2]", None),
        ("A, C, D", "A, B, C", None),
        ("Paris", "AC", None),
        ("0.125", "10115", None),
    ],
)
def test_ambiguous_reference_gets_the_kind_of_its_task(evidence, reference, expected):
    *_, question = questions = build_questions([evidence] * 9 + [reference])
    assert infer_task_kinds(questions).get(question) is expected


def test_small_task_is_no_evidence():
    assert not infer_task_kinds(build_questions(["['a']"] * 4 + ["[1, 2]"]))


def test_stated_kind_is_kept():
    assert not infer_task_kinds([*build_questions(["['a']"] * 9), Question("?", ("[1, 2]",), kind=Kind.MATH)])
