"""Quantities (one number with an optional unit) and their comparison: 50 cm equals 0.5 m."""

import re
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache

from judge.rules import ComparisonResult
from judge.rules.normalization import UNCERTAINTY_CUE, strip_markup
from judge.rules.numbers import find_numbers

_PREFIX_EXPONENTS = {
    ("p", "pico"): -12, ("n", "nano"): -9, ("μ", "micro"): -6, ("µ", "micro"): -6, ("m", "milli"): -3,
    ("c", "centi"): -2, ("", ""): 0, ("k", "kilo"): 3, ("M", "mega"): 6, ("G", "giga"): 9,
}  # fmt: skip
_METRIC_UNITS = {
    "m": "meter metre", "g": "gram", "s": "second", "L": "liter litre", "J": "joule", "W": "watt",
    "V": "volt", "A": "amp ampere", "N": "newton", "Pa": "pascal", "Hz": "hertz", "Ω": "ohm", "mol": "mole",
    "eV": "electronvolt", "cal": "calorie", "F": "farad", "K": "kelvin", "C": "coulomb", "H": "henry",
}  # fmt: skip
_JOULES_PER_UNIT = {"cal": "4.184", "eV": "1.602176634e-19"}
_NON_METRIC_UNITS = {
    "s": {"sec": "1", "min minute": "60", "h hr hour": "3600", "day": "86400", "week": "604800"},
    "year": {"year yr": "1", "month": "1/12"},
    "m": {"inch inches": "0.0254", "ft foot feet": "0.3048", "yd yard": "0.9144", "mi mile": "1609.344"},
    "g": {"gm": "1", "oz ounce": "28.349523125", "lb pound": "453.59237", "tonne": "1000000"},
    "L": {"l": "1", "ml cc": "0.001", "gal gallon": "3.785411784"},
    "Pa": {"atm": "101325", "bar": "100000", "psi": "6894.757"},
    "N": {"dyne": "1e-5"},
    "J": {"erg": "1e-7", "btu": "1055.06"},
    "W": {"hp horsepower": "745.7"},
    "money": {"$ dollar usd": "1", "cent ¢": "0.01"},
    "%": {"% percent": "1"},
    "°": {"° degree deg": "1"},
}
_UNIT_NAME = re.compile(r"[^\W\d]+|[%°$¢]")
_LATEX_PADDING = r"(?:[ ~{}$]|\\[,; ]|\\text|\\mathrm){0,6}"
_UNIT_SUFFIX = re.compile(rf"{_LATEX_PADDING}(?P<micro>\\mu{_LATEX_PADDING})?\\?(?P<name>%|[^\W\d_]+)")

_EQUALS_SIGN = re.compile(r"(?<![<>!])=|≈|\\approx")
_LIST_SEPARATOR = re.compile(r", |;|\b(?:and|or)\b")
# The 0 of "2x - y + 5 = 0" is not the answer.
_ALGEBRA = re.compile(
    r"\b\d*[a-z]{1,2} ?[-+^] ?[\w{]|[-+] ?\d*[a-z]{1,2}\b|\d ?[÷×*] ?[a-z]\b|\\(?:sin|cos|tan)"
)
# Nor is the 12 of "84 jars. Check: 84 / 7 = 12".
_VERIFICATION = re.compile(
    r"[.!]\s+\w|\d \d+ ?[-+*×/]|\d[^(]* \([^)]*$|(?i:\b(?:check|verif|since|because|indeed|as\b))"
)
_THOUSANDS_SPACE = re.compile(r"(?<=\d)(?<!\d{4}) (?=\d{3}(?![\d/]))")
_LATEX_DEGREES = re.compile(r"\^ ?\{?\\circ\}?|\\degree")
_UNIT_EXPONENT = re.compile(r"(?<=[a-zA-Z]) ?\^ ?\{?-?\d\}?|[²³]")
_PROSE = re.compile(r"(?:[^\W\d_]|[\s$€£¥₹¢%°/.,:'’()-])*")
# Words that make the number part of a bound, a formula or a fraction in words.
_QUALIFIER = re.compile(
    r"\b(?:least|most|over|under|above|below|between|up to|plus|minus|root|sqrt|pi|log|ln"
    r"|sin|cos|tan|factorial|half|halves|thirds?|quarters?|fourths?|fifths?|dozens?|twice|double"
    r"|point|hundred|thousand|[mb]illion)\b|π|(?<![\w'’./°])[b-zB-HJ-Z](?![\w'’./])"
)
_CLOSE_RELATIVE_TOLERANCE = Fraction(1, 100)
# Ratios that a unit conversion can explain.
_CONVERSION_RATIOS = frozenset({7, 12, 16, 24, 60, 3600, *(10**power for power in (1, 2, 3, 6, 9))})


