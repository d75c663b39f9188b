"""Samples correct and incorrect answers to a question, in the surface forms that models use."""

import calendar
import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from random import Random

from judge.rules.matching import ORDINALS, find_mentions
from judge.rules.normalization import tokenize_words
from judge.rules.numbers import SMALL_NUMBERS, TENS
from judge.rules.reference import ParsedReference, parse_reference
from judge.types import Kind, Question

_UNITS = ("dollars", "people", "items", "days", "points", "yards", "in total", "units", "years", "cm")
_DECIMAL = re.compile(r"-?\d{1,12}(?:\.\d+)?")
_MONTHS = "|".join(calendar.month_name[1:])
_DATE = re.compile(
    rf"(?:(?P<day>\d\d?) )?(?P<month>{_MONTHS})(?: (?P<trailing_day>\d\d?))? ?,? (?P<year>\d{{4}})"
)


@dataclass(frozen=True)
class AnswerSampler:
    question: Question
    # Plausible incorrect answers, such as other phrases of the question's passage.
    distractors: Sequence[str]
    rng: Random

    @property
    def expected(self) -> ParsedReference:
        return parse_reference(self.question)

    @property
    def option_count(self) -> int:
        return min(len(self.expected.options.texts), len(self.question.choices or self.distractors))

    def sample_correct_answer(self) -> str:
        expected = self.expected
        if expected.kind is Kind.CHOICE:
            return self.format_option(min(min(expected.selections, key=min)))
        reference = self.rng.choice(expected.references[:3])
        if _DECIMAL.fullmatch(reference):
            return _sample_number_form(Fraction(reference), self.rng, is_quantity=expected.kind is Kind.MATH)
        return self._sample_form(reference)

    def sample_incorrect_answer(self) -> str | None:
        expected = self.expected
        if expected.kind is Kind.CHOICE:
            correct_indices = set().union(*expected.selections)
            indices = [index for index in range(self.option_count) if index not in correct_indices]
            return self.format_option(self.rng.choice(indices)) if indices else None
        for _ in range(5):
            candidate = self._perturb_reference(expected.references[0])
            if (
                candidate
                and not find_mentions(candidate, expected)
                and not _is_word_subset(candidate, expected)
            ):
                return candidate
        return None

    def format_option(self, index: int, style: int | None = None) -> str:
        """Format the option at `index`. Calls with equal `style` use the same form; None selects randomly."""
        options = self.expected.options
        label, text = options.get_label(index), options.texts[index].rstrip(".")
        forms = [label, label, f"({label})", f"option {label}", f"choice ({label})", f"({label.lower()})"]
        forms += [
            f"option {index + 1}",
            *(f"the {ordinal} option" for ordinal in ORDINALS[index : index + 1]),
        ]
        if self.question.choices or text:
            forms += [f"{label}) {text}", f"{label}. {text}", f"({label}) {text}", f"{text} ({label})"]
            forms += [f"Option {label}: {text}", text, text, text.lower()]
        return self.rng.choice(forms) if style is None else forms[style % len(forms)]

    def _sample_form(self, text: str) -> str:
        sample_form = _sample_formula_form if self.expected.kind is Kind.MATH else _sample_text_form
        return sample_form(text, self.rng)

    def _perturb_reference(self, reference: str) -> str | None:
        rng = self.rng
        if _DECIMAL.fullmatch(reference):
            value = Fraction(reference)
            is_year = self.expected.kind is Kind.TEXT
            values = [value + rng.choice([-10, -3, -2, -1, 1, 2, 4, 10])]
            if not is_year:
                values += [value * 2, value * 10, value / 2, -value, value + rng.randint(5, 200)]
            return _sample_number_form(rng.choice(values), rng, is_quantity=not is_year)
        if re.search(r"\d", reference) and (self.expected.kind is Kind.MATH or rng.random() < 0.7):
            return self._sample_form(change_one_digit(reference, rng))
        if not self.distractors:
            return None
        distractor = rng.choice(self.distractors)
        is_full_name = len(reference.split()) == 2 and reference.istitle()
        if is_full_name and distractor.istitle() and rng.random() < 0.3:
            first, last = rng.sample([reference, distractor], 2)
            return f"{first.split()[0]} {last.split()[-1]}"
        return distractor


