import pytest

from judge.rules.reference import get_kind
from judge.types import Kind, Question


@pytest.mark.parametrize(
    ("text", "references", "kind"),
    [
        ("Pick one.\nA. 3\nB. 4", ["B"], Kind.CHOICE),
        ("Pick one: (A) red (B) blue", ["blue"], Kind.CHOICE),
        ("Pick one.\n1. red\n2. blue", ["2) blue"], Kind.CHOICE),
        ("Options are in the prompt.", ["D"], Kind.CHOICE),
        ("Clues:\n1. Ann is first.\n2. Bo is last.\nWhere is Bo?", ["2"], Kind.MATH),
        ("How many?", ["1,200"], Kind.MATH),
        ("How many?", ["7", "seven"], Kind.MATH),
        ("How heavy?", ["0.5 kg"], Kind.MATH),
        ("Solve.", ["\\frac{x}{2}"], Kind.MATH),
        ("Solve.", ["3 + 4 = 7\n#### 7"], Kind.MATH),
        ("When did it open?", ["1935"], Kind.TEXT),
        ("Which film?", ["12 Angry Men"], Kind.TEXT),
        ("Which country code?", ["DE"], Kind.TEXT),
        ("Is it?", ["NO"], Kind.TEXT),
    ],
)
def test_kind_is_inferred(text, references, kind):
    assert get_kind(Question(text, tuple(references))) is kind


def test_explicit_kind_overrides_inference():
    assert get_kind(Question("Which vitamin?", ("C",), kind=Kind.TEXT)) is Kind.TEXT
