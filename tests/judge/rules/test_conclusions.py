import pytest

from judge.rules.extraction import parse_output
from judge.rules.grading import grade_with_rules
from judge.rules.matching import find_mentions
from judge.rules.reference import may_be_partly_extracted, parse_reference
from judge.types import JudgeInput, Question, Reason

QUESTION = "A crate holds 12 jars. How much do 3 crates cost?"
STEPS = "3 * 12 = 36 jars\n36 * 5 = 180\n"


def grade_output(question, reference, output):
    return grade_with_rules(parse_output(JudgeInput(Question(question, (reference,)), output)))


@pytest.mark.parametrize(
    ("conclusion", "expected"),
    [
        ("So the 3 crates cost $180.", "180"),
        ("Therefore, she pays Rs. 180 in all.", "180"),
        ("Thus, 45% of the jars are sold.", "45%"),
        ("Hence the load is about 97.5 kg.", "97.5 kg"),
        ("So the 36 jars cost $180.", None),
        ("So the ratio is 4:1.", None),
        ("So it is either 2 or -2.", None),
        ("So the price fell by 180.", None),
        ("So she needs at least 180 jars.", None),
        ("So the volume is 46π.", None),
        ("So she leaves at 8 am today.", None),
        ("She pays 180 in all.", None),
    ],
)
def test_unmarked_solution_is_reduced_to_the_only_new_number_of_its_conclusion(conclusion, expected):
    solution = STEPS + conclusion
    assert parse_reference(Question(QUESTION, (solution,))).references == (expected or solution,)


@pytest.mark.parametrize(
    ("reference", "conclusion", "is_rejected"),
    [
        ("red", "Therefore, we cannot determine the colour of the hat.", True),
        ("red", "So there is not enough information to name it.", True),
        ("red", "So we cannot determine it for sure, but it is likely red.", False),
        ("red", "Therefore, the hat is red.", False),
        ("unanswerable", "Therefore, we cannot determine the colour of the hat.", False),
        ("no", "Therefore, it cannot be concluded that the hat is red.", False),
        ("invalid", "Therefore, it cannot be concluded that the hat is red.", False),
    ],
)
def test_concluding_abstention_is_no_answer(reference, conclusion, is_rejected):
    verdict = grade_output("What about Ann's hat?", reference, f"Bob's hat is red.\n{conclusion}")
    assert (verdict is not None and verdict.reason is Reason.NO_ANSWER) is is_rejected


def test_headings_of_the_questions_own_parts_do_not_end_the_answer():
    question = "Question1: Add 2 and 3. Question2: Double that. What is the result?"
    output = "Let me see.\n### Question 1:\nThe sum is 5.\n### Question 2:\nThe answer is 10."
    assert grade_output(question, "10", output).is_correct()
    assert not grade_output("What is 2 + 3?", "10", f"The answer is 5.\n{output}").is_correct()


@pytest.mark.parametrize(
    ("solution", "is_partial"),
    [
        (r"First \boxed{f(1)=0}, so the options are \boxed{AD}.", False),
        (r"The first part is \boxed{A} and the second \boxed{D}.", True),
        (r"The angle is \boxed{60} and the area \boxed{3}.", True),
    ],
)
def test_only_selection_of_a_solution_is_its_whole_answer(solution, is_partial):
    assert may_be_partly_extracted(solution) is is_partial


@pytest.mark.parametrize(("reference", "text"), [("wolf", "wolves"), ("field mice", "a field mouse")])
def test_irregular_plural_is_a_mention(reference, text):
    assert find_mentions(f"It fears {text}.", parse_reference(Question("What does it fear?", (reference,))))