def _is_word_subset(candidate: str, expected: ParsedReference) -> bool:
    return expected.kind is Kind.TEXT and any(
        set(tokenize_words(candidate)) <= set(tokenize_words(reference)) for reference in expected.references
    )


def change_one_digit(text: str, rng: Random) -> str:
    match = rng.choice(list(re.finditer(r"\d+(?:\.\d+)?", text)))
    # In a decimal the leading digit is changed, so that the result cannot be a rounding of the original.
    index = match.start() if "." in match[0] else match.end() - 1
    replacement = rng.choice([digit for digit in "123456789" if digit != text[index]])
    return text[:index] + replacement + text[index + 1 :]


def spell_number(number: int) -> str:
    if number < 20:
        return SMALL_NUMBERS[number]
    if number < 100:
        return TENS[number // 10 - 2] + (f"-{SMALL_NUMBERS[number % 10]}" if number % 10 else "")
    suffix = f" and {spell_number(number % 100)}" if number % 100 else ""
    return f"{SMALL_NUMBERS[number // 100]} hundred{suffix}"


def _sample_number_form(value: Fraction, rng: Random, *, is_quantity: bool) -> str:
    numerator, denominator = value.as_integer_ratio()
    digits = str(numerator) if denominator == 1 else f"{float(value):.10g}"
    if not is_quantity:
        return digits
    forms = [digits] * 4
    forms += [f"${digits}$", f"{digits} {rng.choice(_UNITS)}", f"x = {digits}", f"exactly {digits}"]
    if denominator == 1:
        forms += [f"{numerator:,}", f"{digits}.0", f"${numerator:,}.00"]
        forms += [spell_number(numerator)] * 2 if 0 <= value < 1000 else []
    elif denominator <= 20:
        forms += [f"{numerator}/{denominator}", f"\\frac{{{numerator}}}{{{denominator}}}"]
    return rng.choice(forms)


def _sample_formula_form(formula: str, rng: Random) -> str:
    rewrites = [
        (r"\\frac", r"\\dfrac"),
        (r"\\d?frac\{(\w+)\}\{(\w+)\}", r"\1/\2"),
        (r"\\d?frac\{([^{}]+)\}\{([^{}]+)\}", r"(\1)/(\2)"),
        (r"\\sqrt\{(\w+)\}", rng.choice([r"√\1", r"sqrt(\1)"])),
        (r"\\pi", "π"),
        (r"\\infty", "∞"),
        (r"\^\{?\\circ\}?", rng.choice(["°", " degrees", ""])),
        (r"\\left|\\right| ", ""),
        (r"^([^-+(){}]+) ?\+ ?([^-+(){}]+)$", r"\2 + \1"),
        (r"^([^,()\[\]{}]+), ?([^,()\[\]{}]+)$", rng.choice([r"\2, \1", r"\1 and \2", r"x = \1 or x = \2"])),
        (r"\\text\{([^{}]*)\}", r"\1"),
    ]
    for pattern, replacement in rewrites:
        if rng.random() < 0.35:
            formula = re.sub(pattern, replacement, formula)
    return rng.choice([formula, formula, f"${formula}$", f"\\({formula}\\)"])


def _sample_text_form(text: str, rng: Random) -> str:
    if date := _DATE.fullmatch(text):
        return _sample_date_form(date, rng)
    forms = [text] * 4 + [text.lower(), text.title(), text.upper(), re.sub(r"(?i)^(?:the|an?) ", "", text)]
    if len(parts := re.split(r",? and |, ", text)) > 1 and " and " in text and len(text) < 60:
        forms += [" and ".join(reversed(parts)), ", ".join(parts)]
    return rng.choice(forms)


def _sample_date_form(date: re.Match[str], rng: Random) -> str:
    month, year, day = date["month"], date["year"], date["day"] or date["trailing_day"]
    if not day:
        return rng.choice([f"{month} {year}", f"{month} of {year}", f"{month} {rng.randint(1, 28)}, {year}"])
    iso_date = f"{year}-{list(calendar.month_name).index(month):02}-{int(day):02}"
    ordinal = day + ("th" if 3 < int(day) < 21 else {"1": "st", "2": "nd", "3": "rd"}.get(day[-1], "th"))
    forms = [f"{day} {month} {year}", f"{month} {day}, {year}", f"{month[:3]}. {day}, {year}"]
    return rng.choice([*forms, f"the {ordinal} of {month}, {year}", iso_date])
