import pytest

from judge.encoder.entailment import extract_entailment_pair
from judge.rules.extraction import parse_output
from judge.types import JudgeInput, Question

FILLER = "Several further considerations apply to this matter. " * 40


def get_texts(reference, output, question="Which river flows through Vienna?"):
    return extract_entailment_pair(parse_output(JudgeInput(Question(question, (reference,)), output))).texts


def test_short_output_is_premise_and_reference_is_hypothesis():
    assert get_texts("Danube", "<think>Rhine?</think>It is the **Danube**.") == (
        "It is the «Danube» .",
        "Question: Which river flows through Vienna? Answer: Danube",
    )


def test_long_output_keeps_start_mention_and_conclusion():
    premise, _ = get_texts("Danube", f"First the map. {FILLER}Some say the Danube. {FILLER}I choose the Inn.")
    assert premise.startswith("First the map.") and premise.endswith("I choose the Inn.")
    assert "«Danube»" in premise and len(premise) < 1000


def test_earlier_boxes_are_kept_as_parts_of_the_answer():
    premise, _ = get_texts("v = 2gt; h = gt^2", f"\\boxed{{v = 3gt}} {FILLER}So \\boxed{{h = gt^2}}")
    assert "v = 3gt" in premise and "h = gt" in premise


def test_long_question_and_reference_keep_both_ends():
    _, hypothesis = get_texts(
        f"Yes, it rose. {FILLER}It doubled.", "No.", f"Use the report. {FILLER}Did it rise?"
    )
    assert all(
        text in hypothesis for text in ("Use the report.", "Did it rise?", "Yes, it rose.", "It doubled.")
    )
    assert len(hypothesis) < 900


@pytest.mark.parametrize(
    ("output", "expected"), [("首都是北京。", "首都是«北京»。"), ("首都是南京。", "首都是南京。")]
)
def test_mention_without_word_boundaries_is_marked(output, expected):
    assert get_texts("北京", output, "中国的首都是哪里？")[0] == expected