@dataclass(frozen=True, slots=True)
class Unit:
    dimension: str
    # Converts to the base unit of `dimension`.
    factor: Fraction


@dataclass(frozen=True, slots=True)
class Quantity:
    value: Fraction
    resolution: Fraction | None
    # The text after the number, which need not be a unit.
    suffix: str
    # True if no word precedes the number and at most a unit follows it.
    is_bare: bool


def _build_unit_table() -> dict[str, Unit]:
    units = {}
    for (prefix_symbol, prefix_name), exponent in _PREFIX_EXPONENTS.items():
        for symbol, names in _METRIC_UNITS.items():
            factor = Fraction(10) ** exponent * Fraction(_JOULES_PER_UNIT.get(symbol, 1))
            for name in (prefix_symbol + symbol, *(prefix_name + name for name in names.split())):
                units[name] = Unit("J" if symbol in _JOULES_PER_UNIT else symbol, factor)
    for dimension, factors in _NON_METRIC_UNITS.items():
        for names, factor_text in factors.items():
            units |= dict.fromkeys(names.split(), Unit(dimension, Fraction(factor_text)))
    return units


_UNITS = _build_unit_table()


def get_unit(name: str) -> Unit | None:
    return _UNITS.get(name) or (_UNITS.get(name.lower().removesuffix("s")) if len(name) > 2 else None)


def find_unit_name(text: str, offset: int) -> str:
    """Return the name of the unit at `offset`, ignoring LaTeX commands, or an empty string."""
    match = _UNIT_SUFFIX.match(text, offset)
    name = "μ" * bool(match["micro"]) + match["name"] if match else ""
    return name if get_unit(name) else ""


def strip_unit(formula: str) -> str:
    """Remove a trailing unit. A single letter such as "m" is kept, because it may be a variable."""
    for space in list(re.finditer(r"(?<=[\w})]) (?=[^\W\d]{2}|[^\W\d]/[^\W\d])", formula))[-3:]:
        suffix = formula[space.end() :]
        if is_unit_phrase(suffix) and not re.search(r"[+,=]|(?<![-^{])\d", suffix):
            return formula[: space.start()]
    return formula


def is_unit_phrase(text: str) -> bool:
    """Return whether `text` consists only of units, like "kJ/mol", "square feet" or "m s^-2"."""
    names = _UNIT_NAME.findall(re.sub(r"\b(?:per|square|sq|cubic|squared)\b|(?<=°) ?[CF]", " ", text))
    return bool(names) and all(get_unit(name) for name in names)


def is_same_unit(first: str, second: str) -> bool:
    """Compare unit phrases regardless of spelling: "volts/meter" equals "V/m"."""
    return _tokenize_units(first) == _tokenize_units(second)


def _tokenize_units(text: str) -> list[Unit | str]:
    tokens = re.findall(rf"{_UNIT_NAME.pattern}|[-/\d]", text.replace(" per ", "/"))
    return [get_unit(token) or token for token in tokens]


@lru_cache(maxsize=2**16)
def parse_quantity(text: str) -> Quantity | None:
    """Return None unless `text` is one unqualified number, or a calculation that ends in one."""
    is_money = bool(re.search(r"\\\$|^[^$]*\$ ?[\d.][^$]*$", text))
    text = _LATEX_DEGREES.sub("°", _THOUSANDS_SPACE.sub(",", strip_markup(text)))
    text = re.sub(r"^(\d+) over (\d+)$", r"\1/\2", text)
    *steps, result = _EQUALS_SIGN.split(text)
    disqualifiers = _LIST_SEPARATOR, _ALGEBRA, _VERIFICATION, UNCERTAINTY_CUE
    if any(pattern.search(step) for step in steps for pattern in disqualifiers):
        return None
    result = re.sub(r"^([-−]) ", r"\1", result.strip())
    number = next(find_numbers(result), None)
    if number is None:
        return None
    prefix, suffix = result[: number.start].strip(" (€£¥₹+"), result[number.end :].strip(" )")
    has_unit = is_unit_phrase(suffix) and not re.search(r"[\d+]", _UNIT_EXPONENT.sub("", suffix))
    context = prefix if has_unit else f"{prefix} {_UNIT_EXPONENT.sub('', suffix)}"
    is_qualified = _QUALIFIER.search(context) or UNCERTAINTY_CUE.search(context)
    if is_qualified or not _PROSE.fullmatch(context) or any(find_numbers(context)):
        return None
    is_concatenated = result[number.end :][:1].isalpha() and not re.match(r"st|nd|rd|th|[ap]m", suffix)
    if (is_concatenated and not has_unit) or prefix.endswith(("-", "/")):
        return None
    is_bare = not prefix and (has_unit or not suffix)
    return Quantity(number.value, number.resolution, suffix or "$" * is_money, is_bare)


