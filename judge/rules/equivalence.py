"""Partitions the final answers to one question into classes of equivalent answers."""

from collections.abc import Sequence
from dataclasses import replace

from judge.rules import ComparisonResult
from judge.rules.comparators import AnswerText, build_comparator
from judge.rules.extraction import find_selected_options
from judge.rules.reference import parse_reference
from judge.types import Kind, Question


def classify_answers(question: Question, texts: Sequence[str]) -> list[int]:
    """Return a class index per text. Texts share one if the rules find them equal, such as 1/2 and 0.5."""
    representatives: list[str] = []
    indexes: dict[str, int] = {}
    # Sorted, so that the classes do not depend on the order of `texts`.
    for text in sorted(set(texts)):
        matches = (index for index, other in enumerate(representatives) if _is_equal(question, other, text))
        indexes[text] = next(matches, len(representatives))
        if indexes[text] == len(representatives):
            representatives.append(text)
    return [indexes[text] for text in texts]


def _is_equal(question: Question, first: str, second: str) -> bool:
    expected = parse_reference(question)
    if expected.kind is Kind.CHOICE:
        selection = find_selected_options(first, expected)
        return bool(selection) and selection == find_selected_options(second, expected)
    # In both directions, because a comparator accepts an answer that is more precise than its reference.
    return all(
        build_comparator(replace(question, references=(reference,), tolerance=None)).compare_answer(
            AnswerText(answer, answer)
        )
        is ComparisonResult.EQUAL
        for reference, answer in ((first, second), (second, first))
    )
