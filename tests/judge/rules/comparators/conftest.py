import pytest

from judge.rules.extraction import parse_output
from judge.rules.grading import grade_with_rules
from judge.types import JudgeInput, Question


@pytest.fixture(scope="session")
def grade_output():
    """Return a function that gives the rules' verdict on an output, or None if the encoder decides."""

    def grade(question, reference, output):
        references = (reference,) if isinstance(reference, str) else tuple(reference)
        verdict = grade_with_rules(parse_output(JudgeInput(Question(question, references), output)))
        return verdict and verdict.is_correct()

    return grade
