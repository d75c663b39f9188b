import pytest

from judge.encoder.evidence import extract_evidence
from judge.rules.extraction import parse_output
from judge.types import JudgeInput, Question


def get_evidence(reference, output, question="Who or what is it?"):
    return extract_evidence(parse_output(JudgeInput(Question(question, (reference,)), output)))


def get_hints(*arguments):
    return get_evidence(*arguments).texts[0].split(" | ")[1].split()


@pytest.mark.parametrize(
    ("reference", "output", "expected"),
    [
        ("Marks & Spencer", "It is Marks and Spencer.", "It is «Marks and Spencer»."),
        ("Ada Augusta Lovelace", "It is Ada Lovelace.", "It is ≈«Ada Lovelace»."),
        ("Dolly, who was cloned in 1996", "It is Dolly.", "It is ≈«Dolly»."),
        ("Tarn (accept corrie lake)", "A corrie lake, surely.", "A ≈«corrie lake», surely."),
        ("Ada Lovelace", "It was written byAda Lovelace2. Yes.", "It was written by≈«Ada Lovelace»2. Yes."),
        ("May 1979", "It opened on May 4th, 1979.", "It opened on «May 4th, 1979»."),
        ("May 1979", "It opened on June 4, 1979.", "It opened on June 4, ≈«1979»."),
        ("no", "I have no idea.", "I have no idea."),
        ("no", "No it is not, and no one says so.", "«No» it is not, and no one says so."),
        ("daughter", "Her granddaughter.", "Her granddaughter."),
        ("Donald", "It is McDonald.", "It is McDonald."),
        ("Nile", "It is the «Congo».", 'It is the "Congo".'),
    ],
)
def test_mentions_are_marked(reference, output, expected):
    assert get_evidence(reference, output).texts[1] == expected


@pytest.mark.parametrize(
    ("reference", "output", "hint"),
    [
        ("4.5 × 10^-6 farad, 2 kV", "4.5 \\mu F at 2000 volts", "same"),
        ("1500 kg, 0.25 m", "1498.7 kg and 25 cm", "same"),
        ("1500 kg, 0.25 m", "1500 kg and 0.25 cm", "partly"),
        ("From 1914 to 1918", "From 1915 to 1918", "partly"),
    ],
)
def test_numeric_hint_converts_units_and_requires_exact_years(reference, output, hint):
    assert hint in get_hints(reference, output)


@pytest.mark.parametrize(
    ("output", "is_listed"),
    [
        ("Nile, Congo, Niger", True),
        ("Congo or Nile or Niger", True),
        ("Perhaps:\n1. Congo\n2. Niger\n3. Nile", True),
        ("It is the Nile, of course.", False),
        ("Of Congo, Nile and Niger, the longest is the Nile.", False),
    ],
)
def test_list_item_mention_adds_hint(output, is_listed):
    assert ("listed" in get_hints("Nile", output)) is is_listed


def test_question_words_are_excluded_from_overlap():
    assert "none" in get_hints("the Bank of England", "A bank of Scotland.", "Which bank was first?")
