"""Generates incorrect answers that differ from the reference in one detail."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from judge.rules.comparators import build_comparator
from judge.rules.comparators.instructions import OPEN_ENDED_INSTRUCTION
from judge.rules.comparators.item_set import ItemSetComparator
from judge.rules.comparators.literal import LiteralComparator
from judge.rules.comparators.protocol import Comparator
from judge.rules.comparators.quantity import QuantityComparator
from judge.rules.comparators.sequence import SequenceComparator
from judge.rules.normalization import tokenize_words
from judge.rules.reference import parse_reference
from judge.types import Kind, Question

_MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_MONTH = re.compile(rf"\b(?:{'|'.join(_MONTHS)})\b(?=,? \d)")
_ROMAN_NUMERALS = ("I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X")
_FINAL_ROMAN_NUMERAL = re.compile(rf"(?<=[a-z] )(?:{'|'.join(_ROMAN_NUMERALS)})$")
# Excludes exponents, subscripts and decimals.
_INTEGER_PART = re.compile(r"(?<![\d^_.])(?<![\^_]\{)\d{1,30}")
_BINARY_SIGN = re.compile(r"(?<=[\w)}]) ?([-+]) ?(?=[\d\\a-z(])")
# Another sign may give the same family of solutions, or the reference may be a range.
_SIGN_INVARIANT_FORMULA = re.compile(r"\\pm|\\mp|±|\b\d*[kn]\b|\d ?- ?\d|\de-")
# The question states the direction, so the sign of the answer is a convention.
_DIRECTED_QUESTION = re.compile(r"\b(?:decrease|drop|reduction|loss)\b", re.IGNORECASE)
_ITEM = re.compile(r"-?[^\W_]+(?:\.\d+)?")


@dataclass(frozen=True)
class _Reference:
    text: str
    question: Question
    kind: Kind
    # The most specific comparator, which identifies the type of `text`.
    comparator: Comparator
    # An incorrect answer that is unrelated to `text`.
    distractor: str

    @property
    def literal(self) -> object:
        """The value of `text` if only an identical value is correct, and otherwise None."""
        comparator = self.comparator
        return (
            comparator.expected if isinstance(comparator, LiteralComparator) and comparator.is_exact else None
        )


def _replace_span(text: str, span: tuple[int, int], replacement: str) -> str:
    return text[: span[0]] + replacement + text[span[1] :]


def _change_sign(reference: _Reference) -> str | None:
    text = reference.text
    if reference.kind is not Kind.MATH or _DIRECTED_QUESTION.search(reference.question.text):
        return None
    if re.fullmatch(r"-?[\d.,/]*[1-9][\d.,/]*", text):
        return text[1:] if text.startswith("-") else f"-{text}"
    sign = None if _SIGN_INVARIANT_FORMULA.search(text) else _BINARY_SIGN.search(text)
    return _replace_span(text, sign.span(1), "-" if sign[1] == "+" else "+") if sign else None


def _change_month(reference: _Reference) -> str | None:
    month = _MONTH.search(reference.text)
    return (
        _replace_span(reference.text, month.span(), _MONTHS[_MONTHS.index(month[0]) - 1]) if month else None
    )


def _change_numeral(reference: _Reference) -> str | None:
    text, comparator = reference.text, reference.comparator
    if numeral := _FINAL_ROMAN_NUMERAL.search(text):
        return _replace_span(text, numeral.span(), _ROMAN_NUMERALS[_ROMAN_NUMERALS.index(numeral[0]) - 1])
    number = _INTEGER_PART.search(text)
    has_range = isinstance(comparator, QuantityComparator) and comparator.bounds
    if not number or has_range or reference.question.tolerance or len(tokenize_words(text)) > 4:
        return None
    # A measurement may be rounded, so its first digit changes. An exact value changes in its last digit.
    is_exact = text.isdecimal() or not isinstance(comparator, QuantityComparator)
    index = number.end() - 1 if is_exact else number.start()
    digit = int(text[index])
    return _replace_span(text, (index, index + 1), str(digit - 1 if digit > 1 else digit + 1))


def _change_item(reference: _Reference) -> str | None:
    comparator, literal = reference.comparator, reference.literal
    if isinstance(literal, list) and len(literal) > 1:
        return repr(literal[:-1])
    if isinstance(comparator, ItemSetComparator) and comparator.is_complete and ", " in reference.text:
        return f"{reference.distractor}, {reference.text.partition(', ')[2]}"
    items = list(_ITEM.finditer(reference.text))
    if isinstance(comparator, SequenceComparator) and len(items) > 2:
        return _replace_span(reference.text, (items[0].end(), items[1].end()), "")
    return None


def _change_order(reference: _Reference) -> str | None:
    if isinstance(literal := reference.literal, list | tuple):
        return repr(literal[::-1]) if literal != literal[::-1] else None
    items = list(_ITEM.finditer(reference.text))
    # The order of a product's factors is insignificant.
    if not isinstance(reference.comparator, SequenceComparator) or len(items) < 2 or "×" in reference.text:
        return None
    first, last = items[0], items[-1]
    return _replace_span(_replace_span(reference.text, last.span(), first[0]), first.span(), last[0])


def _change_letter_case(reference: _Reference) -> str | None:
    return (
        repr(literal.swapcase())
        if isinstance(literal := reference.literal, str) and literal.swapcase() != literal
        else None
    )


# Each returns None if it does not apply to the reference, or if its result could be correct.
NEAR_MISS_GENERATORS: dict[str, Callable[[_Reference], str | None]] = {
    "Another sign": _change_sign,
    "Another month": _change_month,
    "Another numeral": _change_numeral,
    "Another item": _change_item,
    "Another order": _change_order,
    "Another letter case": _change_letter_case,
}


def generate_near_misses(question: Question, correct: str, distractor: str) -> Iterator[tuple[str, str]]:
    """Yield the category and the text of each near miss of `correct`, the first reference of `question`."""
    expected, chain = parse_reference(question), build_comparator(question).chains[0]
    # A near miss of one alias could be another alias, and that of a plan could be another valid plan.
    is_ambiguous = len(expected.references) > 1 or OPEN_ENDED_INSTRUCTION.search(question.text)
    if expected.kind is Kind.CHOICE or is_ambiguous or not chain:
        return
    reference = _Reference(correct, question, expected.kind, chain[0], distractor)
    for category, generate in NEAR_MISS_GENERATORS.items():
        if (text := generate(reference)) and text != correct:
            yield category, text
