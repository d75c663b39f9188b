import pytest

from judge.markers import Markers
from judge.regex_judge import RegexJudge
from judge.rules.extraction import parse_output
from judge.rules.grading import grade_with_rules
from judge.types import ANSWER_KINDS, JudgeInput, Question, Tolerance


def grade_answer(question, answer):
    verdict = grade_with_rules(parse_output(JudgeInput(question, f"<answer>{answer}</answer>")))
    return verdict and verdict.is_correct()


@pytest.mark.parametrize(
    ("kind", "reference", "answer", "inferred", "expected"),
    [
        ("literal", "Tern", "tern", True, False),
        ("literal", "['a', 'b']", "['b', 'a']", None, False),
        ("literal", "['a', 'b']", '["a","b"]', True, True),
        ("identifier", "02134", "2134", True, False),
        ("identifier", "LHR", "LGW", None, False),
        ("identifier", "LHR", "lhr", True, True),
        ("sequence", "red, green, blue", "green, red, blue", None, False),
        ("sequence", "red, green, blue", "red green blue", True, True),
        ("sequence", "ABC", "A, B, C", None, True),
        ("set", "red, green", "green and red", None, True),
        ("set", "red, green", "red", None, False),
        ("set", "red, green", "red, green, blue", None, False),
        ("set", "red, green", "red, verde", None, None),
        ("name", "1984", "1,984.0", True, None),
        ("date", "7 April 1962", "1962-04-07", True, True),
        ("date", "1962", "1963", False, False),
        ("quantity", "12 apples", "13 apples", None, False),
        pytest.param("formula", "xy", "yx", None, None, marks=pytest.mark.slow),
        pytest.param("formula", "n", "n + 0", None, True, marks=pytest.mark.slow),
    ],
)
def test_stated_type_selects_its_comparator(kind, reference, answer, inferred, expected):
    assert grade_answer(Question("Give it.", (reference,)), answer) is inferred
    assert grade_answer(Question("Give it.", (reference,), kind=ANSWER_KINDS[kind]), answer) is expected


@pytest.mark.parametrize(
    ("tolerance", "reference", "answer", "expected"),
    [
        ("5%", "200", "210", True),
        ("5%", "200", "210.1", False),
        ("5%", "-200", "-191", True),
        ("5%", "-200", "191", False),
        ("0.5", "12", "11.5", True),
        ("0.5", "12", "12.6", False),
        ("0", "6.81", "6.812", False),
        ("0", "6.81", "6.810", True),
        ("5%", "740 m", "0.76 km", True),
        ("5%", "740 m", "0.79 km", False),
        ("5%", "740 m", "741 kg", None),
        ("0.01", "0.25", "25.9%", True),
        ("0.01", "0.25", "27%", False),
    ],
)
def test_tolerance_bounds_a_number(tolerance, reference, answer, expected):
    question = Question("How much?", (reference,), tolerance=Tolerance.from_text(tolerance))
    assert grade_answer(question, answer) is expected


def test_tolerance_does_not_apply_to_a_year():
    question = Question("When did it open?", ("1931",), tolerance=Tolerance.from_text("5%"))
    assert grade_answer(question, "1932") is False


def test_regex_judge_applies_the_tolerance():
    question = Question("How much?", ("200",), tolerance=Tolerance.from_text("5%"))
    judge_inputs = [JudgeInput(question, f"Final answer: {value}") for value in (209, 211)]
    verdicts = RegexJudge(Markers(("final-answer",)))(judge_inputs)
    assert [verdict.is_correct() for verdict in verdicts] == [True, False]
