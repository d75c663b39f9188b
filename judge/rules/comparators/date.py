"""Calendar dates in any spelling, compared at the granularity of the reference."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Self

from judge.rules import ComparisonResult
from judge.rules.comparators.protocol import AnswerText, ComparisonContext
from judge.rules.normalization import normalize_case, strip_markup

_LOCALES = "en de fr es it pt nl sv da pl cs sk ro hu tr id sw ru uk bg el ar he".split()  # noqa: SIM905
_MAX_REFERENCE_LENGTH = 40
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th|er|o)?(?!\d)"
_MONTH_NAME = r"(?P<name>[^\W\d_]{3,12})\b\.?"
_YEAR = r"(?P<year>[12]\d{3})(?!\d)"
_OF = r"(?: (?:of|de|del|in))?"
# In order of precedence. Each has some of the groups year, month, name and day, or else first and second.
_DATE_PATTERNS = tuple(
    re.compile(rf"(?<![a-z\d]){pattern}")
    for pattern in (
        rf"{_YEAR}[-/.](?P<month>[01]?\d)[-/.]{_DAY}",
        rf"{_YEAR} ?年 ?(?P<month>[01]?\d) ?月(?: ?{_DAY} ?[日号])?",
        rf"(?P<first>[0-3]?\d)(?:[-/]|\. ?)(?P<second>[0-3]?\d)(?:[-/]|\. ?){_YEAR}",
        rf"{_YEAR},? {_MONTH_NAME} {_DAY}(?!,? \d)",
        rf"{_DAY}\.?{_OF}[ -]{_MONTH_NAME}{_OF},?[ -]{_YEAR}",
        rf"{_MONTH_NAME} (?:the )?{_DAY}{_OF}(?:, ?| ){_YEAR}",
        rf"{_MONTH_NAME}{_OF},? {_YEAR}",
        rf"{_DAY}\.?{_OF} {_MONTH_NAME}",
        rf"{_MONTH_NAME} (?:the )?{_DAY}",
    )
)
_FILLER = re.compile(r"\b(?:on|in|the|am|le|el|v|\w+day|roku|года|г)\b|[\s,.()]")
_DATE_RANGE = re.compile(
    r"\d(?:st|nd|rd|th)? ?(?:[-–—/&]|to|and|or|until|through) ?\d\d?(?!\d|[-/]\d)|\bbetween\b"
)


class Date(NamedTuple):
    """A field is None if the text does not state it."""

    year: int | None
    month: int
    day: int | None


class _DateMention(NamedTuple):
    # Two readings for an ambiguous date such as 04/05/2020.
    readings: frozenset[Date]
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class DateComparator:
    readings: frozenset[Date]
    # "md" or "dm" if the question states the order of the numeric fields, and otherwise empty.
    field_order: str

    @classmethod
    def from_reference(cls, reference: str, context: ComparisonContext) -> Self | None:
        may_be_date = re.search(r"\d[-/.] ?\d+[-/.] ?\d|[^\W\d]{3}|[年년]", reference) and re.search(
            r"\d", reference
        )
        if len(reference) > _MAX_REFERENCE_LENGTH or "\\" in reference or not may_be_date:
            return None
        order = re.search(r"\b(?:(mm.dd)|dd.mm).yy", context.question, re.IGNORECASE)
        field_order = "" if not order else "md" if order[1] else "dm"
        readings = _parse_date(reference, field_order)
        return cls(readings, field_order) if readings else None

    def compare_answer(self, answer: AnswerText) -> ComparisonResult | None:
        readings = _parse_date(answer.value, self.field_order)
        if not readings:
            is_contradicted = self.scan_text(answer.value) is ComparisonResult.DIFFERENT
            return ComparisonResult.DIFFERENT if is_contradicted else ComparisonResult.INCONCLUSIVE
        if len(readings) > 1 and len(self.readings) > 1 and readings == self.readings:
            # Both are ambiguous. They are equal if they are written alike, which the text comparison decides.
            return None
        results = {_compare_dates(expected, actual) for expected in self.readings for actual in readings}
        return results.pop() if len(results) == 1 else ComparisonResult.INCONCLUSIVE

    def scan_text(self, text: str) -> ComparisonResult:
        text = _normalize_text(text)
        mentions = list(_find_dates(text, self.field_order))
        results = set()
        for mention in mentions:
            results |= {
                _compare_dates(expected, actual) for expected in self.readings for actual in mention.readings
            }
            if _DATE_RANGE.search(text, max(0, mention.start - 12), mention.end + 8) and re.search(
                r"[a-z]", text[mention.start : mention.end]
            ):
                results.add(ComparisonResult.INCONCLUSIVE)
        if ComparisonResult.EQUAL in results:
            return ComparisonResult.EQUAL
        # A year that is not part of a date may be a less precise answer.
        for year in {date.year for date in self.readings if date.year}:
            if text.count(str(year)) > sum(str(year) in text[start:end] for _, start, end in mentions):
                results.add(ComparisonResult.INCONCLUSIVE)
        return results.pop() if len(results) == 1 else ComparisonResult.INCONCLUSIVE


def _compare_dates(expected: Date, actual: Date) -> ComparisonResult:
    """A date that is less precise than `expected`, and consistent with it, is inconclusive."""
    pairs = [(first, second) for first, second in zip(expected, actual, strict=True) if first is not None]
    if any(second is not None and first != second for first, second in pairs):
        return ComparisonResult.DIFFERENT
    is_complete = all(second is not None for _, second in pairs)
    return ComparisonResult.EQUAL if is_complete else ComparisonResult.INCONCLUSIVE


def _normalize_text(text: str) -> str:
    # Decomposition would split the Korean field markers.
    return normalize_case(strip_markup(text).translate(str.maketrans("년월일", "年月日")))


def _parse_date(text: str, field_order: str) -> frozenset[Date]:
    """Return the readings of `text` if it is one date and nothing else."""
    text = _normalize_text(text)
    mention = next(_find_dates(text, field_order), None)
    if not mention or _FILLER.sub("", f"{text[: mention.start]} {text[mention.end :]}"):
        return frozenset()
    return mention.readings


def _find_dates(text: str, field_order: str) -> Iterator[_DateMention]:
    for pattern in _DATE_PATTERNS:
        remainder = list(text)
        offset = 0
        while match := pattern.search(text, offset):
            readings = _read_match(match, field_order)
            offset = match.end() if readings else match.start() + 1
            if readings:
                # Mask the date, so that a less precise pattern does not match a part of it.
                remainder[match.start() : match.end()] = "\0" * len(match[0])
                yield _DateMention(readings, *match.span())
        text = "".join(remainder)


def _read_match(match: re.Match[str], field_order: str) -> frozenset[Date]:
    groups = match.groupdict()
    year, day = (int(groups[name]) if groups.get(name) else None for name in ("year", "day"))
    if groups.get("first"):
        first, second = int(groups["first"]), int(groups["second"])
        dates = [Date(year, first, second)] * (field_order != "dm") + [Date(year, second, first)] * (
            field_order != "md"
        )
    else:
        month = _load_month_numbers().get(groups["name"], 0) if groups.get("name") else int(groups["month"])
        dates = [Date(year, month, day)]
    return frozenset(
        date for date in dates if 1 <= date.month <= 12 and (date.day is None or 1 <= date.day <= 31)
    )


@cache
def _load_month_numbers() -> dict[str, int]:
    """Map each month name to its number. A name that means different months in two languages is omitted."""
    from babel.dates import get_month_names

    numbers = defaultdict(set, sept={9})
    names = [get_month_names("abbreviated", locale="en")]
    for locale in _LOCALES:
        names += [get_month_names("wide", "format", locale), get_month_names("wide", "stand-alone", locale)]
    for months in names:
        for number, name in months.items():
            numbers[normalize_case(name)].add(number)
    return {name: min(values) for name, values in numbers.items() if len(values) == 1}
