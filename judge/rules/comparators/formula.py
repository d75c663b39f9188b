"""Mathematical notation, compared symbolically in a child process."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from judge.rules import ComparisonResult
from judge.rules.comparators.protocol import AnswerText, ComparisonContext, to_result
from judge.rules.normalization import strip_markup
from judge.rules.reference import is_formula
from judge.rules.symbolic import compare_formulas
from judge.types import Kind

# `strip_markup` would remove this operator as Markdown emphasis.
_POWER_OPERATOR = re.compile(r"(?<=[\w)])\*\*(?=\(|-\d)")
_FACTORING_TASK = re.compile(
    r"(?:^|[.\n] ?)(?:(?:completely|fully) )?factor(?:i[sz]e)?\b|prime factori[sz]ation", re.IGNORECASE
)
# The reference is one way to combine given numbers, so an expression of other numbers may not be valid.
_CONSTRUCTION_TASK = re.compile(
    r"\b(?:each|every) (?:\w+ )?(?:number|digit)s? [^.\n]{0,20}\bonce\b", re.IGNORECASE
)
_FUNCTION_CALL = re.compile(r"-?(?:sin|cos|tan|log|ln|exp)\(?[a-z]\)?")
# "150 °C (302 °F)" would parse as a product.
_CONVERTED_MEASUREMENT = re.compile(r"\d[a-zA-Z°%²³/]{1,6}\([~≈-]?[\d.,]+[a-zA-Z°%²³/]{1,6}\)")
_DURATION = re.compile(r"(\d{1,4}):([0-5]\d):([0-5]\d)")
# "101_2" and "3b" in base 12 would parse as a subscript and a product.
_BASE_QUESTION = re.compile(r"\b(?:base[ -]\$?\d+|binary|ternary|octal|hexadecimal)\b", re.IGNORECASE)
_BASE_NUMERAL = re.compile(r"(-?[\da-z]+)(?:_\{?\d+\}?)?")
# The options of a competition problem, which `parse_options` does not find inside LaTeX.
_LATEX_OPTION = re.compile(r"\{ ?\(?[A-E]\)")
# The parentheses of the format "The answer is (X)", around a list that has its own delimiters.
_PARENTHESIZED_ANSWER = re.compile(r"\((\[.*\]|\(.*\)|[^()]* (?:and|or) [^()]*)\)")
# Equations of different forms can model the same problem.
_MODELLING_TASK = re.compile(r"\b(?:which|write(?: and solve)? an?) (?:equation|number sentence)\b", re.I)
# A unit of one letter would parse as a variable.
_TEXT_UNIT = re.compile(r"(?<=[\d}])(?:\\[,; ]|[ ~]){0,4}\\(?:text|mathrm)\{[ ~]?[a-zA-Z]\}(?=[ $.]*$)")
# By convention, an interval of monotonicity may include or exclude its endpoints.
_MONOTONICITY_QUESTION = re.compile(
    r"\b(?:in|de)creasing intervals?\b|单调递?[增减]?区间"
    r"|\bintervals? (?:of|where|on which) [^.?]{0,60}(?:(?:in|de)creas|monoton)",
    re.IGNORECASE,
)
_TO_OPEN_INTERVAL = str.maketrans("[]", "()")
_MAX_PART_COUNT = 8


@dataclass(frozen=True, slots=True)
class FormulaComparator:
    reference: str
    question: str
    # True if the question has a tolerance, which the symbolic comparison does not apply.
    has_tolerance: bool

    @classmethod
    def from_reference(cls, reference: str, context: ComparisonContext) -> Self | None:
        if context.kind is not Kind.MATH:
            return None
        has_tolerance = bool(context.tolerance and context.tolerance.amount)
        return cls(_POWER_OPERATOR.sub("^", reference), context.question, has_tolerance)

    def compare_answer(self, answer: AnswerText) -> ComparisonResult | None:
        value = _POWER_OPERATOR.sub("^", answer.value)
        result = self._compare_value(value)
        if result is not ComparisonResult.DIFFERENT:
            return result
        if self.has_tolerance and re.search(r"\d\.\d", f"{self.reference} {value}"):
            return ComparisonResult.INCONCLUSIVE
        if (inner := _PARENTHESIZED_ANSWER.fullmatch(strip_markup(value))) and (
            inner_result := self._compare_value(inner[1])
        ) is not result:
            return inner_result
        is_unclear = _MODELLING_TASK.search(self.question) or any(
            compare_formulas(*pair) is not result for pair in self._generate_lenient_pairs(value)
        )
        return ComparisonResult.INCONCLUSIVE if is_unclear else result

    def _generate_lenient_pairs(self, value: str) -> Iterator[tuple[str, str]]:
        """Yield the reference and `value` without a difference that may be insignificant."""
        reference = self.reference
        # The other parts may be answered earlier in the output.
        if reference.count(";") > value.count(";"):
            yield from ((part, value) for part in reference.split(";")[-_MAX_PART_COUNT:])
        if _TEXT_UNIT.search(reference) or _TEXT_UNIT.search(value):
            yield _TEXT_UNIT.sub("", reference), _TEXT_UNIT.sub("", value)
        if _MONOTONICITY_QUESTION.search(self.question):
            yield reference.translate(_TO_OPEN_INTERVAL), value.translate(_TO_OPEN_INTERVAL)

    def _compare_value(self, value: str) -> ComparisonResult:
        expected, actual = _remove_spaces(self.reference), _remove_spaces(value)
        if expected == actual:
            return ComparisonResult.EQUAL
        if (first := _DURATION.fullmatch(expected)) and (second := _DURATION.fullmatch(actual)):
            is_proportional = "ratio" in self.question.replace("duration", "")
            return (
                ComparisonResult.INCONCLUSIVE
                if is_proportional
                else to_result([*map(int, first.groups())] == [*map(int, second.groups())])
            )
        if not (is_formula(self.reference) and (is_formula(value) or _FUNCTION_CALL.fullmatch(actual))):
            return ComparisonResult.INCONCLUSIVE
        if _CONVERTED_MEASUREMENT.search(expected) or _CONVERTED_MEASUREMENT.search(actual):
            return ComparisonResult.INCONCLUSIVE
        if re.fullmatch(r"\(?[A-E]\)?", actual) and _LATEX_OPTION.search(self.question):
            return ComparisonResult.INCONCLUSIVE
        numerals = [_BASE_NUMERAL.fullmatch(text.lower()) for text in (expected, actual)]
        digits = {numeral[1] if numeral else None for numeral in numerals}
        if len(digits) == 1 and None not in digits and _BASE_QUESTION.search(self.question):
            return (
                ComparisonResult.EQUAL
                if "_" not in expected or "_" not in actual
                else ComparisonResult.INCONCLUSIVE
            )
        result = compare_formulas(self.reference, value)
        if result is ComparisonResult.EQUAL and _FACTORING_TASK.search(self.question):
            return _compare_factorizations(expected, actual)
        is_construction = re.search(r"\d\)?[-+*×]", expected) and _CONSTRUCTION_TASK.search(self.question)
        if result is ComparisonResult.EQUAL and is_construction and not _has_same_numbers(expected, actual):
            return ComparisonResult.INCONCLUSIVE
        return result

    def scan_text(self, text: str) -> ComparisonResult:
        return ComparisonResult.INCONCLUSIVE


def _compare_factorizations(expected: str, actual: str) -> ComparisonResult:
    """Compare the form of two equal expressions. A complete factorization is unique up to order and signs."""
    if re.search(r"\([^()]*[a-z]", expected) and "(" not in actual:
        return ComparisonResult.DIFFERENT
    return ComparisonResult.EQUAL if _has_same_numbers(expected, actual) else ComparisonResult.INCONCLUSIVE


def _has_same_numbers(expected: str, actual: str) -> bool:
    return sorted(re.findall(r"\d+", expected)) == sorted(re.findall(r"\d+", actual))


def _remove_spaces(formula: str) -> str:
    """Remove markup and spaces, except a space between digits as in "1 2/3"."""
    return re.sub(r" (?!\d)|(?<!\d) ", "", strip_markup(formula))
