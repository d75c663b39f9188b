import pytest

from judge.rules.extraction import parse_output
from judge.rules.grading import grade_with_rules
from judge.types import JudgeInput, Question


@pytest.mark.parametrize(
    ("reference", "output", "is_rejected"),
    [
        ("17", "结果不是 17。", True),
        ("Oslo", "Es ist nicht Oslo.", True),
        ("17", "Это не 17", True),
        ("Oslo", "Hlavní město není Oslo.", True),
        ("Oslo", "Ist es nicht Oslo?", False),
        ("Oslo", "Es ist nicht Bergen, sondern Oslo.", False),
        ("Oslo", "Es ist Oslo und nicht Bergen.", False),
        ("nicht lösbar", "Das ist nicht lösbar.", False),
    ],
)
def test_denial_in_another_language_is_rejected(reference, output, is_rejected):
    verdict = grade_with_rules(parse_output(JudgeInput(Question("Was ist es?", (reference,)), output)))
    assert (verdict is not None and not verdict.is_correct()) is is_rejected
