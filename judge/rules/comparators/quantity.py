"""One number, with the scale, sign convention and tolerance that the question or the reference states."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from math import gcd
from typing import Self

from judge.rules import ComparisonResult
from judge.rules.comparators.instructions import may_be_english
from judge.rules.comparators.number_formats import convert_han_numerals, normalize_numbers, read_separators
from judge.rules.comparators.protocol import AnswerText, ComparisonContext
from judge.rules.normalization import strip_markup
from judge.rules.numbers import find_numbers
from judge.rules.quantities import (
    Quantity,
    compare_quantities,
    convert_quantity,
    find_unit_name,
    get_unit,
    is_unit_phrase,
    parse_quantity,
)
from judge.rules.reference import REQUESTED_SCALE
from judge.types import Kind

_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_SCALE_WORD = re.compile("|".join(_SCALES), re.IGNORECASE)
_LATEX_SCALE = re.compile(rf"(?<=\d)(?:[ ~{{}}*$]|\\[,; ]|\\text\w*){{1,8}}(?={_SCALE_WORD.pattern})")
_JOINED_NUMBER = re.compile(r"(?<![\\\w])[a-zA-Z]{2,20}([0-9]{1,20})\b")
_PERCENT_REQUEST = re.compile(r"percent|%", re.IGNORECASE)
_ROUNDING_REQUEST = re.compile(r"\b(?:round\w*|nearest|decimal places?)\b", re.IGNORECASE)
# The task is the rounding itself, so an unrounded value is incorrect.
_ROUNDING_TASK = re.compile(r"\bround -?[\d.,]+ to\b|\d rounded to\b", re.IGNORECASE)
_REDUCTION_TASK = re.compile(
    r"\b(?:simplify|reduce) the fraction\b|\bsimplify \W{0,10}(?:d?frac|\d+/\d+\W*$)", re.I
)
_FRACTION = re.compile(r"-?(?:\\[dt]?frac\{(\d{1,50})\}\{(\d{1,50})\}|(\d{1,50}) ?/ ?(\d{1,50}))")
_SIGNED_REQUEST = re.compile(r"\b(?:(?:the|net|percent|percentage) change (?:in|of)|growth)\b", re.IGNORECASE)
_DECREASE = r"(?:decreas|declin|drop|fell|fall|reduc|shr[ai]nk|down\b|los[st]|deficit|outflow|lower|less)"
_DECREASE_WORD = re.compile(rf"\b{_DECREASE}", re.IGNORECASE)
# The question states the direction, so the sign of the answer is a convention.
_DECREASE_REQUEST = re.compile(
    r"\b(?:find|what is|calculate|compute|determine) the (?:\w+ )?(?:decrease|drop|reduction|loss)\b", re.I
)
_NEGATION_CUE = re.compile(rf"\(|{_DECREASE_WORD.pattern}", re.IGNORECASE)
_DECREASE_PREFIX = re.compile(rf"\b{_DECREASE}\w*(?: (?:by|of|about|approximately))* [$€£*]*$", re.IGNORECASE)
_STRICT_BOUND = re.compile(
    r"(?:(?:it(?: is| was|'s)|some ?time|well|just) )?(?:(?:more|less|fewer|greater) than|after|before) (.+)",
    re.I,
)
_THRESHOLD_REQUEST = re.compile(
    r"\b(?:than|least|most|over|under|above|below|exceed\w*|m(?:in|ax)imum|must|need\w*|limit|after|before"
    r"|threshold|range|values)\b",
    re.IGNORECASE,
)
_STATED_RANGE = re.compile(
    r"(?P<value>.+?)[ ,.]*[(\[](?:accept|allow|tolera|any)[^()\d]{0,50}?(?P<low>-?[\d.,]+)[^()\d]{0,20}?"
    r"(?: and | to | ?[-–] ?)[$€£]?(?P<high>-?[\d.,]*\d)[^()]{0,30}[)\]]\.?",
    re.IGNORECASE,
)
_STATED_MARGIN = re.compile(
    r"(?P<value>.+?) ?\((?:±|\+/-) ?(?P<margin>\d{1,20}(?:\.\d{1,20})?) ?(?P<unit>[^()\d]{0,12})\)"
)
_SEVERAL_ASSIGNMENTS = re.compile(r"=[^=,;]*[,;] ?[^\W\d]\w* ?=")
_LONG_STATEMENT = re.compile(r", [^\W\d]|^(?:\S+ ){10}")
_BOOLEAN_WORD = re.compile(r"\b(?:Yes|No|[Tt]rue|[Ff]alse)\b")
_COUNT_QUESTION = re.compile(r"\b(?:how many|number of|integers?|nearest)\b", re.IGNORECASE)
_ESTIMATE_REQUEST = re.compile(r"\b(?:approximate|estimate)", re.IGNORECASE)
_SCIENTIFIC_NOTATION = re.compile(r"\de[-+]?\d|10 ?\^")
# Rounded physical constants change a result by up to this fraction.
_MEASUREMENT_TOLERANCE = Fraction(3, 100)
# Prose spells out integers up to this value.
_MAX_SPELLED_NUMBER = 12
_MAX_REFERENCE_LENGTH = 1500
_RESULT_PRECEDENCE = (
    ComparisonResult.EQUAL,
    ComparisonResult.CLOSE,
    ComparisonResult.INCONCLUSIVE,
    ComparisonResult.DIFFERENT,
)


@dataclass(frozen=True, slots=True)
class QuantityComparator:
    reference: str
    # The reference, then the reference multiplied by each scale that the question names.
    accepted: tuple[Quantity, ...]
    # The inclusive range of accepted values, if the reference or `context.tolerance` states one.
    bounds: tuple[Fraction, Fraction] | None
    context: ComparisonContext

    @classmethod
    def from_reference(cls, reference: str, context: ComparisonContext) -> Self | None:
        if len(reference) > _MAX_REFERENCE_LENGTH or _SEVERAL_ASSIGNMENTS.search(reference):
            return None
        text, bounds = _split_tolerance(reference)
        expected = parse_quantity(normalize_numbers(text))
        if not expected or not (context.kind is Kind.MATH or expected.is_bare or bounds):
            return None
        if context.tolerance:
            bounds = context.tolerance.get_bounds(expected.value)
        return cls(text, (expected, *_apply_scales(expected, context.question)), bounds, context)

    def compare_answer(self, answer: AnswerText) -> ComparisonResult | None:
        value = answer.value
        if _SEVERAL_ASSIGNMENTS.search(value):
            return None
        if self._is_strict_bound(value):
            return ComparisonResult.DIFFERENT
        if self.bounds:
            # A conversion in parentheses restates the value.
            value = re.sub(r" \([^()]*\)", "", value)
        readings = [quantity for text in self._normalize_answer(value) if (quantity := parse_quantity(text))]
        # Without an answer cue, a number in a longer sentence may be only a mention.
        is_short_statement = self.bounds and not _LONG_STATEMENT.search(value)
        if self.context.kind is not Kind.MATH and not is_short_statement:
            readings = [quantity for quantity in readings if quantity.is_bare]
        if not readings:
            return None
        result = min(map(self._compare_quantity, readings), key=_RESULT_PRECEDENCE.index)
        if result is ComparisonResult.DIFFERENT and self._has_ambiguous_separator(value):
            return ComparisonResult.INCONCLUSIVE
        if result is ComparisonResult.EQUAL and self._has_wrong_form(value, readings[0]):
            return ComparisonResult.DIFFERENT
        return self._apply_sign_words(result, readings[0], answer)

    def scan_text(self, text: str) -> ComparisonResult:
        if not (self.context.kind is Kind.MATH or self.bounds) or not re.search(r"\d", text):
            return ComparisonResult.INCONCLUSIVE
        expected = self.accepted[0]
        # Text copied from a web page loses spaces, and `find_numbers` skips the 27 of "a total of27".
        joined_numbers = {Fraction(digits) for digits in _JOINED_NUMBER.findall(text)}
        quantities = set(self._find_quantities(text))
        is_possible = expected.value in joined_numbers or self._may_be_implied(text, quantities)
        result = ComparisonResult.INCONCLUSIVE if is_possible else ComparisonResult.DIFFERENT
        for actual in quantities:
            comparison = self._compare_quantity(actual)
            if comparison in (ComparisonResult.EQUAL, ComparisonResult.CLOSE):
                return ComparisonResult.EQUAL
            if comparison is ComparisonResult.INCONCLUSIVE:
                if not actual.suffix and self._has_unstated_scale(actual):
                    return ComparisonResult.EQUAL
                # A distant number in an unrelated unit is not the reference.
                is_near = abs(actual.value - expected.value) <= abs(expected.value) / 100
                result = comparison if self.bounds or is_near or not actual.suffix else result
        return result

    def _may_be_implied(self, text: str, quantities: set[Quantity]) -> bool:
        """Return whether `text` may give the reference as a sum, a Boolean or a word of another language."""
        expected = self.accepted[0].value
        if expected in (0, 1) and _BOOLEAN_WORD.search(text):
            return True
        if 2 <= len(quantities) <= 3 and sum(quantity.value for quantity in quantities) == expected:
            return True
        is_small = expected.denominator == 1 and 0 <= expected <= _MAX_SPELLED_NUMBER
        # `convert_han_numerals` covers the number words of Chinese and Japanese.
        return is_small and not may_be_english(text) and not re.search(r"[\u4e00-\u9fff]", text)

    def _find_quantities(self, text: str) -> Iterator[Quantity]:
        may_be_negative = self.accepted[0].value < 0
        is_signed_change = self._is_signed_change()
        for normalized in read_separators(convert_han_numerals(_LATEX_SCALE.sub(" ", text))):
            has_decrease = (may_be_negative or is_signed_change) and _NEGATION_CUE.search(normalized)
            for number in find_numbers(normalized):
                is_negative = has_decrease and (
                    _is_negated(normalized, number.start, number.end)
                    if may_be_negative
                    else _has_decrease_prefix(normalized, number.start)
                )
                value = -abs(number.value) if is_negative else number.value
                yield Quantity(value, number.resolution, find_unit_name(normalized, number.end), is_bare=True)

    def _normalize_answer(self, text: str) -> list[str]:
        """Return the readings of `text`. In English, "3,5" may be 3.5, but "18.500" does not prove 18500."""
        readings = read_separators(text)
        is_unambiguous = self.accepted[0].value.denominator > 1 and re.search(r"\d,\d\d?(?!\d)", text)
        is_english = len(readings) > 1 and may_be_english(self.context.question)
        return readings[:1] if is_english and not is_unambiguous else readings

    def _has_ambiguous_separator(self, value: str) -> bool:
        """Return whether `value` is the reference if either has a decimal comma: "1.500" may be 1500."""
        expected, actual = (
            {quantity.value for text in read_separators(side) if (quantity := parse_quantity(text))}
            for side in (self.reference, value)
        )
        return bool(expected & actual) and len(expected | actual) > 1

    def _compare_quantity(self, actual: Quantity) -> ComparisonResult:
        if self.bounds:
            return self._compare_with_bounds(actual, *self.bounds)
        expected = self.accepted[0]
        results = [compare_quantities(quantity, actual) for quantity in self.accepted]
        result = min(results, key=_RESULT_PRECEDENCE.index)
        if result is not ComparisonResult.DIFFERENT:
            return result
        if self._has_unstated_scale(actual):
            return ComparisonResult.INCONCLUSIVE
        # "7.82 million" may be a truncation of 7,826,367.
        difference = abs(actual.value - expected.value)
        is_truncated = (
            actual.resolution
            and actual.resolution >= 1000
            and difference < min(actual.resolution, abs(expected.value) / 100)
        )
        is_close = is_truncated or self._is_rounded_as_requested(actual) or self._is_approximation(actual)
        return ComparisonResult.CLOSE if is_close else result

    def _compare_with_bounds(self, actual: Quantity, low: Fraction, high: Fraction) -> ComparisonResult:
        expected = self.accepted[0]
        actual = convert_quantity(actual, expected)
        values = [actual.value]
        if actual.suffix == "%" and not expected.suffix and abs(expected.value) <= 1:
            values.append(actual.value / 100)
        if any(
            low * scale <= value <= high * scale for scale in self._get_range_scales() for value in values
        ):
            has_same_unit = compare_quantities(expected, replace(actual, value=expected.value))
            is_equal = has_same_unit is ComparisonResult.EQUAL
            return ComparisonResult.EQUAL if is_equal else ComparisonResult.INCONCLUSIVE
        result = compare_quantities(expected, actual)
        if actual.suffix and get_unit(actual.suffix) != get_unit(expected.suffix) and len(values) == 1:
            return result
        # A stated tolerance replaces the default allowance for rounding.
        is_outside = result is ComparisonResult.CLOSE or (
            self.context.tolerance and actual.suffix in ("", expected.suffix) and expected.suffix != "%"
        )
        return ComparisonResult.DIFFERENT if is_outside else result

    def _is_approximation(self, actual: Quantity) -> bool:
        """Return whether the reference may be `actual`, rounded or computed from rounded constants."""
        expected = self.accepted[0]
        if not actual.resolution or not expected.value:
            return False
        difference = abs(actual.value - expected.value)
        error = difference / abs(expected.value)
        is_scientific = expected.resolution and _SCIENTIFIC_NOTATION.search(self.reference)
        if is_scientific or (expected.suffix not in ("$", "%") and is_unit_phrase(expected.suffix)):
            return error <= _MEASUREMENT_TOLERANCE
        if expected.resolution:
            has_more_digits = actual.resolution < expected.resolution
            return has_more_digits and difference < expected.resolution and error <= _MEASUREMENT_TOLERANCE
        # A count is exact, and 18 has too few digits to be a rounding of 17.9.
        is_exact = abs(expected.value) < 100 or _COUNT_QUESTION.search(self.context.question)
        may_be_rounded = not is_exact or _ESTIMATE_REQUEST.search(self.context.question)
        return bool(may_be_rounded) and actual.value.denominator > 1 and error <= Fraction(1, 100)

    def _has_unstated_scale(self, actual: Quantity) -> bool:
        """Return whether `actual` may be the reference in a scale or a unit that one of them omits."""
        expected = self.accepted[0]
        if not expected.value or not actual.value:
            return False
        ratio = actual.value / expected.value
        if ratio == 100:
            return abs(expected.value) < 1 and bool(_PERCENT_REQUEST.search(self.context.question))
        if not actual.suffix and expected.suffix not in ("$", "%") and get_unit(expected.suffix):
            return abs(max(ratio, 1 / ratio) - 1000) <= 10
        return len(self.accepted) == 1 and actual.resolution is not None and ratio in _SCALES.values()

    def _get_range_scales(self) -> set[Fraction]:
        """Return the factors for `bounds`, which may omit a scale word: "2 million (accept 1 to 3)"."""
        expected = self.accepted[0].value
        scales = {quantity.value / expected for quantity in self.accepted} if expected else {Fraction(1)}
        low, high = self.bounds or (expected, expected)
        return scales | {
            Fraction(scale) for scale in _SCALES.values() if low * scale <= expected <= high * scale
        }

    def _is_rounded_as_requested(self, actual: Quantity) -> bool:
        """Return whether `actual` has more digits than requested, and rounds to the reference."""
        expected = self.accepted[0]
        if not expected.resolution or not actual.resolution:
            return False
        values = [actual.value, actual.value / 100] if actual.suffix == "%" else [actual.value]
        is_near = any(2 * abs(value - expected.value) <= expected.resolution for value in values)
        return is_near and bool(_ROUNDING_REQUEST.search(self.context.question))

    def _is_strict_bound(self, value: str) -> bool:
        """Return whether `value` excludes the reference, as "more than 640" excludes 640."""
        bound = _STRICT_BOUND.fullmatch(strip_markup(value))
        limit = parse_quantity(bound[1]) if bound else None
        if not limit or not limit.is_bare or limit.value != self.accepted[0].value or self.bounds:
            return False
        return not _THRESHOLD_REQUEST.search(self.context.question)

    def _has_wrong_form(self, value: str, actual: Quantity) -> bool:
        """Return whether `value` omits the rounding or the reduction that is the question's task."""
        if actual.value != self.accepted[0].value:
            return bool(actual.resolution and _ROUNDING_TASK.search(self.context.question))
        fraction = _FRACTION.fullmatch(strip_markup(value))
        is_reducible = fraction and gcd(*(int(term) for term in fraction.groups() if term)) > 1
        return bool(is_reducible and _REDUCTION_TASK.search(self.context.question))

    def _apply_sign_words(
        self, result: ComparisonResult, actual: Quantity, answer: AnswerText
    ) -> ComparisonResult:
        """Return `result`, corrected if words or parentheses make the positive `actual` negative."""
        if actual.value == -self.accepted[0].value != 0 and _DECREASE_REQUEST.search(self.context.question):
            return ComparisonResult.INCONCLUSIVE
        if actual.value <= 0:
            return result
        text = answer.prefix + answer.value
        number = next(find_numbers(answer.value), None)
        if not number:
            return result
        start, end = len(answer.prefix) + number.start, len(answer.prefix) + number.end
        has_prefix = _has_decrease_prefix(text, start)
        if self.accepted[0].value < 0 and _is_negated(text, start, end):
            negated = self._compare_quantity(replace(actual, value=-actual.value))
            return (
                negated
                if has_prefix or negated is ComparisonResult.DIFFERENT
                else ComparisonResult.INCONCLUSIVE
            )
        if result is ComparisonResult.EQUAL and has_prefix and self._is_signed_change():
            return ComparisonResult.DIFFERENT
        return result

    def _is_signed_change(self) -> bool:
        """Return whether the question asks for a change without stating its direction."""
        question = self.context.question
        return bool(_SIGNED_REQUEST.search(question)) and not _DECREASE_WORD.search(question)


