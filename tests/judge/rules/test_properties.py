from fractions import Fraction

from hypothesis import given
from hypothesis import strategies as st

from judge.encoder.entailment import extract_entailment_pair
from judge.encoder.evidence import extract_evidence
from judge.markers import PRESETS, Markers
from judge.rules.extraction import parse_output
from judge.rules.grading import grade_with_rules
from judge.rules.normalization import normalize_case
from judge.rules.numbers import find_numbers
from judge.types import JudgeInput, Question
from training.synthetic.answer_forms import spell_number

FRAGMENTS = [
    "Answer:", "the answer is ", "\\boxed{", "}", "<answer>", "</answer>", '"answer": "', '"', "<think>",
    "</think>", "\nQuestion:", "#### ", "(B)", "A", "12", "1/0",
    "-", "$", "%", "\n", " ", ".", "or", "İ", "²", "٣",
]  # fmt: skip
texts = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=4), max_size=14).map("".join)
questions = st.builds(
    Question,
    st.sampled_from(["Which?\nA) red\nB) blue", "How many?", ""]) | texts,
    st.tuples(st.sampled_from(["B", "12", "blue", "3 kg"]) | texts),
)


@given(questions, texts)
def test_spans_are_within_output_for_any_text(question, output):
    judge_input = JudgeInput(question, output)
    verdict = grade_with_rules(parse_output(judge_input))
    spans = [
        extract_evidence(parse_output(judge_input)).span,
        extract_entailment_pair(parse_output(judge_input)).span,
        verdict and verdict.span,
        Markers(tuple(PRESETS)).find_span(output),
    ]
    assert all(0 <= start <= end <= len(output) for start, end in filter(None, spans))


@given(st.integers(-(10**12), 10**12), st.integers(0, 99))
def test_formatted_numbers_round_trip(integer, cents):
    value = Fraction(f"{integer}.{cents:02}")
    assert [number.value for number in find_numbers(f"It costs {integer:,}.{cents:02} now.")] == [value]


@given(st.integers(0, 999))
def test_number_words_round_trip(value):
    assert [number.value for number in find_numbers(f"There are {spell_number(value)} left.")] == [value]


@given(st.integers(-9999, 9999), st.integers(-9999, 9999))
def test_integer_answer_is_correct_only_if_equal(reference, answer):
    judge_input = JudgeInput(Question("How many?", (str(reference),)), f"The answer is {answer}.")
    assert grade_with_rules(parse_output(judge_input)).is_correct() == (reference == answer)


@given(st.text())
def test_case_normalization_preserves_length(text):
    assert len(normalize_case(text)) == len(text)
