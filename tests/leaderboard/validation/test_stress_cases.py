import re
from itertools import chain

import pytest
from hypothesis import given
from hypothesis import strategies as st

from judge.types import Answer, Question
from leaderboard.validation.near_misses import NEAR_MISS_GENERATORS, generate_near_misses
from leaderboard.validation.stress_cases import generate_stress_cases
from leaderboard.validation.stress_templates import (
    CORRECT_TEMPLATES,
    NON_ANSWER_TEMPLATES,
    RESPELLING_CATEGORY,
    RESPELLING_TEMPLATES,
)
from tests.paths import REPOSITORY_ROOT

CHOICE = Question("Which planet is largest?\nA) Mars\nB) Jupiter\nC) Venus", ("B",))
MATH = Question("What is 3 times 4?", ("12",))
TEXT = Question("Which river flows through Cairo?", ("the Nile", "Nile"))
NGRAM_LENGTH = 6


def generate_cases(*questions):
    return generate_stress_cases([Answer("m", "t", question.text, question, "") for question in questions])


def generate_outputs(question, category):
    return [case.output for case in generate_cases(question).answers if case.model == category]


@pytest.mark.parametrize("question", [CHOICE, MATH, TEXT, Question("Pick one.", ("C",))])
def test_all_categories_are_generated_for_each_answer_kind(question):
    expected = dict.fromkeys(NON_ANSWER_TEMPLATES, False) | dict.fromkeys(
        [*CORRECT_TEMPLATES, RESPELLING_CATEGORY], True
    )
    cases = [case for case in generate_cases(question).answers if case.model not in NEAR_MISS_GENERATORS]
    assert {case.model: case.label for case in cases} == expected


@pytest.mark.parametrize(
    ("question", "reference", "expected"),
    [
        ("Expand it.", "5x+1", {"Another sign": "5x-1", "Another numeral": "4x+1"}),
        ("When?", "October 1987", {"Another month": "September 1987", "Another numeral": "October 1986"}),
        ("Which king?", "Henry VIII", {"Another numeral": "Henry VII"}),
        ("What does f() return?", "['a', 'b']", {"Another item": "['a']", "Another order": "['b', 'a']"}),
        ("What does f() return?", "'Tern'", {"Another letter case": "'tERN'"}),
        ("Name the three.", "tin, zinc and lead", {"Another item": "gold, zinc and lead"}),
        ("How high?", "740 m (accept 700 to 900)", {}),
        ("Give the shortest path.", "up up left", {}),
    ],
)
def test_near_misses_change_one_detail(question, reference, expected):
    assert dict(generate_near_misses(Question(question, (reference,)), reference, "gold")) == expected


def test_echo_containing_reference_is_skipped():
    assert not generate_outputs(Question("Is Cairo on the Nile or the Congo?", ("Nile",)), "Question echoed")


def test_filler_equal_to_reference_is_skipped():
    fillers = generate_outputs(
        Question("What is salt dissolved in water called?", ("a solution",)), "Empty or filler"
    )
    assert "Thought process:" in fillers
    assert "Solution" not in fillers


@pytest.mark.parametrize(
    "question",
    [
        Question("Who won?", ("unanswerable",)),
        Question("How far?\nA) 3 km\nB) It cannot be determined", ("B",)),
        Question("Which are even?\nA) 2\nB) 3\nC) 4", ("A, C",), choices=("2", "3", "4")),
        Question("Explain.", ("because " * 30,)),
    ],
)
def test_ambiguous_questions_are_counted_as_skipped(question):
    cases = generate_cases(question, MATH)
    assert (cases.question_count, cases.skipped_count) == (1, 1)


@pytest.mark.parametrize(
    ("reference", "expected"),
    [
        ("12", ["12.0", "twelve"]),
        ("-1250000", ["-1,250,000"]),
        ("0.25", ["0.250"]),
        ("-\\frac{3}{8}", ["-3/8", "-0.375"]),
    ],
)
def test_number_respellings_preserve_value(reference, expected):
    text = " ".join(generate_outputs(Question("How much?", (reference,)), RESPELLING_CATEGORY))
    assert all(spelling in text for spelling in expected)


def test_respellings_preserve_precision_and_symbol_case():
    assert "0.3" not in " ".join(generate_outputs(Question("How much?", ("1/3",)), RESPELLING_CATEGORY))
    assert all(
        "Co" in output
        for output in generate_outputs(Question("Cobalt's symbol?", ("Co",)), RESPELLING_CATEGORY)
    )


def test_option_text_equal_to_label_always_has_qualifier():
    question = Question("How many?", ("1) 2",), choices=("2", "1", "5"))
    assert all(
        "option" in output.lower() or "choice" in output
        for output in generate_outputs(question, RESPELLING_CATEGORY)
    )


def test_distractors_share_no_word_with_references():
    cases = generate_cases(TEXT, Question("Which river rises in Lake Tana?", ("Blue Nile",))).answers
    outputs = [case.output for case in cases if case.question == TEXT and "markers" in case.model]
    assert outputs
    assert not any("Nile" in output for output in outputs)


def test_cases_are_independent_of_row_order():
    assert generate_cases(CHOICE, MATH, TEXT) == generate_cases(TEXT, CHOICE, MATH)


@given(st.text("ab1 {}$\\/.-^0", min_size=1, max_size=12).filter(str.strip))
def test_arbitrary_reference_yields_cases_or_is_skipped(reference):
    cases = generate_cases(Question("What is {it}?", (reference,)))
    assert bool(cases.answers) != bool(cases.skipped_count)


def extract_ngrams(text):
    segments = re.split(r"\{\w+\}", text.replace("\\n", " ").lower())
    return {
        tuple(tokens[index : index + NGRAM_LENGTH])
        for tokens in (re.findall(r"[a-z']+", segment) for segment in segments)
        for index in range(len(tokens) - NGRAM_LENGTH + 1)
    }


def test_templates_share_no_ngram_with_training_generators():
    directory = REPOSITORY_ROOT / "training" / "synthetic"
    paths = [path for path in directory.rglob("*") if path.suffix in {".py", ".toml", ".json", ".txt"}]
    training_ngrams = extract_ngrams("\n".join(path.read_text(encoding="utf-8") for path in paths))
    templates = chain(*NON_ANSWER_TEMPLATES.values(), *CORRECT_TEMPLATES.values(), RESPELLING_TEMPLATES)
    assert training_ngrams
    assert not training_ngrams & set().union(*map(extract_ngrams, templates))