def _has_decrease_prefix(text: str, start: int) -> bool:
    return bool(_DECREASE_PREFIX.search(text, max(0, start - 40), start))


def _is_negated(text: str, start: int, end: int) -> bool:
    """Return whether the number at `start:end` may be negative: "fell by 5", "a 5% drop" or "$(5)"."""
    is_parenthesized = (
        text[max(0, start - 3) : start].rstrip("$€£ ").endswith("(") and ")" in text[end : end + 2]
    )
    return is_parenthesized or bool(_DECREASE_WORD.search(text, max(0, start - 40), end + 25))


def _apply_scales(expected: Quantity, question: str) -> Iterator[Quantity]:
    """Yield `expected` in each scale that `question` names. A requested scale implies rounding."""
    names = {name.lower() for name in _SCALE_WORD.findall(question)}
    requested = {name.lower() for name in REQUESTED_SCALE.findall(question)} if names else set()
    for name in sorted(requested or names):
        resolution = expected.resolution
        if requested and abs(expected.value) >= 100:
            resolution = resolution or Fraction(1)
            yield replace(expected, resolution=resolution)
        scale = _SCALES.get(name, 1)
        suffix = expected.suffix or "$" * bool(requested and resolution)
        yield Quantity(expected.value * scale, resolution and resolution * scale, suffix, expected.is_bare)


def _split_tolerance(reference: str) -> tuple[str, tuple[Fraction, Fraction] | None]:
    """Return the value of "12 (accept 11 to 13)" or "12 (±1)", and the range that it accepts."""
    if not reference.rstrip(".").endswith((")", "]")):
        return reference, None
    if match := _STATED_RANGE.fullmatch(reference):
        low, high = parse_quantity(match["low"]), parse_quantity(match["high"])
        if low and high:
            return match["value"], (min(low.value, high.value), max(low.value, high.value))
    if (match := _STATED_MARGIN.fullmatch(reference)) and (center := parse_quantity(match["value"])):
        is_relative = match["unit"] == "%" and center.suffix != "%"
        margin = Fraction(match["margin"]) * (abs(center.value) / 100 if is_relative else 1)
        return match["value"], (center.value - margin, center.value + margin)
    return reference, None