def compare_quantities(expected: Quantity, actual: Quantity) -> ComparisonResult:
    expected_unit, actual_unit = get_unit(expected.suffix), get_unit(actual.suffix)
    if expected_unit and actual_unit:
        if expected_unit.dimension != actual_unit.dimension:
            return ComparisonResult.INCONCLUSIVE
        return _compare_values(expected, convert_quantity(actual, expected))
    result = _compare_values(expected, actual)
    if result is not ComparisonResult.DIFFERENT:
        suffixes = expected.suffix, actual.suffix
        has_different_units = not is_same_unit(*suffixes) and all(map(is_unit_phrase, suffixes))
        return ComparisonResult.INCONCLUSIVE if has_different_units else result
    percent = get_unit("%")
    if percent in (expected_unit, actual_unit):
        # 36% equals 0.36, but 3600% is not the 36 of a question that asks for a percentage.
        unitless = actual if expected_unit == percent else expected
        factor = Fraction(100) if expected_unit == percent else Fraction(1, 100)
        is_fraction = abs(unitless.value) <= 1 or unitless.value.denominator > 1
        return _compare_values(expected, _scale_quantity(actual, factor)) if is_fraction else result
    return ComparisonResult.INCONCLUSIVE if _is_possible_conversion(expected, actual) else result


def convert_quantity(quantity: Quantity, target: Quantity) -> Quantity:
    """Return `quantity` in the unit of `target`, or unchanged if they have no common dimension."""
    unit, target_unit = get_unit(quantity.suffix), get_unit(target.suffix)
    if not unit or not target_unit or unit.dimension != target_unit.dimension:
        return quantity
    return replace(_scale_quantity(quantity, unit.factor / target_unit.factor), suffix=target.suffix)


def _scale_quantity(quantity: Quantity, factor: Fraction) -> Quantity:
    resolution = quantity.resolution and quantity.resolution * factor
    return replace(quantity, value=quantity.value * factor, resolution=resolution)


def _compare_values(expected: Quantity, actual: Quantity) -> ComparisonResult:
    difference = abs(expected.value - actual.value)
    if not difference:
        return ComparisonResult.EQUAL
    is_measured = expected.resolution is not None or (expected.suffix not in ("", "$") and expected.is_bare)
    # A count is exact: 17.9 is not 18.
    if expected.value.denominator == 1 and not is_measured:
        return ComparisonResult.DIFFERENT
    is_actual_rounded = _is_rounded(actual, difference, min_digits=3)
    if is_actual_rounded or _is_rounded(expected, difference, min_digits=2 if expected.suffix else 3):
        return ComparisonResult.EQUAL
    if expected.resolution and difference < expected.resolution <= abs(expected.value) / 10**4:
        # The reference has at least five digits, and is truncated instead of rounded.
        return ComparisonResult.EQUAL if actual.resolution is None else ComparisonResult.CLOSE
    is_within_tolerance = is_measured and difference <= _CLOSE_RELATIVE_TOLERANCE * abs(expected.value)
    is_close = is_within_tolerance or _is_rounded(actual, difference, min_digits=2)
    return ComparisonResult.CLOSE if is_close else ComparisonResult.DIFFERENT


def _is_rounded(quantity: Quantity, difference: Fraction, min_digits: int) -> bool:
    """Return whether `difference` is a rounding error of `quantity`, given at least `min_digits` digits."""
    if quantity.resolution is None or 2 * difference > quantity.resolution:
        return False
    return abs(quantity.value) >= quantity.resolution * 10 ** (min_digits - 1)


def _is_possible_conversion(expected: Quantity, actual: Quantity) -> bool:
    if is_same_unit(expected.suffix, actual.suffix) or not expected.value or not actual.value:
        return False
    if expected.suffix and actual.suffix:
        return is_unit_phrase(expected.suffix) and is_unit_phrase(actual.suffix)
    ratio = expected.value / actual.value
    return is_unit_phrase(actual.suffix) and max(ratio, 1 / ratio) in _CONVERSION_RATIOS
