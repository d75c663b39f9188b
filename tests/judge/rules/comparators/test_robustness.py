import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from judge.rules import ComparisonResult
from judge.rules.comparators import AnswerText, build_comparator
from judge.types import Kind, Question

QUESTIONS = [
    Question("assert f(1) == ??", ("['a']",)),
    Question("When?", ("4 May 1950",)),
    Question("Wie viele Millionen?", ("-4.5 (accept -5 to -4)",)),
    Question("Rotate it.", ("1 2\n3 4",)),
    Question("Decode this: x", ("w",)),
    Question("Which part?", ("KX-44",)),
    Question("Which three?", ("Ash, Elm and Oak",)),
    Question("Who?", ("Gustav III",)),
    Question("Close it.", (") ]",)),
]
FRAGMENTS = [
    "[", "(", ")", "'", '"', "\\", "`", "1", "1 ", "1,", "1.", "0", "-", "万", "٣", "²", "May ", "4 May ",
    "a", "A1-", " ", "\n", ", ", "=", "f(", "$", "e9", "fell by ", "ſ", "İ", "1950", " million",
]  # fmt: skip
texts = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=10).map("".join)


@pytest.mark.slow
@pytest.mark.parametrize("fragment", ["[", "\\", "1", "1,", "万", "4 May ", "A1-", " ", "\n", "f("])
def test_100_000_characters_take_linear_time(fragment):
    text = fragment * (100_000 // len(fragment))
    start_time = time.process_time()
    for question in QUESTIONS:
        assert build_comparator(question).scan_text(text) in ComparisonResult
        # Extraction limits the length of a final answer.
        assert (
            build_comparator(question).compare_answer(AnswerText(text[:1500], text[:1500]))
            in ComparisonResult
        )
    build_comparator(Question(text, (text,), kind=Kind.TEXT))
    assert time.process_time() - start_time < 30


@settings(derandomize=True, deadline=None)
@given(st.sampled_from(QUESTIONS), texts, texts)
def test_any_text_gives_a_result(question, reference, text):
    for comparator in map(
        build_comparator, (question, Question(question.text, (reference,), kind=Kind.TEXT))
    ):
        assert comparator.compare_answer(AnswerText(text, text)) in ComparisonResult
        assert comparator.scan_text(text) in ComparisonResult
